//! The commands that write to a store.

mod copy;
mod push;

use std::process::ExitCode;

use anyhow::Result;
use build_tools::package;
use build_tools::project::topology::Platform;
use build_tools::report::Report;
use build_tools::size;
use build_tools::store::{Store, therock};
use clap::Subcommand;
use serde_json::json;

use crate::global::Global;
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Command {
    /// Publish the build folder's artifacts to a store
    Push(push::Args),
    /// Copy artifacts from one store or run to another
    Copy(copy::Args),
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<ExitCode> {
        let done = match self {
            Command::Push(args) => push::run(args, global, ui),
            Command::Copy(args) => copy::run(args, global, ui),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
struct Destination {
    /// The store to write to: a folder or s3://BUCKET/PREFIX
    #[arg(long, value_name = "STORE")]
    to: String,
    /// Write under <ID>-<platform>/
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// The platform in a run's prefix [default: this one]
    #[arg(long, value_parser = ["linux", "windows"], ignore_case = true)]
    platform: Option<String>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl Destination {
    fn open_run(&self, location: &str, run_id: Option<&str>, global: &Global) -> Result<Store> {
        let platform = self.platform.clone().unwrap_or_else(|| Platform::HOST.to_string());
        therock::run(Store::open(location, global.offline)?, run_id, &platform)
    }

    fn open(&self, global: &Global) -> Result<Store> {
        let store = self.open_run(&self.to, self.run_id.as_deref(), global)?;
        store.check_writable().map(|()| store)
    }

    fn publish(&self, from: &Store, to: &Store, names: &[String], ui: &Ui) -> Result<()> {
        let names = build_tools::names::split_choice("component", names)?;
        let artifacts = package::publish(from, to, &names, ui)?;
        let added = artifacts.iter().filter(|artifact| artifact.added).count();
        let bytes = size::text(artifacts.iter().map(|artifact| artifact.bytes).sum());
        ui.note(&format!("{added} added ({bytes}), {} already there; the store is {to}", artifacts.len() - added));
        if self.json { ui.json(&json!({ "store": to.location(), "artifacts": artifacts })) } else { Ok(()) }
    }
}
