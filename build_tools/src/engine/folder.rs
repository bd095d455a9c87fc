//! A unit's build folder: when it can be used again, and configuring and compiling in it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::build_env::{self, BuildEnv};
use super::builders::staleness::{self, Need};
use super::builders::{compile_commands, precompile};
use super::keys::inputs::Inputs;
use super::keys::sharing::Evidence;
use super::logs::failure::{self, StepFailed};
use super::logs::{errors, warnings};
use super::observe::inputs::Observations;
use super::python::{embed, reuse};
use super::source::{View, copy, in_place};
use super::unit::Unit;
use super::{Cancelled, Distrust};
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::process::Interrupted;

const FORMAT: u32 = 1;
const HAND_MADE: &str = "hand-made";
/// Says that tests have run in the build folder, which may have left files that an install would pick up.
const TESTED: &str = "tested";

#[derive(Serialize, Deserialize)]
struct State {
    /// What all the units of the build share, then what is this one's alone.
    common: Inputs,
    own: Inputs,
    source: Digest,
    deps: Digest,
    key: Digest,
    /// All that was built in it was built from an empty folder, for `key`.
    is_pristine: bool,
    phase: Phase,
    /// Of all runs since it was empty.
    observations: Observations,
    /// The files of the source that configuring has read.
    configured_from: BTreeSet<String>,
    /// The code that has changed since it last compiled.
    untried: BTreeSet<String>,
    /// From when `source` was read until the tools ended.
    time: Range<SystemTime>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// A tool runs, or was killed: make would accept a half-written file as up to date.
    Untrusted,
    Configured,
    Compiled,
}

impl State {
    fn has_compiled(&self, unit: &Unit) -> bool {
        self.key == unit.inputs.key() && self.phase == Phase::Compiled
    }

    fn save(&self, unit: &Unit) -> Result<()> {
        files::write_packed(&unit.dir.join("folder"), FORMAT, self)
    }
}

fn read_state(unit_dir: &Path) -> Result<Option<State>> {
    // An earlier release has worked here last, which observed nothing.
    if unit_dir.join("folder.json").exists() { Ok(None) } else { files::read_packed(&unit_dir.join("folder"), FORMAT) }
}

/// Whether commands of the user's have written in the build folder, so that it may hold what no key describes.
pub fn is_hand_made(unit: &Unit) -> bool {
    unit.dir.join(HAND_MADE).exists()
}

/// Gives the earlier state.
pub fn mark_hand_made(unit: &Unit, is: bool) -> Result<bool> {
    let (was, marker) = (is_hand_made(unit), unit.dir.join(HAND_MADE));
    if is { files::write(&marker, "") } else { files::remove(&marker) }.map(|()| was)
}

/// The inputs that are no part of a key but that a build folder has absorbed.
fn common_inputs(env: &BuildEnv, view: &View) -> Result<Inputs> {
    let job = env.unit.job;
    let mut inputs = job.setup.clone();
    inputs.add("the build folder's path", build_env::text(&job.dir));
    if job.setup_texts().any(|text| text.contains("@recipe_dir@")) {
        inputs.add("the recipe's path", build_env::text(&job.recipe_dir));
    }
    let compilers = env.compilers.iter().flatten();
    let commands = compilers.map(|it| format!("{} {}", env.launcher(it).join(" "), build_env::text(&it.program)));
    inputs.add("the compiler command", commands.collect::<Vec<_>>().join(" "));
    inputs.add("what the dependencies offer", staleness::interface(env.deps, &job.session.host.probes)?);
    inputs.add("the source view", view.epoch());
    Ok(inputs)
}

fn need(unit: &Unit, view: &View, before: Option<&State>, common: &Inputs) -> Need {
    let (reset, session) = (|reason: &str| Need::Reset(reason.to_owned()), unit.job.session);
    let Some(before) = before.filter(|_| unit.build_dir().is_dir()) else { return reset("it is new") };
    if before.phase == Phase::Untrusted {
        return reset("the last run in it did not end cleanly");
    }
    if session.distrust != Distrust::Nothing {
        return reset("no incremental result is wanted");
    }
    if unit.job.is_forced() && view.source.is_in_place() {
        return reset("--rebuild names it");
    }
    if !unit.job.builder.can_resume() {
        return reset("its builder always starts anew");
    }
    let declared = common.changes_since(&before.common).chain(unit.setup.changes_since(&before.own));
    if let Some(change) = declared.map(|(_, change)| change).chain(session.machine.changes(&before.observations)).next()
    {
        return Need::Reset(change);
    }
    let Some(changes) = changes(view, before) else { return reset("its source is no longer known") };
    if let Some(name) = copy::rewritten(unit, &to_copy(unit, view, before)) {
        return Need::Reset(format!("the build has its own {name}"));
    }
    let mut most = Need::Compile;
    for (name, how) in changes {
        if how != "changed" && unit.job.recipe.is_in_source() {
            return Need::Reset(format!("{name} was {how}"));
        }
        // It may hide another header, or answer `__has_include`. After a failure it is just the one that was missing.
        let was_sought = before.phase == Phase::Compiled && before.observations.source_uses.has(&name);
        if how == "added" && was_sought && staleness::is_header(&name) {
            return Need::Reset(format!("{name} was added, which the last build had looked for"));
        }
        let is_read = before.configured_from.contains(&name);
        most = most.max(staleness::need(unit.job.builder, view.source, &unit.build_dir(), &name, how, is_read));
        if matches!(most, Need::Reset(_)) {
            break;
        }
    }
    most
}

