//! The recipes' smoke tests and part of GDB's own suite, on an installed prefix.

use crate::support::{Outcome, Run};
use crate::{Real, folder};

const FILES: &str =
    "dw2-basic.exp,dw2-ranges-base.exp,gdb-add-index.exp,i386-sse.exp,py-function.exp,gdb.rocm/simple.exp";

const SKIPPED_WHEN_BARE: [&str; 8] = [
    "loads-into-a-program",
    "loads-into-a-program",
    "loads-into-a-program",
    "matches-its-header",
    "disassembles-a-kernel",
    "source-level",
    "python",
    "gpu-breakpoint",
];

fn runs_that(outcome: &Outcome, count: &str) -> Vec<String> {
    let runs = outcome.json()["runs"].as_array().unwrap().clone();
    runs.iter().filter(|run| run[count] != 0).map(|run| run["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn an_installed_debugger_passes_its_tests_and_a_bare_machine_skips_only_what_it_must() {
    let real = Real::new();
    real.build("--debug-tools");
    let sandbox = &real.sandbox;
    let prefix = sandbox.path("../my rocm");
    let mut install = sandbox.rockwright("install rocgdb --tests --dev --output-dir");
    install.arg(&prefix).arg("--from").arg(folder("real/build/artifacts")).run().ok();
    // An empty folder describes a machine without a GPU.
    let test = |args: &str| {
        let mut command = sandbox.rockwright(&format!("test --json {args} --prefix"));
        command.arg(&prefix).env("ROCKWRIGHT_SYSTEM_ROOT", sandbox.path(""));
        command
    };

    let outcome = test(&format!("--require cc,python --exp {FILES}")).run().ok();
    assert_eq!(runs_that(&outcome, "skipped"), ["gpu-breakpoint", "gdb.rocm/simple.exp"]);
    assert_eq!(runs_that(&outcome, "passed").iter().filter(|name| name.ends_with(".exp")).count(), 5);
    assert_eq!(sandbox.sh("find '../my rocm' -name __pycache__"), "");

    let bare = sandbox.path_without(&["cc", "gcc", "c++", "g++", "clang*", "python*", "make", "runtest"]);
    let outcome = test("--variant pynone").env("PATH", bare).run().ok();
    assert_eq!(
        runs_that(&outcome, "passed"),
        ["loads", "launcher", "gpu-architecture", "breakpoint", "tui", "binutils"]
    );
    let (mut skipped, mut expected) = (runs_that(&outcome, "skipped"), SKIPPED_WHEN_BARE);
    skipped.sort();
    expected.sort();
    assert_eq!(skipped, expected);

    std::fs::remove_dir_all(prefix.join("share/rocgdb")).unwrap();
    assert_eq!(runs_that(&test("--variant pynone").run().exits(1), "failed"), ["breakpoint"]);
}
