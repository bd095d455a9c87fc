//! `doctor`

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use build_tools::diagnose::doctor::{self, Finding, Level, Question};
use build_tools::names::UsageError;
use build_tools::ops;
use build_tools::project::NoProject;
use build_tools::report::Report;
use serde_json::json;

use crate::build_flags::Settings;
use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright doctor --debug-tools --sources debian")]
pub struct Args {
    /// Give up on a check after this long
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    timeout: NonZeroU32,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

/// Tells whether there is no problem.
pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<bool> {
    let timeout = Duration::from_secs(args.timeout.get().into());
    let (request, jobs) = (args.settings.request(global), global.asked_jobs());
    let machine_only = || doctor::examine(Question { intent: None, request, jobs, timeout });
    let findings = match global.project().and_then(|project| args.settings.setup(project, global)) {
        Ok(setup) => ops::doctor(setup, timeout)?,
        Err(error) if error.is::<UsageError>() => return Err(error),
        Err(error) if error.downcast_ref::<NoProject>().is_some_and(|it| !it.was_named) => {
            ui.note("this is no project, so only the machine is checked; name one with --root to check for its build");
            machine_only()?
        }
        Err(error) => [Finding::broken_project(error)].into_iter().chain(machine_only()?).collect(),
    };

    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let (problems, warnings) = (count(Level::Problem), count(Level::Warning));
    if args.json {
        ui.json(&json!({ "problems": problems, "warnings": warnings, "findings": findings }))?;
    } else {
        let shown = findings.iter().filter(|finding| !global.quiet || finding.level >= Level::Warning);
        shown.map(text).try_for_each(|text| ui.result(&text))?;
        ui.result(&format!("problems: {problems}, warnings: {warnings}"))?;
    }
    Ok(problems == 0)
}

fn text(finding: &Finding) -> String {
    let level = match finding.level {
        Level::Ok => "ok",
        Level::Note => "note",
        Level::Warning => "warning",
        Level::Problem => "PROBLEM",
    };
    let remedy = finding.remedy.as_ref().map(|remedy| format!("\nremedy: {remedy}")).unwrap_or_default();
    format!("{level:9}{}: {}{remedy}", finding.name, finding.message).replace('\n', "\n           ")
}
