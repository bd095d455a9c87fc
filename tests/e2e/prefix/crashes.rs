//! Kills, full disks and rivals leave a prefix wholly old or wholly new.

use std::collections::BTreeMap;
use std::process::Stdio;

use super::fixture::{contents, install, installed, with_stores};
use crate::artifact_support::{with_faults, with_little_room};
use crate::support::projects::wait_until;
use crate::support::{BINARY, Outcome, Run, Sandbox};

const UPGRADE: &str = "install speak --from v2 --output-dir p";
/// The calls by which the main thread changes the disk. The names differ between processors.
const CHANGES: &str = "/^(rename|mkdir|unlink|rmdir|link|symlink)(at2?)?$";

/// Each call of `args` that changes the disk, as its name and its number among those of that name.
fn moments(sandbox: &Sandbox, args: &str) -> Vec<(String, usize)> {
    sandbox.command("strace").args(["-o", "../trace", "-e", CHANGES, BINARY]).args(args.split(' ')).run().ok();
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let number = |(call, _): (&str, &str)| {
        let count = counts.entry(call.to_owned()).or_default();
        *count += 1;
        (call.to_owned(), *count)
    };
    sandbox.read("../trace").lines().filter_map(|line| line.split_once('(')).map(number).collect()
}

fn killed(sandbox: &Sandbox, (call, number): &(String, usize), args: &str) -> Outcome {
    with_faults(sandbox, &format!("{call}:signal=KILL:when={number}"), args)
}

fn rename_call(sandbox: &Sandbox) -> String {
    sandbox.sh("cp -a p start");
    let call = moments(sandbox, UPGRADE).into_iter().rfind(|(call, _)| call.starts_with("rename")).unwrap().0;
    sandbox.sh("rm -r p; mv start p");
    call
}

#[test]
fn a_hundred_kills_at_random_moments_of_an_upgrade() {
    let sandbox = installed();
    sandbox.write("p/share/speak/notes.txt", "mine").sh("cp -a p start");
    let old = contents(&sandbox, "p");
    let moments = moments(&sandbox, UPGRADE);
    let new = contents(&sandbox, "p");
    let renames: Vec<_> = moments.iter().filter(|(call, _)| call.starts_with("rename")).cloned().collect();

    let (mut random, mut torn, mut finished) = (fastrand::Rng::with_seed(6), 0, 0);
    for round in 0..100 {
        sandbox.sh("rm -rf p; cp -a start p");
        let moment = random.choice(if round % 2 == 0 { &renames } else { &moments }).unwrap();
        assert_eq!(killed(&sandbox, moment, UPGRADE).code, None, "{moment:?} was never reached");
        let left = contents(&sandbox, "p");
        torn += usize::from(left != old && left != new);
        if round % 4 == 0 {
            // The command that clears up is killed too.
            killed(&sandbox, &(renames[0].0.clone(), random.usize(1..8)), "verify p");
        }
        sandbox.run("verify p").ok();
        let now = contents(&sandbox, "p");
        assert!(now == old || now == new, "after a kill at {moment:?}:\n{now}");
        assert_eq!(
            sandbox.sh("ls p/.rockwright | xargs"),
            if now == old { "current lock" } else { "current lock previous" }
        );
        finished += usize::from(now == new);
    }
    println!("{torn} kills left a mixed tree to undo, and {finished} a finished upgrade");
    assert!(torn >= 30 && finished >= 3, "the kills missed the transaction: {torn} inside it, {finished} after it");
}

#[test]
fn kills_at_every_rename_of_a_first_install_an_addition_a_rollback_and_an_uninstall() {
    let sandbox = with_stores();
    sandbox.write("p/notes.txt", "mine");
    let first = "install words --from v1 --output-dir p";
    for args in [first, "install agent --from v1 --output-dir p", "rollback p", "uninstall p"] {
        sandbox.sh("rm -rf start; cp -a p start");
        let old = contents(&sandbox, "p");
        let moments = moments(&sandbox, args);
        let new = contents(&sandbox, "p");
        for moment in moments.iter().filter(|(call, _)| call.starts_with("rename")) {
            sandbox.sh("rm -rf p; cp -a start p");
            assert_eq!(killed(&sandbox, moment, args).code, None);
            sandbox.run("verify p").exits(if args == first { 1 } else { 0 });
            assert_eq!(contents(&sandbox, "p"), old, "{args}, killed at {moment:?}");
        }
        sandbox.run(args).ok();
        assert_eq!(contents(&sandbox, "p"), new);
    }
}

