//! The checks of the ROCm base and of the toolchains that build it, made by the code that a build uses.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::{Checks, Intent, Level, Question, Verdict};
use crate::base::report::Report;
use crate::host::rocm::{Base, Search};
use crate::host::{builds, conda, rocm, toolchains};
use crate::model::plan::BaseChoice;
use crate::model::project::channels::Channel;

const USUAL_PLACE: &str = "/opt/rocm";

pub(super) fn start(checks: &mut Checks) {
    let plan = checks.question.intent.as_ref().map(|intent| &intent.plan);
    let wants_base = plan.is_none_or(|plan| builds(plan).any(|build| build.import.is_some()));
    let toolchains: IndexSet<String> = plan.into_iter().flat_map(builds).flat_map(|it| it.toolchain.clone()).collect();
    if wants_base || plan.is_some_and(|plan| plan.base == Some(BaseChoice::Source) && !toolchains.is_empty()) {
        checks.start("rocm", "ROCm base", base);
    }
    for name in toolchains {
        checks.start("toolchain", &name.clone(), move |question| toolchain(question, &name));
    }
    super::hip::start(checks);
}

/// What a build would have told its user.
#[derive(Default)]
struct Heard {
    notes: Mutex<Vec<String>>,
    warnings: Mutex<Vec<String>>,
}

impl Report for Heard {
    fn note(&self, message: &str) {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).push(message.replacen("ROCm base: ", "", 1));
    }
    fn warn(&self, message: &str) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }
}

pub(super) fn choose(question: &Question, report: &dyn Report) -> Result<Result<Base, String>> {
    let named = question.request.rocm_path.as_deref();
    let Some(Intent { project, plan, .. }) = &question.intent else {
        let has_variable = std::env::var_os("ROCM_PATH").is_some_and(|value| !value.is_empty());
        let usual = Some(Path::new(USUAL_PLACE)).filter(|place| !has_variable && place.is_dir());
        return Search::new(question.root(), Vec::new(), &Channel::default())?.choose(named.or(usual), report);
    };
    let libraries = builds(plan).flat_map(|build| &build.import).flat_map(|import| &import.libraries).collect();
    Search::new(&project.root, libraries, &plan.channel)?.only(plan.base).choose(named, report)
}

fn toolchain(question: &Question, name: &str) -> Result<Verdict> {
    let intent = question.intent.as_ref().context("there is no project")?;
    let environment = toolchains::environment(&intent.project, name)?;
    if environment.is_made() {
        return Ok(Verdict::ok(format!("{} in {}", environment.packages.join(" "), environment.prefix.display())));
    }
    let remedy = conda::program().map_or_else(|lack| format!("{lack}, then "), |_| String::new());
    let remedy = remedy + "build with --install-deps, which takes it from conda-forge";
    Ok(Verdict::new(Level::Warning, "not fetched; needed unless a cache has all that it builds", remedy))
}

fn base(question: &Question) -> Result<Verdict> {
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
        Ok(Err(reason)) => return Ok(Verdict::new(level, reason, remedy)),
        Err(error) => {
            let (fault, remedy) = split(&format!("{error:#}"), "\n  ");
            return Ok(Verdict::new(Level::Problem, fault, remedy));
        }
    }
    let [chosen, doubt] =
        [heard.notes, heard.warnings].map(|said| said.into_inner().unwrap_or_else(PoisonError::into_inner).join("; "));
    Ok(match &question.intent {
        None => Verdict::ok(chosen.replace(" (from --rocm-path)", "")),
        Some(intent) if doubt.is_empty() => {
            Verdict::ok(format!("{chosen}; it suits channel `{}`", intent.plan.channel.name))
        }
        Some(_) => {
            let (doubt, remedy) = split(&doubt, "; ");
            Verdict::new(Level::Warning, format!("{chosen}; {doubt}"), remedy)
        }
    })
}
