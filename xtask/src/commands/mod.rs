//! A module per command.

mod artifact;
mod build;
mod fetch;
mod manifest;
mod mirror;
mod patches;
mod pin;
mod plan;
mod python;
mod status;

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
    /// Show how each source compares with its pin
    Status(status::Args),
    /// Move a source's pin, and apply its patches again
    Pin(pin::Args),
    /// Save a source's commits as patches
    Patches(patches::Args),
    /// Fill a folder with a selection's sources, for fetching offline
    Mirror(mirror::Args),
    /// Write TheRock's source manifest, or compare two
    Manifest(manifest::Args),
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
            Command::Status(args) => status::run(args, global, ui),
            Command::Pin(args) => pin::run(args, global, ui),
            Command::Patches(args) => patches::run(args, global, ui),
            Command::Mirror(args) => mirror::run(args, global, ui),
            Command::Manifest(args) => manifest::run(args, global, ui),
            Command::Plan(args) => plan::run(args, global, ui),
        }
    }
}
