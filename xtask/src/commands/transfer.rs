//! `push` and `copy`, which write to a store.

use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::Report;
use build_tools::ops::frontend::{names, size};
use build_tools::ops::store::{self, Keys, Published, Store};
use serde_json::json;

use crate::flags::{Global, platform_named};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright push --to s3://my-bucket/ci --run-id 42")]
pub struct PushArgs {
    /// Only these artifacts [default: all in the build folder]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    destination: Destination,
}

pub fn push(args: PushArgs, global: &Global, ui: &Ui) -> Result<()> {
    let to = args.destination.open(global)?;
    let names = names::split_choice("component", &args.names)?;
    let artifacts = store::push(&global.setup()?, &to, &names, args.destination.require_clean, ui)?;
    args.destination.summarize(&to, &artifacts, ui)
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rockwright copy amd-dbgapi --from s3://my-bucket/ci --from-run-id 41 --to s3://my-bucket/ci --run-id 42"
)]
pub struct CopyArgs {
    /// The artifacts to copy, in all their GPU families; their dependencies do not come along
    #[arg(value_name = "NAME", required = true, value_parser = has_name)]
    names: Vec<String>,
    /// The store to read: a folder, https://… or s3://…
    #[arg(long, value_name = "STORE")]
    from: String,
    /// Read under <ID>-<platform>/
    #[arg(long, value_name = "ID")]
    from_run_id: Option<String>,
    /// Copy only what this OpenSSH public key has signed; repeat for more keys
    #[arg(long, value_name = "FILE")]
    trust_key: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

/// An unset variable in a script must not mean everything.
fn has_name(list: &str) -> Result<String, &'static str> {
    names::split_list(list).next().map(|_| list.to_owned()).ok_or("name an artifact")
}

pub fn copy(args: CopyArgs, global: &Global, ui: &Ui) -> Result<()> {
    let from = args.destination.open_run(&args.from, args.from_run_id.as_deref(), global)?;
    let from = from.with_keys(Keys::load(None, &args.trust_key)?);
    let to = args.destination.open(global)?;
    let artifacts = store::copy(&from, &to, &names::split_lists(&args.names), args.destination.require_clean, ui)?;
    args.destination.summarize(&to, &artifacts, ui)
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
    /// Refuse artifacts that are dirty, incremental or unobserved, instead of warning
    #[arg(long)]
    require_clean: bool,
    /// Sign the records with this OpenSSH private key
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl Destination {
    fn open_run(&self, location: &str, run_id: Option<&str>, global: &Global) -> Result<Store> {
        store::open(location, run_id, platform_named(self.platform.as_deref()), global.offline)
    }

    fn open(&self, global: &Global) -> Result<Store> {
        let store = self.open_run(&self.to, self.run_id.as_deref(), global)?;
        store.check_writable()?;
        Ok(store.with_keys(Keys::load(self.sign_key.as_deref(), &[])?))
    }

    fn summarize(&self, to: &Store, artifacts: &[Published], ui: &Ui) -> Result<()> {
        let added = artifacts.iter().filter(|artifact| artifact.added).count();
        let bytes = size::text(artifacts.iter().map(|artifact| artifact.bytes).sum());
        ui.note(&format!("{added} added ({bytes}), {} already there; the store is {to}", artifacts.len() - added));
        if self.json { ui.json(&json!({ "store": to.location(), "artifacts": artifacts })) } else { Ok(()) }
    }
}
