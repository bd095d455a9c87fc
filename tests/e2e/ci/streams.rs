//! Colour, and readers that leave early.

use std::process::Stdio;

use super::fixture::project;
use crate::support::{BINARY, Run, Sandbox};

/// A pipe whose reader has left.
fn closed() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn command_names(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.run("--help").ok().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").map(str::to_owned).collect()
}

#[test]
fn every_command_ends_quietly_when_its_reader_has_left() {
    let sandbox = project();
    let runs = [
        "build --json",
        "plan",
        "fetch",
        "status",
        "manifest",
        "explain words",
        "cache stats",
        "python --json",
        "artifact list build/artifacts/words_lib_generic.tar.zst",
        "matrix --json",
        "host-packages --manager apt",
        "completions bash",
        "man",
        "settings build",
        "push --to ../store",
        "install speak --from ../store --output-dir ../prefix",
        "verify ../prefix",
        "owns ../prefix/bin/speak",
        "doctor",
        "--version",
    ];
    let names = command_names(&sandbox);
    assert!(names.len() > 15, "{names:?}");
    for args in runs.map(str::to_owned).into_iter().chain(names.iter().map(|name| format!("{name} --help"))) {
        sandbox.rockwright(&args).stdout(closed()).run().ok().never_says("panicked").never_says("Broken pipe");
        sandbox.rockwright(&args).stdout(closed()).stderr(closed()).run().ok();
    }
    sandbox.rockwright("plan nothing").stderr(closed()).run().exits(2);
    let full = std::fs::File::create("/dev/full").unwrap();
    sandbox.rockwright("plan").stdout(full).run().exits(1).says("cannot write to standard output");
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true");
    let is_coloured = |args: &str, no_color: &str| {
        let mut script = sandbox.command("script");
        script
            .args(["-qec", &format!("'{BINARY}' {args}"), "/dev/null"])
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color);
        let shown = script.run().stdout;
        assert!(!shown.is_empty(), "{args} printed nothing");
        let mut sequences = shown.split("\x1b[").skip(1);
        sequences.any(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
    };
    for args in ["plan nothing", "--no-such-flag", "--help", "build --rebuild tool"] {
        assert!(is_coloured(args, "") && !is_coloured(args, "1"), "{args}");
    }
    assert!(is_coloured("plan nothing --color always", "1") && !is_coloured("plan nothing --color never", ""));
    sandbox.run("plan nothing").exits(2).never_says("\x1b");
}
