//! How this machine can keep a build away from the host.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::fitting::HOST_NAME;
use crate::base::process::{Cmd, trace};
use crate::host::{PROBE_TIME, environment};

pub const STRONGER: &str = "allow user namespaces: on Ubuntu, run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; \
                            start Docker with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
                            --security-opt systempaths=unconfined`; elsewhere raise `user.max_user_namespaces`";

pub enum Isolation {
    /// A root of the build's own, made by this bubblewrap.
    Namespaces(PathBuf),
    /// The host's root, in which a seccomp filter hides the host's files.
    Filter,
}

/// bubblewrap's options for all that is not a folder.
pub fn namespace_options() -> Vec<&'static str> {
    let namespaces = "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts";
    let rest = "--uid 1000 --gid 1000 --cap-drop ALL --proc /proc --dev /dev --hostname";
    namespaces.split(' ').chain(rest.split(' ')).chain([HOST_NAME]).collect()
}

/// The error is what `program` said.
fn try_namespaces(program: &Path) -> Result<(), String> {
    let command = environment::clean(Cmd::new(program)).timeout(PROBE_TIME);
    let command = match program.exists() {
        true => command.args(["--ro-bind", "/", "/"]).args(namespace_options()).arg(program).arg("--version"),
        // `doctor` asks before anything is fetched.
        false => Cmd::new("unshare").args(["--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"]),
    };
    match command.output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(output.stderr.lines().next().unwrap_or_default().to_owned()),
        Err(error) => Err(format!("{error:#}")),
    }
}

impl Isolation {
    /// The strongest kind, and if that is the filter, why there are no namespaces.
    pub fn find(pinned: PathBuf) -> Result<(Isolation, String)> {
        let mut obstacle = String::new();
        // AppArmor may allow the system's bubblewrap what it forbids to ours.
        for program in [pinned].into_iter().chain(which::which("bwrap")) {
            match try_namespaces(&program) {
                Ok(()) => return Ok((Isolation::Namespaces(program), String::new())),
                Err(said) => obstacle = said,
            }
        }
        if let Some(blind) = trace::obstacle() {
            bail!(
                "a build cannot be sealed here: there are no namespaces ({obstacle}), and it cannot be observed \
                 ({blind})\n  {STRONGER}"
            );
        }
        Ok((Isolation::Filter, obstacle))
    }

    pub fn describe(&self, obstacle: &str) -> String {
        match self {
            Isolation::Namespaces(_) => {
                "sealed in a root of its own, with no files of the host and no network".to_owned()
            }
            Isolation::Filter => format!(
                "sealed by a filter that hides the host's files, but for its C library, because namespaces are \
                 forbidden ({obstacle})"
            ),
        }
    }
}
