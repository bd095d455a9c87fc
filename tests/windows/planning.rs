//! `plan` and `matrix`, and what becomes of the Linux-only debug tools.

use serde_json::{Value, json};

use crate::fixture::repository;
use crate::support::{Outcome, Run, Sandbox};

/// On this repository, with an empty `PATH`, since none of this needs a tool.
fn run(args: &str) -> Outcome {
    let sandbox = Sandbox::new();
    let mut command = sandbox.rockwright(args);
    command.arg("--root").arg(repository()).env("ROCKWRIGHT_BUILD_DIR", sandbox.path("build")).env("PATH", "").run()
}

fn skipped(plan: &Value) -> Vec<&str> {
    plan["skipped"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn the_debug_tools_are_skipped_with_their_reason() {
    let plan = run("plan --json --debug-tools").ok().says("Linux-only, not available on Windows").json();
    assert_eq!((&plan["build"], &plan["sources"]), (&json!([]), &json!([])));
    assert_eq!(skipped(&plan), ["amd-dbgapi", "rocr-debug-agent", "rocr-debug-agent-tests", "rocgdb"]);
}

#[test]
fn building_and_fetching_the_debug_tools_do_nothing_and_succeed() {
    let built = run("build --json --debug-tools").ok().json();
    assert_eq!((&built["components"], skipped(&built).len()), (&json!([]), 4));
    run("fetch --debug-tools --offline").ok().says("Linux-only");
}

#[test]
fn a_linux_only_tool_that_is_named_is_an_error() {
    run("plan rocgdb").exits(1).says("cannot build rocgdb: Linux-only");
    run("build rocr-debug-agent --sources monorepo").exits(1).says("cannot build rocr-debug-agent: Linux-only");
}

#[test]
fn amd_dbgapi_is_planned_by_name_from_a_source_that_builds_here() {
    let plan = run("plan --json amd-dbgapi --sources monorepo").ok().json();
    assert_eq!((&plan["build"], &plan["sources"]), (&json!(["amd-dbgapi"]), &json!(["amd-dbgapi"])));
    run(r"plan amd-dbgapi --source amd-dbgapi=C:\mine").ok();
    run("plan amd-dbgapi").exits(1).says("--sources monorepo");
    let unnamed = run("plan --json --debug-tools --sources monorepo").ok().says("unless it is named").json();
    assert_eq!(unnamed["build"], json!([]));
}

#[test]
fn linux_is_planned_from_here_but_not_built() {
    let plan = run("plan --json rocgdb --platform linux --rocm-base installed").ok().json();
    assert_eq!(plan["build"], json!(["rocm-base", "libbacktrace", "amd-dbgapi", "rocgdb"]));
    run("build libbacktrace --platform linux").exits(1).says("cannot build for Linux on Windows");
}

#[test]
fn the_matrix_of_the_debug_tools_is_empty_only_by_permission() {
    run("matrix --debug-tools").exits(1).says("--allow-empty");
    assert_eq!(run("matrix --debug-tools --allow-empty --json").ok().json()["include"], json!([]));
}

#[test]
fn the_matrix_gives_each_platform_its_own_work() {
    let sandbox = Sandbox::new();
    sandbox.run("init --example").ok();
    let jobs = |args: &str| {
        let matrix = sandbox.run(&format!("matrix --json {args}")).ok().json();
        let job = |it: &Value| format!("{} {}", it["platform"], it["components"]).replace('"', "");
        Vec::from_iter(matrix["include"].as_array().unwrap().iter().map(job))
    };
    assert_eq!(jobs(""), ["windows [libdice]"]);
    assert_eq!(jobs("--all-platforms"), ["linux [libdice,roll]", "windows [libdice]"]);
}

#[test]
fn files_from_notepad_are_read_and_their_faults_located() {
    let sandbox = Sandbox::new();
    sandbox.write("features/BUILD_TOPOLOGY.toml", "\u{feff}[artifacts.a]\r\nrecipe = 'x/recipe-a.toml'\r\n");
    sandbox.write("x/recipe-a.toml", "source = { path = 'a' }\r\nbuilder = 'cmake'\r\nagrs = []\r\n");
    sandbox.run("plan").exits(1).says("recipe-a.toml:3: unknown key `agrs`");
    sandbox.edit("x/recipe-a.toml", "agrs", "args");
    assert_eq!(
        sandbox.rockwright("plan --json").current_dir(sandbox.path("x")).run().ok().json()["build"],
        json!(["a"])
    );
}
