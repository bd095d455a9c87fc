//! Checks of the real `debian` channel's build in `target/real`, which `.ci/run` makes first. They use no network.
#![cfg(unix)]

#[path = "../e2e/support/mod.rs"]
mod support;

mod agent;
mod base;
mod debugger;
mod distributed;
mod shortcuts;
mod suite;
mod sysdeps;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use support::{BINARY, Outcome, REPOSITORY, Run, Sandbox};

/// The real build folder and its cache, for one test at a time.
struct Real {
    sandbox: Sandbox,
    _turn: MutexGuard<'static, ()>,
}

fn folder(name: &str) -> PathBuf {
    PathBuf::from(REPOSITORY).join("target").join(name)
}

impl Real {
    fn new() -> Real {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        assert!(folder("real/build/dist").exists(), "there is no real build; docs/development.md says how to make it");
        Real { sandbox: Sandbox::new(), _turn }
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(REPOSITORY).env("ROCKWRIGHT_CACHE_DIR", folder("real/cache"));
        command.args(
            "build --json --offline --sources debian --rocm-base source".split(' ').chain(args.split_whitespace()),
        );
        command
    }

    fn build(&self, args: &str) -> Outcome {
        self.command(args).arg("--build-dir").arg(folder("real/build")).run().ok()
    }

    /// Copies `dist` to `../a copy`, and hides the build folder and the cache until the test ends.
    fn move_dist(&self) {
        self.sandbox.copy_in(&folder("real/build/dist/rocm"), "../a copy");
        std::fs::rename(folder("real"), folder("real-hidden")).unwrap();
    }

    /// A program of the copy, in a bare environment.
    fn bare(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(self.sandbox.path("../a copy").join(program));
        command.env_clear().env("PATH", "/usr/bin:/bin");
        command
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        let _ = std::fs::rename(folder("real-hidden"), folder("real"));
    }
}
