//! The commands for CI systems.

mod host_packages;
mod matrix;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::global::Global;
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Command {
    /// Cut a selection into CI jobs, as a GitHub Actions matrix
    Matrix(matrix::Args),
    /// List the distribution's packages that a selection's build needs, as for an image
    HostPackages(host_packages::Args),
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<ExitCode> {
        let done = match self {
            Command::Matrix(args) => matrix::run(args, global, ui),
            Command::HostPackages(args) => host_packages::run(args, global, ui),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
