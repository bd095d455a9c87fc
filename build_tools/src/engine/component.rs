//! Brings one component's stage up to date from its units: each is fresh, restored or built.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::build_env::BuildEnv;
use super::failure::StepFailed;
use super::keys::inputs::Inputs;
use super::keys::sharing;
use super::python::reuse;
use super::schedule::SupplyFamily;
use super::stage::deps::DepsTree;
use super::stage::{Stage, UnitFacts};
use super::unit::{Job, Unit};
use super::{Cancelled, Outcome, Session, Staged, Stages, folder, install, unit};
use crate::base::process::Interrupted;
use crate::base::tree::{Folder, Snapshot, Transfer};
use crate::base::{files, parallel, tree};

const RESULT_FORMAT: u32 = 1;

/// What a unit last put into the stage.
#[derive(Serialize, Deserialize)]
pub(super) struct LastResult {
    pub inputs: Inputs,
    pub output: Snapshot,
    pub reason: String,
}

/// A unit's share of the stage.
struct Share {
    outcome: Outcome,
    reason: String,
    output: Snapshot,
    /// Where its files wait, unless the stage has them already.
    waiting_in: Option<PathBuf>,
}

pub(super) struct Component<'a> {
    pub session: &'a Session<'a>,
    pub name: &'a str,
    staged: &'a Stages<'a>,
    /// By family.
    trees: Mutex<HashMap<Option<String>, Arc<DepsTree<'a>>>>,
}

pub(super) fn last_result(unit: &Unit) -> Result<Option<LastResult>> {
    files::read_packed(&unit.dir.join("result"), RESULT_FORMAT)
}

/// Why `unit` is not as it was last staged; empty if it is.
pub(super) fn reasons(unit: &Unit, last: Option<&LastResult>, stage: &Snapshot) -> Vec<String> {
    let why = || if unit.dir.join("result").exists() { "its build state is damaged" } else { "not built here before" };
    let Some(last) = last else { return vec![why().to_owned()] };
    let mut reasons = Vec::new();
    for (label, change) in unit.inputs.changes_since(&last.inputs) {
        let source = unit.job.source.as_ref().filter(|_| label == unit::SOURCE);
        match source.and_then(|source| source.changes_since(last.inputs.get(label)?)) {
            Some(changes) => reasons.extend(changes.iter().map(|(name, how)| format!("source file {name} was {how}"))),
            None => reasons.push(change),
        }
    }
    let lost = last.output.beyond(stage).next();
    reasons.extend(lost.map(|(name, _)| format!("{name} was changed or removed in the stage")));
    reasons
}

/// Makes `stage` hold the `shares` and nothing else, and tells whether that changed it.
fn fill(stage: &mut Folder, shares: &[&(&Unit, Share)]) -> Result<bool> {
    let layers: Vec<_> = shares.iter().map(|(unit, share)| (unit.label.as_str(), &share.output)).collect();
    let merged = Snapshot::merge(&layers)?;
    let (is_changed, root) = (merged != stage.snapshot, stage.root.clone());
    let origin = |name: &str, _: &_| {
        tree::join(shares[Snapshot::origin_in(&layers, name).unwrap_or(0)].1.waiting_in.as_ref().unwrap_or(&root), name)
    };
    stage.sync(&merged, &origin, Transfer::Move)?;
    for (unit, share) in shares {
        if share.waiting_in.is_some() {
            let result =
                LastResult { inputs: unit.inputs.clone(), output: share.output.clone(), reason: share.reason.clone() };
            files::write_packed(&unit.dir.join("result"), RESULT_FORMAT, &result)?;
            files::remove(&install::destination(unit))?;
        }
        sharing::offer(unit, share.outcome, &root, &share.output)?;
    }
    Ok(is_changed)
}

impl<'a> Component<'a> {
    pub fn new(session: &'a Session, name: &'a str, staged: &'a Stages<'a>) -> Self {
        Component { session, name, staged, trees: Mutex::default() }
    }

