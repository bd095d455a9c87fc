//! Fetching git sources: only what is needed, and from every kind of checkout.

use crate::fetch_fixture::{Fixture, GDB, LIB, PATCH};
use crate::support::{REPOSITORY, Run, Sandbox};

#[test]
fn only_the_selected_source_is_fetched_shallow_and_a_second_run_needs_neither_network_nor_git() {
    let f = Fixture::new();
    f.write("patches/amd-mainline/gdb/1.patch", PATCH).sh("git add -A; git commit -qm Patch");
    let parent = f.head(".");
    f.run("fetch --debug-tools --platform windows").ok().says("skipping gdb: Linux-only").says("nothing to fetch");
    f.run("fetch gdb --platform windows").exits(1).says("cannot build gdb");
    assert_eq!(f.state("lib"), "absent");

    f.run("fetch lib").ok().says(" received");
    assert_eq!(f.git.take_requests(), ["org/lib.git"]);
    assert_eq!((f.head(LIB), f.read("tools/lib/version")), (f.pin(LIB), "2\n".to_owned()));
    assert_eq!(f.inside(LIB, "git rev-list --count HEAD"), "1");
    assert!(f.is_empty(GDB));
    assert_eq!((f.head("."), f.sh("git status --porcelain")), (parent, String::new()));
    assert!(f.sh("git submodule status tools/lib").starts_with(&format!(" {}", f.pin(LIB))));
    assert_eq!(f.state("lib"), "at pin");

    assert_eq!(f.rockwright("fetch lib").env("PATH", "").run().ok().stderr, "lib: up to date\n");
    assert!(f.git.take_requests().is_empty());
    f.rockwright("fetch gdb").env("PATH", "").run().exits(1).says("`git` is needed but not on PATH");
}

#[test]
fn history_deepens_on_request_and_stays_when_the_pin_moves() {
    let f = Fixture::new();
    f.advance_gdb();
    for (flags, count) in [("", "1"), ("--depth 2", "2"), ("", "2"), ("--full-history", "3")] {
        f.run(&format!("fetch gdb {flags}")).ok();
        assert_eq!(f.inside(GDB, "git rev-list --count HEAD"), count, "{flags}");
    }
    f.upstream("gdb", "git commit -q --allow-empty -m Four");
    f.advance_gdb();
    f.run("fetch gdb").ok();
    assert_eq!(f.inside(GDB, "git rev-list --count HEAD"), "4");
    f.run("fetch gdb --depth 0").exits(2);
}

#[test]
fn a_monorepo_gives_only_the_needed_folders_and_widens_around_edits() {
    let f = Fixture::new();
    let (pin, dir) = (f.add_monorepo(), "sources/monorepo/mono");
    f.run("fetch lib --sources monorepo").ok();
    assert_eq!((f.head(dir), f.inside(dir, "ls projects")), (pin, "lib".to_owned()));
    assert_eq!(f.state("gdb --sources monorepo"), "absent");

    f.write("sources/monorepo/mono/projects/lib/name", "mine");
    f.run("fetch gdb --sources monorepo").ok();
    assert_eq!(f.inside(dir, "cat projects/gdb/name projects/lib/name"), "gdb\nmine");
    assert!(f.git.take_bytes() < 50_000 && !f.exists("sources/monorepo/mono/bulk"));
    f.run("fetch --sources monorepo --offline").ok().says("mono: up to date");

    f.run("pin lib --sources monorepo --force").ok();
    assert_eq!(f.inside(dir, "cat version projects/gdb/name projects/lib/name"), "3\ngdb\nlib");
    assert!(f.git.take_bytes() < 50_000);
    f.inside(dir, "git sparse-checkout set projects/lib");
    f.run("fetch --sources monorepo").exits(1).says("`fetch --force` brings it back");
    f.run("fetch --sources monorepo --force").ok();
    f.edit("features/sources.toml", "projects/gdb", "projects/gbd");
    f.run("fetch --sources monorepo").exits(1).says("gdb: there is no folder");
}

