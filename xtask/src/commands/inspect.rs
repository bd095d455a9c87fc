//! `explain` and `shell`, which take the settings of the build folder's last build unless they are given any.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use build_tools::ops::frontend::{names, shell_line};
use build_tools::ops::{self, BaseChoice, LastBuild, Outcome, Report, Setup};
use clap::FromArgMatches;
use serde_json::json;

use super::Command;
use crate::cli;
use crate::flags::{Global, Settings};
use crate::settings::{self, CommandLine};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "With no settings, those of the last build apply.\n\nExample:\n  rockwright explain rocgdb")]
pub struct ExplainArgs {
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn explain(args: ExplainArgs, global: &Global, ui: &Ui) -> Result<()> {
    let (name, setup) = subject(&args.settings, global, ui)?;
    let mut explanations = ops::explain(&setup, &name, ui)?;
    explanations.retain(|it| it.component == name || it.next != Outcome::Fresh);
    if args.json {
        return ui.json(&json!({ "units": explanations }));
    }
    let waits = explanations.iter().any(|it| it.component != name);
    for it in explanations {
        let state = match it.next {
            Outcome::Fresh if waits => "is up to date, unless a dependency above comes out differently",
            Outcome::Fresh => "is up to date",
            Outcome::Restored => "will be restored from the cache:",
            Outcome::Built => "will be built:",
        };
        let last = it.last_reason.map(|reason| format!("\n  the last time: {reason}")).unwrap_or_default();
        ui.result(&format!("{} {state}{}{last}", it.task, names::bullet_list(&it.changes)))?;
    }
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "With no settings, those of the last build apply.\n\n\
                        Example:\n  rockwright shell rocgdb --unit gdb-pynone -- make -C gdb V=1")]
pub struct ShellArgs {
    /// Which of the component's builds, as progress lines name it [default: the first]
    #[arg(long)]
    unit: Option<String>,
    #[command(flatten)]
    settings: Settings,
    /// What to run [default: your shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn shell(mut args: ShellArgs, global: &Global, ui: &Ui) -> Result<ExitCode> {
    let (name, setup) = subject(&args.settings, global, ui)?;
    if args.command.is_empty() {
        let users = std::env::var_os(if cfg!(windows) { "COMSPEC" } else { "SHELL" }).unwrap_or("sh".into());
        args.command.push(if setup.sealed { "bash".into() } else { users });
    }
    ops::shell(&setup, &name, args.unit.as_ref(), &args.command, ui)
}

/// The one component, with the setup under which to look at it.
fn subject(settings: &Settings, global: &Global, ui: &Ui) -> Result<(String, Setup)> {
    let [name] = &settings.plan.select.components[..] else { bail!(names::usage("name one component")) };
    let setup = settings.apply(global.setup()?, global)?;
    let layout = global.layout(&setup.project)?;
    let Some(last) = LastBuild::in_folder(&layout)?.filter(|last| last.args.len() > 1) else {
        return Ok((name.clone(), setup));
    };
    if has_typed_settings()? {
        return Ok((name.clone(), setup));
    }
    ui.note(&format!("with the settings of: {}", shell_line(last.args.iter().skip(1))));
    Ok((name.clone(), as_last_built(setup, &last, global)?.0))
}

/// `setup` with the settings of the `last` build, and the only variant that it updated. Enters the folder that it ran in.
pub fn as_last_built(mut setup: Setup, last: &LastBuild, global: &Global) -> Result<(Setup, Option<String>)> {
    setup.build_dir = Some(global.layout(&setup.project)?.root);
    // A project that has moved has taken its relative paths along.
    let dir = if last.dir.is_dir() { &last.dir } else { &setup.project.root };
    std::env::set_current_dir(dir).with_context(|| format!("cannot enter {}", dir.display()))?;
    let mut line = CommandLine::complete(last.args.iter().map(Into::into).collect())?;
    let Command::Build(build) = line.parse()?.command else { return Ok((setup, None)) };
    setup = build.settings.apply(setup, global)?;
    setup.rocm_base = setup.rocm_base.or(last.on_source_base.then_some(BaseChoice::Source));
    Ok((setup, build.variant))
}

/// Those from variables and the settings file do not count: the last build's command line gets them too.
fn has_typed_settings() -> Result<bool> {
    let (_, matches) = settings::parse_so_far(&mut cli::grammar(), &Vec::from_iter(std::env::args_os()))?;
    let mut typed = Settings::from_arg_matches(&matches)?;
    typed.plan.select.components.clear();
    Ok(typed != Settings::default())
}
