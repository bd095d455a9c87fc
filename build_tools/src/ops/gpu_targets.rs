//! Which GPU targets a built debugger can disassemble, found by asking it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use serde::Serialize;

use super::machine::Machine;
use crate::base::process::Cmd;
use crate::base::tree;
use crate::host::environment;
use crate::host::probes::Probes;
use crate::model::placeholders::fill;
use crate::model::plan::Plan;
use crate::model::project::Project;
use crate::outputs::Delivery;

const TIME_LIMIT: Duration = Duration::from_secs(300);
pub(super) const REMEDY: &str =
    "build newer sources, with --sources or --source, on a ROCm base that knows these targets";

#[derive(Serialize)]
#[non_exhaustive]
pub struct GpuTargets {
    pub component: String,
    pub targets: Vec<String>,
    /// What else the debugger's check has to say.
    pub notes: Vec<String>,
    /// The selected families and installed GPUs that are not served.
    pub missing: Vec<String>,
}

impl GpuTargets {
    /// Asks each component of a finished build that has `disassembles`.
    pub(super) fn of_build(project: &Project, plan: &Plan, delivery: &Delivery) -> Result<Vec<GpuTargets>> {
        let shipped = plan.shipped(&[]);
        let askable =
            delivery.components.iter().filter(|(name, _)| can_ask(project, name) && shipped.contains(name.as_str()));
        askable
            .map(|(name, staged)| ask(project, plan, name, &delivery.dist, Some(staged.closure.to_string())))
            .collect()
    }

    pub fn summary(&self) -> String {
        let targets = if self.targets.is_empty() { "no GPU target".to_owned() } else { self.targets.join(" ") };
        let notes: String = self.notes.iter().map(|note| format!("\nnote: {note}")).collect();
        format!("{} disassembles {targets}{notes}", self.component)
    }

    pub fn warning(&self) -> Option<String> {
        self.shortfall().map(|text| format!("{text}\n  {REMEDY}"))
    }

    pub(super) fn shortfall(&self) -> Option<String> {
        (!self.missing.is_empty()).then(|| format!("{} cannot disassemble {}", self.component, self.missing.join("; ")))
    }
}

pub(super) fn can_ask(project: &Project, component: &str) -> bool {
    project.recipes.get(component).is_some_and(|recipe| !recipe.disassembles.is_empty())
}

/// With a `build` that names the content of `dist`, the answer is remembered.
pub(super) fn ask(
    project: &Project,
    plan: &Plan,
    name: &str,
    dist: &Path,
    build: Option<String>,
) -> Result<GpuTargets> {
    let installed = BTreeSet::from_iter(Machine::this().gpus().unwrap_or_default());
    let candidates: BTreeSet<&String> = project.families.targets().into_iter().chain(&installed).collect();
    let mut candidates = Vec::from_iter(candidates);
    candidates.sort_by_key(|target| target.len());

    let recipe = project.recipe(name)?;
    let place = |placeholder: &str| match placeholder {
        "prefix" => tree::name_of(dist.as_os_str()),
        "recipe_dir" => tree::name_of(recipe.folder.as_os_str()),
        other => format!("@{other}@"),
    };
    let words: Vec<String> = recipe.disassembles.iter().map(|word| fill(word, place)).collect();
    // A compiler outside the system may bring a C++ library that its user finds only through this.
    let library_path = std::env::var("LD_LIBRARY_PATH").ok().map(|value| ("LD_LIBRARY_PATH", value));
    let said: String =
        Probes::open()?.ask(&("GPU targets", &build, &words, &candidates, &library_path), |watched| {
            watched.extend(words.iter().filter(|_| build.is_some()).map(Into::into));
            let command = environment::clean(Cmd::new(&words[0])).args(&words[1..]).args(&candidates);
            let command = command.with(|command| command.envs(library_path.clone()));
            command.timeout(TIME_LIMIT).read().with_context(|| format!("{name} is built, but does not run"))
        })?;

    let (targets, notes): (Vec<String>, _) =
        said.lines().map(str::to_owned).partition(|line| candidates.contains(&line));
    let families = plan.named_families.iter().chain(plan.components.values().flat_map(|it| &it.families));
    let mut missing = IndexSet::new();
    for family in families {
        let lacking: Vec<&str> = family.targets.iter().filter(|it| !targets.contains(it)).map(String::as_str).collect();
        missing.extend(
            (!lacking.is_empty()).then(|| format!("{} (the selected family {})", lacking.join(", "), family.name)),
        );
    }
    missing.extend(installed.iter().filter(|it| !targets.contains(it)).map(|it| format!("{it} (an installed GPU)")));
    Ok(GpuTargets { component: name.to_owned(), targets, notes, missing: missing.into_iter().collect() })
}
