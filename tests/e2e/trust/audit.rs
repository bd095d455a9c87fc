//! `build --audit`, and replacing a wrong entry.

use super::{SHARE, build, build_with, elsewhere, made, printing};
use crate::support::Sandbox;

/// What comes through a pipe is an input that nobody can check again.
fn with_wrong_result() -> Sandbox {
    let sandbox = printing("cat $(H)/pipe");
    sandbox.sh("mkfifo ../host/pipe");
    feeding(&sandbox, "wrong", || build(&sandbox, SHARE));
    sandbox
}

fn feeding<T>(sandbox: &Sandbox, text: &str, run: impl FnOnce() -> T) -> T {
    let mut writer = sandbox.command("sh").args(["-c", &format!("echo {text} > ../host/pipe")]).spawn().unwrap();
    let result = run();
    writer.wait().unwrap();
    result
}

#[test]
fn an_audit_names_the_files_that_differ_and_a_writer_replaces_the_remote_entry() {
    let sandbox = with_wrong_result();
    let audit = |args: &str| feeding(&sandbox, "right", || build_with(&sandbox, &format!("--audit {args}"), &[]));
    audit("").exits(1).says("differs from what the cache holds").says("made is changed");
    assert_eq!(build(&sandbox, "--build-dir ../next").outcomes(), "tool=restored");
    assert_eq!((made(&sandbox).as_str(), sandbox.read("../next/dist/demo/made").trim()), ("right", "right"));

    audit("--remote-cache ../remote").exits(1).says("equals what the cache holds").says("--remote-cache-write");
    assert_eq!(elsewhere(&sandbox), ("tool=restored".into(), "wrong".into()));
    audit(SHARE).exits(1).says("differs from what the remote cache holds").says("that entry is replaced");
    assert_eq!(elsewhere(&sandbox), ("tool=restored".into(), "right".into()));
    audit(SHARE).ok().says("the audit found no difference").never_says("warning");
}

#[test]
fn an_audit_compares_with_a_store() {
    let sandbox = with_wrong_result();
    sandbox.run("push --to ../store").ok();
    let audit = |text: &str| feeding(&sandbox, text, || build_with(&sandbox, "--audit-store ../store", &[]));
    audit("wrong").ok().says("tool_generic: equals what");
    sandbox.run("cache gc --max-size 0").ok();
    audit("right")
        .exits(1)
        .says("no cache holds a result")
        .says("tool_generic: a clean build differs")
        .says("made is changed");
}
