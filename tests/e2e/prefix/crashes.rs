//! Kills, full disks and rivals leave a prefix wholly old or wholly new.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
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

/// Only the main thread is traced, which is quicker and keeps the others' calls out of the count.
fn killed(sandbox: &Sandbox, (call, number): &(String, usize), args: &str) -> Outcome {
    let (trace, inject) = (format!("--trace={call}"), format!("--inject={call}:signal=KILL:when={number}"));
    sandbox.command("strace").args(["-o", "/dev/null", &trace, &inject, BINARY]).args(args.split(' ')).run()
}

/// The renames among [`moments`], with `p` left as it was.
fn renames(sandbox: &Sandbox, args: &str) -> Vec<(String, usize)> {
    sandbox.sh("cp -a p start");
    let moments = moments(sandbox, args);
    sandbox.sh("rm -r p; mv start p");
    moments.into_iter().filter(|(call, _)| call.starts_with("rename")).collect()
}

/// Like `contents`, but without starting five programs: each path with its mode, and its content or target.
fn snapshot(dir: &Path, found: &mut BTreeMap<PathBuf, (u32, Vec<u8>)>) {
    for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with(".rockwright")) {
        let metadata = path.symlink_metadata().unwrap();
        let mut content = Vec::new();
        match path.read_link() {
            Ok(target) => content = target.into_os_string().into_encoded_bytes(),
            Err(_) if metadata.is_dir() => snapshot(&path, found),
            Err(_) => content = std::fs::read(&path).unwrap(),
        }
        found.insert(path, (metadata.mode(), content));
    }
}

#[test]
fn a_hundred_kills_at_random_moments_of_an_upgrade() {
    let sandbox = installed();
    sandbox.write("p/share/speak/notes.txt", "mine").sh("cp -a p start");
    let look = || {
        let mut found = BTreeMap::new();
        snapshot(&sandbox.path("p"), &mut found);
        found
    };
    let old = look();
    let moments = moments(&sandbox, UPGRADE);
    let new = look();
    let renames: Vec<_> = moments.iter().filter(|(call, _)| call.starts_with("rename")).cloned().collect();

    let (mut random, mut torn, mut finished, mut is_old) = (fastrand::Rng::with_seed(6), 0, 0, false);
    for round in 0..100 {
        // A prefix that was undone serves for the next round.
        if !is_old {
            sandbox.sh("rm -rf p; cp -a start p");
        }
        let moment = random.choice(if round % 2 == 0 { &renames } else { &moments }).unwrap();
        assert_eq!(killed(&sandbox, moment, UPGRADE).code, None, "{moment:?} was never reached");
        let left = look();
        let is_torn = left != old && left != new;
        if is_torn && round % 4 == 0 {
            // The command that clears up is killed too.
            killed(&sandbox, &(renames[0].0.clone(), random.usize(1..8)), "verify p");
        }
        sandbox.run("verify p").ok();
        let now = look();
        is_old = now == old;
        assert!(is_old || now == new, "after a kill at {moment:?}:\n{}", contents(&sandbox, "p"));
        let ours = sandbox.path("p/.rockwright").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        let expected = ["current", "lock"].into_iter().chain((!is_old).then_some("previous"));
        assert_eq!(BTreeSet::from_iter(ours), expected.map(Into::into).collect());
        torn += usize::from(is_torn);
        finished += usize::from(!is_old);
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
    killed(&sandbox, renames(&sandbox, UPGRADE).last().unwrap(), UPGRADE);
    // Times tell nothing: a file that is moved in has an old one, and in a copy of the prefix all are new.
    sandbox
        .sh("cd p/share/speak; echo mine > new/notes; echo edited > settings; touch -d 2020-01-01 new/notes settings
        touch -d tomorrow new/a");
    sandbox.run("verify p").ok().says("undid an unfinished change").says("your share/speak/new/notes is kept");
    assert_eq!(sandbox.sh("cat p/share/speak/new/* p/.rockwright/saved-1/share/speak/settings"), "mine\nedited");
}

#[test]
fn a_file_that_a_killed_upgrade_was_saving_is_kept_even_if_another_has_taken_its_place() {
    let (sandbox, forced) = (installed(), format!("{UPGRADE} --force"));
    sandbox.write("p/share/speak/settings", "first");
    let is_in_transit = |moment: &(String, usize)| {
        sandbox.run("verify p").exits(1);
        killed(&sandbox, moment, &forced);
        !sandbox.exists("p/share/speak/settings")
    };
    assert!(renames(&sandbox, &forced).iter().rev().any(is_in_transit));
    sandbox.write("p/share/speak/settings", "second");
    sandbox.run("verify p").exits(1).says("your share/speak/settings is kept");
    assert_eq!(sandbox.sh("cat p/.rockwright/saved-1/share/speak/settings p/share/speak/settings"), "firstsecond");
}

#[test]
fn a_disk_that_fills_at_any_step_changes_nothing() {
    let sandbox = installed();
    let renames = renames(&sandbox, UPGRADE);
    let before = sandbox.listing("p");
    with_little_room(&sandbox, UPGRADE).exits(1).says("free some space");
    for (call, number) in renames {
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
    let outcome = super::fixture::with_own_mounts(&sandbox, script).ok();
    assert!(outcome.stdout.lines().count() > 10, "{}", outcome.stdout);
}

#[test]
fn an_interrupt_undoes_the_change_at_once() {
    let sandbox = installed();
    let (call, before) = (renames(&sandbox, UPGRADE).remove(0).0, sandbox.listing("p"));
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
