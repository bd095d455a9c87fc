//! A unit's build folder: when it can be used again, and configuring and compiling in it.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::build_env;
use super::build_env::BuildEnv;
use super::builders::staleness;
use super::builders::staleness::Need;
use super::failure::StepFailed;
use super::keys::inputs::Inputs;
use super::python::{embed, reuse};
use super::source::Source;
use super::unit::Unit;
use crate::base::files;

const FORMAT: u32 = 1;
const HAND_MADE: &str = "hand-made";

#[derive(Serialize, Deserialize)]
struct State {
    /// What all the units of the build share, then what is this one's alone.
    common: Inputs,
    own: Inputs,
    source: String,
    deps: String,
    /// It has only ever held this source and these dependencies, so nothing in it can be stale.
    is_pristine: bool,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// A tool runs, or was killed: make would accept a half-written file as up to date.
    Untrusted,
    Configured,
    Compiled,
}

fn read_state(unit_dir: &Path) -> Result<Option<State>> {
    files::read_record(&unit_dir.join("folder.json"), FORMAT)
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
fn common_inputs(env: &BuildEnv, epoch: &str) -> Result<Inputs> {
    let job = env.unit.job;
    let host = job.session.host;
    let mut inputs = job.setup.clone();
    inputs.add("the build folder's path", build_env::text(&job.dir));
    inputs.add(
        "the recipe's path",
        if job.setup_texts().any(|text| text.contains("@recipe_dir@")) {
            build_env::text(&job.recipe_dir)
        } else {
            String::new()
        },
    );
    inputs.add("the source view", epoch);
    let compilers = host.cxx.iter().chain([&host.c]);
    let commands = compilers.map(|it| format!("{} {}", env.launcher(it).join(" "), build_env::text(&it.program)));
    inputs.add("the compiler command", commands.collect::<Vec<_>>().join(" "));
    inputs.add("what the dependencies offer", staleness::interface(env.deps, &host.probes)?);
    Ok(inputs)
}

fn need(unit: &Unit, source: &Source, before: Option<&State>, now: &State) -> Need {
    let reset = |reason: &str| Need::Reset(reason.to_owned());
    let Some(before) = before.filter(|_| unit.build_dir().is_dir()) else { return reset("it is new") };
    if before.phase == Phase::Untrusted {
        return reset("the last run in it did not end cleanly");
    }
    if let Some((_, change)) = now.common.changes_since(&before.common).chain(now.own.changes_since(&before.own)).next()
    {
        return Need::Reset(change);
    }
    let Some(changes) = source.changes_since(&before.source) else { return reset("its source is no longer known") };
    let mut most = Need::Compile;
    for (name, how) in changes {
        most = most.max(staleness::need(unit.job.builder, source, &unit.build_dir(), &name, how));
        if matches!(most, Need::Reset(_)) {
            break;
        }
    }
    most
}

/// Configures if need be, compiles, and calls `install`. Also tells whether the folder was pristine.
pub fn build<T>(
    env: &BuildEnv,
    source: &Source,
    epoch: &str,
    install: impl FnOnce() -> Result<T>,
) -> Result<(T, bool)> {
    let (unit, job) = (env.unit, env.unit.job);
    let (common, own, before) = (common_inputs(env, epoch)?, unit.setup.clone(), read_state(&unit.dir)?);
    let (digest, deps) = (source.digest.to_string(), env.deps.snapshot.digest().to_string());
    let mut state = State { common, own, source: digest, deps, is_pristine: true, phase: Phase::Untrusted };
    let need = need(unit, source, before.as_ref(), &state);
    let from_empty = matches!(need, Need::Reset(_));
    let is_resumed = |before: State| before.is_pristine && before.source == state.source && before.deps == state.deps;
    state.is_pristine = from_empty || before.is_some_and(is_resumed);
    let save = |state: &State| files::write_record(&unit.dir.join("folder.json"), FORMAT, state);
    save(&state)?;

    if let Need::Reset(reason) = &need {
        job.session.report.detail(&format!("{}: starting with an empty build folder: {reason}", unit.task()));
        files::reset_dir(&unit.build_dir())?;
        mark_hand_made(unit, false)?;
        unit.python.map_or(Ok(()), |python| embed::prepare(unit, python))?;
    }
    job.builder.configure(env, source, &need)?;
    if from_empty && job.builder.has_movable_subfolders() {
        borrow_from_sibling(unit, &state)?;
    }
    // Install rules too may write in the build folder.
    let built = job.builder.compile(env, from_empty).and_then(|()| install());
    // A make that fails or is asked to stop deletes what it had begun.
    state.phase = match &built {
        Ok(_) => Phase::Compiled,
        Err(error) if error.downcast_ref::<StepFailed>().is_some_and(|it| it.spoils_folder) => Phase::Untrusted,
        Err(_) => Phase::Configured,
    };
    save(&state)?;
    Ok((built?, state.is_pristine))
}

/// Copies what does not depend on Python from another variant whose pristine folder has compiled the same source.
fn borrow_from_sibling(unit: &Unit, state: &State) -> Result<()> {
    let Some(variants) = unit.job.recipe.python.as_ref().filter(|it| !it.subdirs.is_empty()) else { return Ok(()) };
    for sibling in std::fs::read_dir(&unit.job.dir)?.flatten().map(|entry| entry.path()) {
        let Some(theirs) = read_state(&sibling)?.filter(|theirs| theirs.is_pristine && theirs.deps == state.deps)
        else {
            continue;
        };
        let same_family = theirs.own.get("the GPU family") == state.own.get("the GPU family");
        let is_alike = theirs.common == state.common && theirs.source == state.source && same_family;
        if theirs.phase == Phase::Compiled
            && is_alike
            && sibling.join("build").is_dir()
            && !sibling.join(HAND_MADE).exists()
        {
            return reuse::copy_folders(&sibling.join("build"), &unit.build_dir(), &variants.subdirs);
        }
    }
    Ok(())
}
