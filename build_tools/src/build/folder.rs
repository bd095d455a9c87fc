//! A unit's build folder: when it can be used again, and configuring and compiling in it.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::failure::StepFailed;
use super::inputs::Inputs;
use super::shell::{self, Shell};
use super::source::Source;
use super::unit::Unit;
use super::{autotools, cmake, embed, reuse};
use crate::files;
use crate::project::recipe::Builder;
use crate::tree::{self, Entry};

const FORMAT: u32 = 1;
const HAND_MADE: &str = "hand-made";
const HEADERS: [&str; 7] = ["h", "hh", "hpp", "hxx", "inc", "def", "tcc"];
const CODE: [&str; 7] = ["c", "cc", "cpp", "cxx", "S", "s", "hip"];

#[derive(Serialize, Deserialize)]
struct State {
    /// What all the units of the build share, then what is this one's alone.
    common: Inputs,
    own: Inputs,
    source: String,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// A tool runs, or was killed: make would accept a half-written file as up to date.
    Untrusted,
    Configured,
    Compiled,
}

enum Need {
    Compile,
    Configure,
    Reset(String),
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
fn common_inputs(shell: &Shell, epoch: &str) -> Inputs {
    let job = shell.unit.job;
    let host = job.session.host;
    let mut inputs = job.setup.clone();
    inputs.add("the build folder's path", shell::text(&job.dir));
    inputs.add(
        "the recipe's path",
        if job.flags.args.concat().contains("@recipe_dir@") { shell::text(&job.recipe_dir) } else { String::new() },
    );
    inputs.add("the source view", epoch);
    let compilers = host.cxx.iter().chain([&host.c]);
    let commands = compilers.map(|it| format!("{} {}", shell.launcher(it).join(" "), shell::text(&it.program)));
    inputs.add("the compiler command", commands.collect::<Vec<_>>().join(" "));
    // Neither configure's findings nor make's rules follow what a dependency installs, but for the code in a shared library.
    let mut interface = shell.deps.snapshot.subset(|name| !name.starts_with("share/doc/"));
    let libraries = interface.entries.iter_mut().filter(|(name, _)| name.ends_with(".so") || name.contains(".so."));
    libraries.filter(|(_, entry)| matches!(entry, Entry::File(_))).for_each(|(_, entry)| *entry = Entry::Folder);
    inputs.add("what the dependencies offer", interface.digest());
    inputs
}

fn need(unit: &Unit, source: &Source, now: &State) -> Result<Need> {
    let Some(before) = read_state(&unit.dir)?.filter(|_| unit.build_dir().is_dir()) else {
        return Ok(Need::Reset("it is new".to_owned()));
    };
    if unit.job.is_forced() {
        return Ok(Need::Reset("--rebuild names it".to_owned()));
    }
    if before.phase == Phase::Untrusted {
        return Ok(Need::Reset("the last run in it did not end cleanly".to_owned()));
    }
    if let Some((_, change)) = now.common.changes_since(&before.common).chain(now.own.changes_since(&before.own)).next()
    {
        return Ok(Need::Reset(change));
    }
    let Some(changes) = source.changes_since(&before.source) else {
        return Ok(Need::Reset("its source is no longer known".to_owned()));
    };
    let is_cmake = unit.job.builder == Builder::Cmake;
    let mut need = Need::Compile;
    for (name, how) in changes {
        let file = tree::split(&name).1;
        let kind = file.rsplit_once('.').map_or("", |(_, kind)| kind);
        let is_code = HEADERS.contains(&kind) || CODE.contains(&kind);
        if is_cmake {
            // A list of files may come from a glob.
            if how != "changed" || file == "CMakeLists.txt" || kind == "cmake" {
                need = Need::Configure;
            }
        } else if file.starts_with("configure")
            || file.starts_with("Makefile")
            || matches!(kind, "in" | "mk")
            || (is_code && how == "removed")
            || (HEADERS.contains(&kind) && !tracks_headers(&unit.build_dir()))
        {
            return Ok(Need::Reset(format!("{name} was {how}")));
        }
    }
    Ok(need)
}

fn tracks_headers(build_dir: &Path) -> bool {
    let is_depfile = |path: &Path| path.extension().is_some_and(|kind| ["d", "Po", "Plo"].iter().any(|it| kind == *it));
    walkdir::WalkDir::new(build_dir).into_iter().flatten().any(|entry| is_depfile(entry.path()))
}

/// Configures if need be, and compiles. `epoch` is the source view's.
pub fn compile(shell: &Shell, source: &Source, epoch: &str) -> Result<()> {
    let (unit, job) = (shell.unit, shell.unit.job);
    let common = common_inputs(shell, epoch);
    let mut state =
        State { common, own: unit.setup.clone(), source: source.digest.to_string(), phase: Phase::Untrusted };
    let need = need(unit, source, &state)?;
    let save = |state: &State| files::write_record(&unit.dir.join("folder.json"), FORMAT, state);
    save(&state)?;
    let is_cmake = job.builder == Builder::Cmake;
    match &need {
        Need::Reset(reason) => {
            job.session.report.detail(&format!("{}: starting with an empty build folder: {reason}", unit.task()));
            files::reset_dir(&unit.build_dir())?;
            mark_hand_made(unit, false)?;
            unit.python.map(|python| embed::prepare(unit, python)).transpose()?;
        }
        // An old cache would keep the old defaults of the project's options.
        Need::Configure => files::remove(&unit.build_dir().join("CMakeCache.txt"))?,
        Need::Compile => {}
    }
    if !matches!(need, Need::Compile) {
        shell.begin("configure")?;
        shell.run("configure", if is_cmake { cmake::configure(shell)? } else { autotools::configure(shell)? })?;
        export_compile_commands(shell)?;
    }
    if matches!(need, Need::Reset(_)) && !is_cmake {
        borrow_from_sibling(unit, &state)?;
    }
    let command = if is_cmake { cmake::compile(shell) } else { autotools::compile(shell)? };
    let compiled = shell.run_timed("build", command, matches!(need, Need::Reset(_)));
    // A make that fails or is asked to stop deletes what it had begun.
    state.phase = match &compiled {
        Ok(()) => Phase::Compiled,
        Err(error) if error.downcast_ref::<StepFailed>().is_some_and(|it| it.spoils_folder) => Phase::Untrusted,
        Err(_) => Phase::Configured,
    };
    save(&state)?;
    compiled
}

/// Copies what does not depend on Python from another variant that has compiled the same source.
fn borrow_from_sibling(unit: &Unit, state: &State) -> Result<()> {
    let Some(variants) = unit.job.recipe.python.as_ref().filter(|it| !it.subdirs.is_empty()) else { return Ok(()) };
    // With --rebuild, only the variant that went first has been compiled anew.
    let is_outdated =
        |theirs: &State| unit.job.is_forced() && (unit.python.is_none() || theirs.own.get("the Python").is_some());
    for sibling in std::fs::read_dir(&unit.job.dir)?.flatten().map(|entry| entry.path()) {
        let Some(theirs) = read_state(&sibling)?.filter(|theirs| !is_outdated(theirs)) else { continue };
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

/// Puts CMake's list of compile commands beside the stage, with the source's real paths, for editors.
fn export_compile_commands(shell: &Shell) -> Result<()> {
    let job = shell.unit.job;
    let list = std::fs::read_to_string(shell.unit.build_dir().join("compile_commands.json"));
    let (Ok(list), Some(source)) = (list, &job.source) else { return Ok(()) };
    let real = serde_json::to_string(&shell::text(&source.root))?;
    let stage = job.session.layout.stage(job.session.project.recipe(job.component)?, job.component);
    let list = list.replace(&shell::text(&source.view()), real.trim_matches('"'));
    files::write(&stage.with_file_name("compile_commands.json"), list)
}
