//! Takes a unit's result from the caches, and gives it to them.
//!
//! A key leads to several entries, each with the evidence of its build. One is used only if that holds on this machine.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::hash::Digest;
use crate::base::names;
use crate::base::parallel::locked;
use crate::base::process::trace;
use crate::base::tree::{Folder, Snapshot};
use crate::engine::observe::inputs::Observations;
use crate::engine::source::ignored::Ignored;
use crate::engine::unit::{Job, Unit};
use crate::engine::{Distrust, Session, install};
use crate::storage::cache::Condition;

/// How a result came about.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub observations: Observations,
    /// It was not built from an empty folder.
    pub is_incremental: bool,
    /// Those that it may have used.
    ignored: Ignored,
}

fn ignored_in_use(job: &Job, observations: &Observations) -> Ignored {
    job.source.as_ref().map(|it| it.ignored.those(|name| observations.may_have_used(name))).unwrap_or_default()
}

impl Evidence {
    pub fn new(job: &Job, observations: Observations, is_incremental: bool) -> Evidence {
        Evidence { ignored: ignored_in_use(job, &observations), observations, is_incremental }
    }

    /// A sentence for each way in which the build would find things otherwise now.
    pub fn changes<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = String> + 'a {
        let of_source = ignored_in_use(job, &self.observations).changes_since(&self.ignored);
        of_source.into_iter().chain(job.session.machine.changes(&self.observations))
    }

    /// Whether its result may be used for `job`.
    pub fn serves(&self, job: &Job) -> bool {
        (!self.is_incremental || job.session.distrust == Distrust::Nothing) && self.changes(job).next().is_none()
    }

    pub fn is_unobserved(&self) -> bool {
        self.observations.gap.is_some() || self.observations.unsteady.is_some()
    }

    /// Why other build folders may not have the result.
    pub fn flaw(&self, unit: &Unit) -> Option<String> {
        let (session, component) = (unit.job.session, unit.job.component);
        let below = if session.in_place.is_empty() { Vec::new() } else { session.plan.all_deps(component) };
        if let Some(name) = [component].into_iter().chain(below).find(|name| session.builds_in_place(name)) {
            return Some(format!("{name} is built in place"));
        }
        let incremental = format!("it was not built from an empty folder; --rebuild {} ends that", unit.job.component);
        let unsteady = self.observations.unsteady.as_ref().map(|what| format!("{what} changed during the build"));
        unsteady.or(self.observations.gap.clone()).or(self.is_incremental.then_some(incremental))
    }
}

/// The evidence in `condition`, if its result may be used here.
fn accept(job: &Job, condition: &Condition) -> Option<Evidence> {
    condition.read().filter(|it: &Evidence| it.serves(job))
}

fn usable<'a>(job: &'a Job, key: Digest) -> impl Iterator<Item = (Condition, Evidence)> + 'a {
    job.session.cache.conditions(key).filter_map(|condition| accept(job, &condition).map(|it| (condition, it)))
}

fn pull(job: &Job, key: Digest) -> Result<Option<Condition>> {
    let Session { options, cache, report, .. } = job.session;
    let Some(remote) = options.remote_cache.as_ref().filter(|_| !job.is_personal()) else { return Ok(None) };
    remote.pull_where(key, &|it| accept(job, it).is_some(), cache, *report)
}

pub fn is_cached(unit: &Unit) -> Result<bool> {
    Ok(unit.cache_keys()?.into_iter().any(|key| usable(unit.job, key).next().is_some()))
}

/// What keeps the newest cached result of this key from being used here.
pub fn mismatch(unit: &Unit) -> Option<String> {
    let evidence: Evidence = unit.job.session.cache.conditions(unit.inputs.key()).next()?.read()?;
    evidence.changes(unit.job).next().map(|change| format!("since the cached result was built, {change}"))
}

/// Gives the result, and the words for the cache that had it.
pub fn restore(unit: &Unit) -> Result<Option<(Folder, Evidence, &'static str)>> {
    let (session, keys) = (unit.job.session, unit.cache_keys()?);
    let restore = |it: &Condition| session.cache.restore(it.entry(), &install::destination(unit), session.report);
    for (condition, evidence) in keys.into_iter().flat_map(|key| usable(unit.job, key)) {
        if let Some(folder) = restore(&condition)? {
            return Ok(Some((folder, evidence, "the cache")));
        }
    }
    let Some(pulled) = pull(unit.job, keys[0])? else { return Ok(None) };
    Ok(restore(&pulled)?.zip(pulled.read()).map(|(folder, evidence)| (folder, evidence, "the remote cache")))
}

