//! The commands that work on an installed prefix.

mod install;
mod owns;
mod remove;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use build_tools::prefix::{Options, Source, Tally};
use build_tools::project::topology::Platform;
use clap::Subcommand;

use crate::global::Global;
use crate::store_flags::{Supply, SupplyFlags};
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Command {
    /// Install, add to or upgrade a prefix from a store or a release tarball
    Install(Box<install::Args>),
    /// Check a prefix's files, libraries and builds, and repair it
    Verify(verify::Args),
    /// Name the artifact that a file belongs to
    Owns(owns::Args),
    /// Undo the last change to a prefix
    Rollback(remove::RollbackArgs),
    /// Remove what was installed into a prefix, and nothing else
    Uninstall(remove::UninstallArgs),
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<ExitCode> {
        let done = match self {
            Command::Install(args) => install::run(*args, global, ui),
            Command::Verify(args) => verify::run(args, global, ui),
            Command::Owns(args) => owns::run(args, global, ui),
            Command::Rollback(args) => remove::rollback(args, global, ui),
            Command::Uninstall(args) => remove::uninstall(args, ui),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}

fn source(
    flags: &SupplyFlags,
    platform: Platform,
    families: &[String],
    global: &Global,
    ui: &Ui,
) -> Result<Option<Source>> {
    Ok(flags.open(platform, families, global, ui)?.map(|supply| match supply {
        Supply::Artifacts(store) => Source::Store(store.into()),
        Supply::Tarball(path) => Source::Tarball(path),
    }))
}

fn options(force: bool, global: &Global) -> Options {
    Options { force, offline: global.offline, threads: global.jobs() }
}

fn tally_text(Tally { written, removed }: Tally) -> String {
    format!("files written: {written}, removed: {removed}")
}
