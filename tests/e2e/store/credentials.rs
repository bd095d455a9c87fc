//! Where credentials come from, and where they must not go.

use super::relay::{Relay, Trouble, s3_error};
use super::seaweed::{KEY_ID, SECRET, Seaweed, signed};
use super::{built, project};
use crate::support::Run;

#[test]
fn keys_come_from_the_variables_then_from_the_profile() {
    let (server, sandbox) = (Seaweed::shared(), built());
    let push = || {
        let mut command = sandbox.rockwright("push --to s3://private/keys -v");
        command.env("AWS_ENDPOINT_URL", server.url());
        command
    };
    push().run().exits(1).says("no credentials were found");
    push().env("AWS_ACCESS_KEY_ID", KEY_ID).run().exits(1).says("set both or neither");
    push().env("AWS_PROFILE", "ci").run().exits(1).says("there is no AWS profile `ci`");

    let keys = format!("\u{feff}[ci]\r\naws_access_key_id={KEY_ID}\r\n# ours\r\naws_secret_access_key = {SECRET}");
    let config =
        format!("[profile ci]\nendpoint_url = {}\n[profile sso]\ncredential_process = touch ran\n", server.url());
    sandbox.write("../home/.aws/credentials", keys).write("../home/.aws/config", config);
    push().env("AWS_PROFILE", "sso").run().exits(1).says("credential_process, which Rockwright does not follow");
    assert!(!sandbox.exists("ran"));
    let mut wrong = signed(push(), &server.url());
    let refused = wrong.env("AWS_PROFILE", "ci").env("AWS_SECRET_ACCESS_KEY", "the-wrong-secret").run().exits(1);
    refused.says("SignatureDoesNotMatch").says("credentials in the environment").never_says("the-wrong-secret");

    // With its endpoint only in the file, the closed proxy keeps a request that went astray on this machine.
    let mut by_profile = push();
    by_profile.env_remove("AWS_ENDPOINT_URL").env("HTTPS_PROXY", "http://127.0.0.1:9").env("AWS_PROFILE", "ci");
    by_profile.run().ok().says("2 added").never_says(SECRET).never_says(KEY_ID);
}

#[test]
fn keys_reach_no_build_no_log_and_no_prefix() {
    let (server, sandbox) = (Seaweed::shared(), project());
    sandbox.script_component("spy", &[], "env");
    for args in [
        "build -vv --timings --remote-cache s3://private/spy-cache --remote-cache-write",
        "push -vv --json --to s3://private/spy",
        "install -vv spy --from s3://private/spy --output-dir ../prefix",
    ] {
        signed(sandbox.rockwright(args), &server.url()).run().ok().never_says(SECRET).never_says(KEY_ID);
    }
    assert_ne!(sandbox.sh("grep -rl ^PATH= build/logs"), "");
    assert_eq!(sandbox.sh(&format!("grep -rlF -e {SECRET} -e {KEY_ID} -e AWS_ .. || :")), "");
}

#[test]
fn a_session_token_is_signed_but_neither_shown_nor_redirected() {
    let sandbox = project();
    let (relay, token) = (Relay::to(9), "the-session-token");
    let copy = || {
        let mut command = signed(sandbox.rockwright("copy top --from s3://bucket --to ../store"), &relay.url);
        command.env("AWS_SESSION_TOKEN", token).run().exits(1).never_says(token)
    };
    relay.once(&["GET"], s3_error(400, "ExpiredToken", &format!("{token} has expired")));
    copy().says("renew the credentials in the environment");
    relay.once(&["GET"], Trouble::Answer(307, "Location: /elsewhere\r\n", String::new()));
    copy().says("307");
    assert_eq!((relay.count(&[token, ";x-amz-security-token,"]), relay.count(&["elsewhere"])), (2, 0));
}
