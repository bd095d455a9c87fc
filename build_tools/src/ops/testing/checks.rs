//! Reports the projects' own tests, which `build --check` has run, as `test` reports its own.

use std::path::Path;

use anyhow::Result;

use super::{Case, Outcome, Results, Run, junit};
use crate::base::files;
use crate::base::parallel::locked;
use crate::engine::Session;

/// `None` without `--check`. A component that the build did not get to is listed as skipped.
pub fn conclude(session: &Session, junit: Option<&Path>) -> Result<Option<Results>> {
    let Some(checks) = &session.checks else { return Ok(None) };
    let (mut checks, mut runs) = (std::mem::take(&mut *locked(checks)), Vec::new());
    checks.sort_by(|a, b| a.label.cmp(&b.label));
    for (name, component) in &session.plan.components {
        let before = runs.len();
        for check in checks.extract_if(.., |it| it.component == *name) {
            let mut run = Run::new(name, "check", Some(check.label.as_str()).filter(|it| !it.is_empty()), None);
            (run.attempts, run.seconds) = (check.log.is_some().into(), check.seconds);
            run.log = check.log.map(|log| log.display().to_string());
            run.set_cases(check.cases);
            runs.push(run);
        }
        if runs.len() == before {
            let why = if component.builds.is_empty() { "it comes from a store" } else { "it was not built" };
            let mut run = Run::new(name, "check", None, None);
            run.set_cases(vec![Case::whole(Outcome::Skipped, why.to_owned())]);
            runs.push(run);
        }
    }
    let results = Results::new(&session.layout.dist(session.project), runs);
    junit.iter().try_for_each(|file| files::write(file, junit::document(&results)))?;
    Ok(Some(results))
}
