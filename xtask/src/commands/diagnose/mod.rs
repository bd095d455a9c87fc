//! The commands that test a tree or the machine.

mod doctor;
mod test;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::global::Global;
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Command {
    /// Run smoke tests, and on request a DejaGnu suite, on dist or an installed prefix
    Test(Box<test::Args>),
    /// Check this machine for building and debugging, and say how to mend what is wrong
    Doctor(Box<doctor::Args>),
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<ExitCode> {
        let is_well = match self {
            Command::Test(args) => test::run(*args, global, ui)?,
            Command::Doctor(args) => doctor::run(*args, global, ui)?,
        };
        Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
