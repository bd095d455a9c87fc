//! `run`

use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result};
use build_tools::ops::frontend::names::UsageError;
use build_tools::ops::frontend::{check_interrupt, exit_code, shown};
use build_tools::ops::{self, BuildOptions, LastBuild, RunOptions};

use super::inspect::as_last_built;
use crate::flags::Global;
use crate::ui::Ui;

/// What `git bisect run` takes for "this commit cannot be tested", and for "stop".
const SKIP: u8 = 125;
const ABORT: u8 = 128;
const SIGINT: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "The settings of the last build apply.\n\nExample:\n  rockwright run rocgdb --version")]
pub struct RunArgs {
    /// Take dist as it is
    #[arg(long)]
    no_build: bool,
    /// Start the program in this GDB, which is told where the sources are
    #[arg(long, value_name = "COMMAND")]
    debugger: Option<String>,
    /// Exit as `git bisect run` needs: 125 if the build fails, and 1 however the program fails
    #[arg(long, conflicts_with = "no_build")]
    bisect: bool,
    /// A program of the tree, a path in the tree, or any other program; then its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: RunArgs, global: &Global, ui: &Ui) -> Result<ExitCode> {
    let (for_bisect, mut has_begun_to_build) = (args.bisect, false);
    match build_and_run(args, global, ui, &mut has_begun_to_build) {
        Ok(status) if for_bisect => Ok(verdict(status)),
        Err(error) if for_bisect && check_interrupt().is_ok() => {
            ui.error(&format!("{error:#}"));
            Ok(ExitCode::from(if has_begun_to_build && !error.is::<UsageError>() { SKIP } else { ABORT }))
        }
        other => other.map(exit_code),
    }
}

/// The status for a command line that cannot be run. git would take the usual one for a bad commit.
pub fn status_of_refusal(words: &[OsString]) -> Option<ExitCode> {
    let mut own = words.iter().skip_while(|word| *word != "run");
    own.any(|word| word == "--bisect").then_some(ExitCode::from(ABORT))
}

/// A crash is a bad commit, though git would stop at its status.
fn verdict(status: ExitStatus) -> ExitCode {
    let code = exit_code(status);
    if [0, SKIP, ABORT + SIGINT].map(ExitCode::from).contains(&code) { code } else { ExitCode::FAILURE }
}

fn build_and_run(args: RunArgs, global: &Global, ui: &Ui, has_begun_to_build: &mut bool) -> Result<ExitStatus> {
    let (mut setup, here) = (global.setup()?, std::env::current_dir()?);
    let layout = global.layout(&setup.project)?;
    if !args.no_build {
        let last = LastBuild::in_folder(&layout)?.filter(|last| last.args.len() > 1);
        let last = last.with_context(|| format!("no build has run in {}; run `build` first", shown(&layout.root)))?;
        last.check_variables()?;
        let mut options = BuildOptions::default();
        let variant;
        options.editors_dir = global.folder_of_profiles(&setup.project)?;
        (setup, variant) = as_last_built(setup, &last, global)?;
        (setup.options.only_variant, options.codec, options.command_line) = (variant, None, last.args);
        *has_begun_to_build = true;
        ops::build(&setup, &options, ui)?;
        std::env::set_current_dir(here)?;
    }
    let mut options = RunOptions::default();
    (options.command, options.debugger) = (args.command, args.debugger);
    ops::run(&setup.project, &layout, &options, ui)
}
