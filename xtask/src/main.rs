//! The command line: flags in, library calls, output.

mod build_flags;
mod commands;
mod fetch_flags;
mod global;
mod last_build;
mod select;
mod source_set_flags;
mod store_flags;
mod ui;

use std::process::ExitCode;

use anyhow::Result;
use build_tools::names::UsageError;
use build_tools::process;
use clap::Parser;

use global::Global;
use ui::Ui;

/// Fetches, builds and packages ROCm's debug tools, and other CMake and autotools projects.
#[derive(Parser)]
#[command(name = "rockwright", version)]
#[command(after_help = "Example:\n  rockwright build --debug-tools --sources debian --install-deps")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: Global,
}

fn main() -> ExitCode {
    if let Some(code) = build_tools::build::play_part() {
        return code;
    }
    let cli = Cli::parse();
    let ui = Ui::new(&cli.global);
    match run(cli, &ui) {
        Ok(code) => code,
        Err(error) => {
            // Whatever failed after an interrupt, the interrupt is the cause.
            if let Err(interrupted) = process::check_interrupt() {
                ui.error(&interrupted.to_string());
                return ExitCode::from(128 + interrupted.signal as u8);
            }
            ui.error(&format!("{error:#}"));
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

fn run(cli: Cli, ui: &Ui) -> Result<ExitCode> {
    process::catch_interrupts()?;
    cli.command.run(&cli.global, ui)
}
