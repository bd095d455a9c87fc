//! Artifacts and the remote cache on a real S3 server.

use std::process::Stdio;

use super::relay::{Relay, Trouble, s3_error};
use super::seaweed::{Seaweed, signed};
use super::{built, on_machine, project};
use crate::support::{Run, Sandbox};

/// `top` takes three parts.
fn built_large() -> Sandbox {
    let (sandbox, mut bytes) = (project(), vec![0; 17 << 20]);
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    sandbox.write("parts/top/text", bytes).build("");
    sandbox
}

fn assert_installed(sandbox: &Sandbox, prefix: &str) {
    sandbox.sh(&format!("cmp parts/base/text {prefix}/share/base; cmp parts/top/text {prefix}/share/top"));
}

#[test]
fn a_run_is_pushed_in_parts_installed_and_copied() {
    let (server, sandbox) = (Seaweed::shared(), built_large());
    let relay = Relay::to(server.port());
    let run = |args: &str| signed(sandbox.rockwright(args), &relay.url).run();
    let store = "s3://private/a+b/ünï=1";
    run(&format!("push --to {store} --run-id 1")).ok().says("2 added").never_says("warning");
    assert_eq!((relay.count(&["PUT", "partNumber="]), relay.count(&["POST", "uploadId="])), (3, 1));
    let writes: Vec<_> = relay.heads().into_iter().filter(|head| head.starts_with('P')).collect();
    let is_record = |head: &String| head.contains("_generic.json");
    assert_eq!(writes.iter().position(is_record), Some(writes.len() - 2), "the records come last");

    run(&format!("push --to {store} --run-id 1")).ok().says("0 added");
    assert_eq!(relay.heads().iter().filter(|head| head.starts_with('P')).count(), writes.len());
    run(&format!("copy base top --from {store} --from-run-id 1 --to {store} --run-id 2")).ok().says("2 added");
    let install = on_machine(&sandbox, "two", &format!("install top --from {store} --run-id 2 --output-dir ../prefix"));
    signed(install, &server.url()).run().ok();
    assert_installed(&sandbox, "../prefix");

    // The prefix knows its endpoint.
    sandbox.sh("rm -r ../prefix/share/base ../two");
    signed(on_machine(&sandbox, "two", "verify ../prefix --repair"), "http://127.0.0.1:9").run().ok();
    assert_installed(&sandbox, "../prefix");
    run("install --from s3://absent --output-dir ../none").exits(1).says("NoSuchBucket").says("create the bucket");
    run("install --from s3://private --run-id 404 --output-dir ../none")
        .exits(1)
        .says("check the address and the run id");
}

#[test]
fn a_listing_of_over_a_thousand_keys_is_read_to_its_end() {
    let (server, sandbox) = (Seaweed::shared(), built());
    server.curl(&["-Z", "--parallel-max", "8", "-X", "PUT", "-d", ""], "public/many/a[0001-1100].log").ok();
    signed(sandbox.rockwright("push --to s3://public/many"), &server.url()).run().ok();
    for index in 0..2 {
        let relay = Relay::to(server.port());
        let from = ["s3://public/many".to_owned(), format!("{}/public/many/", relay.url)];
        let mut install = sandbox.rockwright(&format!("install top --from {} --output-dir ../{index}", from[index]));
        install.env("AWS_ENDPOINT_URL", &relay.url).run().ok();
        assert_installed(&sandbox, &format!("../{index}"));
        assert_eq!((relay.count(&["continuation-token="]) > 0, relay.count(&["authorization"])), (true, 0));
    }
}

#[test]
fn other_content_is_refused_even_when_it_arrives_during_the_push() {
    let (server, sandbox) = (Seaweed::shared(), built_large());
    let relay = Relay::to(server.port());
    for name in ["base", "top"] {
        let archive = sandbox.sh(&format!("cd build/artifacts; ls {name}_*.zst"));
        let (key, push) = (format!("private/clash/{archive}"), format!("push {name} --to s3://private/clash"));
        server.put(&sandbox.path("parts/base/text"), &key);
        signed(sandbox.rockwright(&push), &relay.url).run().exits(1).says("with other content");
        // As if another job had written it just after our look.
        relay.once(&["HEAD", &format!("{archive} ")], Trouble::Answer(404, "", String::new()));
        signed(sandbox.rockwright(&push), &relay.url).run().exits(1).says("with other content");
        assert_eq!(server.curl(&[], &key).stdout, "base");
        assert!(!server.has(&format!("private/clash/{name}_generic.json")));
    }
    assert_eq!(relay.count(&["DELETE", "uploadId="]), 1, "the parts are not left behind");
}

