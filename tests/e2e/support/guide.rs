//! Follows a guide of the manual as its reader would, and compares what each command prints with what the guide shows.
//!
//! A `console` block has commands after `$ `, each followed by its output. There, `...` stands for any lines if it is
//! alone, and otherwise for the rest of a line. A block with a path after its language is written to that file.

use std::path::Path;

use super::{BINARY, REPOSITORY, Run, Sandbox};

const UNITS: [&str; 5] = ["s", "min", "bytes", "KiB", "MiB"];

/// Each fenced block of a page, as its first line and its text.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// The commands of a `console` block, each with its output.
pub fn steps(block: &str) -> impl Iterator<Item = (&str, &str)> {
    let steps = block.strip_prefix("$ ").expect("a console block starts with a command").split("\n$ ");
    steps.map(|step| step.split_once('\n').unwrap_or((step, "")))
}

impl Sandbox {
    /// Runs bash with our program on the `PATH`, also as `cargo xtask`.
    pub fn as_reader(&self, script: &str) -> std::process::Command {
        // Debian's Python comes first, since the tests install its headers.
        let ours = Path::new(BINARY).parent().unwrap().display();
        let mut shell = self.command("bash");
        shell.env("PATH", format!("{ours}:/usr/bin:{}", std::env::var("PATH").unwrap()));
        // Should an example reach for a remote after all, it finds a closed loopback port.
        shell.env("ALL_PROXY", "http://127.0.0.1:9");
        shell.arg("-c").arg(format!("cargo() {{ [ \"$1\" = xtask ] && rockwright \"${{@:2}}\"; }}\n{script}"));
        shell
    }

    /// Follows `docs/guides/<name>.md` from the folder `start`, but for the commands that `is_done` already.
    pub fn follow(&self, name: &str, start: &str, is_done: impl Fn(&str) -> bool) {
        let page = self.read(&format!("{REPOSITORY}/docs/guides/{name}.md"));
        let (mut folder, mut faults, mut compared) = (self.path(start), String::new(), 0);
        for (heading, text) in blocks(&page) {
            if let Some((_, file)) = heading.split_once(' ') {
                self.write(folder.join(file).to_str().unwrap(), text);
            }
            let steps = (heading == "console").then(|| steps(text)).into_iter().flatten();
            for (command, shown) in steps.filter(|(command, _)| !is_done(command)) {
                let mut shell = self.as_reader(&format!("set -o pipefail; exec 2>&1\n{command}"));
                let outcome = shell.current_dir(&folder).env_remove("ROCKWRIGHT_NO_SETTINGS").run();
                let printed = outcome.stdout.replace(&self.arg("../home"), "~").replace(&self.arg("../"), "~/");
                let status = i32::from(shown.lines().any(|line| line.starts_with("error: ")));
                if outcome.code != Some(status) || !shows(shown, &printed) {
                    faults += &format!("$ {command}\n{shown}\n--- but it exits {:?} with\n{printed}\n", outcome.code);
                }
                compared += shown.lines().filter(|line| *line != "...").count();
                folder.extend(command.strip_prefix("cd "));
            }
        }
        assert!(faults.is_empty(), "{faults}");
        assert!(compared >= 5, "{name} shows only {compared} lines of output");
    }
}

pub fn shows(shown: &str, printed: &str) -> bool {
    fn fit(shown: &[String], printed: &[String]) -> bool {
        let Some((line, rest)) = shown.split_first() else { return printed.is_empty() };
        if line == "..." {
            return (0..=printed.len()).any(|skipped| fit(rest, &printed[skipped..]));
        }
        let is_same = |it: &String| it == line || line.strip_suffix("...").is_some_and(|start| it.starts_with(start));
        printed.first().is_some_and(is_same) && fit(rest, &printed[1..])
    }
    let lines = |text: &str| Vec::from_iter(text.lines().map(without_measures));
    fit(&lines(shown), &lines(printed))
}

/// Times and sizes differ from run to run, and the widths of columns with them.
fn without_measures(line: &str) -> String {
    let mut words: Vec<&str> = Vec::new();
    for word in line.split([' ', '\t', '(', ')']).filter(|word| !word.is_empty()) {
        let is_measure = UNITS.contains(&word) && words.last().is_some_and(|number| number.parse::<f64>().is_ok());
        if is_measure { words.truncate(words.len() - 1) } else { words.push(word) }
    }
    words.join(" ")
}
