//! `push` and `copy` between folders.

use super::{artifacts_in, built, project};
use crate::support::{BINARY, Run};

#[test]
fn a_push_fills_the_runs_prefix_and_a_second_one_adds_nothing() {
    let sandbox = built();
    let first = sandbox.run("push base --to ../store --run-id 7 --json").ok().says("1 added").json();
    assert_eq!((&first["artifacts"][0]["name"], &first["artifacts"][0]["added"]), (&"base".into(), &true.into()));
    sandbox.run("push --to ../store --run-id 7").ok().says("1 added").says("1 already there");
    assert_eq!(artifacts_in(&sandbox, "../store/7-linux"), artifacts_in(&sandbox, "build/artifacts"));
    sandbox.run(&format!("push --to file://{}/ --run-id 7", sandbox.arg("../store"))).ok().says("0 added");
}

#[test]
fn other_content_under_a_key_is_refused_before_anything_is_written() {
    let sandbox = built();
    sandbox.run("push top --to ../store").ok();
    let before = sandbox.listing("../store");
    sandbox.write("parts/top/text", "changed").build("");
    sandbox.run("push --to ../store").exits(1).says("already holds top_").says("another --run-id");
    assert_eq!(sandbox.listing("../store"), before);
}

#[test]
fn jobs_push_to_one_run_at_once() {
    let sandbox = built();
    let copy = |names| format!("copy {names} --from build/artifacts --to ../store --run-id 1 -q");
    let jobs = ["base", "top", "base,top", "top base"].map(|names| sandbox.rockwright(&copy(names)).spawn().unwrap());
    assert_eq!(jobs.map(|mut job| job.wait().unwrap().code()), [Some(0); 4]);
    assert_eq!(artifacts_in(&sandbox, "../store/1-linux"), artifacts_in(&sandbox, "build/artifacts"));
}

#[test]
fn a_push_that_is_killed_shows_no_artifact_and_the_next_one_completes_it() {
    let sandbox = built();
    let record = sandbox.arg("../store/base_generic.json");
    let kill = ["-f", "-o", "/dev/null", "-e", "inject=renameat2,linkat:signal=KILL", "-P", &record];
    let killed = sandbox.command("strace").args(kill).arg(BINARY).args(["push", "base", "--to", "../store"]).run();
    assert_ne!(killed.code, Some(0));
    assert_ne!(sandbox.sh("ls ../store/base_*.tar.zst"), "");
    sandbox.run("copy base --from ../store --to ../other").exits(1).says("no finished artifact");
    sandbox.run("push --to ../store").ok();
    assert_eq!(artifacts_in(&sandbox, "../store"), artifacts_in(&sandbox, "build/artifacts"));
}

#[test]
fn copy_takes_the_named_artifacts_of_an_earlier_run() {
    let sandbox = built();
    sandbox.run("push --to ../store --run-id 1").ok();
    let copy =
        |names: &str| sandbox.run(&format!("copy {names} --from ../store --from-run-id 1 --to ../store --run-id 2"));
    copy("base topp").exits(1).says("did you mean `top`?");
    copy(",").exits(2).says("name an artifact");
    assert!(!sandbox.exists("../store/2-linux"));
    copy("top").ok();
    assert!(
        sandbox.exists("../store/2-linux/top_generic.json") && !sandbox.exists("../store/2-linux/base_generic.json")
    );
}

#[test]
fn damaged_artifacts_are_not_passed_on() {
    let sandbox = built();
    sandbox.sh("for file in build/artifacts/base_*.zst; do echo x >> $file; done");
    sandbox.run("push base --to ../store").exits(1).says("does not have the SHA-256 checksum");
    // A checksum file without its archive would bar the artifact that is built in its place.
    assert_eq!(sandbox.sh("ls ../store | grep base_ || :"), "");
    sandbox.edit("build/artifacts/top_generic.json", "\"file\": \"", "\"file\": \"../");
    sandbox.run("push top --to ../store").exits(1).says("not its own");
    sandbox.write("build/artifacts/top_generic.json", "{");
    sandbox.run("push top --to ../store").exits(1).says("top_generic.json in").says("is damaged");
    assert_eq!(sandbox.sh("ls ../store | grep generic.json || :"), "");
}

#[test]
fn wrong_destinations_are_explained_without_their_secrets() {
    let sandbox = project();
    sandbox.run("push --to ../store").exits(1).says("run `build` first");
    for (to, cause) in [
        ("https://127.0.0.1:9/a", "can only be read"),
        ("ftp://127.0.0.1:9/a", "there are no ftp:// stores"),
        ("https://me:hunter2@127.0.0.1:9/a", "no login"),
        ("s3://me:hunter2@bucket/a", "s3://BUCKET/PREFIX"),
        ("s3:/bucket/a", "must begin with s3://"),
        ("s3//bucket/a", "must begin with s3://"),
        ("HTTPS:me:hunter2@host", "must begin with https://"),
        ("s3://", "s3://BUCKET/PREFIX"),
        ("s3://bucket/../a", "s3://BUCKET/PREFIX"),
        ("s3://bucket?regoin=x", "did you mean `region`?"),
        ("s3://bucket?endpoint=127.0.0.1:9", "the S3 endpoint is no valid URL"),
        ("../store --run-id ../x", "is no run id"),
    ] {
        sandbox.run(&format!("push --to {to}")).exits(2).says(cause).never_says("hunter2");
    }
}
