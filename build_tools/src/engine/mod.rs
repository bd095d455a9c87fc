//! From sources to stages: keys, the cache, the job pool, and the builders.

mod build_env;
mod builders;
mod component;
mod folder;
mod helpers;
mod inspect;
mod install;
mod keys;
mod layout;
mod logs;
mod observe;
mod options;
mod python;
pub mod relocate;
mod schedule;
mod source;
mod stage;
mod unit;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, OnceLock};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

pub(crate) use self::build_env::neutral_folder;
pub(crate) use self::builders::compile_commands;
pub use self::helpers::play_part;
pub use self::inspect::Explanation;
pub use self::layout::Layout;
pub use self::logs::failure::shown;
pub use self::options::{Options, Scoped};
pub use self::schedule::Stages;
use self::schedule::durations::Durations;
use self::schedule::pool::Pool;
pub use self::schedule::pool::Slot;
pub(crate) use self::source::{Source, digest_of};
pub use self::stage::Staged;
pub(crate) use self::stage::{UnitFacts, licences};
use crate::base::report::Report;
use crate::base::{names, parallel, process};
use crate::host::Host;
use crate::model::plan::{Origin, Plan};
use crate::model::project::Project;
use crate::sources::FetchOptions;
use crate::storage::cache::Cache;

/// One run in one build folder, which it keeps locked.
pub struct Session<'a> {
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub layout: &'a Layout,
    pub report: &'a dyn Report,
    pub cache: Cache,
    pub(crate) host: &'a Host,
    pub(crate) options: &'a Options,
    /// The folder of each source that has arrived.
    sources: HashMap<String, OnceLock<PathBuf>>,
    /// How to get those that have not.
    pub(crate) fetch: Option<&'a FetchOptions>,
    spare_trees: stage::deps::SpareTrees,
    /// Our own executable, which also plays parts inside a build.
    program: PathBuf,
    machine: observe::machine::Machine,
    pub(crate) distrust: Distrust,
    /// The version of the release that is being built.
    pub(crate) release: Option<&'a str>,
    /// The components that the user wants built in place.
    pub(crate) in_place: &'a [String],
    /// How results differed from what a cache held for their inputs.
    pub(crate) differences: Mutex<Vec<String>>,
    /// `Some` if the projects' own tests are wanted.
    pub(crate) checks: Option<Mutex<Vec<builders::check::Check>>>,
    said_unobserved: Once,
    pool: Pool,
    durations: Durations,
    has_failed: AtomicBool,
    _lock: std::fs::File,
}

/// Which earlier results a run builds again from an empty folder, though their inputs are the same.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Distrust {
    Nothing,
    Incremental,
    /// Those, and all of the selected components.
    Selection,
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
        parallel::limit_computing_threads(pool.jobs)?;
        let _lock = layout.lock(project, report)?;
        helpers::install(layout, &program, host.sealed.as_ref())?;
        let durations = Durations::load(project, plan)?;
        let awaited = plan.sources().into_iter().map(|name| (name.to_owned(), OnceLock::new()));
        let sources = awaited.chain(sources.into_iter().map(|(name, folder)| (name, folder.into()))).collect();
        Ok(Session {
            project,
            plan,
            layout,
            report,
            cache: Cache::open()?,
            host,
            options,
            sources,
            fetch: None,
            spare_trees: Default::default(),
            program,
            machine: observe::machine::Machine::new(&project.root),
            distrust: Distrust::Nothing,
            release: None,
            in_place: &[],
            differences: Mutex::default(),
            checks: None,
            said_unobserved: Once::new(),
            pool,
            durations,
            has_failed: AtomicBool::new(false),
            _lock,
        })
    }

    /// The folder of a source that has arrived.
    pub(crate) fn folder_of<'s>(&'s self, origin: &'s Origin) -> Option<&'s PathBuf> {
        match origin {
            Origin::Managed(name) => self.sources.get(name)?.get(),
            Origin::Folder(folder) => Some(folder),
        }
    }

    fn may_continue(&self) -> Result<()> {
        process::check_interrupt()?;
        ensure!(self.options.keep_going || self.is_sound(), Cancelled);
        Ok(())
    }

    fn note_failure(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    fn is_sound(&self) -> bool {
        !self.has_failed.load(Ordering::Relaxed)
    }

    /// Waits for a job slot for `task`, which belongs to `component`.
    pub fn slot(&self, component: &str, task: &str) -> Result<Slot<'_>> {
        self.pool.slot(self.durations.priority(component, task), || self.may_continue())
    }
}
