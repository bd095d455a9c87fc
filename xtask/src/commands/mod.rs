//! A module per command.

mod artifact;
mod build;
mod fetch;
mod plan;
mod python;

use anyhow::Result;
use clap::Subcommand;

use crate::global::Global;
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Command {
    /// Show what a selection builds, skips and fetches
    Plan(plan::Args),
    /// Put a selection's sources at their pins, patched
    Fetch(fetch::Args),
    /// Fetch what is missing, build, pack, and merge into the dist folder
    Build(build::Args),
    /// Show whether Pythons can be embedded
    Python(python::Args),
    /// Split, pack, unpack and compare artifacts in TheRock's format
    Artifact(artifact::Args),
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<()> {
        match self {
            Command::Artifact(args) => artifact::run(args, global, ui),
            Command::Build(args) => build::run(args, global, ui),
            Command::Python(args) => python::run(args, ui),
            Command::Fetch(args) => fetch::run(args, global, ui),
            Command::Plan(args) => plan::run(args, global, ui),
        }
    }
}
