//! `build`: from a setup to archives, `dist` and a release.

mod audit;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::archive::Codec;
use crate::base::report::Report;
use crate::base::{files, names};
use crate::engine::{Distrust, Layout, Session};
use crate::model::plan::Plan;
use crate::ops::ci::{Logs, actions};
use crate::ops::machine::disk;
use crate::ops::setup::Planned;
use crate::ops::testing::{Results, checks};
use crate::ops::{GpuTargets, LastBuild, Setup};
use crate::outputs::timeline::Recorder;
use crate::outputs::{self, Delivery, editors, release};
use crate::storage::store::Store;
use crate::{engine, install};

#[non_exhaustive]
pub struct BuildOptions {
    /// With none, nothing is packed.
    pub codec: Option<Codec>,
    /// Replace files in `dist` that somebody changed.
    pub force: bool,
    /// The version of a release tarball to write.
    pub release: Option<String>,
    /// Build the selection from empty folders, and fail if a cache holds anything else for the same inputs.
    pub audit: bool,
    /// The same, and compare with the artifacts in this store too.
    pub audit_store: Option<String>,
    /// Also run each project's own tests.
    pub check: bool,
    /// Where their JUnit report goes.
    pub junit: Option<PathBuf>,
    /// Write a timeline into the build folder.
    pub timings: bool,
    /// A build folder that gets this one's `compile_commands.json` too, because editors look there.
    pub editors_dir: Option<PathBuf>,
    /// What [`LastBuild`] will give.
    pub command_line: Vec<String>,
}

impl Default for BuildOptions {
    fn default() -> BuildOptions {
        let (force, release, audit, audit_store, timings, command_line) = Default::default();
        let (check, junit, editors_dir) = Default::default();
        BuildOptions {
            codec: Some(Codec::Zstd),
            check,
            junit,
            force,
            release,
            audit,
            audit_store,
            timings,
            editors_dir,
            command_line,
        }
    }
}

#[non_exhaustive]
pub struct Built {
    /// Less what this machine could not build.
    pub plan: Plan,
    /// `None` if there was nothing to build.
    pub delivery: Option<Delivery>,
    pub debuggers: Vec<GpuTargets>,
    /// With [`BuildOptions::check`].
    pub checks: Option<Results>,
}

pub fn build(setup: &Setup, options: &BuildOptions, report: &dyn Report) -> Result<Built> {
    let (project, plan) = (&setup.project, crate::ops::plan(setup)?);
    // An earlier report must not pass for that of a run that ends early.
    options.junit.iter().try_for_each(|file| files::write(file, ""))?;
    if plan.components.is_empty() {
        report_skips(&plan, report);
        return Ok(Built { plan, delivery: None, debuggers: Vec::new(), checks: None });
    }
    options.release.as_deref().map(release::check_version).transpose()?;
    let mut planned = setup.planned(plan, None, report)?;
    names::check_known("component", &setup.options.rebuild, planned.plan.components.keys())?;
    let mut prebuilt = std::mem::take(&mut planned.prebuilt);
    planned.store.iter().try_for_each(|store| prebuilt.fetch(store, report))?;
    let host = setup.check_host(&mut planned.plan, report)?;
    let Planned { plan, layout, .. } = &planned;
    report_skips(plan, report);
    disk::warn_if_short(project, plan, layout, report)?;

    let recorder = Recorder::new(report);
    let audited = options.audit_store.as_ref().map(|store| Store::open(store, setup.host.offline)).transpose()?;
    let mut session = setup.start(&planned, &host, Default::default(), &recorder)?;
    session.distrust = match options.release {
        _ if options.audit || audited.is_some() => Distrust::Selection,
        Some(_) => Distrust::Incremental,
        None => Distrust::Nothing,
    };
    session.release = options.release.as_deref();
    session.checks = options.check.then(Default::default);
    LastBuild::remember(layout, plan, options.command_line.clone())?;
    let logs = actions::is_running().then(|| Logs::watch(plan, layout));
    let packing = outputs::Options { codec: options.codec, force: options.force, prebuilt, release: None };
    let made = outputs::build(&session, &packing).and_then(|delivery| {
        editors::note_delivery(&session, &delivery)?;
        // A debugger that does not start must not be released.
        let debuggers = GpuTargets::of_build(project, plan, &delivery)?;
        if session.distrust == Distrust::Selection {
            audit::conclude(&session, audited.as_ref())?;
        }
        if let (Some(version), Some(codec)) = (&options.release, options.codec) {
            release::write(&session, &packing.prebuilt, version, codec)?;
        }
        Ok((delivery, debuggers))
    });
    // Also after a failure, which is when the editor is needed.
    let merged = tell_editors(&session, options.editors_dir.as_deref());
    logs.iter().flat_map(Logs::written).for_each(|(title, text)| report.log(&title, &text));
    if options.timings {
        let [page, trace] = recorder.write(plan, &layout.root)?.map(|path| engine::shown(&path));
        report.note(&format!("timings: {page}, and {trace} for a trace viewer"));
    }
    let checks = checks::conclude(&session, options.junit.as_deref())?;
    checks.iter().for_each(|results| report.note(&results.text()));
    let (delivery, debuggers) = made?;
    merged?;
    if plan.components.keys().any(|name| !project.topology.artifacts[name].bundles.is_empty()) {
        install::lowest_glibc(&delivery.dist)?.inspect(|glibc| report.note(&format!("the tree {glibc}")));
    }
    drop(session);
    Ok(Built { plan: planned.plan, delivery: Some(delivery), debuggers, checks })
}

fn tell_editors(Session { project, layout, report, .. }: &Session, other_dir: Option<&Path>) -> Result<()> {
    editors::merge_commands(layout, &layout.root, *report)?;
    let Some(other) = other_dir.map(|dir| Layout::new(project, Some(dir))).transpose()? else { return Ok(()) };
    if !other.is_in_use() {
        other.lock(project, *report)?;
    }
    editors::merge_commands(layout, &other.root, *report)
}

pub(super) fn report_skips(plan: &Plan, report: &dyn Report) {
    plan.skipped.iter().for_each(|skip| report.note(&format!("skipping {}: {}", skip.name, skip.reason)));
}
