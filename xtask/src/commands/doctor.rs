//! `doctor` and `python`, which examine the machine.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use build_tools::ops;
use build_tools::ops::doctor::{Finding, Level, Question, without_project};
use serde_json::json;

use crate::flags::{Global, Settings};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright doctor --debug-tools --sources debian")]
pub struct DoctorArgs {
    /// Give up on a check after this long
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    timeout: NonZeroU32,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn doctor(args: DoctorArgs, global: &Global, ui: &Ui) -> Result<ExitCode> {
    let timeout = Duration::from_secs(args.timeout.get().into());
    let (request, jobs) = (args.settings.request(global), global.asked_jobs());
    let findings = match global.setup().and_then(|setup| args.settings.apply(setup, global)) {
        Ok(setup) => ops::doctor(setup, timeout)?,
        Err(error) => without_project(error, Question { intent: None, request, jobs, timeout }, ui)?,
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
    Ok(ExitCode::from(u8::from(problems > 0)))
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

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright python python3.12 ~/.pyenv/versions/3.13.0/bin/python")]
pub struct PythonArgs {
    /// Interpreters, as paths or names on the PATH [default: python3]
    #[arg(value_name = "EXE")]
    executables: Vec<PathBuf>,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
}

pub fn python(args: PythonArgs, ui: &Ui) -> Result<()> {
    let verdicts = ops::python(&args.executables)?;
    let mut objects = Vec::new();
    for verdict in &verdicts {
        let (executable, python) = (verdict.executable.to_string_lossy(), verdict.python.as_ref().ok());
        let reason = match &verdict.python {
            Ok(python) => format!("a program links against {} and runs", python.libpython.display()),
            Err(reason) => reason.clone(),
        };
        let (variant, libpython) = python.map(|it| (it.variant.as_str(), it.libpython.to_string_lossy())).unzip();
        if !args.json {
            ui.result(&format!("{executable}: {}: {reason}", variant.unwrap_or("cannot be embedded")))?;
        }
        objects.push(json!({ "executable": executable, "variant": variant, "libpython": libpython, "reason": reason }));
    }
    if args.json {
        ui.json(&objects)?;
    }
    ensure!(
        args.executables.is_empty() || verdicts.iter().all(|verdict| verdict.python.is_ok()),
        "not every Python can be embedded; one needs its headers and a shared libpython (--enable-shared)"
    );
    Ok(())
}
