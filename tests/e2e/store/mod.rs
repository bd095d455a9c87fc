//! Stores and the remote cache.

mod belonging;
mod credentials;
mod folder;
mod power;
mod records;
mod relay;
mod remote_cache;
mod s3;
mod seaweed;
mod therock;
mod tree;
pub mod web;

use std::process::Command;

use crate::support::Sandbox;

/// A built project of `base` and `top`, which compiles nothing. Each installs the content of its file `text`.
fn built() -> Sandbox {
    let sandbox = project();
    sandbox.build("");
    sandbox
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, deps) in [("base", &[][..]), ("top", &["base"])] {
        let rules = format!("all:\ninstall:\n\tinstall -Dm644 $(srcdir)/text $(out)/share/{name}\n");
        sandbox.make_component(name, deps, &rules).write(&format!("parts/{name}/text"), name);
    }
    sandbox
}

/// Our binary with a build folder and a cache that only `machine` has.
fn on_machine(sandbox: &Sandbox, machine: &str, args: &str) -> Command {
    let mut command = sandbox.rockwright(&format!("{args} --build-dir ../{machine}/build"));
    command.env("ROCKWRIGHT_CACHE_DIR", sandbox.path(&format!("../{machine}/cache")));
    command
}

/// The artifacts' files in a folder, with their hashes.
fn artifacts_in(sandbox: &Sandbox, dir: &str) -> String {
    sandbox.sh(&format!("cd {dir}; sha256sum *_*"))
}
