//! Checks of the ROCm base and the HIP compiler, made by the code that a build uses.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::{Checks, Intent, Level, Question, Verdict};
use crate::host::builds;
use crate::host::hip::Hip;
use crate::host::probes::Probes;
use crate::host::rocm::{Base, Search};
use crate::project::channels::Channel;
use crate::report::{Report, Silent};

const USUAL_PLACE: &str = "/opt/rocm";

pub(super) fn start(checks: &mut Checks) {
    let plan = checks.question.intent.as_ref().map(|intent| &intent.plan);
    let wants_base = plan.is_none_or(|plan| builds(plan).any(|build| build.import.is_some()));
    let wants_hip = plan.is_some_and(|plan| builds(plan).any(|build| build.hip));
    if wants_base {
        checks.start("rocm", "ROCm base", base);
    }
    if wants_hip {
        checks.start("rocm", "hipcc", hip);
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
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).push(message.replacen("ROCm base: ", "", 1));
    }
    fn warn(&self, message: &str) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }
}

fn choose(question: &Question, report: &dyn Report) -> Result<Result<Base, String>> {
    let named = question.request.rocm_path.as_deref();
    let Some(Intent { project, plan, .. }) = &question.intent else {
        let has_variable = std::env::var_os("ROCM_PATH").is_some_and(|value| !value.is_empty());
        let usual = Some(Path::new(USUAL_PLACE)).filter(|place| !has_variable && place.is_dir());
        return Search::new(question.root(), Vec::new(), &Channel::default())?.choose(named.or(usual), report);
    };
    let libraries = builds(plan).flat_map(|build| &build.import).flat_map(|import| &import.libraries).collect();
    Search::new(&project.root, libraries, &plan.channel)?.choose(named, report)
}

fn base(question: &Question) -> Result<Verdict> {
    let heard = Heard::default();
    let level = if question.intent.is_some() { Level::Problem } else { Level::Note };
    let remedy = "name one with --rocm-path, or build with --install-deps, which takes one from conda-forge";
    let split = |text: &str, separator: &str| match text.rsplit_once(separator) {
        Some((fault, remedy)) => (fault.to_owned(), remedy.to_owned()),
        None => (text.to_owned(), remedy.to_owned()),
    };
    match choose(question, &heard) {
        Ok(Ok(_)) => {}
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

fn hip(question: &Question) -> Result<Verdict> {
    let base = choose(question, &Silent).ok().and_then(Result::ok);
    let probes = Probes::open()?;
    let components = question.intent.iter().flat_map(|intent| &intent.plan.components);
    let users: Vec<_> = components.filter(|(_, it)| it.builds.values().any(|build| build.recipe.hip)).collect();
    let level = if users.iter().any(|(_, component)| component.named) { Level::Problem } else { Level::Warning };
    let names = users.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let Some(mut hip) = Hip::find(base.as_ref().map(|base| base.prefix.as_path()), &probes)? else {
        return Ok(Verdict::new(level, format!("not found, so {names} cannot be built"), "put hipcc on the PATH"));
    };
    let families = users.iter().flat_map(|(_, component)| &component.families);
    let targets: std::collections::BTreeSet<&String> = families.flat_map(|family| &family.targets).collect();
    let mut refused = Vec::new();
    for target in targets {
        if hip.obstacle(target, &probes)?.is_some() {
            refused.push(target.as_str());
        }
    }
    let path = hip.hipcc.display();
    if refused.is_empty() {
        return Ok(Verdict::ok(format!("{path} builds for every selected target")));
    }
    let message = format!("{path} cannot build {names} for {}", refused.join(", "));
    Ok(Verdict::new(level, message, "use a newer hipcc, or choose other targets with --amdgpu-families"))
}
