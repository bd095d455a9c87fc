//! Brings one component's stage up to date from its units: each is fresh, restored or built.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};

use super::build_env::BuildEnv;
use super::builders::check;
use super::keys::last_result::{self, LastResult};
use super::keys::passes;
use super::keys::sharing::{self, Evidence};
use super::logs::failure::StepFailed;
use super::logs::{errors, warnings};
use super::observe::leaks;
use super::python::reuse;
use super::schedule::SupplyFamily;
use super::source::View;
use super::stage::deps::DepsTree;
use super::stage::{Stage, UnitFacts};
use super::unit::{Job, Unit};
use super::{Cancelled, Distrust, Outcome, Session, Staged, Stages, folder, install};
use crate::base::parallel::locked;
use crate::base::process::{Cmd, Interrupted};
use crate::base::tree::{Folder, Snapshot, Transfer};
use crate::base::{files, parallel, tree};

const UNTESTED: &str = "its tests have not passed with these inputs";

/// A unit's share of the stage.
struct Share {
    outcome: Outcome,
    reason: String,
    output: Snapshot,
    evidence: Evidence,
    /// Where its files wait, unless the stage has them already.
    waiting_in: Option<PathBuf>,
    /// It is not of today's inputs, because `--variant` names another.
    is_set_aside: bool,
    /// `--check` knows of no pass.
    is_untested: bool,
}

pub(super) struct Component<'a> {
    pub session: &'a Session<'a>,
    pub name: &'a str,
    staged: &'a Stages<'a>,
    /// By family.
    trees: Mutex<HashMap<Option<String>, Arc<DepsTree<'a>>>>,
}

