//! Help, typos, completions and man pages.

use super::{assert_parses, every_command, example};
use crate::support::{Run, Sandbox};

#[test]
fn every_help_has_an_example_of_its_command_that_parses() {
    let sandbox = Sandbox::new();
    for (command, help) in every_command(&sandbox) {
        let examples = help.split_once("\nExample").map_or(String::new(), |(_, rest)| rest.replace("\\\n", ""));
        assert!(examples.contains(&format!("rockwright {command}")), "`{command} --help` has no example of it");
        examples.lines().filter(|line| line.starts_with("  ")).for_each(|line| assert_parses(&sandbox, line));
    }
}

#[test]
fn typos_get_a_suggestion() {
    let sandbox = example();
    for (typed, meant) in [
        ("biuld", "'build'"),
        ("artifact pakc", "'pack'"),
        ("build --instal-deps", "'--install-deps'"),
        ("plan --platform linx", "'linux'"),
        ("completions bsh", "'bash'"),
        ("man biuld", "`build`"),
        ("build rol", "`roll`"),
        ("clean libdice,rol", "`roll`"),
    ] {
        sandbox.run(typed).exits(2).says(meant);
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", sandbox.run("completions bash").ok().stdout);
    for (typed, offered) in [("bui", "build"), ("artifact pop", "populate"), ("build --install-d", "--install-deps")] {
        let script = format!(
            ". ./completions; COMP_WORDS=(rockwright {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _rockwright rockwright \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        assert_eq!(sandbox.command("bash").args(["-c", &script]).run().ok().stdout.trim(), offered);
    }
    for shell in ["zsh", "fish", "PowerShell", "elvish"] {
        sandbox.run(&format!("completions {shell}")).ok().says("install-deps");
    }
}

#[test]
fn man_finds_a_page_for_every_command() {
    let sandbox = Sandbox::new();
    sandbox.run("man --into ../man/man1").ok();
    for (command, _) in every_command(&sandbox) {
        let page = format!("rockwright {command}").trim().replace(' ', "-");
        assert!(sandbox.read(&format!("../man/man1/{page}.1")).contains("Example"), "{page}");
    }
    let mut man = sandbox.command("man");
    man.args(["--warnings", "-M", &sandbox.arg("../man"), "rockwright-artifact-pack"]).env("MANWIDTH", "200");
    man.run().ok().says("--compression-level").says("rockwright artifact pack out/").never_says("warning:");
    assert_eq!(sandbox.run("man build").ok().stdout.trim(), sandbox.read("../man/man1/rockwright-build.1").trim());
}

#[test]
fn a_suggested_command_starts_as_the_user_started_the_program() {
    let sandbox = example();
    sandbox.write("parts/libdice/dice.c", "broken");
    sandbox.sh(&format!("mkdir ../bin; ln -s '{}' ../bin/", crate::support::BINARY));
    let path = format!("{}:{}", sandbox.arg("../bin"), std::env::var("PATH").unwrap());
    let installed = |args: &str| sandbox.command("rockwright").args(args.split(' ')).env("PATH", &path).run();
    installed("build libdice").exits(1).says("retry: rockwright build libdice").never_says("xtask");
    installed("init ../other").ok().says("next: rockwright build");
    sandbox.rockwright("init ../other").env("CARGO_PKG_NAME", "rockwright").run().ok().says("next: cargo xtask build");
}