#[test]
fn a_monorepo_reaches_its_pin_on_servers_without_filters_or_fetch_by_hash() {
    for (filters, by_hash, revision) in [(false, true, "main~"), (false, false, "main~"), (true, false, "main")] {
        let f = Fixture::new();
        let pin = f.add_monorepo();
        let wanted =
            f.upstream("mono", &format!("git config uploadpack.allowFilter {filters}; git rev-parse {revision}"));
        f.edit("features/sources.toml", &pin, &wanted);
        if !by_hash {
            f.git.refuse_hashes();
        }
        f.run("fetch lib --sources monorepo").ok();
        assert_eq!(f.head("sources/monorepo/mono"), wanted);
        f.run("fetch gdb --sources monorepo --offline").ok();
        assert_eq!(
            f.inside("sources/monorepo/mono", "git status --porcelain; ls; cat projects/*/name"),
            "projects\nversion\ngdb\nlib"
        );
    }
}

#[test]
fn the_gitlink_rules_in_every_kind_of_checkout_and_the_recorded_pin_in_an_export() {
    let f = Fixture::new();
    f.advance_gdb();
    f.sh("git commit -qm Advance; git config uploadpack.allowFilter true");
    for (make, version) in [
        ("git worktree add -q ../copy", "3\n"),
        (
            "git clone -q --filter=blob:none file://$PWD ../copy; git -C ../copy config extensions.partialClone origin",
            "3\n",
        ),
        ("git clone -q . ../copy; git -C ../copy update-index --split-index", "3\n"),
        ("git clone -q . ../copy; git -C ../copy sparse-checkout set --sparse-index features tools", "3\n"),
        ("git clone -q . ../copy; rm ../copy/.gitmodules", "3\n"),
        ("mkdir ../copy; git archive HEAD | tar -xC ../copy", "2\n"),
    ] {
        f.sh(&format!("rm -rf ../copy; {make}"));
        // A hook would have these set.
        let mut fetch = f.rockwright("fetch gdb --root ../copy");
        fetch.env("GIT_DIR", f.path(".git")).env("GIT_INDEX_FILE", f.path(".git/index")).run().ok();
        assert_eq!(f.read("../copy/tools/gdb/source/version"), version, "{make}");
    }
    assert_eq!(f.sh("git status --porcelain"), "");
}

#[test]
fn addresses_may_be_relative_rewritten_or_overridden() {
    let f = Fixture::new();
    f.edit(".gitmodules", &f.url("lib"), "../lib.git").edit(".gitmodules", &f.url("gdb"), "elsewhere:gdb.git");
    f.sh(&format!("git remote add origin {}", f.url("super")));
    f.sh(&format!("git config --global url.{}/.insteadOf elsewhere:", f.arg("../remotes/org")));
    f.run("fetch").ok();
    assert_eq!(f.git.take_requests(), ["org/lib.git"]);
    assert_eq!((f.head(LIB), f.head(GDB)), (f.pin(LIB), f.pin(GDB)));

    f.sh(&format!("git config submodule.gdb.url {}", f.url("gdb")));
    let pin = f.advance_gdb();
    f.run("fetch").ok();
    assert_eq!((f.git.take_requests(), f.head(GDB)), (vec!["org/gdb.git".to_owned()], pin));
}

#[test]
fn nested_submodules_come_along_and_keep_their_edits() {
    let f = Fixture::new();
    let link = |revision: &str| {
        let script = format!(
            "git config -f .gitmodules submodule.in.path inner; git config -f .gitmodules submodule.in.url ../lib.git
             git add .gitmodules; git update-index --add --cacheinfo 160000,$(git -C ../lib.git rev-parse {revision}),inner
             git commit -qm Nest"
        );
        f.upstream("gdb", &script);
        f.advance_gdb();
    };
    link("main~");
    f.run("fetch gdb --no-nested").ok();
    assert!(f.is_empty("tools/gdb/source/inner"));
    f.run("fetch gdb").ok();
    assert_eq!((f.read("tools/gdb/source/inner/version"), f.state("gdb")), ("2\n".to_owned(), "at pin".to_owned()));

    f.write("tools/gdb/source/inner/main.c", "mine");
    f.run("status gdb").ok().says("changed   inner/main.c");
    link("main");
    f.run("fetch gdb").exits(1).says("gdb/inner").says("changed   main.c");
    f.inside("tools/gdb/source/inner", "git checkout -q .");
    f.run("fetch gdb").ok();
    assert_eq!(f.read("tools/gdb/source/inner/version"), "3\n");

    f.run("mirror gdb --mirror ../mirror").ok();
    f.sh("rm -rf tools/gdb/source");
    f.run("fetch gdb --offline --mirror ../mirror").ok();
    assert_eq!(f.read("tools/gdb/source/inner/version"), "3\n");
}

