//! `bin/rocgdb` and the script wrapper, over stand-ins for the variants.

use std::path::Path;
use std::process::Command;

use crate::support::{REPOSITORY, Run, Sandbox};

const BIN: &str = "../my rocm/bin";

/// Each variant prints its name, its arguments and its input. The user's `python3` is `users`.
fn installed(working: &[&str], broken: &[&str], users: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let launcher = std::fs::read(Path::new(REPOSITORY).join("debug-tools/rocgdb/launcher.sh")).unwrap();
    sandbox.write(&format!("{BIN}/rocgdb"), launcher).write("../path/python3", format!("#!/bin/sh\necho {users}\n"));
    for variant in working {
        let script = format!(
            "#!/bin/sh\n[ \"$1\" != env ] || exec env\nprintf '[%s]' {variant} \"$@\" \"$(cat)\"; [ \"$1\" = -nx ] || exit 5\n"
        );
        sandbox.write(&format!("{BIN}/rocgdb-{variant}"), script);
    }
    for variant in broken {
        sandbox.write(
            &format!("{BIN}/rocgdb-{variant}"),
            "#!/bin/sh\n[ \"$1\" = --version ] || { echo no encodings >&2; exit 1; }\n",
        );
    }
    sandbox.sh(&format!("ln -s '{BIN}/rocgdb' ../path/gdb"));
    sandbox
}

fn typed(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.command("/bin/sh");
    command.args(["-c", line]).env("PATH", format!("{}:/usr/bin:/bin", sandbox.arg("../path")));
    command
}

#[test]
fn the_users_version_then_the_newest_that_starts_then_pynone() {
    let all = ["py3.9", "py3.11", "py3.12", "pynone"];
    for (working, broken, users, chosen, note) in [
        (&all[..], &[][..], "py3.11", "py3.11", ""),
        (&all, &[], "", "py3.12", ""),
        (&all, &[], "py3.13", "py3.12", "using py3.12, because no py3.13 variant is installed"),
        (&all, &["py3.12"], "py3.12", "py3.11", "using py3.11, because py3.12 does not start"),
        (&["pynone"], &["py3.12"], "py3.9", "pynone", "no py3.9 variant is installed and py3.12 does not start"),
    ] {
        let sandbox = installed(working, broken, users);
        let outcome = typed(&sandbox, "echo input | gdb 'a b' '' '*'").run().exits(5).says(note);
        assert_eq!(outcome.stdout, format!("[{chosen}][a b][][*][input]"));
        assert_eq!(outcome.stderr.is_empty(), note.is_empty());
    }
}

#[test]
fn the_choice_can_be_fixed_or_explained_and_no_choice_is_a_failure() {
    let sandbox = installed(&["py3.11", "pynone"], &["py3.12"], "py3.12");
    typed(&sandbox, "ROCGDB_VARIANT=pynone gdb").run().exits(5).says("[pynone]");
    typed(&sandbox, "ROCGDB_VARIANT=py2 gdb").run().exits(127).says("has no rocgdb-py2");
    typed(&sandbox, "ROCGDB_WRAPPER_DEBUG=1 gdb")
        .run()
        .ok()
        .says("py3.12 does not start: no encodings")
        .says("would start");
    typed(&installed(&[], &["py3.12", "pynone"], "py3.12"), "gdb").run().exits(127).says("no variant in");
}

#[test]
fn no_variable_is_added_or_changed() {
    let sandbox = installed(&["py3.11"], &["py3.12"], "py3.12");
    let variables = |program: &str| {
        typed(&sandbox, &format!("bin=1 self=2 why=3 variant=4 '{program}' env | sort")).run().ok().stdout
    };
    assert_eq!(variables("gdb"), variables(&format!("{BIN}/rocgdb-py3.11")));
}

#[test]
fn gdbs_scripts_reach_our_debugger() {
    let sandbox = installed(&["py3.11", "pynone"], &[], "py3.11");
    sandbox.write("../my rocm/libexec/rocgdb/rocgcore", "#!/bin/sh\n\"${0%/*}/rocgdb\" \"$@\"\n");
    sandbox.write("../my rocm/libexec/rocgdb/rocgstack", "#!/bin/sh\n${GDB:-gdb} \"$@\"\n");
    sandbox.sh(&format!("cd '../my rocm'; d='{REPOSITORY}/debug-tools/rocgdb'; sh \"$d/wrap-scripts.sh\" \"$d/script-wrapper.sh\" pynone; rm ../path/gdb"));
    for (script, variant) in [("rocgcore", "py3.11"), ("rocgstack", "py3.11"), ("rocgcore-pynone", "pynone")] {
        assert_eq!(
            typed(&sandbox, &format!("'{BIN}/{script}' 12")).run().exits(5).stdout,
            format!("[{variant}][12][]")
        );
    }
}
