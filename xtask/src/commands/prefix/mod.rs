//! The commands that work on an installed prefix.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::global::Global;
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _global: &Global, _ui: &Ui) -> Result<ExitCode> {
        match self {}
    }
}
