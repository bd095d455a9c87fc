//! The command line: flags in, library calls, output.

mod allocator;
mod cli;
mod commands;
mod flags;
mod settings;
mod ui;

use std::process::ExitCode;

use build_tools::ops::frontend::names::UsageError;
use build_tools::ops::frontend::{catch_interrupts, check_interrupt};
use flags::Global;
use settings::CommandLine;
use ui::Ui;

fn main() -> ExitCode {
    if let Some(code) = build_tools::ops::play_part() {
        return code;
    }
    let cli = match CommandLine::complete(std::env::args_os().collect()).and_then(|mut line| Ok(line.parse()?)) {
        Ok(cli) => cli,
        Err(error) => return fail(&error, &Ui::new(&Global::default())),
    };
    let ui = Ui::new(&cli.global);
    catch_interrupts().and_then(|()| cli.command.run(&cli.global, &ui)).unwrap_or_else(|error| fail(&error, &ui))
}

fn fail(error: &anyhow::Error, ui: &Ui) -> ExitCode {
    if let Some(help_or_usage) = error.downcast_ref::<clap::Error>() {
        help_or_usage.exit();
    }
    // Whatever failed after an interrupt, the interrupt is the cause.
    if let Err(interrupted) = check_interrupt() {
        ui.error(&interrupted.to_string());
        return ExitCode::from(128 + interrupted.signal as u8);
    }
    ui.error(&format!("{error:#}"));
    ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
}
