//! A module per command.

mod artifact;
mod build;
mod cache;
mod ci;
mod clean;
mod diagnose;
mod explain;
mod fetch;
mod manifest;
mod mirror;
mod patches;
mod pin;
mod plan;
mod prefix;
mod python;
mod setup;
mod shell;
mod status;
mod transfer;

use std::process::ExitCode;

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
    Build(Box<build::Args>),
    /// Say which inputs of a component changed since it was last built
    Explain(explain::Args),
    /// Open a shell, or run a command, in a component's build environment
    Shell(shell::Args),
    /// Remove what builds made, but no sources
    Clean(clean::Args),
    /// Show or shrink the cache of finished stages
    Cache(cache::Args),
    /// Show whether Pythons can be embedded
    Python(python::Args),
    /// Split, pack, unpack and compare artifacts in TheRock's format
    Artifact(artifact::Args),
    #[command(flatten)]
    Prefix(prefix::Command),
    #[command(flatten)]
    Diagnose(diagnose::Command),
    #[command(flatten)]
    Transfer(transfer::Command),
    #[command(flatten)]
    Ci(ci::Command),
    #[command(flatten)]
    Setup(setup::Command),
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<ExitCode> {
        let done = match self {
            Command::Artifact(args) => artifact::run(args, global, ui),
            Command::Build(args) => build::run(*args, global, ui),
            Command::Cache(args) => cache::run(args, ui),
            Command::Clean(args) => clean::run(args, global, ui),
            Command::Explain(args) => explain::run(args, global, ui),
            Command::Shell(args) => return shell::run(args, global, ui),
            Command::Python(args) => python::run(args, ui),
            Command::Fetch(args) => fetch::run(args, global, ui),
            Command::Status(args) => status::run(args, global, ui),
            Command::Pin(args) => pin::run(args, global, ui),
            Command::Patches(args) => patches::run(args, global, ui),
            Command::Mirror(args) => mirror::run(args, global, ui),
            Command::Manifest(args) => manifest::run(args, global, ui),
            Command::Plan(args) => plan::run(args, global, ui),
            Command::Prefix(command) => return command.run(global, ui),
            Command::Diagnose(command) => return command.run(global, ui),
            Command::Transfer(command) => return command.run(global, ui),
            Command::Ci(command) => return command.run(global, ui),
            Command::Setup(command) => return command.run(global, ui),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
