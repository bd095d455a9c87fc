//! `explain`, `shell` and `doctor`: the commands that prepare as `build` does, and build nothing.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::Setup;
use super::doctor::{self, Finding, Intent, Question};
use super::setup::Planned;
use crate::base::report::{Report, Silent};
use crate::engine::{Explanation, Session};

fn look_at<T>(
    setup: &Setup,
    component: &str,
    report: &dyn Report,
    look: impl FnOnce(&Session) -> Result<T>,
) -> Result<T> {
    let mut planned = setup.planned(super::plan(setup)?, Some(component), report)?;
    let host = setup.check_host(&mut planned.plan, &Silent)?;
    let fetched = crate::sources::fetch(&setup.project, &planned.plan, &setup.fetch, report)?;
    look(&setup.start(&planned, &host, fetched, report)?)
}

/// Why a build of `setup` would build `component` or its dependencies again, for each of their units.
pub fn explain(setup: &Setup, component: &str, report: &dyn Report) -> Result<Vec<Explanation>> {
    look_at(setup, component, report, |session| session.explain())
}

/// Runs `command` in the build folder of one `unit` of `component`, by default the first, as its tools are run.
pub fn shell(
    setup: &Setup,
    component: &str,
    unit: Option<&String>,
    command: &[OsString],
    report: &dyn Report,
) -> Result<ExitCode> {
    look_at(setup, component, report, |session| session.enter(component, unit, command))
}

/// What stands between this machine and a build of `setup`. `timeout` is for each check.
pub fn doctor(setup: Setup, timeout: Duration) -> Result<Vec<Finding>> {
    let planned = super::plan(&setup).and_then(|plan| setup.planned(plan, None, &Silent));
    let planned = planned.and_then(|planned| planned.plan.check_recipes(&setup.project).map(|()| planned));
    let question = Question { intent: None, request: setup.host, jobs: setup.options.jobs, timeout };
    let Planned { plan, layout, .. } = match planned {
        Ok(planned) => planned,
        Err(error) => return doctor::without_project(error, question, &Silent),
    };
    let question = Question { intent: Some(Intent { project: setup.project, plan, layout }), ..question };
    doctor::examine_for(question, setup.sealed.then_some(setup.default_lock))
}
