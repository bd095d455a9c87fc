//! Git servers that drop, stall, refuse or want a login, and fetches that are killed.

use std::process::Stdio;

use crate::fetch_fixture::{Fixture, GDB, LIB};
use crate::fetch_servers::Fault;
use crate::support::Run;

#[test]
fn dropped_and_stalled_connections_are_retried() {
    let f = Fixture::new();
    f.git.inject(&[Fault::Drop(400), Fault::Stall(400)]);
    f.run("fetch gdb --stall-timeout 1 --retries 9")
        .ok()
        .says("trying again (1 of 9)")
        .says("stalled: no data for 1 s");
    assert_eq!(f.head(GDB), f.pin(GDB));
}

#[test]
fn retries_end_finished_sources_stay_and_the_error_names_the_ways_out() {
    let f = Fixture::new();
    f.git.inject(&[Fault::None, Fault::Drop(400), Fault::Drop(0)]);
    f.run("fetch -j1 --retries 1")
        .exits(1)
        .says("error: gdb: cannot fetch")
        .says("--mirror DIR")
        .says("--sources debian");
    assert_eq!(f.git.take_requests(), ["org/lib.git", "org/gdb.git", "org/gdb.git"]);
    assert_eq!(f.head(LIB), f.pin(LIB));
    assert!(f.is_empty(GDB));
    assert_eq!(f.sh("find sources/.work -mindepth 1 -type d"), "");

    f.run("fetch").ok();
    assert_eq!(f.git.take_requests(), ["org/gdb.git"]);
}

#[test]
fn a_failed_move_leaves_the_old_pin_and_the_edits() {
    let f = Fixture::new();
    f.run("fetch gdb").ok();
    f.write("tools/gdb/source/main.c", "mine");
    f.advance_gdb();
    f.git.inject(&[Fault::Drop(400)]);
    f.run("fetch gdb --force --retries 0").exits(1);
    assert_eq!(f.inside(GDB, "cat version main.c"), "2\nmine");
}

#[test]
fn a_server_that_refuses_hashes_is_searched_by_branch() {
    let f = Fixture::new();
    f.git.refuse_hashes();
    f.run("fetch gdb").ok().says("searching its branches");
    assert_eq!(f.head(GDB), f.pin(GDB));

    let script = "git checkout -qb side; git commit -q --allow-empty -m A; git commit -q --allow-empty -m B; git rev-parse HEAD~";
    let aside = f.upstream("gdb", script);
    f.set_pin(GDB, &aside);
    f.run("fetch gdb").ok();
    assert_eq!(f.head(GDB), aside);
}

#[test]
fn a_pin_that_the_server_lacks_is_a_clear_error() {
    let f = Fixture::new();
    f.set_pin(GDB, &"1".repeat(40));
    f.run("fetch gdb").exits(1).says("no branch or tag there holds this commit").never_says("trying again");
    assert!(f.is_empty(GDB));
}

#[test]
fn a_login_comes_from_a_credential_helper_and_is_never_prompted_for() {
    let f = Fixture::new();
    // Plain files over HTTP also make a server that knows no shallow fetches.
    f.sh("git clone -q --bare ../remotes/org/gdb.git ../web/gdb.git; git -C ../web/gdb.git update-server-info");
    f.edit(".gitmodules", &f.url("gdb"), &format!("{}/gdb.git", f.web.url));
    let fetch = || {
        f.web.inject(&[Fault::Status(401)]);
        f.rockwright("fetch gdb").env("GIT_ALLOW_PROTOCOL", "http").run()
    };
    fetch().exits(1).says("set up a credential helper").never_says("trying again");
    f.sh("git config --global credential.helper '!printf \"username=u\\npassword=p\\n\"; :'");
    fetch().ok();
    assert_eq!(f.head(GDB), f.pin(GDB));
}

#[test]
fn a_killed_fetch_is_finished_by_the_next() {
    let f = Fixture::new();
    let stalls = f.git.stalls();
    for version in ["2\n", "3\n"] {
        f.git.inject(&[Fault::Stall(500)]);
        let mut child = f.rockwright("fetch gdb").stderr(Stdio::null()).spawn().unwrap();
        stalls.recv().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        f.run("fetch gdb").ok();
        assert_eq!(f.read("tools/gdb/source/version"), version);
        f.advance_gdb();
    }
}

#[test]
fn a_move_killed_among_the_files_is_finished_but_not_over_later_edits() {
    let f = Fixture::new();
    f.run("fetch gdb").ok();
    f.upstream("gdb", "echo new > added; echo new > main.c; git add -A; git commit -qm More");
    let pin = f.advance_gdb();
    // Git runs this filter for the last file, after it has written the others.
    f.write("tools/gdb/source/.git/info/attributes", "version filter=die\n");
    f.inside(GDB, "git config filter.die.smudge 'kill -9 $PPID'");
    f.run("fetch gdb").exits(1);
    assert_eq!(
        f.inside(GDB, "git config --unset filter.die.smudge; cat added; ls .git/index.lock"),
        "new\n.git/index.lock"
    );

    f.write("tools/gdb/source/notes", "mine");
    f.run("fetch gdb").exits(1).says("untracked notes").never_says("main.c").never_says("added");
    f.sh("rm tools/gdb/source/notes");
    f.run("fetch gdb").ok();
    assert_eq!((f.head(GDB), f.inside(GDB, "git status --porcelain")), (pin, String::new()));
}

#[test]
fn two_fetches_at_once_do_the_work_once() {
    let f = Fixture::new();
    let children = [(); 2].map(|()| f.rockwright("fetch gdb").stderr(Stdio::null()).spawn().unwrap());
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(f.git.take_requests(), ["org/gdb.git"]);
}
