//! Upgrades, rollbacks and uninstalls change what is ours, and nothing else.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::fixture::{contents, install, installed, names, with_stores};

#[test]
fn an_upgrade_leaves_what_a_fresh_install_would_and_rolls_back_without_the_store() {
    let sandbox = installed();
    install(&sandbox, "speak --from v1 --tests").ok();
    sandbox.run("install speak --from v2 --tests --output-dir fresh").ok();
    let (old, new) = (contents(&sandbox, "p"), contents(&sandbox, "fresh"));

    install(&sandbox, "speak --from v2 --dry-run").ok().says("upgrade speak").says("remove  legacy");
    assert_eq!(contents(&sandbox, "p"), old);
    install(&sandbox, "speak --from v2").ok();
    assert_eq!(contents(&sandbox, "p"), new);

    // Neither a repair nor an install with nothing to do is a change to roll back.
    sandbox.sh("rm p/lib/libcore.so.1");
    sandbox.run("verify p --repair").ok();
    install(&sandbox, "speak --from v2").ok();
    sandbox.sh("rm -r v1 v2; mv p 'moved'");
    for expected in [&old, &new, &old] {
        sandbox.run("rollback moved").ok();
        assert_eq!(contents(&sandbox, "moved"), *expected);
        sandbox.run("verify moved").ok();
    }
    assert_eq!(sandbox.sh("moved/bin/speak"), "one");
    sandbox.run("rollback fresh").exits(1).says("has not changed since its first install");
}

#[test]
fn files_of_others_stay_and_modified_ones_are_never_lost() {
    let sandbox = installed();
    for name in ["notes.txt", "share/speak/old/notes.txt", "share/speak/new/a", "share/speak/folds/mine"] {
        sandbox.write(&format!("p/{name}"), "mine");
    }
    for name in ["share/speak/settings", "share/speak/same", "share/legacy"] {
        sandbox.write(&format!("p/{name}"), "edited");
    }
    let before = sandbox.listing("p");
    install(&sandbox, "speak --from v2")
        .exits(1)
        .says("share/speak/settings of speak was modified")
        .says("share/speak/new/a was not installed by us")
        .says("share/speak/folds must become a file");
    assert_eq!(sandbox.listing("p"), before);

    sandbox
        .sh("cp -a p q; cp dist1/share/speak/settings q/share/speak; rm -r q/share/speak/new q/share/speak/folds/mine");
    let outcome = sandbox.run("install speak --from v2 --output-dir q").ok();
    outcome.says("left as they are, because they were modified:\n  share/legacy\n  share/speak/same");
    assert_eq!(
        sandbox.sh("cd q; cat notes.txt share/speak/old/* share/legacy share/speak/same"),
        "minemineeditededited"
    );

    install(&sandbox, "speak --from v2 --force").ok().says("saved in");
    let saved = "share/speak/folds/mine share/speak/new/a share/speak/same share/speak/settings";
    assert_eq!(names(&sandbox, "p/.rockwright/saved-1"), saved);
    assert_eq!(sandbox.read("p/.rockwright/saved-1/share/speak/settings"), "edited");
    sandbox.run("verify p").ok();

    // The earlier `settings` was not kept, so it comes from its store.
    sandbox.sh("rm p/share/legacy; mv v1 elsewhere");
    sandbox.run("rollback p").exits(1).says("--from");
    sandbox.run("rollback p --from elsewhere").ok();
    sandbox.run("verify p").ok();
    sandbox.run("uninstall p").ok().says("holds saved files");
    assert_eq!(names(&sandbox, "p"), "notes.txt share/speak/old/notes.txt");
    assert!(sandbox.exists("p/.rockwright/saved-1/share/speak/settings"));
}

#[test]
fn nothing_is_changed_through_a_symlink() {
    let sandbox = installed();
    sandbox.sh("mv p/lib victim; ln -s ../victim p/lib");
    let before = sandbox.listing("victim");
    install(&sandbox, "speak --from v2").exits(1).says("lib of core was modified");
    sandbox.run("verify p --repair").ok().says("wrong-link: lib of core is a link to ../victim instead of a folder");
    sandbox.sh("rm -r p/lib; ln -s ../victim p/lib");
    sandbox.run("uninstall p").ok();
    assert_eq!(sandbox.listing("victim"), before);
}

