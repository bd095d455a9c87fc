//! The command line: flags in, library calls, output.

mod allocator;
mod cli;
mod commands;
mod flags;
#[cfg(test)]
mod reference;
mod settings;
mod ui;

use std::io::{Error, ErrorKind};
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
    let words = Vec::from_iter(std::env::args_os());
    let cli = match CommandLine::complete(words.clone()).and_then(|mut line| Ok(line.parse()?)) {
        Ok(cli) => cli,
        Err(error) => {
            let status = fail(&error, &Ui::new(&Global::default()));
            return commands::status_of_refusal(&words).unwrap_or(status);
        }
    };
    let ui = Ui::new(&cli.global);
    catch_interrupts().and_then(|()| cli.command.run(&cli.global, &ui)).unwrap_or_else(|error| fail(&error, &ui))
}

fn fail(error: &anyhow::Error, ui: &Ui) -> ExitCode {
    if let Some(help_or_usage) = error.downcast_ref::<clap::Error>() {
        let _ = help_or_usage.print();
        return ExitCode::from(help_or_usage.exit_code() as u8);
    }
    // Whatever failed after an interrupt, the interrupt is the cause.
    if let Err(interrupted) = check_interrupt() {
        ui.error(&interrupted.to_string());
        return ExitCode::from(128 + interrupted.signal as u8);
    }
    let lacks_memory = error.root_cause().downcast_ref().is_some_and(|it: &Error| it.kind() == ErrorKind::OutOfMemory);
    let remedy = if lacks_memory { "\n  lower -j, or raise this user's limit on memory" } else { "" };
    ui.error(&format!("{error:#}{remedy}"));
    ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
}
