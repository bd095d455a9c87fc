//! The crate, and the `cargo xtask` alias.

use std::process::Command;

use crate::support::{REPOSITORY, Run, Sandbox};

/// With the developer's variables, by which cargo finds its toolchain.
fn cargo(sandbox: &Sandbox, dir: &str, args: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(args.split(' ')).current_dir(sandbox.path(dir)).env("CARGO_TARGET_DIR", sandbox.path("../target"));
    cargo
}

#[test]
fn the_crate_holds_what_init_writes_and_no_fetched_source() {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    sandbox.run("init --example example").ok();
    let data = sandbox.sh("find * .gitmodules -type f ! -name .gitignore");
    sandbox.sh(&format!(
        "for path in $(git config -f .gitmodules --get-regexp '\\.path$' | cut -d' ' -f2); do
           mkdir -p $path; echo > $path/fetched.c
         done
         cd '{REPOSITORY}'; cp -R Cargo.* README.md LICENSE xtask build_tools benches tests \"$OLDPWD\""
    ));
    let listed =
        cargo(&sandbox, "", "package --list --offline --package rockwright").run().ok().never_says("fetched.c");
    for file in data.lines().chain(["xtask/build.rs"]) {
        assert!(listed.stdout.lines().any(|line| line == file), "`include` in Cargo.toml lacks {file}");
    }
}

#[test]
fn the_alias_works_from_any_subfolder() {
    // The repository's aliases and layout of workspaces, around a program that compiles at once.
    let sandbox = Sandbox::new();
    let package = |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    sandbox.write("Cargo.toml", package("rockwright") + "[workspace]\nmembers = ['build_tools']\n");
    sandbox.write("src/main.rs", "fn main() { print!(\"{}\", std::env::current_dir().unwrap().display()) }");
    sandbox.write("build_tools/Cargo.toml", package("library")).write("build_tools/src/lib.rs", "");
    sandbox.write("fuzz/Cargo.toml", package("fuzz") + "[workspace]\n").write("fuzz/src/lib.rs", "");
    sandbox.sh(&format!("cd '{REPOSITORY}'; cp -R --parents .cargo fuzz/.cargo fuzz/*/.cargo docs \"$OLDPWD\""));
    for dir in ["", "docs", "build_tools/src", "fuzz", "fuzz/fuzz_targets"] {
        assert_eq!(cargo(&sandbox, dir, "xtask").run().ok().stdout, sandbox.arg(dir));
    }
}
