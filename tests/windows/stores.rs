//! `push` and `copy`, and stores in a folder, on a web server and on S3.

use std::process::{Command, Stdio};

use crate::fixture::{assert_holds, project, with_stores};
use crate::relay::{Relay, Trouble, s3_error};
use crate::servers::{Fault, Server};
use crate::support::{Run, Sandbox};
use crate::tarballs::file_url;

#[test]
fn a_push_goes_into_the_runs_folder_for_windows_and_only_once() {
    let sandbox = project("one");
    sandbox.build("");
    sandbox.run(r"push --to ..\store --run-id 7").ok().says("2 added");
    assert!(sandbox.read("../store/7-windows/tool_generic.json").contains("\"platform\": \"windows\""));
    sandbox.run(r"push --to ..\store --run-id 7").ok().says("0 added");
    sandbox.install(r"--from ..\store --run-id 7").ok();
    assert_holds(&sandbox, "p", "one");
}

#[test]
fn a_store_takes_no_other_content_under_a_name() {
    let sandbox = with_stores();
    let before = sandbox.files("one");
    sandbox.run("copy tool --from two --to one").exits(1).says("other content");
    assert_eq!(sandbox.files("one"), before);
}

#[test]
fn a_file_address_may_have_a_drive() {
    let sandbox = with_stores();
    let url = file_url(&sandbox, "my store");
    sandbox.rockwright("copy core tool --from one --to").arg(&url).run().ok();
    assert!(sandbox.exists("my store/tool_generic.json"));
    sandbox.rockwright("install --output-dir p --from").arg(url.replace("///", "//localhost/")).run().ok();
    assert_holds(&sandbox, "p", "one");
}

fn on_the_web() -> (Sandbox, Server) {
    let sandbox = with_stores();
    let links = sandbox.files("one").into_keys().map(|name| format!("<a href=\"{name}\">{name}</a>\r\n"));
    sandbox.write("one/index.html", String::from_iter(links));
    let server = Server::http(&sandbox.path(""));
    (sandbox, server)
}

#[test]
fn a_web_store_installs_and_repairs_from_its_kept_downloads() {
    let (sandbox, server) = on_the_web();
    server.inject(&[Fault::Status(503)]);
    sandbox.install(&format!("--from {}/one", server.url)).ok();
    let requests = server.take_requests();
    assert!(requests[0] == requests[1] && requests.iter().any(|path| path.ends_with(".zst")), "{requests:?}");
    sandbox.remove("p/bin").run("verify p --repair").ok();
    assert_holds(&sandbox, "p", "one");
    assert!(!server.take_requests().iter().any(|path| path.ends_with(".zst")));
}

#[test]
fn a_damaged_download_is_refused() {
    let (sandbox, server) = on_the_web();
    sandbox.write("one/tool_run_generic.tar.zst", "rotten");
    sandbox.install(&format!("--from {}/one", server.url)).exits(1).says("the store's copy is damaged");
    assert!(!sandbox.exists("p"));
}

#[test]
fn a_proxy_carries_the_downloads() {
    let (sandbox, server) = on_the_web();
    let proxy = Relay::to(port_of(&server.url));
    let mut install = sandbox.rockwright("install --output-dir p --from http://127.0.0.1:9/one");
    install.env("HTTP_PROXY", &proxy.url).run().ok();
    assert_holds(&sandbox, "p", "one");
}

fn port_of(url: &str) -> u16 {
    url.rsplit(':').next().unwrap().parse().unwrap()
}

fn of_s3(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; `start_s3` in tests/windows/s3.sh sets it"))
}

/// A way to the S3 server, and a store there that no other test or run has used.
fn s3(sandbox: &Sandbox) -> (Relay, String) {
    let own = sandbox.path("../").file_name().unwrap().to_str().unwrap().to_owned();
    (Relay::to(port_of(&of_s3("TEST_S3_URL"))), format!("s3://private/ünï+{own}"))
}

fn signed(sandbox: &Sandbox, relay: &Relay, args: &str) -> Command {
    let mut command = sandbox.rockwright(args);
    command.env("AWS_ENDPOINT_URL", &relay.url).env("AWS_ACCESS_KEY_ID", of_s3("TEST_S3_KEY_ID"));
    command.env("AWS_SECRET_ACCESS_KEY", of_s3("TEST_S3_SECRET"));
    command
}

#[test]
fn s3_takes_a_large_push_in_parts_despite_trouble_and_gives_it_back() {
    let sandbox = project("one");
    let large = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(9 << 20));
    sandbox.write("parts/tool/share/large", &large).build("");
    let (relay, store) = s3(&sandbox);
    relay.once(&["PUT", "partNumber=2"], s3_error(503, "SlowDown", "wait"));
    signed(&sandbox, &relay, &format!("push --to {store} --run-id 1")).run().ok().says("2 added").says("SlowDown");
    assert_eq!(relay.count(&["PUT", "/1-windows/", "partNumber="]), 3);
    signed(&sandbox, &relay, &format!("install --from {store} --run-id 1 --output-dir p")).run().ok();
    assert!(sandbox.files("p")["share/large"] == large);
}

#[test]
fn s3_credentials_come_from_a_file_with_windows_line_ends_and_are_checked() {
    let sandbox = with_stores();
    let (relay, store) = s3(&sandbox);
    let copy = |secret: &str| {
        let keys = format!("aws_access_key_id = {}\r\naws_secret_access_key = {secret}\r\n", of_s3("TEST_S3_KEY_ID"));
        sandbox.write("../home/aws", format!("\u{feff}[default]\r\n{keys}"));
        sandbox.run(&format!("copy core tool --from one --to {store}?endpoint={}", relay.url))
    };
    copy("wrong").exits(1).says("403");
    copy(&of_s3("TEST_S3_SECRET")).ok().says("2 added");
}

#[test]
fn a_kill_during_a_download_from_s3_needs_no_cleaning() {
    let sandbox = with_stores();
    let (relay, store) = s3(&sandbox);
    signed(&sandbox, &relay, &format!("copy core tool --from one --to {store}")).run().ok();
    let install = || signed(&sandbox, &relay, &format!("install --from {store} --output-dir p"));
    relay.once(&["GET", "/tool_", ".zst "], Trouble::HoldDownload(10));
    let mut first = install().stderr(Stdio::null()).spawn().unwrap();
    relay.wait_for_held(1);
    first.kill().and_then(|()| first.wait()).unwrap();
    relay.release();
    install().run().ok();
    assert_holds(&sandbox, "p", "one");
}
