//! `verify` and `owns`.

use super::fixture::{contents, install, installed};
use crate::support::{Outcome, Run};

/// "kind path artifact" for each item of a list in `verify --json`.
fn listed(outcome: &Outcome, key: &str) -> Vec<String> {
    let line =
        |fault: &serde_json::Value| ["kind", "path", "artifact"].map(|key| fault[key].as_str().unwrap()).join(" ");
    outcome.json()[key].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_deleted_a_corrupted_and_a_swapped_library_are_named_and_mended() {
    let sandbox = installed();
    install(&sandbox, "agent --from v1").ok();
    let intact = contents(&sandbox, "p");
    sandbox.sh("cd p/lib; rm libwords.so.1; cp ../../dist2/lib/libcore.so.1 .; cp -p libagent.so.1 ../../time
        printf X | dd of=libagent.so.1 bs=1 seek=4000 conv=notrunc; touch -r ../../time libagent.so.1");
    let damage =
        ["changed lib/libagent.so.1 agent", "changed lib/libcore.so.1 core", "missing lib/libwords.so.1 words"];
    let effects = [
        "unresolved-library bin/say speak",
        "unresolved-library bin/speak speak",
        "unresolved-library lib/libagent.so.1 agent",
    ];
    assert_eq!(listed(&sandbox.run("verify p --json").exits(1), "faults"), [damage, effects].concat());
    sandbox
        .run("verify p")
        .exits(1)
        .says("missing: lib/libwords.so.1 of words is gone")
        .says("--repair")
        .never_says("apt-get");

    let outcome = sandbox.run("verify p --repair --json").ok();
    assert_eq!(listed(&outcome, "repaired"), damage);
    assert_eq!(contents(&sandbox, "p"), intact);
    assert_eq!(sandbox.sh("p/bin/speak; cmp dist2/lib/libcore.so.1 p/.rockwright/saved-1/lib/libcore.so.1"), "one");
}

#[test]
fn links_modes_and_folders_are_checked_too() {
    let sandbox = installed();
    let intact = contents(&sandbox, "p");
    sandbox.sh("cd p; ln -sf libcore.so.1 lib/libwords.so; chmod -x bin/speak; rm -r share/speak/old share/speak/same
        mkfifo share/speak/same; rm share/speak/turns; mkdir share/speak/turns");
    let faults = [
        "changed bin/say speak",
        "changed bin/speak speak",
        "wrong-link lib/libwords.so words",
        "missing share/speak/old speak",
        "missing share/speak/old/gone.py speak",
        "changed share/speak/same speak",
        "changed share/speak/turns speak",
    ];
    assert_eq!(listed(&sandbox.run("verify p --json").exits(1), "faults"), faults);
    sandbox.run("verify p --repair").ok();
    assert_eq!(contents(&sandbox, "p"), intact);
}

#[test]
fn the_library_path_wins_over_a_runpath_as_it_does_for_the_loader() {
    let sandbox = installed();
    let with = |dir: &str, mut command: std::process::Command| command.env("LD_LIBRARY_PATH", sandbox.path(dir)).run();
    sandbox.sh("rm dist2/lib/libwords*");
    with("dist2/lib", sandbox.command(sandbox.path("p/bin/speak"))).exits(1).says("version `core_1' not found");
    with("dist2/lib", sandbox.rockwright("verify p"))
        .exits(1)
        .says("needs core_1 of libcore.so.1")
        .says("LD_LIBRARY_PATH puts");
    with("p/lib", sandbox.rockwright("verify p")).ok().never_says("LD_LIBRARY_PATH");
    with("dist2/lib", sandbox.rockwright("install speak --from v1 --output-dir q")).ok();
}

#[test]
fn a_repair_takes_only_the_installed_build() {
    let sandbox = installed();
    sandbox.sh("rm p/lib/libcore.so.1 p/share/speak/same; mv v1 elsewhere; cp -r v2 v1");
    let before = sandbox.listing("p");
    sandbox.run("verify p --repair").exits(1).says("does not hold the installed build of:\n  lib/libcore.so.1 (core)");
    assert_eq!(sandbox.listing("p"), before);
    sandbox.run("verify p --repair --from elsewhere").ok();
}

#[test]
fn the_lowest_glibc_is_the_highest_that_a_file_needs_and_a_read_only_prefix_will_do() {
    let sandbox = installed();
    let highest = sandbox.sh("readelf -V p/bin/* p/lib/* | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -1");
    assert_eq!(sandbox.run("verify p --json").ok().json()["glibc"]["version"], *highest);
    assert_eq!(build_tools::prefix::lowest_glibc(&sandbox.path("dist1")).unwrap().unwrap().version, highest);
    let script = "mount --bind p p; mount -o remount,bind,ro p; exec \"$0\" verify p";
    let outcome = super::fixture::with_own_mounts(&sandbox, script);
    outcome.ok().says(&format!("runs on glibc {highest} or newer"));
}

#[test]
fn owns_takes_a_path_or_a_name_in_a_prefix_or_a_store() {
    let sandbox = installed();
    sandbox.sh("rm p/lib/libcore.so.1; ln -s p/bin/speak link; ln -s p alias; echo > p/lib/mine");
    let core = "lib/libcore.so.1: core (core_lib_generic.tar.zst)";
    for args in ["p/lib/libcore.so.1", "alias/lib/libcore.so.1", "libcore.so.1 --prefix p", "lib/libcore.so --prefix p"]
    {
        sandbox.run(&format!("owns {args}")).ok().says(core);
    }
    sandbox.rockwright("owns libcore.so.1").current_dir(sandbox.path("p/bin")).run().ok().says(core);
    sandbox.rockwright("owns libcore.so.1").env("ROCM_PATH", "p").run().ok().says(core);
    assert_eq!(sandbox.run("owns ./link --json").ok().json()[0]["artifact"], "speak");
    sandbox.run("owns p/lib/mine").exits(1).says("belongs to no artifact");
    sandbox.run("owns libagent.so.1 --prefix p").exits(1).says("--from STORE");

    sandbox.run("owns case --from v1").ok().says("tests/speak/case: speak (speak_test_generic.tar.zst)");
    // The records are enough for a library.
    sandbox.sh("rm v1/*.zst");
    sandbox.run("owns libagent.so.1 --from v1").ok().says("lib/libagent.so.1: agent (agent_lib_generic.tar.zst)");
    sandbox.run("owns libnone.so --from v1").exits(1);
}
