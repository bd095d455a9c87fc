//! `init`

use super::example;
use crate::support::{REPOSITORY, Run, Sandbox};

/// Each data file below `dir` with its execute bit and digest. Submodules, fetched or not, are left out.
fn data_files(sandbox: &Sandbox, dir: &str) -> String {
    sandbox.sh(&format!(
        "cd '{dir}'
         submodules=$(git config -f .gitmodules --get-regexp '\\.path$' | sed 's/[^ ]* /-o -path /')
         tops=$(sed -n 's|^recipe = \"\\([^/]*\\)/.*|\\1|p' features/BUILD_TOPOLOGY.toml | sort -u)
         {{ sha256sum .gitmodules; find features $(ls -d patches 2>/dev/null) $tops \
             \\( -name '.*' -o -name '*~' $submodules \\) -prune -o -type f -exec sha256sum {{}} + -perm -100 -print; }} | sort"
    ))
}

#[test]
fn the_written_project_equals_the_repositorys() {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    let written = data_files(&sandbox, ".");
    assert_eq!(written, data_files(&sandbox, REPOSITORY));
    assert!(written.lines().any(|line| line == "debug-tools/rocgdb/launcher.sh"), "the execute bit is lost");
    assert!(!sandbox.exists("debug-tools/rocgdb/source") && !sandbox.exists("debug-tools/amd-dbgapi"));
    for channel in ["amd", "monorepo", "debian"] {
        let plan = format!("plan --json --bundle-sysdeps --sources {channel}");
        let here = sandbox.rockwright(&plan).args(["--root", REPOSITORY]).run().ok().json();
        assert_eq!(sandbox.run(&plan).ok().json(), here);
    }
}

#[test]
fn the_written_project_fetches_on_every_channel_outside_git() {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    // One local repository and one tarball stand in for every upstream, and only the pins are changed to theirs.
    sandbox.sh("git init -q ../upstream; cd ../upstream; mkdir -p projects/rocdbgapi projects/rocr-debug-agent
         mkdir gas gprof gprofng ld; for dir in . */ projects/*; do echo here > $dir/README; done; git add -A; git commit -qm Start
         git config uploadpack.allowFilter true; git archive --prefix top/ -o ../upstream.tar.gz HEAD
         pins=../project/features/sources.toml; mkdir ../mirror
         sed -i \"s/^commit = .*/commit = '$(git rev-parse HEAD)'/\" $pins
         sed -i \"s/sha256 = \\\"[0-9a-f]*\\\"/sha256 = '$(sha256sum ../upstream.tar.gz | cut -c -64)'/\" $pins
         for file in $(sed -n 's/.*file = \"\\([^\"]*\\)\".*/\\1/p' $pins); do cp ../upstream.tar.gz ../mirror/$file; done
         for url in $(sed -n 's/^url = \"\\(.*\\)\"/\\1/p' $pins); do git config --global --add url.$PWD.insteadOf $url; done
         rm -rf ../project/patches");
    sandbox.run("fetch --debug-tools --sources debian --mirror ../mirror --offline").ok();
    for channel in ["amd", "monorepo"] {
        sandbox.run(&format!("fetch --debug-tools --sources {channel} --mirror ../mirror")).ok();
        sandbox.run(&format!("status --debug-tools --sources {channel}")).ok().says("at pin").never_says("absent");
    }
    for source in
        ["debug-tools/rocgdb/source", "sources/monorepo/rocm-systems/projects/rocdbgapi", "sources/debian/rocgdb"]
    {
        assert_eq!(sandbox.read(&format!("{source}/README")), "here\n");
    }
    sandbox.run("manifest").ok().says("debug-tools/rocgdb/source");
}

#[test]
fn the_example_builds_and_runs_after_a_move() {
    let sandbox = example();
    assert_eq!(sandbox.build("").outcomes(), "libdice=built roll=built");
    assert_eq!(sandbox.sh("git init -q; git status --short | xargs"), "?? .gitignore ?? features/ ?? parts/");
    assert!(
        sandbox
            .sh("mv build/dist/example ../moved; rm -r build; ../moved/bin/roll")
            .starts_with("2 dice with 6 sides:")
    );
}

#[test]
fn a_users_files_are_replaced_only_by_force() {
    let sandbox = Sandbox::new();
    sandbox.write("parts/recipe-roll.toml", "mine").write("notes.txt", "kept").write(".gitignore", "*.o\r\n/build/");
    let before = sandbox.listing(".");
    sandbox.run("init --example").exits(1).says("\n  parts/recipe-roll.toml\n").says("--force");
    sandbox.run("init notes.txt").exits(1).says("is not a folder");
    assert_eq!(sandbox.listing("."), before);

    sandbox.sh("mkdir features; ln -s ../notes.txt features/BUILD_TOPOLOGY.toml");
    sandbox.run("init --example --force").ok();
    assert_eq!(sandbox.read("notes.txt"), "kept");
    assert_eq!(sandbox.read(".gitignore"), "*.o\r\n/build/\n/sources/\nrockwright.local.toml\n");

    let whole = sandbox.listing(".");
    sandbox.sh("rm -r features; chmod -x parts/roll/configure");
    sandbox.run("plan").exits(1).says("make one with `init`");
    sandbox.run("init --example").ok();
    assert_eq!(sandbox.listing("."), whole, "a second run finishes an interrupted one");
}
