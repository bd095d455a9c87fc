//! The check of the HIP compiler, made by the code that a build uses.

use anyhow::Result;

use super::rocm::choose;
use super::{Checks, Level, Question, Verdict};
use crate::base::report::Silent;
use crate::host::builds;
use crate::host::hip::{Hip, REMEDY};
use crate::host::probes::Probes;

pub(super) fn start(checks: &mut Checks) {
    if checks.question.intent.as_ref().is_some_and(|intent| builds(&intent.plan).any(|build| build.hip)) {
        checks.start("rocm", "hipcc", hip);
    }
}

fn hip(question: &Question) -> Result<Verdict> {
    let base = choose(question, &Silent).ok().and_then(Result::ok);
    let probes = Probes::open()?;
    let components = question.intent.iter().flat_map(|intent| &intent.plan.components);
    let users: Vec<_> = components.filter(|(_, it)| it.builds.values().any(|build| build.recipe.hip)).collect();
    let level = if users.iter().any(|(_, component)| component.named) { Level::Problem } else { Level::Warning };
    let names = users.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let Some(mut hip) = Hip::find(base.as_ref().map(|base| base.prefix.as_path()), &probes)? else {
        return Ok(Verdict::new(level, format!("not found, so {names} cannot be built"), REMEDY));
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
    Ok(Verdict::new(level, message, "use a newer HIP compiler, or choose other targets with --amdgpu-families"))
}
