//! A module per command.

mod artifact;
mod fetch;
mod plan;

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
    /// Split, pack, unpack and compare artifacts in TheRock's format
    Artifact(artifact::Args),
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<()> {
        match self {
            Command::Artifact(args) => artifact::run(args, global, ui),
            Command::Fetch(args) => fetch::run(args, global, ui),
            Command::Plan(args) => plan::run(args, global, ui),
        }
    }
}