/// Puts a new result into the cache, in place of those that this machine would have taken.
pub fn keep(unit: &Unit, folder: &Folder, evidence: &Evidence) -> Result<()> {
    let (session, [shared, private], flaw) = (unit.job.session, unit.cache_keys()?, evidence.flaw(unit));
    let (Session { cache, report, .. }, task) = (session, unit.task());
    match (trace::obstacle(), &evidence.observations) {
        (_, Observations { unsteady: Some(what), .. }) => {
            ensure!(
                session.distrust != Distrust::Selection,
                "{what} changed during the build, so it cannot be audited"
            );
            report.warn(&format!("{task}: {what} changed during the build, so the result is not cached; build again"));
            return Ok(());
        }
        // Its build folder is the only copy that is wanted, since the developer runs make there too.
        _ if unit.job.is_personal() => return Ok(()),
        (Some(obstacle), Observations { gap: Some(_), .. }) => session.said_unobserved.call_once(|| {
            report.warn(&format!(
                "builds cannot be observed on this machine: {obstacle}\n  so their results are not shared, and after a \
                 change of the host's headers or tools you need --rebuild"
            ));
        }),
        (_, Observations { gap: Some(gap), .. }) => report.note(&format!("{task}: not shared, because {gap}")),
        _ => {}
    }
    if unit.job.is_forced() && !evidence.is_incremental {
        compare(unit, &folder.snapshot, flaw.is_none())?;
    }
    let key = if flaw.is_none() { shared } else { private };
    for (old, _) in [key, private].into_iter().flat_map(|key| usable(unit.job, key)) {
        cache.forget(&old);
    }
    cache.store_under(&Condition::new(key, evidence)?, folder, *report);
    Ok(())
}

/// Tells how a result from an empty folder differs from what the caches would have given.
fn compare(unit: &Unit, built: &Snapshot, may_replace: bool) -> Result<()> {
    let (session, key, task) = (unit.job.session, unit.inputs.key(), unit.task());
    let held = |it: &Condition| session.cache.snapshot(it.entry());
    let mut held_by = Vec::new();
    for (condition, _) in usable(unit.job, key) {
        held_by.extend(held(&condition)?.map(|snapshot| ("the cache", snapshot, condition, None)));
    }
    if let Some(condition) = pull(unit.job, key)? {
        let remote = session.options.remote_cache.as_ref();
        held_by.extend(held(&condition)?.map(|snapshot| ("the remote cache", snapshot, condition, remote)));
    }
    if session.distrust == Distrust::Selection && held_by.is_empty() {
        session.report.note(&format!("{task}: no cache holds a result of these inputs"));
    }
    for (cache, snapshot, condition, remote) in held_by {
        let differences = Vec::from_iter(built.changes_since(&snapshot).map(|(name, how)| format!("{name} is {how}")));
        if differences.is_empty() {
            session.report.note(&format!("{task}: equals what {cache} holds"));
            continue;
        }
        session.cache.forget(&condition);
        remote.inspect(|remote| remote.condemn(key));
        let cure = match remote {
            Some(remote) if !remote.takes_entries() => "to replace that, run this again with --remote-cache-write",
            Some(_) if !may_replace => "this result cannot be shared, so replace that from another machine",
            _ => "that entry is replaced",
        };
        let message =
            format!("{task}: a clean build differs from what {cache} holds:{}", names::bullet_list(differences));
        session.report.warn(&format!("{message}\n  {cure}"));
        locked(&session.differences).push(task.clone());
    }
    Ok(())
}

/// `output` is the unit's share of `stage`.
pub fn offer(unit: &Unit, evidence: &Evidence, stage: &Path, output: &Snapshot) -> Result<()> {
    let session = unit.job.session;
    let Session { cache, options, report, .. } = session;
    let Some(remote) = options.remote_cache.as_ref().filter(|remote| remote.takes_entries()) else { return Ok(()) };
    if let Some(why) = evidence.flaw(unit) {
        report.note(&format!("{}: not added to the remote cache, because {why}", unit.task()));
        return Ok(());
    }
    let (condition, holds) = (Condition::new(unit.inputs.key(), evidence)?, |it: &_| accept(unit.job, it).is_some());
    remote.offer_under(&condition, &holds, (stage, output), cache, &unit.task(), *report)
}
