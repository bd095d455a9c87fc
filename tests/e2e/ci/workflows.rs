//! The repository's workflows against the real command line.

use crate::support::{REPOSITORY, Run, Sandbox};

/// The arguments of each of our commands in the workflows, with `x` for what a variable gives.
fn commands(sandbox: &Sandbox) -> Vec<String> {
    let text = sandbox.sh(&format!("cat '{REPOSITORY}'/.github/workflows/*.yml")).replace("\\\n", " ");
    let lines = text.lines().map(|line| line.trim_start_matches([' ', '-']).trim_start_matches("run: "));
    let ours = lines.filter_map(|line| line.strip_prefix("rockwright ").or(line.strip_prefix("cargo xtask ")));
    let words = |line: &str| {
        let words = line.split_whitespace().take_while(|word| !["|", ">", ">>"].contains(word));
        words.map(|word| if word.contains('$') { "x" } else { word }).collect::<Vec<_>>().join(" ")
    };
    ours.map(words).collect()
}

#[test]
fn every_command_in_the_workflows_is_valid() {
    let sandbox = Sandbox::new();
    let commands = commands(&sandbox);
    for name in ["matrix", "copy", "build", "push", "install", "verify", "test", "manifest diff", "package", "sbom"] {
        assert!(commands.iter().any(|args| args.starts_with(name)), "no workflow runs `{name}`");
    }
    // A command that has accepted its arguments gets as far as the first thing that this empty folder lacks.
    for args in commands {
        let lack = match args.split(' ').next().unwrap() {
            "copy" | "install" => "there is no store at",
            "verify" => "nothing is installed in",
            "test" if args.contains("--prefix") => "has installed nothing in",
            "push" if args.contains("--sign-key") => "cannot sign with x: cannot read x",
            _ => "is not in a project",
        };
        sandbox.run(&format!("--offline {args}")).exits(1).says(lack);
    }
}

#[test]
fn the_build_workflow_chains_enough_waves_for_every_channel() {
    let sandbox = Sandbox::new();
    let commands = commands(&sandbox);
    let plan = commands.iter().find(|args| args.ends_with("--max-waves 4")).unwrap();
    let workflow = sandbox.read(&format!("{REPOSITORY}/.github/workflows/build.yml"));
    assert_eq!(workflow.matches("uses: ./.github/workflows/wave.yml").count(), 4);
    for channel in ["amd", "monorepo", "debian"] {
        let args = plan.replace("--sources x --tier x", &format!("--sources {channel} --tier nightly"));
        let printed = sandbox.rockwright(&args).args(["--root", REPOSITORY]).run().ok();
        let printed = printed.says(&format!("--sources {channel} --bundle-sysdeps --rocm-base source --sealed"));
        if channel != "debian" {
            printed.says("has no HIP compiler");
        }
    }
}