#[test]
fn uninstall_takes_a_component_with_what_only_it_needed_or_everything() {
    let sandbox = installed();
    install(&sandbox, "agent --from v1").ok();
    let before = contents(&sandbox, "p");
    sandbox.run("uninstall p words").exits(1).says("agent needs words");
    sandbox.run("uninstall p spaek").exits(2).says("did you mean `speak`");
    sandbox.run("uninstall p speak").ok().says("uninstalled legacy, speak");
    assert_eq!(sandbox.sh("ls p | xargs"), "lib");
    sandbox.run("rollback p").ok();
    assert_eq!(contents(&sandbox, "p"), before);
    sandbox.run("uninstall p").ok();
    assert!(!sandbox.exists("p"));
    sandbox.run("uninstall p").exits(1).says("nothing is installed in");

    sandbox.sh("mkdir -p p/bin");
    install(&sandbox, "--from v1").ok();
    install(&sandbox, "--from v2").ok();
    sandbox.run("uninstall p").ok();
    assert_eq!(sandbox.sh("find p | xargs"), "p p/bin");
}

#[test]
fn a_running_program_survives_an_upgrade_a_rollback_and_an_uninstall() {
    let sandbox = installed();
    let mut command = sandbox.command(sandbox.path("p/bin/speak"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    assert_eq!(lines.next().unwrap().unwrap(), "one");
    let mut ask = || {
        writeln!(input).unwrap();
        lines.next().unwrap().unwrap()
    };
    install(&sandbox, "speak --from v2").ok();
    assert_eq!((ask(), sandbox.sh("p/bin/speak")), ("one".to_owned(), "two".to_owned()));
    for args in ["rollback p", "uninstall p"] {
        sandbox.run(args).ok();
        assert_eq!(ask(), "one");
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn compiled_python_files_trouble_nothing() {
    let sandbox = installed();
    let import = |folder: &str, module: &str| {
        sandbox.sh(&format!("PYTHONPATH=p/share/speak/{folder} python3 -c 'import {module}; print({module}.word)'"))
    };
    // The two versions have one size; given one time too, Python would take the old bytecode for the new source.
    let freeze = || sandbox.sh("touch -d 2020-01-01 p/share/speak/python/greet.py");
    freeze();
    assert_eq!([import("python", "greet"), import("old", "gone")], ["one", "one"]);
    assert!(sandbox.exists("p/share/speak/old/__pycache__"));
    sandbox.run("verify p").ok();

    install(&sandbox, "speak --from v2").ok().never_says("warning");
    assert!(!sandbox.exists("p/share/speak/old"));
    freeze();
    assert_eq!(import("python", "greet"), "two");
    sandbox.run("uninstall p").ok();
    assert!(!sandbox.exists("p"));
}

#[test]
fn a_file_that_was_there_with_our_content_stays_its_owners() {
    let sandbox = with_stores();
    sandbox.sh("mkdir -p p/share/speak; cp dist1/share/speak/same dist1/share/speak/settings p/share/speak");
    install(&sandbox, "speak --from v1").ok().says("left yours");
    sandbox.run("verify p").ok();
    install(&sandbox, "speak --from v2").exits(1).says("share/speak/settings was not installed by us");
    install(&sandbox, "speak --from v2 --force").ok();
    sandbox.run("uninstall p").ok().never_says("modified");
    assert_eq!(names(&sandbox, "p"), "share/speak/same");
    assert_eq!(names(&sandbox, "p/.rockwright/saved-1"), "share/speak/settings");
}

#[test]
fn a_folder_that_force_puts_back_in_place_of_a_link_is_whole() {
    let sandbox = installed();
    for (args, word) in [("install speak --from v2 --output-dir p --force", "two"), ("rollback p --force", "one")] {
        sandbox.sh("rm -rf elsewhere; mkdir elsewhere; mv p/lib p/share elsewhere; ln -s ../elsewhere/lib ../elsewhere/share p");
        sandbox.run(args).ok();
        sandbox.run("verify p").ok();
        assert_eq!(sandbox.sh("p/bin/speak"), word);
    }
}

#[test]
fn a_prefix_may_be_a_link_to_a_folder_with_any_name_but_nothing_else() {
    let sandbox = with_stores();
    sandbox.sh("mkdir 'mes outils é'; ln -s 'mes outils é' p; ln -s nowhere dangling; echo > file");
    for args in ["install speak --from v1 --output-dir p", "install --from v2 --output-dir p", "rollback p", "verify p"]
    {
        sandbox.run(args).ok();
    }
    sandbox.run("owns p/bin/speak").ok();
    sandbox.run("uninstall p").ok();
    assert_eq!(sandbox.sh("find p/"), "p/");
    for (prefix, message) in
        [("dangling", "leads to no folder"), ("file", "file is not a folder"), ("file/p", "file is not a folder")]
    {
        for dry in ["", "--dry-run"] {
            sandbox.run(&format!("install --from v1 --output-dir {prefix} {dry}")).exits(1).says(message);
        }
    }
}
