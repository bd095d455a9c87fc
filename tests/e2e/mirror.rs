//! Filling a mirror, and fetching from it with no network.

use crate::fetch_fixture::{Fixture, GDB, LIB};
use crate::support::Run;

#[test]
fn a_mirror_serves_every_channel_offline_and_can_be_deleted_afterwards() {
    let f = Fixture::new();
    f.add_tarball();
    f.add_monorepo();
    f.run("mirror").exits(2).says("--mirror DIR");
    for channel in ["amd", "monorepo", "debian"] {
        f.run(&format!("mirror --sources {channel} --mirror ../a=b%20")).ok();
    }
    assert!(f.exists("../a=b%20/org/gdb.git/refs") && f.is_empty(GDB));
    f.sh("rm -r ../cache");
    let _ = (f.git.take_requests(), f.web.take_requests());

    f.run("fetch --offline").exits(1).says("2 sources failed").says("no mirror holds it");
    f.run("fetch --offline --reference-dir ../a=b%20 --full-history").ok();
    f.run("fetch lib --sources monorepo --mirror ../a=b%20").ok();
    f.rockwright("fetch --sources debian --offline").env("THEROCK_GIT_MIRROR_DIR", "../a=b%20").run().ok();
    f.sh("rm -r ../a=b%20");
    f.run("fetch gdb --sources monorepo --offline").ok();
    assert!(f.git.take_requests().is_empty() && f.web.take_requests().is_empty());
    assert_eq!(
        f.inside(GDB, "git fsck; git remote get-url origin; git log --format=%s"),
        format!("{}\ngdb 2\ngdb 1", f.url("gdb"))
    );
    assert_eq!(f.sh("cat sources/debian/gdb/version sources/monorepo/mono/projects/gdb/name"), "1\ngdb");
}

#[test]
fn a_stale_or_missing_mirror_falls_back_to_the_remote_until_it_is_updated() {
    let f = Fixture::new();
    f.run("fetch lib --mirror ../mirror").ok().says("does not exist");
    // As TheRock's script makes them.
    f.sh("git clone -q --mirror ../remotes/org/gdb.git ../mirror/org/gdb.git");
    f.run("fetch gdb --mirror ../mirror").ok().says("from the mirror");
    for (update, place) in [(false, f.url("gdb")), (true, "the mirror".to_owned())] {
        f.upstream("gdb", "git commit -q --allow-empty -m Later");
        let pin = f.advance_gdb();
        if update {
            f.run("mirror gdb --mirror ../mirror").ok();
        }
        f.run("fetch gdb --mirror ../mirror").ok().says(&format!("from {place}"));
        assert_eq!(f.head(GDB), pin);
    }
}

#[test]
fn a_shallow_mirror_holds_only_the_pins_and_a_partial_clone_widens_from_a_mirror() {
    let f = Fixture::new();
    f.add_monorepo();
    f.run("mirror lib --depth 1 --mirror ../mirror").ok();
    assert_eq!(f.inside("../mirror/org/lib.git", "git rev-list --all"), f.pin(LIB));
    f.run("fetch lib --offline --mirror ../mirror --depth 2").exits(1).says("no mirror holds it");
    f.run("fetch lib --offline --mirror ../mirror").ok();

    f.run("fetch lib --sources monorepo").ok();
    f.run("fetch gdb --sources monorepo --offline").exits(1).says("--mirror DIR");
    f.run("mirror --sources monorepo --depth 1 --mirror ../mirror").ok();
    f.run("fetch gdb --sources monorepo --offline --mirror ../mirror").ok();
    assert_eq!(f.read("sources/monorepo/mono/projects/gdb/name"), "gdb\n");
}

#[test]
fn a_damaged_mirror_is_named_and_bypassed() {
    let f = Fixture::new();
    f.sh("git clone -q --no-hardlinks ../remotes/org/gdb.git ../mirror/org/gdb.git");
    f.inside("../mirror/org/gdb.git", "rm -f .git/objects/$(git rev-parse HEAD:main.c | sed 's|..|&/|')");
    f.run("fetch gdb --mirror ../mirror --retries 0 --offline").exits(1).says("the mirror is damaged");
    f.run("fetch gdb --mirror ../mirror --retries 0").ok().says("the mirror is damaged");
    assert_eq!(f.head(GDB), f.pin(GDB));
}

#[test]
fn updating_an_ordinary_clone_in_the_mirror_keeps_its_owners_commits() {
    let f = Fixture::new();
    let clone = "../mirror/org/gdb.git";
    f.sh(&format!("git clone -q ../remotes/org/gdb.git {clone}"));
    let mine =
        f.inside(clone, "git commit -q --allow-empty -m Mine; git checkout -q --detach main~; git rev-parse main");
    f.run("mirror gdb --mirror ../mirror").ok();
    assert_eq!(f.inside(clone, "git rev-parse main"), mine);
}