#[test]
fn an_emptied_or_deleted_source_comes_back() {
    let f = Fixture::new();
    for damage in ["true", "rm -r tools/lib/*", "rm -rf tools/lib", "rm -rf tools/lib; git add -A"] {
        f.sh(damage);
        f.run("fetch lib").ok();
        assert_eq!(f.inside(LIB, "cat version; git status --porcelain"), "2", "{damage}");
    }
}

#[test]
fn faulty_source_descriptions_are_named() {
    let f = Fixture::new();
    f.add_tarball();
    for (file, old, new, message) in [
        ("features/sources.toml", "path = 'tools/lib'", "path = '../lib'", "`path` must lie below the project's root"),
        ("features/sources.toml", "commit = \"", "commit = \"0", "`commit` must be a commit id"),
        ("features/sources.toml", "file = '", "file = '../", "`file` must be a plain file name"),
        ("features/sources.toml", "sha256 = '", "sha256 = 'x", "`sha256` must be 64 hex digits"),
        (".gitmodules", "path = tools/lib", "path = .git/x", "submodule `lib` needs a `path` inside the repository"),
        (".gitmodules", "url = ", "url = -", "submodule `lib` needs a `url`"),
        (".gitmodules", "\"lib\"]", "\"lib", "cannot read"),
    ] {
        let original = f.read(file);
        f.edit(file, old, new);
        f.run("fetch").exits(1).says(message).says(file);
        f.write(file, original);
    }
    assert!(f.git.take_requests().is_empty());
}

#[test]
fn this_repository_records_the_same_pins_as_its_gitlinks() {
    let sandbox = Sandbox::new();
    let git = |args: &[&str]| {
        sandbox.command("git").args(["-c", "safe.directory=*", "-C", REPOSITORY]).args(args).run().ok().stdout
    };
    let recorded = std::fs::read_to_string(format!("{REPOSITORY}/features/sources.toml")).unwrap();
    let index = git(&["ls-files", "--stage"]);
    let links: Vec<(&str, &str)> =
        index.lines().filter_map(|line| line.strip_prefix("160000 ")?.split_once(" 0\t")).collect();
    assert_eq!((links.len(), recorded.matches(".submodule]").count()), (3, 3));
    for name in ["amd-dbgapi", "rocr-debug-agent", "rocgdb"] {
        let [path, url, branch] = ["path", "url", "branch"]
            .map(|key| git(&["config", "-f", ".gitmodules", &format!("submodule.{name}.{key}")]).trim().to_owned());
        let (commit, _) = links.iter().find(|link| link.1 == path).unwrap();
        let table =
            format!("{name}.submodule]\npath = {path:?}\nurl = {url:?}\nbranch = {branch:?}\ncommit = {commit:?}\n");
        assert!(recorded.contains(&table), "features/sources.toml should hold\n{table}");
    }
}

#[test]
fn a_git_that_is_missing_or_too_old_for_the_work_stops_it_before_anything_changes() {
    let f = Fixture::new();
    f.add_monorepo();
    f.add_tarball();
    f.write("patches/debian/gdb/0001-shout.patch", crate::fetch_fixture::PATCH);
    let (path, git) = (f.path_without(&["git"]), f.sh("command -v git"));
    let run = |args: &str| f.rockwright(args).env("PATH", &path).run();
    let pretend = |version: &str| {
        let script = format!("#!/bin/sh\n[ \"$1\" = --version ] || exec {git} \"$@\"\necho git version {version}\n");
        f.write("../bin/git", script);
    };
    run("fetch gdb --sources debian").exits(1).says("`git` is needed");
    pretend("2.25.1");
    for args in ["fetch", "mirror --mirror ../mirror", "pin gdb", "manifest"] {
        run(args).exits(1).says("needs git 2.30 or later, and this is git 2.25.1").says("put a newer git");
    }
    pretend("2.30.2");
    run("fetch --sources monorepo").exits(1).says("needs git 2.34 or later");
    assert!(!f.exists("sources") && !f.exists("../mirror") && f.is_empty(GDB));
    assert!(f.git.take_requests().is_empty() && f.web.take_requests().is_empty());

    run("fetch").ok();
    pretend("2.25.1");
    run("fetch gdb --sources debian").ok().says("1 patch");
}
