//! Files that other programs hold open, commands that meet, and a kill in mid-install.

use std::fs::File;
use std::process::{Child, Stdio};

use crate::fixture::Member::Text;
use crate::fixture::{MANIFEST, assert_holds, installed, with_stores};
use crate::support::projects::wait_until;
use crate::support::{BINARY, Run, Sandbox};

/// An upgrade that has moved `bin/tool.exe` away, and is kept from going on by the file that comes with it.
fn stuck_upgrade(sandbox: &Sandbox) -> (Child, File) {
    let held = sandbox.hold("p/share/zähler");
    let upgrade = sandbox.rockwright("install --from two --output-dir p -q").stderr(Stdio::null()).spawn().unwrap();
    wait_until("the first file has moved", || !sandbox.exists("p/bin/tool.exe"));
    (upgrade, held)
}

fn killed_in_mid_upgrade() -> Sandbox {
    let sandbox = installed();
    let (mut upgrade, _held) = stuck_upgrade(&sandbox);
    upgrade.kill().and_then(|()| upgrade.wait()).unwrap();
    assert!(sandbox.exists("p/.rockwright/work/journal") && !sandbox.exists("p/bin/tool.exe"));
    sandbox
}

#[test]
fn an_upgrade_waits_for_a_file_that_is_held_for_a_moment() {
    let sandbox = installed();
    let (mut upgrade, held) = stuck_upgrade(&sandbox);
    drop(held);
    assert!(upgrade.wait().unwrap().success());
    assert_holds(&sandbox, "p", "two");
}

#[test]
fn a_file_that_stays_open_is_named_and_the_upgrade_undone() {
    let sandbox = installed();
    let _held = sandbox.hold("p/share/zähler");
    sandbox.install("--from two").exits(1).says("zähler").says("close the program that has it open");
    assert_holds(&sandbox, "p", "one");
}

#[test]
fn populate_is_undone_by_a_file_that_stays_open() {
    let sandbox = Sandbox::new();
    sandbox.tarball("a.tar.gz", &[MANIFEST, Text("s/a", "new"), Text("s/b", "new"), Text("s/c", "new")]);
    let before = sandbox.write("out/a", "old").write("out/b", "old").files("");
    let _held = sandbox.hold("out/b");
    sandbox.run("artifact populate a.tar.gz -o out --flatten").exits(1).says("`b`").says("close the program");
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn after_a_kill_the_next_command_undoes_the_upgrade() {
    let sandbox = killed_in_mid_upgrade();
    sandbox.run("verify p").ok().says("undid an unfinished change");
    assert_holds(&sandbox, "p", "one");
}

#[test]
fn after_a_kill_the_upgrade_can_be_run_again() {
    let sandbox = killed_in_mid_upgrade();
    sandbox.install("--from two").ok();
    assert_holds(&sandbox, "p", "two");
    sandbox.run("rollback p").ok();
    assert_holds(&sandbox, "p", "one");
}

#[test]
fn a_second_command_waits_for_the_first() {
    let sandbox = installed();
    let lock = File::options().write(true).open(sandbox.path("p/.rockwright/lock")).unwrap();
    lock.lock().unwrap();
    let log = File::create(sandbox.path("log")).unwrap();
    let mut upgrade =
        sandbox.rockwright("install --from two --output-dir p").stdout(Stdio::null()).stderr(log).spawn().unwrap();
    wait_until("it waits", || sandbox.read("log").contains("waiting for"));
    assert_eq!(sandbox.read("p/bin/tool.exe"), "one");
    drop(lock);
    assert!(upgrade.wait().unwrap().success());
    assert_holds(&sandbox, "p", "two");
}

#[test]
fn commands_that_start_together_all_succeed() {
    let sandbox = with_stores();
    let commands = [
        "install --from one --output-dir p",
        "copy core tool --from one --to store",
        "artifact populate one/tool_run_generic.tar.zst -o out --flatten",
    ];
    std::thread::scope(|scope| {
        for args in commands.iter().flat_map(|args| [args; 4]) {
            scope.spawn(|| sandbox.run(args).ok());
        }
    });
    assert_holds(&sandbox, "p", "one");
    assert_eq!(sandbox.read("out/bin/tool.exe"), "one");
    assert_eq!(sandbox.read("store/tool_generic.json"), sandbox.read("one/tool_generic.json"));
}

#[test]
fn a_running_program_is_upgraded() {
    let sandbox = Sandbox::new();
    sandbox.write("one/bin_run_generic/artifact_manifest.txt", "s\n");
    sandbox.write("one/bin_run_generic/s/bin/rockwright.exe", std::fs::read(BINARY).unwrap());
    sandbox.write("two/bin_run_generic/artifact_manifest.txt", "s\n");
    sandbox.write("two/bin_run_generic/s/bin/rockwright.exe", "two").install("--from one").ok();
    let mut itself = sandbox.command(sandbox.path("p/bin/rockwright.exe"));
    itself.args("install --from two --output-dir p".split(' ')).run().ok();
    assert_eq!(sandbox.read("p/bin/rockwright.exe"), "two");
    sandbox.run("verify p").ok();
}
