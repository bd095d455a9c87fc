//! Asks the debugger in `dist` which GPU targets it can disassemble.

use anyhow::Result;

use super::{Checks, Intent, Level, Verdict};
use crate::ops::gpu_targets;
use crate::outputs;

pub(super) fn start(checks: &mut Checks) {
    let question = checks.question.clone();
    let Some(Intent { project, plan, .. }) = &question.intent else { return };
    for name in plan.components.keys().filter(|name| gpu_targets::can_ask(project, name)) {
        let name = name.clone();
        checks.start("debugger", &name.clone(), move |question| {
            question.intent.as_ref().map_or(Ok(Verdict::ok("")), |intent| targets(intent, &name))
        });
    }
}

fn targets(Intent { project, plan, layout }: &Intent, name: &str) -> Result<Verdict> {
    if !outputs::dist_components(project, layout)?.iter().any(|built| built == name) {
        return Ok(Verdict::new(
            Level::Note,
            "not built yet, so its GPU targets are not known",
            format!("build {name}"),
        ));
    }
    let answer = gpu_targets::ask(project, plan, name, &layout.dist(project), None)?;
    Ok(match answer.shortfall() {
        Some(text) => Verdict::new(Level::Warning, format!("{}\n{text}", answer.summary()), gpu_targets::REMEDY),
        None => Verdict::ok(answer.summary()),
    })
}