fn changes(view: &View, before: &State) -> Option<Vec<(String, &'static str)>> {
    view.source.changes_that_count(&before.source.to_string(), |name| before.observations.may_have_used(name))
}

/// The edits that a build folder lacks which is a copy of the source.
fn to_copy(unit: &Unit, view: &View, before: &State) -> Vec<String> {
    let changes = unit.job.recipe.is_in_source().then(|| changes(view, before));
    changes.flatten().into_iter().flatten().filter(|(_, how)| *how == "changed").map(|(name, _)| name).collect()
}

pub fn must_be_emptied(env: &BuildEnv, view: &View) -> Result<bool> {
    let before = read_state(&env.unit.dir)?;
    Ok(before.is_none() || matches!(need(env.unit, view, before.as_ref(), &common_inputs(env, view)?), Need::Reset(_)))
}

/// Configures if need be, compiles, and calls `install`.
pub fn build<T>(env: &BuildEnv, view: &View, install: impl FnOnce() -> Result<T>) -> Result<(T, Evidence)> {
    let (unit, job) = (env.unit, env.unit.job);
    let (common, before) = (common_inputs(env, view)?, read_state(&unit.dir)?);
    let (need, key) = (need(unit, view, before.as_ref(), &common), unit.inputs.key());
    let before = before.filter(|_| !matches!(need, Need::Reset(_)));
    let from_empty = before.is_none();
    let edits = before.as_ref().map(|before| to_copy(unit, view, before)).unwrap_or_default();
    let changed = before.iter().flat_map(|before| changes(view, before)).flatten().map(|(name, _)| name);
    let changed = BTreeSet::from_iter(changed);
    let mut untried = before.as_ref().map(|before| before.untried.clone()).unwrap_or_default();
    untried.extend(changed.iter().filter(|name| staleness::is_code(name) && view.source.has(Path::new(name))).cloned());
    if let Some(before) = before.as_ref().filter(|_| view.source.is_in_place()) {
        let counts = |name: &str| !view.source.ignored.has(name) || before.observations.may_have_used(name);
        in_place::outdate_results(view.source, &unit.build_dir(), before.time.clone(), counts, &changed)?;
    }
    let unused = before.iter().flat_map(|it| view.source.changes_since(&it.source.to_string())).flatten();
    let unused =
        Vec::from_iter(unused.map(|(name, _)| name).filter(|it| job.recipe.is_in_source() && !changed.contains(it)));
    let is_repeated = |before: &State| {
        before.is_pristine && before.has_compiled(unit) && changed.is_empty() && !unit.dir.join(TESTED).exists()
    };
    let is_pristine = before.as_ref().map_or(view.is_pristine, is_repeated);
    let (observations, configured_from) = before.map(|it| (it.observations, it.configured_from)).unwrap_or_default();
    env.observer.inherit(&observations);
    let (own, source, deps) = (unit.setup.clone(), view.source.whole, env.deps.snapshot.digest());
    let (phase, observations, time) =
        (Phase::Untrusted, Observations::default(), view.source.time_of_reading()..SystemTime::now());
    let mut state =
        State { common, own, source, deps, key, is_pristine, phase, observations, configured_from, untried, time };
    state.save(unit)?;

    if let Need::Reset(reason) = &need {
        job.session.report.detail(&format!("{}: starting with an empty build folder: {reason}", unit.task()));
        files::reset_dir(&unit.build_dir())?;
        files::remove(&unit.dir.join("folder.json"))?;
        files::remove(&unit.dir.join(TESTED))?;
        mark_hand_made(unit, false)?;
        embed::prepare(env)?;
        if job.recipe.is_in_source() {
            copy::lay(view.source, unit)?;
        }
    }
    copy::update(view.source, unit, &[&edits[..], &unused].concat())?;
    let mut compiled_from = BTreeSet::new();
    let compiled = view.share(env, || {
        env.observer.noting_source_reads(&mut state.configured_from, || job.builder.configure(env, view, &need))?;
        job.builder.sought_along_path(env).into_iter().for_each(|input| env.observer.add(input));
        if unit.variant.is_some() {
            reuse::first_observations(env)?.inspect(|first| env.observer.inherit(first));
        }
        if from_empty && job.builder.has_movable_subfolders() && !job.recipe.is_in_source() {
            borrow_from_sibling(env, &state)?;
        }
        let compile = || precompile::during(unit, from_empty, || job.builder.compile(env, from_empty));
        let compiled = env.observer.noting_source_reads(&mut compiled_from, compile);
        anyhow::Ok(
            compiled.map_err(|error| errors::seek_more(env, error, Some(&state.untried).filter(|_| !from_empty))),
        )
    })?;
    compile_commands::update(env, from_empty)?;
    warnings::update(env, Some(&changed).filter(|_| !from_empty))?;
    if compiled.is_ok() {
        state.untried.clear();
    }
    // Hand-written rules often lack a prerequisite. The state on disk is still `Untrusted`, which empties the folder.
    if let Some(name) = edits.iter().find(|name| !compiled_from.contains(*name)) {
        compiled?;
        job.session.report.note(&format!("{}: make did not read the changed {name}, so it starts anew", unit.task()));
        return build(env, view, install);
    }
    // Whatever made the first make fail may have spoiled the configuration before it.
    let is_suspect = from_empty
        && compiled.as_ref().is_err_and(|it| it.downcast_ref().is_some_and(|it: &StepFailed| !it.is_of_source));
    let checked =
        compiled.and_then(|()| if need == Need::Compile { Ok(()) } else { failure::check_configure_logs(env) });
    // Install rules too may write in the build folder.
    let built = checked.and_then(|()| install());
    // A make that fails or is asked to stop deletes what it had begun.
    state.phase = match &built {
        Ok(_) => Phase::Compiled,
        Err(error) if is_suspect || spoils_folder(env, error) => Phase::Untrusted,
        Err(_) => Phase::Configured,
    };
    (state.observations, state.time.end) = (env.observations(), SystemTime::now());
    state.save(unit)?;
    if state.phase == Phase::Compiled {
        reuse::note_observations(env, &state.observations)?;
    }
    let (built, mut observations) = (built?, state.observations);
    if view.source.is_in_place() {
        observations.unsteady =
            observations.unsteady.clone().or(in_place::saved_meanwhile(job, view.source, &observations)?);
    }
    Ok((built, Evidence::new(job, observations, !is_pristine || is_hand_made(unit) || job.is_personal())))
}

