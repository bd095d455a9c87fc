//! What `--sealed` adds to the commands, and `lock`.

use std::path::Path;

use anyhow::{Result, bail};

use super::{Plan, Report, Setup};
use crate::base::names;
pub use crate::host::sealed::update::LockChange;
use crate::host::sealed::{self, Wanted};
use crate::host::{Host, Request, environment};

/// Writes the project's `features/toolchain.lock` with the newest packages. With `keep`, only an environment whose
/// request has changed is locked anew.
pub fn lock(setup: &Setup, keep: bool, report: &dyn Report) -> Result<Vec<LockChange>> {
    anyhow::ensure!(!setup.host.offline, "`lock` asks conda-forge; run it without --offline");
    sealed::update::update(&setup.project, setup.default_lock, keep, report)
}

pub(super) fn prepare(setup: &Setup, plan: &mut Plan, request: &Request, report: &dyn Report) -> Result<Host> {
    let of_the_host = [
        ("--cc", request.cc.is_some()),
        ("--cxx", request.cxx.is_some()),
        ("--launcher", !setup.options.launcher.is_empty()),
        ("--sanitize", !setup.options.sanitizers.is_empty()),
    ];
    if let Some((flag, _)) = of_the_host.into_iter().find(|(_, is_given)| *is_given) {
        bail!(names::usage(format!(
            "{flag} needs files of this machine, which --sealed leaves out; drop one of the two, which may be a setting \
             (see `settings`)"
        )));
    }
    let compilers = ["CC", "CXX"].into_iter().filter(|name| std::env::var(name).is_ok_and(|it| !it.is_empty()));
    let ignored = Vec::from_iter(compilers.chain(environment::keyed().into_keys()));
    if !ignored.is_empty() {
        report.warn(&format!("a sealed build ignores {}; give flags with --cflags and the like", ignored.join(", ")));
    }
    sealed::prepare(&setup.project, plan, request, (setup.default_lock, setup.fetch.mirror.clone()), report)
}

pub(super) fn mirror(setup: &Setup, plan: &Plan, dir: &Path, report: &dyn Report) -> Result<()> {
    Wanted::of(&setup.project, plan, &setup.host, setup.default_lock)?.mirror(dir, setup.fetch.offline, report)
}
