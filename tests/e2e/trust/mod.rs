//! A result that is used again equals a clean build.

mod audit;
mod differential;
mod folders;
mod inputs;
mod precompiled;
mod writes;

use crate::support::projects::DIST;
use crate::support::{Outcome, Run, Sandbox};

/// A component `tool` that installs what `script` prints. `$(H)` in it is the folder `../host`.
fn printing(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let host = sandbox.arg("../host");
    sandbox.sh("mkdir ../host");
    let rules = format!("H = {host}\nmade:\n\t({script}) > made\ninstall:\n\tinstall -D made $(out)/made\n");
    sandbox.make_component("tool", &[], &rules);
    sandbox
}

/// With `../host/first` and `../host/second` first on PATH.
fn build_with(sandbox: &Sandbox, args: &str, variables: &[(&str, &str)]) -> Outcome {
    let path = format!("{}:{}:/usr/bin:/bin", sandbox.arg("../host/first"), sandbox.arg("../host/second"));
    sandbox.rockwright(&format!("build --json {args}")).env("PATH", path).envs(variables.iter().copied()).run()
}

fn build(sandbox: &Sandbox, args: &str) -> Outcome {
    build_with(sandbox, args, &[]).ok()
}

fn made(sandbox: &Sandbox) -> String {
    sandbox.read(&format!("{DIST}/made")).trim().to_owned()
}

/// Builds in a new folder with an empty cache and the remote one, and gives the outcome and what was made.
fn elsewhere(sandbox: &Sandbox) -> (String, String) {
    sandbox.sh("rm -rf ../other ../other-cache; mkdir -p ../remote");
    let cache = sandbox.arg("../other-cache");
    let run = build_with(sandbox, "--build-dir ../other --remote-cache ../remote", &[("ROCKWRIGHT_CACHE_DIR", &cache)]);
    (run.ok().outcomes(), sandbox.read("../other/dist/demo/made").trim().to_owned())
}

const SHARE: &str = "--remote-cache ../remote --remote-cache-write";
