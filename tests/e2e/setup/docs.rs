//! The manual's shell examples. All are parsed, and each is run on a small project unless a reason is given here.

use super::{assert_parses, stand_in};
use crate::support::{REPOSITORY, Run, Sandbox, guide};

/// What the reader has, and what takes its place in the sandbox.
const STAND_INS: [(&str, &str); 10] = [
    (" --install-deps", ""),
    ("--debugger gdb", "--debugger 'gdb -batch'"),
    ("-C gdb ", ""),
    ("s3://my-bucket", "../bucket"),
    (" /srv/", " ../srv/"),
    ("~/miniforge3/bin/python", "/usr/bin/python3"),
    ("python3.12", "/usr/bin/python3"),
    ("python3.13", "/usr/bin/python3"),
    ("py3.12", "pynone"),
    ("librocm-dbgapi.so", "libamd-dbgapi.so"),
];

/// A text that marks a command, and why such a command is only parsed.
const NOT_RUN: [(&str, &str); 8] = [
    (" --sealed", "needs the pinned toolchain, as the tests in `sealed` have it"),
    ("xtask lock", "asks conda-forge"),
    ("tests/run", "runs these tests"),
    ("cargo test ", "runs other tests"),
    ("cargo bench ", "measures the real build"),
    ("cargo install ", "compiles a release and installs it"),
    ("fuzz", "needs the nightly compiler"),
    ("://", "needs a remote"),
];

/// What a page expects its reader to have done before a command that starts so.
const PREPARATIONS: [(&str, &str); 5] = [
    ("git bisect start", "git tag gdb-16.1-release; for n in 1 2; do echo $n >> README; git commit -qam $n; done"),
    (
        "cargo xtask build rocgdb --profile",
        "unset ROCKWRIGHT_NO_SETTINGS; echo \"profiles.debug = { build-type = 'Debug' }\" > rockwright.local.toml",
    ),
    ("git -C debug-tools/rocgdb/source commit", "echo 2 > debug-tools/rocgdb/source/README"),
    ("rockwright test --prefix", "rockwright install --tests --from build/artifacts --output-dir ~/rocm"),
    ("rockwright copy ", "rockwright push --to ../bucket/ci --run-id 41"),
];

/// The commands of each shell block.
fn blocks(page: &str) -> Vec<Vec<String>> {
    let shell = guide::blocks(page).filter(|(language, text)| {
        let is_command = |line: &str| ["rockwright ", "cargo ", "$ "].iter().any(|it| line.trim().starts_with(it));
        // `guides.rs` runs what is in a `console` block, and `help.rs` parses the examples of the help.
        let is_tested = ["sh", "console", "help"].contains(language);
        assert!(is_tested || !text.lines().any(is_command), "commands belong in an sh block:\n{text}");
        *language == "sh"
    });
    let is_command = |line: &&str| !line.is_empty() && !line.starts_with('#');
    shell
        .map(|(_, text)| text.replace("\\\n", "").lines().map(str::trim).filter(is_command).map(Into::into).collect())
        .collect()
}

fn reason_not_to_run(command: &str) -> Option<&'static str> {
    let has = |flags: &[&str]| flags.iter().any(|flag| command.contains(flag));
    let takes_release = has(&["--latest-release"]) || has(&[" install "]) && has(&["--release"]);
    if (takes_release || has(&["--run-id"])) && !has(&["--from ", "--to "]) {
        return Some("reads TheRock's public buckets");
    }
    NOT_RUN.iter().find(|(mark, _)| command.contains(mark)).map(|(_, reason)| *reason)
}

/// The block as a script that stays inside the sandbox.
fn script(block: &[String]) -> String {
    let (mut script, mut has_real_project) = ("set -ex -o pipefail\n".to_owned(), false);
    for written in block {
        let command = STAND_INS.iter().fold(written.clone(), |command, (real, small)| command.replace(real, small));
        if let Some(reason) = has_real_project.then_some("needs the real sources").or(reason_not_to_run(&command)) {
            println!("only parsed, because it {reason}: {written}");
            continue;
        }
        let leaves_sandbox = |word: &str| word.starts_with('/') && word != "/usr/bin/python3" || word == "sudo";
        assert!(!command.split([' ', '=', '>', '"', '\'']).any(leaves_sandbox), "add a stand-in for: {written}");
        let preparations = PREPARATIONS.iter().filter(|(start, _)| command.starts_with(start));
        script.extend(preparations.map(|(_, preparation)| format!("{preparation}\n")));
        script += &format!("{command}\n");
        has_real_project = command.contains(" init") && !command.contains("--example");
        println!("run: {written}");
    }
    script
}

/// Each page starts from the sandbox as `saved` holds it, and each block in the project's root.
fn run_page(sandbox: &Sandbox, saved: &Sandbox, blocks: &[Vec<String>]) -> Result<(), String> {
    let top = sandbox.arg("../");
    saved.sh(&format!("rm -rf '{top}'/*; cp -a * '{top}'"));
    blocks.iter().try_for_each(|block| {
        let outcome = sandbox.as_reader(&script(block)).run();
        if outcome.code == Some(0) { Ok(()) } else { Err(outcome.stdout + &outcome.stderr) }
    })
}

#[test]
fn the_manuals_commands_parse_and_run() {
    let (sandbox, saved) = (stand_in::project(), Sandbox::new());
    saved.copy_in(&sandbox.path("../"), "");
    let pages = saved.sh(&format!("find '{REPOSITORY}'/README.md '{REPOSITORY}'/docs -name '*.md'"));
    let (mut failures, mut count) = (Vec::new(), 0);
    for page in pages.lines() {
        let text = std::fs::read_to_string(page).unwrap();
        for (_, session) in guide::blocks(&text).filter(|(language, _)| *language == "console") {
            assert!(page.contains("/guides/"), "{page}: only a guide's output is compared");
            guide::steps(session).for_each(|(command, _)| assert_parses(&saved, command));
        }
        let blocks = blocks(&text);
        count += blocks.iter().flatten().inspect(|command| assert_parses(&saved, command)).count();
        if !blocks.is_empty() {
            failures.extend(run_page(&sandbox, &saved, &blocks).err().map(|output| format!("== {page}\n{output}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(count > 30, "only {count} commands were found");
}

#[test]
fn the_manuals_settings_file_is_valid() {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/settings.md")).unwrap();
    let sandbox = super::example();
    sandbox.write("rockwright.local.toml", page.split("```").find_map(|block| block.strip_prefix("toml")).unwrap());
    let shown = sandbox.rockwright("settings").env_remove("ROCKWRIGHT_NO_SETTINGS").run().ok();
    shown.says("keep-going = true").says(&sandbox.arg("../home/miniforge3/bin/python"));
}
