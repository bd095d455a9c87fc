//! `install`, `verify`, `rollback` and `uninstall`.

use crate::fixture::{assert_holds, installed, repository, with_stores};
use crate::support::{Run, Sandbox};

#[test]
fn an_install_brings_dependencies_and_needs_no_tool() {
    let sandbox = with_stores();
    sandbox.rockwright("install tool --from one --output-dir p").env("PATH", "").run().ok().says("install core");
    assert_holds(&sandbox, "p", "one");
    sandbox.install("--from one --dev").ok();
    assert_eq!(sandbox.read("p/include/core.h"), "header");
}

#[test]
fn a_dry_run_writes_nothing() {
    let sandbox = with_stores();
    sandbox.install("--from one --dry-run").ok().says("tool_run_generic");
    assert!(!sandbox.exists("p"));
}

#[test]
fn an_upgrade_replaces_adds_and_removes() {
    let sandbox = installed();
    sandbox.install("--from two").ok().says("upgrade tool").says("keep    core");
    assert_holds(&sandbox, "p", "two");
}

#[test]
fn a_rollback_needs_no_store_and_a_second_one_redoes() {
    let sandbox = installed();
    sandbox.install("--from two").ok();
    sandbox.remove("one").remove("two");
    for version in ["one", "two"] {
        sandbox.run("rollback p").ok();
        assert_holds(&sandbox, "p", version);
    }
}

#[test]
fn verify_finds_damage_that_keeps_size_and_time_and_repairs_it() {
    let sandbox = installed();
    sandbox.remove("p/share/zähler").edit_unseen("p/bin/tool.exe", "eno");
    sandbox.run("verify p").exits(1).says("changed: bin/tool.exe of tool").says("missing: share/zähler");
    sandbox.run("verify p --repair").ok();
    assert_holds(&sandbox, "p", "one");
}

#[test]
fn a_modified_file_stops_an_upgrade_and_force_saves_it() {
    let sandbox = installed();
    sandbox.write("p/bin/tool.exe", "mine").install("--from two").exits(1).says("bin/tool.exe of tool was modified");
    sandbox.install("--from two --force").ok();
    assert_holds(&sandbox, "p", "two");
    assert_eq!(sandbox.read("p/.rockwright/saved-1/bin/tool.exe"), "mine");
}

#[test]
fn a_damaged_archive_changes_nothing() {
    let sandbox = installed();
    sandbox.write("two/tool_run_generic.tar.zst", "rotten").install("--from two").exits(1).says("checksum");
    assert_holds(&sandbox, "p", "one");
}

#[test]
fn uninstall_leaves_only_the_users_files() {
    let sandbox = installed();
    sandbox.write("p/bin/mine", "").run("uninstall p").ok();
    assert_eq!(sandbox.names("p"), "bin/mine");
    assert!(!sandbox.exists("p/.rockwright") && !sandbox.exists("p/share"));
}

#[test]
fn a_moved_prefix_still_verifies_and_upgrades() {
    let sandbox = installed();
    std::fs::rename(sandbox.path("p"), sandbox.path("q")).unwrap();
    assert_holds(&sandbox, "q", "one");
    sandbox.run("install --from two --output-dir q").ok();
    assert_holds(&sandbox, "q", "two");
}

#[test]
fn a_store_that_the_release_made_on_linux_is_installed_only_on_request() {
    let sandbox = Sandbox::new();
    let stored = std::fs::File::open(repository().join("tests/released/stored/stores.tar.gz")).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(stored)).unpack(sandbox.path("")).unwrap();
    sandbox.install("tool --from store-1").exits(1).says("Windows");
    sandbox.install("tool --from store-1 --platform linux").ok();
    assert!(sandbox.read("p/bin/alias").contains("tool 1"));
    sandbox.run("verify p").ok().says("another platform");
}