/// Makes `stage` hold the `shares` and nothing else, and tells whether that changed it.
fn fill(stage: &mut Folder, shares: &[&(&Unit, Share)]) -> Result<bool> {
    let layers: Vec<_> = shares.iter().map(|(unit, share)| (unit.label.as_str(), &share.output)).collect();
    let (mut is_changed, root) = (false, stage.root.clone());
    if !root.exists() || !stage.snapshot.is_union_of(&layers) {
        let merged = Snapshot::merge(&layers)?;
        is_changed = merged != stage.snapshot;
        let folder_of = |name: &str| shares[Snapshot::origin_in(&layers, name).unwrap_or(0)].1.waiting_in.as_ref();
        stage.sync(&merged, &|name, _| tree::join(folder_of(name).unwrap_or(&root), name), Transfer::Move)?;
    }
    for (unit, share) in shares {
        if share.waiting_in.is_some() {
            LastResult::save(unit, &share.output, &share.reason, &share.evidence)?;
            files::remove_in_parallel(&install::destination(unit))?;
        }
        if !share.is_set_aside {
            sharing::offer(unit, &share.evidence, &root, &share.output)?;
        }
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
                if self.session.host.sealed.is_some() {
                    let checked = super::relocate::sealed::check_portable(folder, &Snapshot::default());
                    checked.context(
                        "the store's artifact was not built with --sealed; take another store, or drop --from",
                    )?;
                }
            }
            stage.merge_families()?;
            return stage.describe(self.staged, outcome, "prebuilt".to_owned());
        }
        let (stage, jobs) = parallel::both(scan, || self.jobs())?;
        let (jobs, mut stage) = (jobs?, stage?);
        let units: Vec<Vec<Unit>> = jobs.iter().map(|job| self.units(job)).collect::<Result<_>>()?;
        let shares = self.session.together(&units, |units| {
            self.update_job(units, &stage).and_then(|shares| warnings::show(units).map(|()| shares))
        })?;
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
        staged.units.extend(shares.iter().map(|(unit, share)| UnitFacts {
            build: unit.job.name.to_owned(),
            family: unit.family_name().map(str::to_owned),
            flags: unit.job.flags.clone(),
            is_incremental: share.evidence.is_incremental,
            is_in_place: unit.job.is_personal(),
            is_unobserved: share.evidence.is_unobserved(),
            recipe_files: unit.inputs.starting_with(super::unit::RECIPE_FILE).collect(),
            stamp: unit.job.stamp().filter(|_| unit.job.uses_stamp()),
            imports: unit.job.import.iter().flat_map(|listing| listing.ingredients()).collect(),
        }));
        let shares = Vec::from_iter(shares.into_iter().map(|(_, share)| share));
        drop(units);
        parallel::drop_aside((shares, Vec::from_iter(jobs.into_iter().map(|job| job.source))));
        Ok(staged)
    }

    fn update_job(&self, units: &[Unit], stage: &Stage) -> Result<Vec<Share>> {
        let mut shares =
            self.session.together(units, |unit| self.with_tests(unit, stage.files_of(unit.family_name())))?;
        let Some(job) = units.first().map(|unit| unit.job) else { return Ok(shares) };
        if shares.iter().any(|share| share.outcome != Outcome::Fresh || share.is_untested) {
            job.source.iter().try_for_each(super::source::Source::remember)?;
        }
        let those =
            |shares: &[Share], is: fn(&Share) -> bool| Vec::from_iter((0..shares.len()).filter(|&it| is(&shares[it])));
        let to_visit = those(&shares, |share| share.outcome == Outcome::Built || share.is_untested);
        if to_visit.is_empty() {
            return Ok(shares);
        }
        job.provide_toolchain()?;
        let view = self.prepare_view(job, to_visit.iter().map(|&index| &units[index]))?;
        let to_test = those(&shares, |share| share.is_untested);
        for (index, view) in to_test.iter().filter_map(|&index| Some((index, view.as_ref()?))) {
            let (unit, share) = (&units[index], &mut shares[index]);
            if share.outcome != Outcome::Built && (!folder::has_compiled(unit)? || self.must_be_emptied(unit, view)?) {
                (share.outcome, share.reason) = (Outcome::Built, UNTESTED.to_owned());
            }
        }
        let to_build = those(&shares, |share| share.outcome == Outcome::Built);
        let has_variants = job.recipe.python.is_some() && !to_build.is_empty();
        if has_variants {
            let first = &units[to_build[0]];
            reuse::forget_stale_objects(&BuildEnv::new(first, &*self.deps_tree(first)?)?)?;
        }
        // One variant goes first, so that the others find its objects.
        let (first, rest) = to_build.split_at(usize::from(has_variants));
        let built = [first, rest].into_iter().try_for_each(|batch| {
            let build = |&index: &usize| self.build(&units[index], view.as_ref(), &shares[index].reason);
            for (&index, (folder, evidence)) in batch.iter().zip(self.session.together(batch, build)?) {
                let share = &mut shares[index];
                (share.output, share.evidence, share.waiting_in) = (folder.snapshot, evidence, Some(folder.root));
            }
            anyhow::Ok(())
        });
        let test = |&index: &usize| view.iter().try_for_each(|view| self.test(&units[index], view));
        let tested = built.and_then(|()| self.session.together(&to_test, test));
        tested.and(view.map_or(Ok(()), View::close)).map(|()| shares)
    }

    fn must_be_emptied(&self, unit: &Unit, view: &View) -> Result<bool> {
        folder::must_be_emptied(&BuildEnv::new(unit, &*self.deps_tree(unit)?)?, view)
    }

    fn test(&self, unit: &Unit, view: &View) -> Result<()> {
        let slot = self.session.slot(self.name, &unit.task())?;
        let deps = self.deps_tree(unit)?;
        let env = BuildEnv::new(unit, &deps)?.for_tests()?;
        passes::forget(unit)?;
        let tested = folder::test(&env, view, || check::run(&env, slot.threads()));
        let (cases, evidence) = tested.inspect_err(|_| self.session.note_failure())?;
        self.session.report.done(&unit.task(), "checked");
        passes::keep(unit, evidence, cases)
    }

    /// An empty build folder gives a clean build only beside a view that no build has used.
    fn prepare_view<'j>(&self, job: &'j Job, units: impl Iterator<Item = &'j Unit<'j>>) -> Result<Option<View<'j>>> {
        let Some(source) = &job.source else { return Ok(None) };
        if !job.is_forced() {
            let view = View::update(source, job.origin()?)?;
            let is_emptied = |unit| self.must_be_emptied(unit, &view);
            if view.is_pristine || !units.map(is_emptied).collect::<Result<Vec<_>>>()?.contains(&true) {
                return Ok(Some(view));
            }
        }
        View::renew(source, job.origin()?).map(Some)
    }

    /// [`Self::without_building`], and what is known of its tests. Whatever is built is tested.
    fn with_tests(&self, unit: &Unit, stage: &Snapshot) -> Result<Share> {
        if self.session.checks.is_none() {
            return self.without_building(unit, stage, true);
        }
        if let Some(cases) = check::idle(unit) {
            check::note(unit, cases, None, 0.0);
            return self.without_building(unit, stage, true);
        }
        let pass = passes::find(unit)?;
        let mut share = self.without_building(unit, stage, pass.is_some() || folder::has_compiled(unit)?)?;
        match pass {
            _ if share.is_set_aside => {}
            Some(cases) if share.outcome != Outcome::Built => {
                self.session.report.note(&format!("{}: checked before, with the same inputs", unit.task()));
                check::note(unit, cases, None, 0.0);
            }
            None if share.outcome == Outcome::Built && !unit.job.is_forced() && sharing::is_cached(unit)? => {
                (share.is_untested, share.reason) = (true, UNTESTED.to_owned());
            }
            _ => share.is_untested = true,
        }
        Ok(share)
    }

    /// A share that is `Built` is still to be made.
    fn without_building(&self, unit: &Unit, stage: &Snapshot, may_restore: bool) -> Result<Share> {
        let Session { options, report, distrust, .. } = self.session;
        let last = LastResult::load(unit)?;
        let mut reasons = last_result::reasons(unit, last.as_ref(), stage, false);
        if unit.job.is_forced() {
            let flag = if *distrust == Distrust::Selection { "--audit selects" } else { "--rebuild names" };
            reasons.insert(0, format!("{flag} it"));
        }
        let is_other_variant = options.only_variant.as_deref().zip(unit.variant).is_some_and(|(only, own)| only != own);
        let Some(mut reason) = reasons.first().cloned().filter(|_| !is_other_variant) else {
            let is_set_aside = !reasons.is_empty();
            let last = last.filter(|last| !is_set_aside || stage.holds_all(&last.output));
            if is_set_aside {
                let state = if last.is_some() { "stays out of date" } else { "is not built" };
                report.note(&format!("{} {state}, because of --variant", unit.task()));
            }
            let (output, evidence) = last.map(|it| (it.output, it.evidence.unwrap_or_default())).unwrap_or_default();
            let (outcome, reason) = (Outcome::Fresh, String::new());
            return Ok(Share { outcome, reason, output, evidence, waiting_in: None, is_set_aside, is_untested: false });
        };
        if reasons.len() > 1 {
            reason += &format!(" (and {} more)", reasons.len() - 1);
        }
        let (output, evidence) = Default::default();
        let mut share = Share {
            outcome: Outcome::Built,
            reason,
            output,
            evidence,
            waiting_in: None,
            is_set_aside: false,
            is_untested: false,
        };
        if may_restore
            && !unit.job.is_forced()
            && let Some((folder, evidence, cache)) = sharing::restore(unit)?
        {
            install::warn(unit, &folder, Vec::new())?;
            report.done(&unit.task(), &format!("restored from {cache}: {}", share.reason));
            (share.outcome, share.evidence) = (Outcome::Restored, evidence);
            (share.output, share.waiting_in) = (folder.snapshot, Some(folder.root));
        }
        Ok(share)
    }

    fn build(&self, unit: &Unit, view: Option<&View>, reason: &str) -> Result<(Folder, Evidence)> {
        let session = self.session;
        let _slot = session.slot(self.name, &unit.task())?;
        let made = || {
            let deps = self.deps_tree(unit)?;
            let env = BuildEnv::new(unit, &deps)?;
            if let Some(sccache) = env.launcher(&session.host.c).iter().find(|it| it.ends_with("sccache")) {
                // A server that a build starts cannot open files once the build has ended. This fails if one runs.
                Cmd::new(sccache).arg("--start-server").output()?;
            }
            let (folder, evidence) = match view {
                Some(view) => {
                    folder::build(&env, view, || install::install(&env)).map_err(|it| errors::show(&env, it))?
                }
                None => (install::install(&env)?, Evidence::new(unit.job, env.observations(), false)),
            };
            leaks::warn(&env, &evidence.observations).map(|()| (folder, evidence))
        };
        let made = made().map_err(|error| match error {
            _ if error.is::<StepFailed>() || error.is::<Cancelled>() || error.is::<Interrupted>() => error,
            _ => anyhow!(super::Failed(format!("{}: {error:#}", unit.task()))),
        });
        let (folder, evidence) = made.inspect_err(|_| session.note_failure())?;
        if folder::is_hand_made(unit) && !unit.job.is_personal() {
            let (task, name) = (unit.task(), self.name);
            session.report.note(&format!(
                "{task}: not cached, because `shell` changed its build folder; --rebuild {name} ends that"
            ));
        } else {
            sharing::keep(unit, &folder, &evidence)?;
        }
        session.report.done(&unit.task(), &format!("built: {reason}"));
        Ok((folder, evidence))
    }

    /// Laid when the first unit of its family needs it.
    pub fn deps_tree(&self, unit: &Unit) -> Result<Arc<DepsTree<'a>>> {
        let (mut trees, family) = (locked(&self.trees), unit.family_name());
        if let Some(tree) = trees.get(&family.map(str::to_owned)) {
            return Ok(Arc::clone(tree));
        }
        let tree = Arc::new(DepsTree::lay(self.session, self.name, family, self.staged)?);
        trees.insert(family.map(str::to_owned), Arc::clone(&tree));
        Ok(tree)
    }
}
