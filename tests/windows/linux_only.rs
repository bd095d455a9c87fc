//! What exists only on Linux says so, and what rests on it stays off.

use crate::fixture::project;
use crate::setup::finding;
use crate::support::Run;

#[test]
fn a_sealed_build_is_refused_by_every_command_that_would_make_one() {
    let sandbox = project("one");
    for command in ["build", "explain tool", "doctor"] {
        sandbox.run(&format!("{command} --sealed")).exits(1).says("--sealed needs Linux").never_says("--install-deps");
    }
    assert!(!sandbox.exists("build/dist"));
}

#[test]
fn debs_rpms_and_wheels_are_refused() {
    let sandbox = project("one");
    sandbox.build("");
    for format in ["deb", "rpm", "wheel"] {
        sandbox.run(&format!("package tool --format {format} --version 1 -o out")).exits(1).says("only on Linux");
    }
    assert!(!sandbox.exists("out"));
}

#[test]
fn a_build_that_needs_make_and_a_shell_is_refused() {
    let sandbox = project("one");
    sandbox.make_component("old", &[], "all:\n");
    sandbox.run("build old").exits(1).says("old").says("autotools").says("disable_platforms");
}

#[test]
fn debug_information_is_not_split_and_a_warning_says_so() {
    project("one").build("core --split-debug").says("core: --split-debug works only on Linux");
}

#[test]
fn doctor_says_that_builds_are_not_observed() {
    let observing = finding(&project("one").run("doctor --json").ok(), "observing");
    assert!(observing["message"].as_str().unwrap().contains("needs Linux"), "{observing}");
}

#[test]
fn an_unobserved_result_serves_only_its_own_build_folder() {
    let sandbox = project("one");
    let first = sandbox.build("").says("builds cannot be observed on this machine: that needs Linux");
    assert_eq!(first.outcomes(), "core=built tool=built");
    assert_eq!(sandbox.build("--build-dir other").outcomes(), "core=built tool=built");
    assert_eq!(sandbox.build("").outcomes(), "core=fresh tool=fresh");
}

#[test]
fn an_unobserved_result_stays_out_of_the_remote_cache() {
    let sandbox = project("one");
    sandbox.write("remote/keep", "");
    sandbox.build("--remote-cache remote --remote-cache-write").says("not added to the remote cache");
    assert_eq!(sandbox.names("remote"), "keep");
    let mut elsewhere = sandbox.remove("build").rockwright("build --json --remote-cache remote");
    assert_eq!(
        elsewhere.env("ROCKWRIGHT_CACHE_DIR", sandbox.path("../new")).run().ok().outcomes(),
        "core=built tool=built"
    );
}

#[test]
fn an_unobserved_artifact_is_not_clean() {
    let sandbox = project("one");
    sandbox.build("");
    sandbox.run("push --to store --require-clean").exits(1).says("observed");
    assert!(!sandbox.exists("store/tool_generic.json"));
    sandbox.run("push --to store").ok().says("warning").says("observed");
}
