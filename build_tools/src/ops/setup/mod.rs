//! What every command in a project starts from, and the one preparation that `build`, `explain`, `shell` and `doctor` share.

mod base_choice;
mod borrowing;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;

pub use self::borrowing::borrow_recipes;
use super::LastBuild;
use super::ci::matrix::{self, Matrix};
use crate::base::names;
use crate::base::report::Report;
use crate::engine::{self, Layout, Session};
use crate::host::{self, Host};
use crate::model::plan::{self, BaseChoice, Plan, Selection};
use crate::model::project::Project;
use crate::model::project::topology::Platform;
use crate::outputs::Prebuilt;
use crate::sources::{self, FetchOptions};
use crate::storage::signing::Keys;
use crate::storage::store::{Store, therock};

/// A project, and all that selects and shapes a build of it.
#[non_exhaustive]
pub struct Setup {
    pub project: Project,
    pub selection: Selection,
    /// With none, an installed base is used, or else one is built from source.
    pub rocm_base: Option<BaseChoice>,
    /// With none, `build` in the project.
    pub build_dir: Option<PathBuf>,
    /// Where the selection's dependencies come from, instead of being built.
    pub store: StoreChoice,
    pub host: host::Request,
    pub options: engine::Options,
    pub fetch: FetchOptions,
    /// Build with the pinned toolchain, and with nothing of the host.
    pub sealed: bool,
    /// The text of the lock for a project that has none.
    pub default_lock: &'static str,
    /// The components whose tools read the source where it is edited. Their results are not shared.
    pub in_place: Vec<String>,
}

/// A store, one run in it, or one run of TheRock's. The default is none.
#[derive(Default)]
#[non_exhaustive]
pub struct StoreChoice {
    pub location: Option<String>,
    pub run_id: Option<String>,
    /// The fork of TheRock that the run belongs to.
    pub run_repository: Option<String>,
    pub keys: Keys,
}

impl StoreChoice {
    pub fn open(&self, platform: Platform, offline: bool) -> Result<Option<Store>> {
        let store = match (&self.location, self.run_id.as_deref()) {
            (Some(location), id) => super::store::open(location, id, platform, offline)?,
            (None, Some(id)) => therock::find_run(self.run_repository.as_deref(), id, &platform.to_string(), offline)?,
            (None, None) => return Ok(None),
        };
        Ok(Some(store.with_keys(self.keys.clone())))
    }
}

/// What a build of `setup` would build, skip and fetch.
pub fn plan(setup: &Setup) -> Result<Plan> {
    setup.plan_on(None)
}

/// The CI jobs that build `setup`.
pub fn matrix(setup: &Setup, request: &matrix::Request, report: &dyn Report) -> Result<Matrix> {
    // What this machine has in its cache says nothing about those that will run the jobs.
    let base = base_choice::choose(setup, None, true)?;
    matrix::make_on(&setup.project, &setup.selected(), base, setup.sealed, request, report)
}

/// A plan that knows which of its components come from a store.
pub(super) struct Planned {
    pub plan: Plan,
    pub layout: Layout,
    pub store: Option<Store>,
    pub prebuilt: Prebuilt,
}

impl Setup {
    /// Selects all that this platform supports.
    pub fn new(project: Project) -> Setup {
        let (selection, store, host, options, fetch) = Default::default();
        Setup {
            project,
            selection,
            rocm_base: None,
            build_dir: None,
            store,
            host,
            options,
            fetch,
            sealed: false,
            default_lock: "",
            in_place: Vec::new(),
        }
    }

    pub(super) fn layout(&self) -> Result<Layout> {
        Layout::new(&self.project, self.build_dir.as_deref())
    }

    /// A sealed build bundles the libraries that the project can.
    fn selected(&self) -> Selection {
        let can_bundle = self.project.topology.artifacts.values().any(|artifact| !artifact.bundles.is_empty());
        Selection {
            bundle_sysdeps: self.selection.bundle_sysdeps || (self.sealed && can_bundle),
            ..self.selection.clone()
        }
    }

    fn plan_on(&self, store: Option<&Store>) -> Result<Plan> {
        let last = self.layout().ok().and_then(|layout| LastBuild::in_folder(&layout).ok().flatten());
        let prefers_source = self.host.install_deps || last.is_some_and(|last| last.on_source_base);
        plan::make_on(&self.project, &self.selected(), base_choice::choose(self, store, prefers_source)?)
    }

    /// Goes on from what [`plan`] gave. With a `subject`, only that component and what it needs are planned. They come
    /// from the store, or not, as they would for the whole selection.
    pub(super) fn planned(&self, mut plan: Plan, subject: Option<&str>, report: &dyn Report) -> Result<Planned> {
        names::check_known("component", &self.in_place, self.project.topology.artifacts.keys())?;
        // A plan that builds all of its components takes nothing, so its run need not exist yet.
        let takes_some = self.store.location.is_some() || plan.components.values().any(|it| !it.wanted);
        let store = if takes_some { self.store.open(plan.platform, self.host.offline)? } else { None };
        if store.is_some() {
            plan = self.plan_on(store.as_ref())?;
        }
        if let Some(subject) = subject {
            let whole = plan;
            plan = plan::make_on(&self.project, &self.selected().narrowed_to(subject), whole.base)?;
            for (name, component) in &mut plan.components {
                component.wanted |= whole.components.get(name).is_some_and(|it| it.wanted);
            }
        }
        let prebuilt = store.as_ref().map(|store| Prebuilt::choose(&mut plan, store, report)).transpose()?;
        for name in self.in_place.iter().filter(|name| plan.components.get(*name).is_some_and(|it| it.is_supplied)) {
            report.warn(&format!("{name} comes from the store in spite of --in-place; select it too, to build it"));
        }
        Ok(Planned { plan, layout: self.layout()?, store, prebuilt: prebuilt.unwrap_or_default() })
    }

    /// Takes out of `plan` what this machine cannot build.
    pub(super) fn check_host(&self, plan: &mut Plan, report: &dyn Report) -> Result<Host> {
        let request = host::Request { needs_git: sources::needs_git(plan), ..self.host.clone() };
        let host = match self.sealed {
            true => super::sealed::prepare(self, plan, &request, report)?,
            false => host::prepare(&self.project, plan, &request, report)?,
        };
        engine::check_options(plan, &host, &self.options).map(|()| host)
    }

    /// Locks the build folder. Sources that are not `fetched` yet arrive while the session builds.
    pub(super) fn start<'a>(
        &'a self,
        planned: &'a Planned,
        host: &'a Host,
        fetched: HashMap<String, PathBuf>,
        report: &'a dyn Report,
    ) -> Result<Session<'a>> {
        let Planned { plan, layout, .. } = planned;
        let mut session = Session::start(&self.project, plan, host, fetched, layout, &self.options, report)?;
        (session.fetch, session.in_place) = (Some(&self.fetch), &self.in_place);
        Ok(session)
    }
}
