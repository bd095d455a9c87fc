//! Standing in for `fetch_sources.py` in a checkout that is laid out like TheRock's.

use serde_json::json;

use crate::fetch_fixture::{Fixture, GDB, LIB, PATCH};

fn therock() -> Fixture {
    let f = Fixture::new();
    f.sh("git rm -qr features .gitignore");
    let topology = format!(
        "[source_sets]\nbase.submodules = ['lib', 'ghost']\ndebug-tools.submodules = ['gdb']\n\
         optional.external_git_sources = [{{ name = 'x', origin = '{}', commit = '{}', path = 'optional-sources/x' }}]\n\
         [build_stages]\ndebug.artifact_groups = ['debug-tools']\n\
         [artifact_groups]\nbase.source_sets = ['base']\ndebug-tools.source_sets = ['debug-tools']\n\
         [artifacts]\nbase.artifact_group = 'base'\n\
         rocgdb = {{ artifact_group = 'debug-tools', artifact_deps = ['base'], disable_platforms = ['windows'] }}\n",
        f.url("lib"),
        f.pin(LIB)
    );
    f.write("BUILD_TOPOLOGY.toml", topology).write("patches/amd-mainline/gdb/1.patch", PATCH);
    f.write(".gitignore", ".*.smrev\n/optional-sources\n").sh("git add -A; git commit -qm TheRock");
    f
}

#[test]
fn stages_sets_and_switches_choose_the_submodules() {
    let f = therock();
    for (args, sources) in [
        ("", json!(["lib", "ghost", "gdb"])),
        ("--platform windows", json!(["lib", "ghost"])),
        ("--no-include-system-projects", json!(["gdb"])),
        ("--no-include-debug-tools --skip-submodules ghost", json!(["lib"])),
        ("--no-include-debug-tools --include-debug-tools", json!(["lib", "ghost", "gdb"])),
        ("--stage debug --no-include-debug-tools", json!(["gdb"])),
        ("--stage debug --source-sets optional,base", json!(["gdb", "x", "lib", "ghost"])),
        ("rocgdb", json!(["lib", "ghost", "gdb"])),
        ("base", json!(["lib", "ghost"])),
    ] {
        assert_eq!(f.run(&format!("plan --json {args}")).ok().json()["sources"], sources, "{args}");
    }
    f.run("fetch --source-sets optinal").exits(2).says("did you mean `optional`?");
    let stages = f.run("fetch --list-stages").ok().stdout;
    assert_eq!(stages, "debug\n  sources:  gdb\n  produces: rocgdb\n  inbound:  base\n");
    f.run("fetch --list-source-sets").ok().says("optional: x\n");
    assert!(f.git.take_requests().is_empty());
}

#[test]
fn a_patched_submodule_gets_therocks_commit_and_marks() {
    let f = therock();
    f.run("fetch --jobs 2 --depth 1 --source-sets optional").ok().says("skipping ghost");
    assert_eq!(f.head("optional-sources/x"), f.pin(LIB));
    let hash = f.sh("sha1sum patches/amd-mainline/gdb/1.patch | cut -c -40");
    assert_eq!(f.read("tools/gdb/.source.smrev"), format!("{}\n{}+PATCHED:{hash}\n", f.url("gdb"), f.pin(GDB)));
    assert_eq!(f.sh("git status --porcelain; git ls-files -t tools/gdb"), "S tools/gdb/source");
    let by_am = "git checkout -q HEAD~; GIT_COMMITTER_NAME=therockbot GIT_COMMITTER_EMAIL=therockbot@amd.com \
                 GIT_COMMITTER_DATE='2099-01-01T00:00:00Z' git am -q $OLDPWD/patches/*/gdb/*; git rev-parse HEAD";
    assert_eq!(f.head(GDB), f.upstream("gdb", by_am));

    for flags in ["--no-apply-patches", "--patch-tag other"] {
        f.run("fetch --no-apply-patches --apply-patches").ok();
        assert!(f.exists("tools/gdb/.source.smrev"));
        f.run(&format!("fetch {flags}")).ok();
        assert!(!f.exists("tools/gdb/.source.smrev"));
        assert_eq!((f.head(GDB), f.sh("git ls-files -t tools/gdb")), (f.pin(GDB), "H tools/gdb/source".to_owned()));
    }
}

#[test]
fn an_export_says_that_it_has_no_pins() {
    let f = therock();
    f.sh("rm -rf .git");
    f.run("fetch").exits(1).says("lib has no recorded pin").says("clone the project");
}