pub fn spoils_folder(env: &BuildEnv, error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|it: &StepFailed| it.spoils_folder)
        || ((error.is::<Cancelled>() || error.is::<Interrupted>()) && !env.observer.stopped_cleanly())
}

/// Whether the tools in the build folder were configured to read another folder than today's.
pub fn reads_other_folder(unit: &Unit) -> Result<bool> {
    Ok(read_state(&unit.dir)?.is_some_and(|state| state.own.get(in_place::INPUT) != unit.setup.get(in_place::INPUT)))
}

/// Whether the last run in the build folder compiled today's inputs.
pub fn has_compiled(unit: &Unit) -> Result<bool> {
    let whole = unit.job.source.as_ref().map(|source| source.whole);
    Ok(read_state(&unit.dir)?.is_some_and(|state| state.has_compiled(unit) && Some(state.source) == whole))
}

/// Calls `test` in a folder that has just been built, or that [`has_compiled`] and need not be emptied.
pub fn test<T>(env: &BuildEnv, view: &View, test: impl FnOnce() -> Result<T>) -> Result<(T, Evidence)> {
    let unit = env.unit;
    let mut state = read_state(&unit.dir)?.context("the state of its build folder is gone; run the command again")?;
    env.observer.inherit(&state.observations);
    state.phase = Phase::Untrusted;
    state.save(unit)?;
    files::write(&unit.dir.join(TESTED), "")?;
    let (tested, observations) = (view.share(env, test), env.observations());
    if !tested.as_ref().is_err_and(|error| spoils_folder(env, error)) {
        // The test programs stay in the folder, so what they were compiled from counts for it.
        (state.phase, state.observations.inputs) = (Phase::Compiled, observations.inputs.clone());
        state.observations.source_uses.merge(&observations.source_uses);
        state.save(unit)?;
    }
    Ok((tested?, Evidence::new(unit.job, observations, !state.is_pristine || is_hand_made(unit))))
}

/// Copies what does not depend on Python from another variant whose pristine folder has compiled the same source.
fn borrow_from_sibling(env: &BuildEnv, state: &State) -> Result<()> {
    let job = env.unit.job;
    let Some(variants) = job.recipe.python.as_ref().filter(|it| !it.subdirs.is_empty()) else { return Ok(()) };
    let mut siblings = Vec::from_iter(std::fs::read_dir(&job.dir)?.flatten().map(|entry| entry.path()));
    // pynone comes last by name. It has read no Python's headers, which would become inputs of this variant.
    siblings.sort();
    for sibling in siblings.iter().rev() {
        let Some(theirs) = read_state(sibling)?.filter(|it| it.is_pristine && it.phase == Phase::Compiled) else {
            continue;
        };
        let same_family = theirs.own.get("the GPU family") == state.own.get("the GPU family");
        if (&theirs.common, theirs.source, theirs.deps) == (&state.common, state.source, state.deps)
            && same_family
            && sibling.join("build").is_dir()
            && [HAND_MADE, TESTED].iter().all(|mark| !sibling.join(mark).exists())
            && job.session.machine.holds(&theirs.observations)
        {
            env.observer.inherit(&theirs.observations);
            return reuse::copy_folders(env, &sibling.join("build"), variants);
        }
    }
    Ok(())
}
