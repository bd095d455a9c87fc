//! The checks of the ROCm base, its toolchains, the HIP compiler and the debugger, made by the code that a build uses.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::{Checks, Finding, Intent, Level, Question};
use crate::base::parallel::locked;
use crate::base::report::{Report, Silent};
use crate::host::hip::{self, Hip};
use crate::host::probes::Probes;
use crate::host::rocm::{Base, Search};
use crate::host::{builds, conda, rocm, toolchains};
use crate::model::plan::BaseChoice;
use crate::model::project::channels::Channel;
use crate::ops::gpu_targets;
use crate::outputs;

const USUAL_PLACE: &str = "/opt/rocm";

pub(super) fn start(checks: &mut Checks) {
    let question = checks.question.clone();
    let Some(Intent { project, plan, .. }) = &question.intent else { return checks.start("rocm", "ROCm base", base) };
    let toolchains: IndexSet<String> = builds(plan).flat_map(|it| it.toolchain.clone()).collect();
    let builds_base = plan.base == Some(BaseChoice::Source) && !toolchains.is_empty();
    if builds_base || builds(plan).any(|build| build.import.is_some()) {
        checks.start("rocm", "ROCm base", base);
    }
    for name in toolchains {
        checks.start("toolchain", &name.clone(), move |question| toolchain(question, &name));
    }
    if builds(plan).any(|build| build.hip) {
        checks.start("rocm", "hipcc", hip);
    }
    for name in plan.components.keys().filter(|name| gpu_targets::can_ask(project, name)) {
        let component = name.clone();
        checks.start("debugger", name, move |question| debugger(question, &component));
    }
}

/// What a build would have told its user.
#[derive(Default)]
struct Heard {
    notes: Mutex<Vec<String>>,
    warnings: Mutex<Vec<String>>,
}

impl Report for Heard {
    fn note(&self, message: &str) {
        locked(&self.notes).push(message.replacen("ROCm base: ", "", 1));
    }
    fn warn(&self, message: &str) {
        locked(&self.warnings).push(message.to_owned());
    }
}

fn choose(question: &Question, report: &dyn Report) -> Result<Result<Base, String>> {
    let named = question.request.rocm_path.as_deref();
    let Some(Intent { project, plan, .. }) = &question.intent else {
        let usual = Some(Path::new(USUAL_PLACE)).filter(|place| rocm::path_variable().is_none() && place.is_dir());
        return Search::new(question.root(), Vec::new(), &Channel::default())?.choose(named.or(usual), report);
    };
    let libraries = builds(plan).flat_map(|build| &build.import).flat_map(|import| &import.libraries).collect();
    Search::new(&project.root, libraries, &plan.channel)?.only(plan.base).choose(named, report)
}

fn toolchain(question: &Question, name: &str) -> Result<Finding> {
    let intent = question.intent.as_ref().context("there is no project")?;
    let environment = toolchains::environment(&intent.project, name)?;
    if environment.is_made() {
        return Ok(Finding::ok(format!("{} in {}", environment.packages.join(" "), environment.prefix.display())));
    }
    let remedy = conda::program().map_or_else(|lack| format!("{lack}, then "), |_| String::new());
    let remedy = remedy + "build with --install-deps, which takes it from conda-forge";
    Ok(Finding::new(Level::Warning, "not fetched; needed unless a cache has all that it builds", remedy))
}

fn base(question: &Question) -> Result<Finding> {
    let heard = Heard::default();
    let level = if question.intent.is_some() { Level::Problem } else { Level::Note };
    let remedy = "name one with --rocm-path, or build with --install-deps, which takes one from conda-forge";
    let split = |text: &str, separator: &str| match text.rsplit_once(separator) {
        Some((fault, remedy)) => (fault.to_owned(), remedy.to_owned()),
        None => (text.to_owned(), remedy.to_owned()),
    };
    let chosen = match question.intent.as_ref().filter(|intent| intent.plan.base == Some(BaseChoice::Source)) {
        Some(intent) => rocm::announce_source_base(&intent.project, &intent.plan, &heard).map(Ok),
        None => choose(question, &heard).map(|found| found.map(drop)),
    };
    match chosen {
        Ok(Ok(())) => {}
        Ok(Err(reason)) => return Ok(Finding::new(level, reason, remedy)),
        Err(error) => {
            let (fault, remedy) = split(&format!("{error:#}"), "\n  ");
            return Ok(Finding::new(Level::Problem, fault, remedy));
        }
    }
    let [chosen, doubt] =
        [heard.notes, heard.warnings].map(|said| said.into_inner().unwrap_or_else(PoisonError::into_inner).join("; "));
    Ok(match &question.intent {
        None => Finding::ok(chosen.replace(" (from --rocm-path)", "")),
        Some(intent) if doubt.is_empty() && intent.plan.channel.name.is_empty() => Finding::ok(chosen),
        Some(intent) if doubt.is_empty() => {
            Finding::ok(format!("{chosen}; it suits channel `{}`", intent.plan.channel.name))
        }
        Some(_) => {
            let (doubt, remedy) = split(&doubt, "; ");
            Finding::new(Level::Warning, format!("{chosen}; {doubt}"), remedy)
        }
    })
}

fn hip(question: &Question) -> Result<Finding> {
    let base = choose(question, &Silent).ok().and_then(Result::ok);
    let probes = Probes::open()?;
    let components = question.intent.iter().flat_map(|intent| &intent.plan.components);
    let users: Vec<_> = components.filter(|(_, it)| it.builds.values().any(|build| build.recipe.hip)).collect();
    let level = if users.iter().any(|(_, component)| component.named) { Level::Problem } else { Level::Warning };
    let names = users.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let Some(mut hip) = Hip::find(base.as_ref().map(|base| base.prefix.as_path()), &probes)? else {
        return Ok(Finding::new(level, format!("not found, so {names} cannot be built"), hip::REMEDY));
    };
    let families = users.iter().flat_map(|(_, component)| &component.families);
    let targets: BTreeSet<&String> = families.flat_map(|family| &family.targets).collect();
    let mut refused = Vec::new();
    for target in targets {
        if hip.obstacle(target, &probes)?.is_some() {
            refused.push(target.as_str());
        }
    }
    let path = hip.hipcc.display();
    if refused.is_empty() {
        return Ok(Finding::ok(format!("{path} builds for every selected target")));
    }
    let message = format!("{path} cannot build {names} for {}", refused.join(", "));
    Ok(Finding::new(level, message, "use a newer HIP compiler, or choose other targets with --amdgpu-families"))
}

/// Asks the one in `dist` which GPU targets it can disassemble.
fn debugger(question: &Question, name: &str) -> Result<Finding> {
    let Intent { project, plan, layout } = question.intent.as_ref().context("there is no project")?;
    if !outputs::dist_components(project, layout)?.iter().any(|built| built == name) {
        let message = "not built yet, so its GPU targets are not known";
        return Ok(Finding::new(Level::Note, message, format!("build {name}")));
    }
    let answer = gpu_targets::ask(project, plan, name, &layout.dist(project), None)?;
    Ok(match answer.shortfall() {
        Some(text) => Finding::new(Level::Warning, format!("{}\n{text}", answer.summary()), gpu_targets::REMEDY),
        None => Finding::ok(answer.summary()),
    })
}
