//! The command line: flags in, library calls, output.

mod build_flags;
mod cli;
mod commands;
mod fetch_flags;
mod global;
mod last_build;
mod plan_flags;
mod select;
mod settings;
mod source_set_flags;
mod store_flags;
mod ui;

use std::process::ExitCode;

use anyhow::Result;
use build_tools::names::UsageError;
use build_tools::process;

use cli::Cli;
use global::Global;
use settings::CommandLine;
use ui::Ui;

fn main() -> ExitCode {
    if let Some(code) = build_tools::build::play_part() {
        return code;
    }
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => return fail(&error, &Ui::new(&Global::default())),
    };
    let ui = Ui::new(&cli.global);
    run(cli, &ui).unwrap_or_else(|error| fail(&error, &ui))
}

fn parse() -> Result<Cli> {
    Ok(CommandLine::complete(std::env::args_os().collect())?.parse()?)
}

fn run(cli: Cli, ui: &Ui) -> Result<ExitCode> {
    process::catch_interrupts()?;
    cli.command.run(&cli.global, ui)
}

fn fail(error: &anyhow::Error, ui: &Ui) -> ExitCode {
    if let Some(help_or_usage) = error.downcast_ref::<clap::Error>() {
        help_or_usage.exit();
    }
    // Whatever failed after an interrupt, the interrupt is the cause.
    if let Err(interrupted) = process::check_interrupt() {
        ui.error(&interrupted.to_string());
        return ExitCode::from(128 + interrupted.signal as u8);
    }
    ui.error(&format!("{error:#}"));
    ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
}
