//! Fetching tarballs, and what is said of git where it is missing.

use std::time::{Duration, UNIX_EPOCH};

use crate::fixture::Member::{self, Program, Text};
use crate::fixture::{MTIME, long_name};
use crate::servers::{Fault, Server};
use crate::support::{Run, Sandbox};

pub const DIR: &str = "sources/src";
const SOURCES: &str = "features/sources.toml";
const FILES: [Member; 2] = [Program("src-1/configure", "#!/bin/sh\n"), Text("src-1/lib/main.c", "one\r\ntwo\n")];

pub fn file_url(sandbox: &Sandbox, relative: &str) -> String {
    format!("file:///{}", sandbox.arg(relative).replace('\\', "/").replace(' ', "%20"))
}

/// A project whose source is `../up stream/src.tar.gz`, by its `file://` address.
pub fn with_source(members: &[Member]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.component("a", &[], "source = 'src'\nbuilder = 'script'\nsteps = [{ copy = '@source@', to = 'share' }]");
    pin(&sandbox, members);
    sandbox
}

fn pin(sandbox: &Sandbox, members: &[Member]) {
    let (hash, url) = (sandbox.tarball("../up stream/src.tar.gz", members), file_url(sandbox, "../up stream"));
    let keys = format!("file = 'src.tar.gz'\nsha256 = '{hash}'\nurls = ['{url}/src.tar.gz']\n");
    sandbox.write(SOURCES, format!("[sources.src.tarball]\n{keys}"));
}

fn served() -> (Sandbox, Server) {
    let sandbox = with_source(&FILES);
    let server = Server::http(&sandbox.path("../up stream"));
    sandbox.edit(SOURCES, &file_url(&sandbox, "../up stream"), &server.url);
    (sandbox, server)
}

#[test]
fn a_tarball_is_downloaded_once_and_unpacked_as_it_is() {
    let (sandbox, server) = served();
    sandbox.rockwright("fetch").env("PATH", "").run().ok();
    let file = format!("{DIR}/lib/main.c");
    assert_eq!(sandbox.read(&file), "one\r\ntwo\n");
    assert_eq!(sandbox.path(&file).metadata().unwrap().modified().unwrap(), UNIX_EPOCH + Duration::from_secs(MTIME));
    sandbox.run("status").ok().says("at pin");
    sandbox.remove("sources").run("fetch --offline").ok();
    assert!(sandbox.exists(&file));
    assert_eq!(server.take_requests(), ["src.tar.gz"]);
}

#[test]
fn a_download_resumes_after_a_drop_and_a_stall() {
    let (sandbox, server) = served();
    server.inject(&[Fault::Drop(50), Fault::Stall(50)]);
    sandbox.run("fetch --retries 0").exits(1).says("cannot download src.tar.gz");
    sandbox.run("fetch --stall-timeout 1").ok().says("stalled");
    assert_eq!(server.take_requests(), ["src.tar.gz", "src.tar.gz from 50", "src.tar.gz from 100"]);
    assert_eq!(sandbox.read(&format!("{DIR}/configure")), "#!/bin/sh\n");
}

#[test]
fn a_wrong_tarball_is_refused() {
    let (sandbox, _server) = served();
    sandbox.tarball("../up stream/src.tar.gz", &[Text("other", "")]);
    sandbox.run("fetch").exits(1).says("wrong SHA-256");
    assert!(!sandbox.exists(DIR));
}

#[test]
fn a_file_address_may_have_a_drive_and_a_source_long_names() {
    let long = format!("src-1/{}", long_name());
    let sandbox = with_source(&[Text(&long, "long"), Text("src-1/é", "")]);
    sandbox.run("fetch").ok();
    assert_eq!(sandbox.read(&format!("{DIR}/{}", long_name())), "long");
    sandbox.run("status").ok().says("at pin");
}

#[test]
fn a_mirror_serves_a_machine_without_a_network() {
    let (sandbox, _server) = served();
    sandbox.run(r"mirror --mirror ..\mirror").ok();
    sandbox.remove("../cache").run("fetch --offline").exits(1).says("--offline is set");
    sandbox.run(r"fetch --offline --mirror ..\mirror").ok();
    assert!(sandbox.exists(&format!("{DIR}/configure")));
}

#[test]
fn edits_stop_a_new_tarball_and_force_saves_them() {
    let sandbox = with_source(&FILES);
    sandbox.run("fetch").ok();
    sandbox.write(&format!("{DIR}/lib/main.c"), "edit").run("status").ok().says("modified");
    pin(&sandbox, &[Text("src-2/lib/main.c", "new")]);
    sandbox.run("fetch").exits(1).says("changed").says("main.c");
    sandbox.run("fetch --force").ok();
    assert_eq!(sandbox.read(&format!("{DIR}/lib/main.c")), "new");
    assert_eq!(sandbox.read("sources/.saved/src-1/lib/main.c"), "edit");
}

#[test]
fn a_new_tarball_is_built_although_its_files_have_the_old_sizes_and_times() {
    let sandbox = with_source(&[]);
    for version in ["1", "2"] {
        pin(&sandbox, &[Text("src/version", version)]);
        sandbox.build("");
        assert_eq!(sandbox.read("build/dist/demo/share/version"), version);
    }
}

#[test]
fn a_git_source_without_git_says_what_to_install() {
    let sandbox = with_source(&FILES);
    let (url, commit) = (file_url(&sandbox, "../remote"), "1".repeat(40));
    sandbox.write(SOURCES, format!("[sources.src.git]\nurl = '{url}'\ncommit = '{commit}'\n"));
    sandbox.rockwright("fetch").env("PATH", "").run().exits(1).says("`git` is needed but not on PATH");
}
