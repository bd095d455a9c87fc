//! Looking at a component without building it: why it would rebuild, and the environment of its tools.

use std::collections::HashMap;
use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::build_env::BuildEnv;
use super::component::Component;
use super::keys::last_result::{self, LastResult};
use super::keys::sharing;
use super::python::embed;
use super::source::View;
use super::stage::Stage;
use super::{Outcome, Session, Staged, folder};
use crate::base::process::Cmd;
use crate::base::{files, names, process};

#[derive(Serialize)]
pub struct Explanation {
    pub component: String,
    pub task: String,
    pub key: String,
    /// What the next build would do, if no dependency's stage changes first.
    pub next: Outcome,
    /// Every input that differs from the last time.
    pub changes: Vec<String>,
    /// Why it was last built or restored.
    pub last_reason: Option<String>,
}

type Stages = HashMap<String, Arc<Staged>>;

fn find(stages: &Stages, name: &str) -> Result<Arc<Staged>> {
    stages.get(name).cloned().context("a dependency is out of order")
}

impl Session<'_> {
    /// Calls `look` on `name`, whose dependencies' stages are taken as they are now.
    fn peek<T>(&self, stages: &Stages, name: &str, look: impl FnOnce(&Component) -> Result<T>) -> Result<T> {
        look(&Component::new(self, name, &|dep| find(stages, dep)))
    }

    fn stages_as_they_are(&self) -> Result<Stages> {
        let mut stages = Stages::new();
        for name in self.plan.components.keys() {
            let staged = Stage::scan(self, name)?.describe(&|dep| find(&stages, dep), Outcome::Fresh, String::new())?;
            stages.insert(name.clone(), Arc::new(staged));
        }
        Ok(stages)
    }

    /// One explanation for each unit of the plan, dependencies first.
    pub fn explain(&self) -> Result<Vec<Explanation>> {
        let stages = self.stages_as_they_are()?;
        let mut explanations = Vec::new();
        for name in self.plan.components.keys() {
            self.peek(&stages, name, |component| {
                for job in &component.jobs()? {
                    for unit in component.units(job)? {
                        let (last, key) = (LastResult::load(&unit)?, unit.inputs.key());
                        let mut changes =
                            last_result::reasons(&unit, last.as_ref(), stages[name].part(unit.family_name()).1, true);
                        let next = match changes.is_empty() {
                            true => Outcome::Fresh,
                            false if sharing::is_cached(&unit)? => Outcome::Restored,
                            false => Outcome::Built,
                        };
                        if next == Outcome::Built && last.is_none() {
                            changes.extend(sharing::mismatch(&unit));
                        }
                        let (component, task, key) = (name.clone(), unit.task(), key.to_string());
                        let last_reason = last.map(|last| last.reason);
                        explanations.push(Explanation { component, task, key, next, changes, last_reason });
                    }
                }
                Ok(())
            })?;
        }
        Ok(explanations)
    }

    /// Runs `command` in the build folder of the unit `label` (or the first) of `name`, as its tools are run.
    pub fn enter(&self, name: &str, label: Option<&String>, command: &[OsString]) -> Result<ExitCode> {
        let stages = self.stages_as_they_are()?;
        for dep in self.plan.all_deps(name) {
            ensure!(
                !stages[dep].snapshot.entries.is_empty(),
                "{name} needs {dep}, which is not built; run `build {dep}`"
            );
        }
        self.peek(&stages, name, |component| {
            let jobs = component.jobs()?;
            let units: Vec<_> = jobs.iter().map(|job| component.units(job)).collect::<Result<_>>()?;
            names::check_known("unit", label, units.iter().flatten().map(|unit| &unit.label))?;
            let unit = units.iter().flatten().find(|unit| label.is_none_or(|label| *label == unit.label));
            let unit = unit.with_context(|| format!("{name} has nothing to build"))?;
            ensure!(
                !folder::reads_other_folder(unit)?,
                "{name} was last built with another --in-place, so make would not read what you edit; run `build` with \
                 these settings first"
            );
            let source = unit.job.source.as_ref().filter(|source| !source.is_in_place());
            source.map(|source| source.remember()).transpose()?;
            let view = source.map(|source| View::update(source, unit.job.origin()?)).transpose()?;
            let before = source.map(|source| source.scan_view()).transpose()?;
            unit.job.provide_toolchain()?;
            if let Some(source) = source.filter(|_| unit.job.recipe.is_in_source() && !unit.build_dir().exists()) {
                files::create_dir(&unit.build_dir())?;
                super::source::copy::lay(source, unit)?;
            }
            files::create_dir(&unit.work_dir())?;
            let deps = component.deps_tree(unit)?;
            let env = BuildEnv::new(unit, &deps)?;
            embed::prepare(&env)?;
            let (program, args) = command.split_first().context("no command is given")?;
            let terminal = std::env::vars_os().filter(|(name, _)| name == "TERM");
            let command: Cmd = env.command(program).args(args).env("SOURCE_DIR", env.source_dir());
            self.report.note(&format!("{}: entering {}", unit.task(), super::shown(&unit.build_dir())));
            if source.is_some() {
                let advice = if unit.job.is_personal() { "" } else { "; with --in-place it reads your tree" };
                self.report.note(&format!(
                    "make reads a copy of the source here, without the edits that you make from now on{advice}"
                ));
            }

            let (start, was_marked) = (SystemTime::now(), folder::mark_hand_made(unit, true)?);
            let status = command.with(|command| command.envs(terminal)).interact()?;
            let entries = walkdir::WalkDir::new(unit.build_dir()).min_depth(1).into_iter().flatten();
            let mut times = entries.filter_map(|entry| entry.metadata().ok()?.modified().ok());
            // File times lag the clock by up to a tick.
            let is_touched = times.any(|time| time + std::time::Duration::from_millis(10) >= start);
            folder::mark_hand_made(unit, was_marked || is_touched)?;
            let saved =
                self.layout.root.join(format!("saved-edits/{name}-{}", start.duration_since(UNIX_EPOCH)?.as_millis()));
            let edited =
                view.zip(before).map(|(view, before)| view.save_edits(&before.snapshot, &saved)).transpose()?;
            if let Some(edited) = edited.filter(|edited| !edited.is_empty()) {
                self.report.warn(&format!(
                    "SOURCE_DIR is a copy that the next build resets, so what changed there is saved in {}:{}",
                    super::shown(&saved),
                    names::bullet_list(edited)
                ));
            }
            Ok(process::exit_code(status))
        })
    }
}
