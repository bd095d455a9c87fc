//! The real project's sources on hosts that are not Debian, with loopback servers in the upstreams' places.

use std::collections::BTreeMap;

use toml::{Table, Value};

use crate::fetch_servers::Server;
use crate::support::{Run, Sandbox};

const SELECTION: &str = "--debug-tools --bundle-sysdeps --rocm-base source";
const SOURCES: &str = "features/sources.toml";

/// Where a copy of a tarball is served: below a pool's `main` or `universe`, and at upstream addresses.
struct Copy {
    file: String,
    in_pool: Option<String>,
    is_upstream: bool,
}

struct World {
    sandbox: Sandbox,
    web: Server,
    git: Server,
    /// By source name.
    tarballs: BTreeMap<String, Vec<Copy>>,
}

impl World {
    /// The project that `init` writes, with only its addresses, hashes and commits changed.
    fn new() -> World {
        let sandbox = Sandbox::new();
        sandbox.run("init").ok();
        // The real patches do not fit scratch files.
        sandbox.sh("rm -rf patches; mkdir ../files");
        let (web, git) = (Server::http(&sandbox.path("../web")), Server::git(&sandbox.path("../remotes")));
        let mut world = World { sandbox, web, git, tarballs: BTreeMap::new() };
        let mut sources: Table = world.sandbox.read(SOURCES).parse().unwrap();
        world.stand_in("", &mut sources);
        world.sandbox.write(SOURCES, sources.to_string());
        world
    }

    fn stand_in(&mut self, name: &str, table: &mut Table) {
        if let Some(Value::String(url)) = table.get_mut("url") {
            let path = url.strip_prefix("https://").unwrap().to_owned();
            *url = format!("{}/{path}", self.git.url);
            let commit = self.sandbox.sh(&format!(
                "git init -q ../remotes/{path}; cd ../remotes/{path}; git config uploadpack.allowFilter true
                 for dir in . $(grep -o 'folder = \"[^\"]*' {} | cut -c 11-); do mkdir -p $dir; echo git > $dir/origin; done
                 git add -A; git commit -q --allow-empty -m Start; git rev-parse HEAD",
                self.sandbox.arg(SOURCES)
            ));
            table["commit"] = commit.into();
        }
        for (key, value) in table.iter_mut() {
            match (key.as_str(), value) {
                ("tarball", Value::Table(tarball)) => {
                    let mut copies = vec![self.serve(tarball)];
                    let others = tarball.get_mut("copies").and_then(Value::as_array_mut).into_iter().flatten();
                    copies.extend(others.map(|copy| self.serve(copy.as_table_mut().unwrap())));
                    assert!(copies.iter().any(|copy| copy.is_upstream), "{name} has no upstream address");
                    assert!(self.tarballs.insert(name.to_owned(), copies).is_none());
                }
                (_, Value::Table(inner)) => self.stand_in(key, inner),
                _ => {}
            }
        }
    }

    /// Makes a tarball whose files `origin` hold its own name, and serves it at the copy's `urls`.
    fn serve(&self, copy: &mut Table) -> Copy {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let list = |key| copy.get(key).and_then(Value::as_array).into_iter().flatten().map(text).collect::<Vec<_>>();
        let (file, folders, urls) =
            (text(&copy["file"]), [list("folders"), list("without")].concat().join(" "), list("urls"));
        let paths: Vec<&str> = urls.iter().map(|url| url.strip_prefix("https://").unwrap()).collect();
        let hash = self.sandbox.sh(&format!(
            "cd ../files; rm -rf top; for dir in . {folders}; do mkdir -p top/$dir; echo {file} > top/$dir/origin; done
             tar czf {file} top; for path in {}; do install -D {file} ../web/$path; done; sha256sum {file} | cut -c -64",
            paths.join(" ")
        ));
        copy["sha256"] = hash.into();
        copy.insert("urls".into(), paths.iter().map(|it| format!("{}/{it}", self.web.url)).collect::<Vec<_>>().into());
        let in_pool = copy
            .get("debian_package")
            .map(text)
            .map(|package| format!("{}/{package}/{file}", &package[..if package.starts_with("lib") { 4 } else { 1 }]));
        Copy { file, in_pool, is_upstream: !urls.is_empty() }
    }

    /// Fetches each channel afresh, and checks that every planned source came from the copy that `expected` names.
    fn fetch_every_channel(&self, env: (&str, &str), expected: impl Fn(&str) -> String) {
        for channel in ["amd", "monorepo", "debian"] {
            self.sandbox.sh("rm -rf sources ../cache");
            let run = |command: &str| {
                let mut command = self.sandbox.rockwright(&format!("{command} {SELECTION} --sources {channel}"));
                command.env_remove("ROCKWRIGHT_DEBIAN_MIRROR").env("GIT_ALLOW_PROTOCOL", "git").env(env.0, env.1);
                command.run().ok()
            };
            let planned = run("plan --json").json()["sources"].as_array().unwrap().clone();
            assert!(["rocgdb", "libbacktrace", "ncurses"].iter().all(|name| planned.contains(&(*name).into())));
            run("fetch");
            let status = run("status --json").json();
            for name in planned {
                let found = status["sources"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
                let origin = if found["file"].is_null() { "git".to_owned() } else { expected(name.as_str().unwrap()) };
                let on_disk = format!("find {} -name origin -exec cat {{}} + | sort -u", found["path"]);
                assert_eq!(self.sandbox.sh(&on_disk), origin, "{name} on {channel}");
                assert!(found["state"] == "at pin" && (origin == "git" || found["file"] == origin), "{found}");
            }
        }
    }

    fn upstream_file(&self, name: &str) -> String {
        self.tarballs[name].iter().find(|copy| copy.is_upstream).unwrap().file.clone()
    }
}

#[test]
fn without_apt_every_channel_fetches_from_the_upstreams() {
    let world = World::new();
    let path = world.sandbox.path_without(&["apt", "apt-*"]);
    world.fetch_every_channel(("PATH", &path), |name| world.upstream_file(name));
}

#[test]
fn on_ubuntu_every_channel_fetches_from_main_and_universe_and_the_rest_from_the_upstreams() {
    let world = World::new();
    let (sandbox, mut expected) = (&world.sandbox, BTreeMap::new());
    for (index, (name, copies)) in world.tarballs.iter().enumerate() {
        let Copy { file, in_pool: Some(path), .. } = &copies[0] else { panic!("{name} is in no pool") };
        let place = if name == "libbacktrace" { "universe" } else { ["main", "universe", "lost", "wrong"][index % 4] };
        match place {
            "lost" => {}
            "wrong" => _ = sandbox.write(&format!("../web/ubuntu/pool/main/{path}"), "other bytes"),
            part => {
                // Only the pool has it.
                sandbox.sh(&format!(
                    "for it in $(find ../web -type f); do if cmp -s $it ../files/{file}; then rm $it; fi; done
                     install -D ../files/{file} ../web/ubuntu/pool/{part}/{path}"
                ));
                expected.insert(name.as_str(), file.clone());
            }
        }
    }
    let dir = sandbox.arg("../apt");
    sandbox.write("../apt/sources.list", format!("deb {}/ubuntu noble main restricted\n", world.web.url));
    sandbox.write("../apt/main.conf", format!("Dir::Etc \"{dir}\";\nDir::State \"{dir}\";\nDir::Cache \"{dir}\";\n"));
    world.fetch_every_channel(("APT_CONFIG", &sandbox.arg("../apt/main.conf")), |name| {
        expected.get(name).cloned().unwrap_or_else(|| world.upstream_file(name))
    });
}