#[test]
fn undoing_a_killed_upgrade_keeps_what_was_written_since() {
    let sandbox = installed();
    sandbox.sh("cp -a p start");
    let last = moments(&sandbox, UPGRADE).into_iter().rfind(|(call, _)| call.starts_with("rename")).unwrap();
    sandbox.sh("rm -r p; mv start p");
    killed(&sandbox, &last, UPGRADE);
    sandbox.sh("cd p/share/speak; echo mine > new/notes; echo edited > settings; touch -d tomorrow new/notes settings");
    sandbox.run("verify p").ok().says("undid an unfinished change").says("was written since");
    assert_eq!(sandbox.sh("cat p/share/speak/new/* p/.rockwright/saved-1/share/speak/settings"), "mine\nedited");
}

#[test]
fn a_disk_that_fills_at_any_step_changes_nothing() {
    let sandbox = installed();
    sandbox.sh("cp -a p start");
    let moments = moments(&sandbox, UPGRADE);
    sandbox.sh("rm -r p; mv start p");
    let before = sandbox.listing("p");
    with_little_room(&sandbox, UPGRADE).exits(1).says("free some space");
    for (call, number) in moments.iter().filter(|(call, _)| call.starts_with("rename")) {
        with_faults(&sandbox, &format!("{call}:error=ENOSPC:when={number}"), UPGRADE).exits(1).says("No space left");
        assert_eq!(sandbox.listing("p"), before, "{call} {number}");
    }
}

#[test]
fn a_real_full_file_system_of_any_size_holds_the_old_prefix_or_the_new() {
    let sandbox = installed();
    sandbox.run("install speak --from v2 --output-dir fresh").ok();
    // Frees a page at a time until the upgrade fits, on a file system that only this shell sees.
    let script = "mkdir disk; mount -t tmpfs -o size=1m none disk; cp -a p disk/p
        cat /dev/zero > disk/filler 2>/dev/null || :
        until \"$0\" install speak --from v2 --output-dir disk/p 2> error; do
          grep -q 'No space left' error; diff -r --no-dereference p disk/p; \"$0\" verify disk/p > /dev/null
          test -s disk/filler; truncate -s -4096 disk/filler; echo refused
        done
        diff -r --no-dereference -x .rockwright fresh disk/p";
    let outcome =
        sandbox.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", script, BINARY]).run().ok();
    assert!(outcome.stdout.lines().count() > 10, "{}", outcome.stdout);
}

#[test]
fn an_interrupt_undoes_the_change_at_once() {
    let sandbox = installed();
    let (call, before) = (rename_call(&sandbox), sandbox.listing("p"));
    with_faults(&sandbox, &format!("{call}:signal=INT:when=8"), UPGRADE).exits(130);
    assert_eq!(sandbox.listing("p"), before);
}

#[test]
fn a_second_command_waits_for_the_first() {
    let sandbox = installed();
    let lock = std::fs::File::open(sandbox.path("p/.rockwright/lock")).unwrap();
    lock.lock().unwrap();
    let start = |(index, args): (usize, &str)| {
        let log = std::fs::File::create(sandbox.path(&format!("log{index}"))).unwrap();
        let child = sandbox.rockwright(args).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        wait_until("it waits", || sandbox.read(&format!("log{index}")).contains("waiting for"));
        child
    };
    let children: Vec<_> = [UPGRADE, "verify p", UPGRADE].into_iter().enumerate().map(start).collect();
    assert_eq!(sandbox.sh("p/bin/speak"), "one");
    lock.unlock().unwrap();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    install(&sandbox, "speak --from v2").ok().says("is up to date");
}
