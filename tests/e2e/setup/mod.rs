//! What a newcomer meets: `init`, help, settings, files as people write them, and the manual's commands.

mod add;
mod docs;
mod guides;
mod help;
mod init;
mod inputs;
mod packaging;
mod paths;
mod references;
mod schema;
mod settings;
mod stand_in;
mod text;

use crate::support::{Run, Sandbox};

/// A sandbox whose project is what `init --example` writes.
fn example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("init --example").ok();
    sandbox
}

/// Every command and subcommand with its help, starting with the empty one.
fn every_command(sandbox: &Sandbox) -> Vec<(String, String)> {
    let (mut pending, mut commands) = (vec![String::new()], Vec::new());
    while let Some(command) = pending.pop() {
        let help = sandbox.run(&format!("{command} --help")).ok().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        pending.extend(names.map(|name| format!("{command} {name}").trim().to_owned()));
        commands.push((command, help));
    }
    assert!(commands.iter().any(|(command, _)| command == "artifact pack"));
    commands
}

/// Puts each call of the program in a line of shell through the real parser, and runs nothing.
#[track_caller]
fn assert_parses(sandbox: &Sandbox, line: &str) {
    sandbox.command("bash").args(["-n", "-c", line]).run().ok();
    let words = shlex::split(line).unwrap_or_else(|| panic!("an open quote: {line}"));
    let ends_call = |word: &String| ["|", "||", "&&", ";", ">", ">>", "<", "2>"].contains(&word.as_str());
    for call in words.split(ends_call) {
        let call: Vec<&str> = call.iter().map(String::as_str).skip_while(|word| word.contains('=')).collect();
        if let ["rockwright", args @ ..] | ["cargo", "xtask", args @ ..] = &call[..] {
            // A profile would need its settings.
            let has_no_profile = |(at, _): &(usize, _)| !args[at.saturating_sub(1)..=*at].contains(&"--profile");
            let plain = args.iter().enumerate().filter(has_no_profile).map(|(_, word)| word);
            let parsed = sandbox.rockwright("settings --json").args(plain).run().ok();
            assert!(args.contains(&"--help") || parsed.json()["complete"] == true, "an argument is missing: {line}");
        }
    }
}