    pub fn jobs(&self) -> Result<Vec<Job<'a>>> {
        let builds: Vec<_> = self.session.plan.components[self.name].builds.iter().collect();
        let jobs =
            self.session.together(&builds, |&(name, planned)| Job::read(self.session, self.name, name, planned))?;
        Ok(jobs.into_iter().flatten().collect())
    }

    pub fn units<'j>(&self, job: &'j Job<'j>) -> Result<Vec<Unit<'j>>> {
        let deps = self.session.plan.components[self.name].deps.iter();
        let deps: Vec<_> = deps.map(|dep| Ok((dep.as_str(), (self.staged)(dep)?))).collect::<Result<_>>()?;
        job.units(&deps.iter().map(|(name, staged)| (*name, &**staged)).collect::<Vec<_>>())
    }

    pub fn update(&self, supply: &SupplyFamily) -> Result<Staged> {
        let scan = || Stage::scan(self.session, self.name);
        if self.session.plan.components[self.name].builds.is_empty() {
            let (mut stage, mut outcome) = (scan()?, Outcome::Fresh);
            for (family, folder) in stage.parts() {
                outcome = outcome.max(supply(self.name, family, folder)?);
            }
            stage.merge_families()?;
            return stage.describe(self.staged, outcome, "prebuilt".to_owned());
        }
        let (stage, jobs) = parallel::both(scan, || self.jobs())?;
        let (jobs, mut stage) = (jobs?, stage?);
        let units: Vec<Vec<Unit>> = jobs.iter().map(|job| self.units(job)).collect::<Result<_>>()?;
        let shares = self.session.together(&units, |units| self.update_job(units, &stage))?;
        let shares: Vec<(&Unit, Share)> = units.iter().flatten().zip(shares.into_iter().flatten()).collect();
        let mut is_changed = false;
        for (family, folder) in stage.parts() {
            is_changed |=
                fill(folder, &Vec::from_iter(shares.iter().filter(|(unit, _)| unit.family_name() == family)))?;
        }
        stage.merge_families()?;
        let (outcome, reason) = match shares.iter().rev().map(|(_, share)| share).max_by_key(|share| share.outcome) {
            Some(share) if share.outcome != Outcome::Fresh => (share.outcome, share.reason.clone()),
            _ if is_changed => (Outcome::Restored, "the stage held files that no build installs now".to_owned()),
            _ => (Outcome::Fresh, "nothing changed".to_owned()),
        };
        let mut staged = stage.describe(self.staged, outcome, reason)?;
        staged.basis = super::keys::basis::of(&jobs);
        staged.sources.extend(jobs.iter().filter_map(|job| Some((job.name.to_owned(), job.source.as_ref()?.digest))));
        staged.units.extend(shares.iter().map(|(unit, _)| UnitFacts {
            build: unit.job.name.to_owned(),
            family: unit.family_name().map(str::to_owned),
            flags: unit.job.flags.clone(),
            is_incremental: false,
            is_unobserved: false,
        }));
        Ok(staged)
    }

    fn update_job(&self, units: &[Unit], stage: &Stage) -> Result<Vec<Share>> {
        let mut shares: Vec<Share> = units
            .iter()
            .map(|unit| self.without_building(unit, stage.files_of(unit.family_name())))
            .collect::<Result<_>>()?;
        let Some(job) = units.first().map(|unit| unit.job) else { return Ok(shares) };
        if shares.iter().any(|share| share.outcome != Outcome::Fresh) {
            job.source.iter().try_for_each(super::source::Source::remember)?;
        }
        let to_build: Vec<usize> = (0..units.len()).filter(|&index| shares[index].outcome == Outcome::Built).collect();
        if to_build.is_empty() {
            return Ok(shares);
        }
        job.provide_toolchain()?;
        let epoch =
            job.source.as_ref().map(|source| source.update_view(job, job.is_forced())).transpose()?.unwrap_or_default();
        reuse::forget_stale_objects(job)?;
        // One variant goes first, so that the others find its objects.
        let (first, rest) = to_build.split_at(usize::from(job.recipe.python.is_some()));
        for batch in [first, rest] {
            let build = |&index: &usize| self.build(&units[index], &epoch, &shares[index].reason);
            for (&index, folder) in batch.iter().zip(self.session.together(batch, build)?) {
                (shares[index].output, shares[index].waiting_in) = (folder.snapshot, Some(folder.root));
            }
        }
        Ok(shares)
    }

    /// A share that is `Built` is still to be made.
    fn without_building(&self, unit: &Unit, stage: &Snapshot) -> Result<Share> {
        let Session { options, report, .. } = self.session;
        let last = last_result(unit)?;
        let mut reasons = reasons(unit, last.as_ref(), stage);
        if unit.job.is_forced() {
            reasons.insert(0, "--rebuild names it".to_owned());
        }
        let is_set_aside = options.only_variant.as_deref().zip(unit.variant).is_some_and(|(only, own)| only != own);
        let Some(mut reason) = reasons.first().cloned().filter(|_| !is_set_aside) else {
            let output = last.map(|last| last.output).filter(|output| stage.holds_all(output));
            if !reasons.is_empty() {
                let state = if output.is_some() { "stays out of date" } else { "is not built" };
                report.note(&format!("{} {state}, because of --variant", unit.task()));
            }
            return Ok(Share {
                outcome: Outcome::Fresh,
                reason: String::new(),
                output: output.unwrap_or_default(),
                waiting_in: None,
            });
        };
        if reasons.len() > 1 {
            reason += &format!(" (and {} more)", reasons.len() - 1);
        }
        Ok(match if unit.job.is_forced() { None } else { sharing::restore(unit)? } {
            Some((folder, cache)) => {
                report.done(&unit.task(), &format!("restored from {cache}: {reason}"));
                Share { outcome: Outcome::Restored, reason, output: folder.snapshot, waiting_in: Some(folder.root) }
            }
            None => Share { outcome: Outcome::Built, reason, output: Snapshot::default(), waiting_in: None },
        })
    }

    fn build(&self, unit: &Unit, epoch: &str, reason: &str) -> Result<Folder> {
        let session = self.session;
        let _slot = session.slot(self.name, &unit.task())?;
        let made = || {
            let deps = self.deps_tree(unit)?;
            let env = BuildEnv::new(unit, &deps)?;
            match &unit.job.source {
                Some(source) => folder::build(&env, source, epoch, || install::install(&env)),
                None => Ok((install::install(&env)?, true)),
            }
        };
        let folder = made().map_err(|error| match error {
            _ if error.is::<StepFailed>() || error.is::<Cancelled>() || error.is::<Interrupted>() => error,
            _ => anyhow!(super::Failed(format!("{}: {error:#}", unit.task()))),
        });
        let (folder, is_pristine) = folder.inspect_err(|_| session.note_failure())?;
        if folder::is_hand_made(unit) {
            let (task, name) = (unit.task(), self.name);
            session.report.note(&format!(
                "{task}: not cached, because `shell` changed its build folder; --rebuild {name} ends that"
            ));
        } else {
            let [shared, private] = unit.cache_keys()?;
            session.cache.store(if is_pristine { shared } else { private }, &folder, session.report);
        }
        session.report.done(&unit.task(), &format!("built: {reason}"));
        Ok(folder)
    }

    /// Laid when the first unit of its family needs it.
    pub fn deps_tree(&self, unit: &Unit) -> Result<Arc<DepsTree<'a>>> {
        let (mut trees, family) = (self.trees.lock().unwrap_or_else(PoisonError::into_inner), unit.family_name());
        if let Some(tree) = trees.get(&family.map(str::to_owned)) {
            return Ok(Arc::clone(tree));
        }
        let tree = Arc::new(DepsTree::lay(self.session, self.name, family, self.staged)?);
        trees.insert(family.map(str::to_owned), Arc::clone(&tree));
        Ok(tree)
    }
}
