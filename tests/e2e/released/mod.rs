//! What the released program stored, opened with today's. `tests/released/make-stored.sh` shows what it holds.

mod builds;
mod damage;
mod installs;
mod sources;

use crate::support::{Outcome, REPOSITORY, Run, Sandbox};

const ALL_FRESH: &str = "kernels=fresh notes=fresh rocm-base=fresh tool=fresh";
const ALL_BUILT: &str = "kernels=built notes=built rocm-base=built tool=built";

/// A sandbox with these archives of `tests/released/stored`. Every file is new, or old downloads would be dropped.
fn stored(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        let archive = format!("{REPOSITORY}/tests/released/stored/{name}.tar.gz");
        sandbox.command("tar").args(["-xpmf", &archive, "--no-same-owner", "-C", ".."]).run().ok();
    }
    sandbox
}

/// Runs offline, and with the scripts that stood before the host's tools when the keys were made.
fn run_with_tools(sandbox: &Sandbox, args: &str) -> Outcome {
    let path = format!("{}:{}", sandbox.arg("../tools"), std::env::var("PATH").unwrap());
    sandbox.rockwright(args).arg("--offline").env("PATH", path).run()
}

fn build(sandbox: &Sandbox, args: &str) -> Outcome {
    run_with_tools(sandbox, &format!("build --json --rocm-path ../base {args}"))
}

/// `tree` holds this version of `tool` and nothing of the other, and the other three components.
#[track_caller]
fn assert_holds(sandbox: &Sandbox, tree: &str, version: u32) {
    let seen = sandbox.sh(&format!("cd {tree}; bin/alias; ls share/tool; cat share/notes/text share/kernels/text"));
    assert_eq!(seen, format!("tool {version}\nin-both\nonly-in-{version}\nupstream\npatched\nupstream\npatched"));
    assert!(sandbox.exists(&format!("{tree}/lib/libbase.so.1")));
}
