//! Checks for `--sealed`, which stand in for those of the machine's compilers, tools and libraries.

use anyhow::Result;

use super::{Checks, Finding, Intent, Level, Question};
use crate::host::requirements::Catalogue;
use crate::host::sealed::{self, Isolation, Supply, Wanted, isolation};

pub(super) fn start(checks: &mut Checks, default_lock: &'static str) {
    checks.start("sealing", "isolation", move |question| kind(question, default_lock));
    checks.start("sealing", "toolchain", move |question| toolchain(question, default_lock));
    super::tools::start_git(checks);
}

fn wanted<'a>(question: &'a Question, default_lock: &str) -> Result<(&'a Intent, Wanted)> {
    sealed::ensure_possible()?;
    let intent = question.intent.as_ref().ok_or_else(|| anyhow::anyhow!("--sealed needs a project"))?;
    Ok((intent, Wanted::of(&intent.project, &intent.plan, &question.request, default_lock)?))
}

fn kind(question: &Question, default_lock: &str) -> Result<Finding> {
    let (found, obstacle) = wanted(question, default_lock)?.1.isolation()?;
    let text = format!("a build is {}", found.describe(&obstacle));
    Ok(match found {
        Isolation::Namespaces(_) => Finding::ok(text),
        Isolation::Filter => Finding::new(Level::Note, text, isolation::STRONGER),
    })
}

fn toolchain(question: &Question, default_lock: &str) -> Result<Finding> {
    let (intent, wanted) = wanted(question, default_lock)?;
    let programs = sealed::programs_needed(&intent.plan, &Catalogue::load(&intent.project.root)?)?;
    let tools = wanted.toolchain(wanted.isolation()?.0, Supply::default())?.tools;
    if !tools.is_made() {
        sealed::micromamba()?;
        return Ok(Finding::new(Level::Warning, "it is not fetched", "build with --sealed --install-deps"));
    }
    tools.ensure_has(&programs).map(|()| Finding::ok(format!("in {}", tools.prefix.display())))
}
