//! A failed step's compile errors: finding those that make stopped short of, and showing them.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Error;

use super::diagnostics::{counted, excerpt};
use super::failure::{StepFailed, shown};
use super::paths::diagnostics_of;
use crate::base::process::trace;
use crate::engine::build_env::BuildEnv;
use crate::engine::folder;

/// How long a developer may be kept waiting for the errors of other files.
const PATIENCE: Duration = Duration::from_secs(10);

/// make starts nothing new after an error. If other files are `untried`, or any may be, it runs once more and keeps going.
/// The first run does not, because a rule may expect a part of it to fail.
pub fn seek_more(env: &BuildEnv, mut error: Error, untried: Option<&BTreeSet<String>>) -> Error {
    let job = env.unit.job;
    let Some(failed) = error.downcast_mut::<StepFailed>().filter(|it| it.is_of_source && !it.spoils_folder) else {
        return error;
    };
    let named = diagnostics_of(env, &failed.step).into_iter().filter(|it| it.is_error).flat_map(|it| it.files);
    let tried = BTreeSet::from_iter(env.observer.compilations().into_keys().chain(named));
    let is_worth_it = untried.is_none_or(|untried| !untried.is_subset(&tried))
        && trace::obstacle().is_none()
        && job.is_edited().unwrap_or(false);
    if let Some(command) = job.builder.keep_going(env).ok().flatten().filter(|_| is_worth_it) {
        let again = env.run_at_most(&failed.step, command, PATIENCE);
        failed.spoils_folder = again.is_err_and(|error| folder::spoils_folder(env, &error));
    }
    error
}

/// Gives `error` back.
pub fn show(env: &BuildEnv, error: Error) -> Error {
    let Some(StepFailed { step, .. }) = error.downcast_ref() else { return error };
    let (job, mut all) = (env.unit.job, diagnostics_of(env, step));
    let errors = all.iter().filter(|it| it.is_error).count();
    if errors > 0 {
        let is_edited = job.is_edited().unwrap_or(false);
        all.retain(|it| it.is_error || (is_edited && !it.files.is_empty()));
        let (text, count) = excerpt(&all);
        let (errors, warnings) = (counted(errors, "error"), counted(all.len() - errors, "warning"));
        let rest = if count < all.len() {
            format!("; {count} are shown, and all are in {}", shown(&env.log(step)))
        } else {
            String::new()
        };
        let warnings = if warnings.starts_with('0') { String::new() } else { format!(" and {warnings}") };
        job.session.report.diagnostics(&format!("{text}\n{}: {errors}{warnings}{rest}", env.unit.task()));
    }
    error
}
