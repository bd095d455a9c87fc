//! From sources to stages: keys, the cache, the job pool, and the two builders.

mod build_env;
mod builders;
mod component;
mod debug_info;
mod failure;
mod folder;
mod helpers;
mod inspect;
mod install;
mod keys;
mod layout;
mod options;
mod python;
pub mod relocate;
mod schedule;
mod source;
mod unit;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

pub use self::failure::shown;
pub use self::helpers::play_part;
pub use self::inspect::Explanation;
pub use self::layout::Layout;
pub use self::options::{Options, Scoped};
use self::schedule::durations::Durations;
use self::schedule::pool::Pool;
pub use self::schedule::pool::Slot;
pub use self::schedule::{Stages, Supply};
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::tree::Snapshot;
use crate::base::{names, process};
use crate::host::Host;
use crate::model::plan::Plan;
use crate::model::project::Project;
use crate::storage::cache::Cache;

/// One run in one build folder, which it keeps locked.
pub struct Session<'a> {
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub layout: &'a Layout,
    pub report: &'a dyn Report,
    pub cache: Cache,
    host: &'a Host,
    options: &'a Options,
    /// The folder of each fetched source.
    sources: HashMap<String, PathBuf>,
    /// Our own executable, which also plays parts inside a build.
    program: PathBuf,
    pool: Pool,
    durations: Durations,
    has_failed: AtomicBool,
    _lock: std::fs::File,
}

/// A component's finished stage.
pub struct Staged {
    pub root: PathBuf,
    pub snapshot: Snapshot,
    pub digest: Digest,
    /// Of this stage and of all that it stands on.
    pub closure: Digest,
    /// Of its sources and flags, whichever GPU families are built.
    pub basis: Digest,
    /// The source of each of its builds, by name.
    pub sources: Vec<(String, Digest)>,
    /// Each GPU family's part of a target-specific component.
    pub families: Vec<(String, Snapshot)>,
    pub outcome: Outcome,
    pub reason: String,
}

/// Ordered by the work done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Fresh,
    Restored,
    Built,
}

/// Work that stopped, or never began, because other work failed.
#[derive(Debug)]
struct Cancelled;

/// An error that already names its component.
#[derive(Debug)]
struct Failed(String);

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stopped, because another component failed")
    }
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Cancelled {}
impl std::error::Error for Failed {}

/// Finds the mistakes in `options` that would otherwise show only after a fetch or a long build.
pub fn check_options(plan: &Plan, host: &Host, options: &Options) -> Result<()> {
    plan.components.keys().try_for_each(|name| options.build_type_of(name).map(drop))?;
    if let Some(launcher) = options.launcher.first() {
        ensure!(
            which::which(launcher).is_ok(),
            "the launcher `{launcher}` is not found; install it or drop --launcher"
        );
    }
    let variants: Vec<String> =
        host.pythons.iter().map(|it| it.variant.clone()).chain([unit::NO_PYTHON.to_owned()]).collect();
    names::check_known("variant", &options.only_variant, &variants)
}

impl<'a> Session<'a> {
    pub fn start(
        project: &'a Project,
        plan: &'a Plan,
        host: &'a Host,
        sources: HashMap<String, PathBuf>,
        layout: &'a Layout,
        options: &'a Options,
        report: &'a dyn Report,
    ) -> Result<Session<'a>> {
        let program = std::env::current_exe().context("cannot find our own executable")?;
        let pool = Pool::new(options.jobs, options.launcher_of(&host.c), report)?;
        let _lock = layout.lock(project, report)?;
        helpers::install(layout, &program)?;
        let durations = Durations::load(project, plan)?;
        let (cache, has_failed) = (Cache::open()?, AtomicBool::new(false));
        Ok(Session {
            project,
            plan,
            layout,
            report,
            cache,
            host,
            options,
            sources,
            program,
            pool,
            durations,
            has_failed,
            _lock,
        })
    }

    fn may_continue(&self) -> Result<()> {
        process::check_interrupt()?;
        ensure!(!self.has_failed.load(Ordering::Relaxed), Cancelled);
        Ok(())
    }

    fn note_failure(&self) {
        self.has_failed.store(!self.options.keep_going, Ordering::Relaxed);
    }

    /// Waits for a job slot for `task`, which belongs to `component`.
    pub fn slot(&self, component: &str, task: &str) -> Result<Slot<'_>> {
        self.pool.slot(self.durations.priority(component, task), || self.may_continue())
    }
}
