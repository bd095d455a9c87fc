//! Sealed builds, with the real toolchain, in a root of their own and behind the filter.

mod confinement;
mod results;
mod toolchain;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::projects::DIST;
use crate::support::{BINARY, Outcome, REPOSITORY, Run, Sandbox};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Kind {
    Root,
    Filter,
}

const BOTH: [Kind; 2] = [Kind::Root, Kind::Filter];

fn shared(name: &str) -> PathBuf {
    let top = Path::new(REPOSITORY).join("target/test-sealed");
    assert!(top.join("mirror/conda").is_dir(), "{} is missing; tests/run fills it", top.display());
    top.join(name)
}

/// All tests share the unpacked toolchain, and nothing else of a cache.
fn share_toolchain(sandbox: &Sandbox, cache: &str) {
    let conda = shared("conda").display().to_string();
    sandbox.sh(&format!("mkdir -p '{conda}' {cache}; ln -sfn '{conda}' {cache}/conda"));
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    share_toolchain(&sandbox, "../cache");
    sandbox
}

/// For the filter, it runs in a user namespace that may hold no further one.
fn command(sandbox: &Sandbox, kind: Kind, args: &str) -> Command {
    let mut command = sandbox.command(if kind == Kind::Root { BINARY } else { "unshare" });
    if kind == Kind::Filter {
        let forbid = "echo 0 > /proc/sys/user/max_user_namespaces; exec \"$@\"";
        command.args(["--map-root-user", "sh", "-ec", forbid, "sh", BINARY]);
    }
    let (name, rest) = args.split_once(' ').unwrap_or((args, ""));
    command.args([name, "--sealed", "--offline", "--mirror"]).arg(shared("mirror")).args(rest.split_whitespace());
    command.env("MAMBA_ROOT_PREFIX", shared("mamba"));
    command
}

fn build(sandbox: &Sandbox, kind: Kind, args: &str) -> Outcome {
    let how = if kind == Kind::Root { "sealed in a root of its own" } else { "sealed by a filter" };
    command(sandbox, kind, &format!("build {args}")).run().says(how)
}

/// A component `tool` that installs what `script` prints.
fn printing(script: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.make_component(
        "tool",
        &[],
        "made: script\n\tsh $(srcdir)/script > made\ninstall:\n\tinstall -D made $(out)/made\n",
    );
    sandbox.write("parts/tool/script", format!("set -e\n{script}\n"));
    sandbox
}

fn made(sandbox: &Sandbox) -> String {
    sandbox.read(&format!("{DIST}/made")).trim().to_owned()
}
