//! A superproject with two submodules, a monorepo channel and a tarball channel, and the remotes behind them.

use std::ops::Deref;
use std::process::Command;

use crate::fetch_servers::Server;
use crate::support::{Outcome, Run, Sandbox};

pub const LIB: &str = "tools/lib";
pub const GDB: &str = "tools/gdb/source";
pub const TARBALL: &str = "pool/main/g/gdb/gdb_1.orig.tar.gz";
/// Changes the line `two` of `main.c`, which every source starts with.
pub const PATCH: &str = "From: Pat Author <pat@example.invalid>\nDate: Mon, 5 Jan 2026 10:00:00 +0000\n\
    Subject: [PATCH] Shout\n\nBecause.\n---\ndiff --git a/main.c b/main.c\n--- a/main.c\n+++ b/main.c\n\
    @@ -1,3 +1,3 @@\n one\n-two\n+TWO\n three\n";

pub struct Fixture {
    sandbox: Sandbox,
    /// Serves `../remotes`.
    pub git: Server,
    /// Serves `../web`, and is the Debian mirror.
    pub web: Server,
}

impl Deref for Fixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Fixture {
    /// `lib` and `gdb` each have three commits on `main`, and are pinned to the second.
    pub fn new() -> Fixture {
        let sandbox = Sandbox::new();
        let (git, web) = (Server::git(&sandbox.path("../remotes")), Server::http(&sandbox.path("../web")));
        let fixture = Fixture { sandbox, git, web };
        let mut topology = "[artifact_groups.debug-tools]\n".to_owned();
        let (mut sources, mut modules) = ("[channels.amd]\npatch_tag = 'amd-mainline'\n".to_owned(), String::new());
        fixture.sh("git init -q -b main");
        for (name, path) in [("lib", LIB), ("gdb", GDB)] {
            let (url, commit) = (fixture.url(name), fixture.remote(name, "printf 'one\\ntwo\\nthree\\n' > main.c"));
            topology += &format!(
                "[artifacts.{name}]\nartifact_group = 'debug-tools'\ndisable_platforms = ['windows']\n\
                 recipe = 'tools/recipe-{name}.toml'\n"
            );
            fixture.write(&format!("tools/recipe-{name}.toml"), format!("source = '{name}'\nbuilder = 'cmake'\n"));
            sources += &format!(
                "[channels.amd.sources.{name}.submodule]\npath = '{path}'\nurl = '{url}'\nbranch = 'main'\n\
                 commit = \"{commit}\" # a copy\n"
            );
            modules += &format!("[submodule \"{name}\"]\npath = {path}\nurl = {url}\nbranch = main\nupdate = none\n");
            fixture.set_pin(path, &commit);
        }
        fixture.write("features/BUILD_TOPOLOGY.toml", topology).write(".gitmodules", modules);
        fixture.write("features/sources.toml", sources + "[channels.debian]\n").write(".gitignore", "/sources/\n");
        fixture.sh("git add -A && git commit -qm Start");
        fixture
    }

    /// Makes a remote whose first commit holds what `script` writes, and gives its second commit of three.
    pub fn remote(&self, name: &str, script: &str) -> String {
        self.sh(&format!(
            "git init -q -b main ../remotes/org/{name}.git && cd ../remotes/org/{name}.git && {script}
             for n in 1 2 3; do echo $n > version; git add -A; git commit -qm \"{name} $n\"; done; git rev-parse HEAD~"
        ))
    }

    pub fn url(&self, name: &str) -> String {
        format!("{}/org/{name}.git", self.git.url)
    }

    /// Runs a script in a remote.
    pub fn upstream(&self, name: &str, script: &str) -> String {
        self.inside(&format!("../remotes/org/{name}.git"), script)
    }

    pub fn inside(&self, dir: &str, script: &str) -> String {
        self.sh(&format!("cd {dir}; {script}"))
    }

    pub fn set_pin(&self, path: &str, commit: &str) {
        self.sh(&format!("mkdir -p {path}; git update-index --add --cacheinfo 160000,{commit},{path}"));
    }

    /// Pins `gdb` to its third commit, as a pull would, and gives that commit.
    pub fn advance_gdb(&self) -> String {
        let commit = self.upstream("gdb", "git rev-parse main");
        self.set_pin(GDB, &commit);
        commit
    }

    pub fn pin(&self, path: &str) -> String {
        self.sh(&format!("git rev-parse :{path}"))
    }

    pub fn head(&self, dir: &str) -> String {
        self.sh(&format!("git --git-dir {dir}/.git rev-parse HEAD"))
    }

    /// Adds the channel `monorepo`, whose `bulk` folder no source needs, and gives its pin.
    pub fn add_monorepo(&self) -> String {
        let commit = self.remote(
            "mono",
            "for p in lib gdb; do mkdir -p projects/$p; printf 'one\\ntwo\\nthree\\n' > projects/$p/main.c; \
             echo $p > projects/$p/name; done; mkdir bulk; head -c 300000 /dev/urandom > bulk/data; \
             git config uploadpack.allowFilter true",
        );
        let text = format!(
            "[channels.monorepo.repositories.mono]\nurl = '{}'\nbranch = 'main'\ncommit = '{commit}'\n\
             [channels.monorepo.sources]\nlib.git = {{ repository = 'mono', folder = 'projects/lib' }}\n\
             gdb.git = {{ repository = 'mono', folder = 'projects/gdb' }}\n",
            self.url("mono")
        );
        self.append("features/sources.toml", &text);
        commit
    }

    /// Puts `gdb` on the channel `debian`, and gives the tarball's hash.
    pub fn add_tarball(&self) -> String {
        let hash = self.pack_tarball("1");
        let text = format!("file = 'gdb_1.orig.tar.gz'\nsha256 = '{hash}'\ndebian_package = 'gdb'\n");
        self.append("features/sources.toml", &format!("[channels.debian.sources.gdb.tarball]\n{text}"));
        hash
    }

    pub fn pack_tarball(&self, version: &str) -> String {
        self.sh(&format!(
            "mkdir -p ../pack/gdb-1 ../web/pool/main/g/gdb; cd ../pack/gdb-1; echo {version} > version
             printf 'one\\ntwo\\nthree\\n' > main.c; head -c 50000 /dev/urandom > data; touch -d @1000000000 *
             cd ..; tar czf ../web/{TARBALL} gdb-1; sha256sum ../web/{TARBALL} | cut -c -64"
        ))
    }

    /// Our binary, allowed to reach the two servers.
    pub fn rockwright(&self, args: &str) -> Command {
        let mut command = self.sandbox.rockwright(args);
        command.env("GIT_ALLOW_PROTOCOL", "file:git").env("ROCKWRIGHT_DEBIAN_MIRROR", &self.web.url);
        command
    }

    pub fn run(&self, args: &str) -> Outcome {
        self.rockwright(args).run()
    }

    pub fn state(&self, selection: &str) -> String {
        self.run(&format!("status --json {selection}")).ok().json()["sources"][0]["state"].as_str().unwrap().to_owned()
    }

    pub fn is_empty(&self, dir: &str) -> bool {
        std::fs::read_dir(self.path(dir)).into_iter().flatten().next().is_none()
    }
}