#[test]
fn throttling_errors_and_lost_answers_are_outlasted() {
    let (server, sandbox) = (Seaweed::shared(), built_large());
    let relay = Relay::to(server.port());
    relay.once(&["HEAD"], Trouble::Answer(301, "x-amz-bucket-region: eu-west-1\r\n", String::new()));
    relay.once(&["PUT", "partNumber=2"], s3_error(503, "SlowDown", "Please reduce your request rate."));
    relay.once(&["PUT", "partNumber=3"], s3_error(400, "RequestTimeout", "idle"));
    relay.once(&["POST", "uploadId="], s3_error(200, "InternalError", "after a 200"));
    relay.once(&["POST", "uploadId="], Trouble::LoseAnswer);
    relay.once(&["PUT", "/base_", ".zst "], Trouble::LoseAnswer);
    relay.once(&["PUT", "/base_generic.json"], s3_error(409, "ConditionalRequestConflict", "busy"));
    relay.once(&["PUT", "/top_generic.json"], s3_error(501, "NotImplemented", "If-None-Match"));
    signed(sandbox.rockwright("push --to s3://private/rough"), &relay.url)
        .run()
        .ok()
        .says("SlowDown")
        .says("after a 200");
    assert_eq!(relay.count(&["PUT", "/eu-west-1/s3/"]), relay.count(&["PUT"]));

    relay.once(&["list-type=2"], s3_error(500, "InternalError", "oops"));
    relay.once(&["GET", "/top_generic.json"], s3_error(429, "TooManyRequests", "wait"));
    relay.once(&["GET", "/top_", ".zst "], Trouble::HoldDownload(1 << 20));
    let mut install =
        signed(sandbox.rockwright("install top --from s3://private/rough --output-dir ../prefix"), &relay.url);
    install.env("ROCKWRIGHT_STALL_TIMEOUT", "3").run().ok().says("stalled: no data for 3 s");
    relay.release();
    assert_installed(&sandbox, "../prefix");
    assert!(relay.all_troubles_came() && relay.count(&["range: bytes="]) > 0);
}

#[test]
fn a_second_machine_builds_from_the_remote_cache() {
    let (server, sandbox) = (Seaweed::shared(), built_large());
    let write = sandbox.rockwright("build --remote-cache s3://public/cache --remote-cache-write");
    signed(write, &server.url()).run().ok().says("top: added to the remote cache").never_says("warning");
    let relay = Relay::to(server.port());
    let mut read = on_machine(&sandbox, "two", "build --json --remote-cache s3://public/cache");
    let outcome = read.env("AWS_ENDPOINT_URL", &relay.url).run().ok().never_says("warning");
    assert_eq!((outcome.outcomes(), relay.count(&[" HTTP/"])), ("base=restored top=restored".into(), 4));
    assert_installed(&sandbox, "../two/build/dist/demo");

    sandbox.write("parts/base/text", "new");
    let mut denied = on_machine(&sandbox, "three", "build --remote-cache s3://public/cache --remote-cache-write");
    let outcome = denied.env("AWS_ENDPOINT_URL", server.url()).run().ok().says("no credentials were found");
    assert_eq!(outcome.stderr.matches("warning:").count(), 1);
}

#[test]
fn a_server_killed_in_mid_transfer_loses_nothing() {
    let (server, sandbox) = (Seaweed::new(), built_large());
    let relay = Relay::to(server.port());
    let command = |args: &str| signed(sandbox.rockwright(args), &relay.url);
    let install = |run: u32| format!("install top --from s3://private --run-id {run} --output-dir ../{run}");
    let push = "push --to s3://private --run-id 2";
    command("push --to s3://private --run-id 1").run().ok();
    command("install base --from s3://private --run-id 1 --output-dir ../1").run().ok();
    let before = [sandbox.listing("../1/share"), sandbox.listing("build/artifacts")];

    relay.once(&["GET", "/top_", ".zst "], Trouble::HoldDownload(5 << 20));
    relay.once(&["PUT", "partNumber=2"], Trouble::HoldUpload(4 << 20));
    let start = |args: &str| command(args).env("ROCKWRIGHT_RETRIES", "1").stderr(Stdio::piped()).spawn().unwrap();
    let jobs = [(start(&install(1)), "cannot download top_"), (start(push), "cannot write ")];
    relay.wait_for_held(2);
    server.kill();
    relay.release();
    for (job, cause) in jobs {
        let output = job.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && stderr.contains(cause), "{stderr}");
    }
    assert_eq!([sandbox.listing("../1/share"), sandbox.listing("build/artifacts")], before);

    server.start();
    assert!(!server.has("private/2-linux/top_generic.json"));
    command("copy base --from s3://private --from-run-id 2 --to ../seen").run().exits(1).says("no finished artifact");
    let resumed = relay.count(&["range: bytes=52"]);
    command(&install(1)).run().ok();
    assert_eq!(relay.count(&["range: bytes=52"]), resumed + 1, "the 5 MiB that had arrived are kept");
    command(push).run().ok();
    signed(on_machine(&sandbox, "two", &install(2)), &relay.url).run().ok();
    ["../1", "../2"].iter().for_each(|prefix| assert_installed(&sandbox, prefix));
}

#[test]
fn an_upload_in_parts_is_aborted_after_an_interrupt_or_a_failure() {
    let (server, sandbox) = (Seaweed::shared(), built_large());
    let relay = Relay::to(server.port());
    let push = || signed(sandbox.rockwright("push top --to s3://private/aborted"), &relay.url);
    relay.once(&["PUT", "partNumber=2"], Trouble::HoldUpload(1 << 20));
    let job = push().stderr(Stdio::piped()).spawn().unwrap();
    relay.wait_for_held(1);
    sandbox.sh(&format!("kill -INT {}", job.id()));
    let output = job.wait_with_output().unwrap();
    relay.release();
    assert_eq!((output.status.code(), relay.count(&["DELETE", "uploadId="])), (Some(130), 1));
    assert!(!String::from_utf8_lossy(&output.stderr).contains("parts stay"));

    relay.once(&["PUT", "partNumber=2"], s3_error(400, "InvalidArgument", "no"));
    relay.once(&["DELETE"], s3_error(503, "SlowDown", "wait"));
    push().run().exits(1).never_says("parts stay");
    assert_eq!(relay.count(&["DELETE", "uploadId="]), 3);
}
