//! What commands tell GitHub Actions.

use super::fixture::project;
use crate::support::{Outcome, Run, Sandbox};

fn step(sandbox: &Sandbox, args: &str) -> Outcome {
    let files = [("GITHUB_OUTPUT", sandbox.path("../output")), ("GITHUB_STEP_SUMMARY", sandbox.path("../summary"))];
    sandbox.rockwright(args).env("GITHUB_ACTIONS", "true").envs(files).run()
}

/// The lines that the runner would obey.
fn commands(outcome: &Outcome) -> Vec<&str> {
    let lines = outcome.stderr.split(['\n', '\r']);
    lines.filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[test]
fn the_matrix_is_appended_to_the_outputs() {
    let sandbox = project();
    let family = "x|<b>\nwaves=9";
    sandbox.append("features/gpu-families.toml", &format!("{family:?} = ['gfx1']\n")).write("../output", "earlier=1");
    sandbox.edit("features/gpu-families.toml", "default = [", &format!("default = [{family:?}, "));
    let printed = step(&sandbox, "matrix --json").ok().json();
    let output = sandbox.read("../output");
    let pairs: Vec<(&str, &str)> = output.lines().map(|line| line.split_once('=').unwrap()).collect();
    let second = sandbox.run("matrix --json --wave 2").ok().json().to_string();
    let names: Vec<&str> = pairs.iter().map(|pair| pair.0).collect();
    assert_eq!(names, ["earlier", "matrix", "empty", "waves", "copy", "wave1", "wave2", "wave3"]);
    assert_eq!([1, 2, 3, 4, 6].map(|index| pairs[index].1), [&printed.to_string(), "false", "3", "", &second]);
    assert!(sandbox.read("../summary").contains("| 2 | linux | tools | x\\|\\<b\\> waves=9 | kernels |\n"));

    sandbox.sh("rm ../output; mkdir ../output");
    assert_eq!(step(&sandbox, "matrix --json").exits(1).says("check GITHUB_OUTPUT").stdout, "");
}

#[test]
fn a_build_folds_its_logs_and_sums_up() {
    let sandbox = Sandbox::new();
    sandbox.script_component("loud", &[], r"@printf ' ::add-mask::a\r::endgroup::\nb \043\043[error]c\n'");
    let built = step(&sandbox, "build --json").ok().says("::add-mask::a");
    let groups =
        ["configure", "build", "install"].map(|step| [format!("::group::loud: {step}"), "::endgroup::".to_owned()]);
    assert_eq!(commands(&built), groups.concat());
    assert_eq!(built.outcomes(), "loud=built");
    assert!(sandbox.read("../summary").contains("| loud | built | not built here before |"));
    assert_eq!(commands(&step(&sandbox, "build").ok()), [""; 0]);
    sandbox.run("build --rebuild loud").ok().never_says("::");
}

#[test]
fn a_failure_is_one_annotation_and_a_block_of_the_summary() {
    let sandbox = Sandbox::new();
    sandbox.script_component("bad", &[], "@echo '::notice::a.c: error: 5% ``` <b>'; false");
    let failed = step(&sandbox, "build").exits(1).says("::group::bad: build");
    let annotations: Vec<&str> = commands(&failed).into_iter().filter(|line| !line.contains("group::")).collect();
    let [annotation] = annotations[..] else { panic!("{annotations:?}") };
    assert!(
        annotation.starts_with("::error::bad: build failed (exit 2)%0A  ::notice::a.c: error: 5%25 "),
        "{annotation}"
    );
    let summary = sandbox.read("../summary");
    assert!(
        summary.starts_with("### Failed\n\n````text\nbad: build failed") && summary.ends_with("\n````\n\n"),
        "{summary}"
    );
}
