//! The commands that set up a project or a shell.

mod completions;
mod init;
mod man;
mod settings;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::global::Global;
use crate::ui::Ui;

const RECIPE_SCHEMA: &str = include_str!("../../../../features/recipe.schema.json");

#[derive(Subcommand)]
pub enum Command {
    /// Write the debug-tools project, or a small example, into a folder
    Init(init::Args),
    /// Show the options that a command would get, and where each comes from
    Settings(settings::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Print or write the man pages
    Man(man::Args),
    /// Print the JSON Schema of recipes, for editors and validators
    #[command(after_help = "Example:\n  rockwright schema > recipe.schema.json")]
    Schema,
}

impl Command {
    pub fn run(self, _global: &Global, ui: &Ui) -> Result<ExitCode> {
        let done = match self {
            Command::Init(args) => init::run(args, ui),
            Command::Settings(args) => settings::run(args, ui),
            Command::Completions(args) => completions::run(args, ui),
            Command::Man(args) => man::run(args, ui),
            Command::Schema => ui.result(RECIPE_SCHEMA.trim_end()),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
