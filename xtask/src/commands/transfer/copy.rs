//! `copy`

use anyhow::Result;

use super::Destination;
use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rockwright copy amd-dbgapi --from s3://my-bucket/ci --from-run-id 41 --to s3://my-bucket/ci --run-id 42"
)]
pub struct Args {
    /// The artifacts to copy, in all their GPU families; their dependencies do not come along
    #[arg(value_name = "NAME", required = true, value_parser = has_name)]
    names: Vec<String>,
    /// The store to read: a folder, https://… or s3://…
    #[arg(long, value_name = "STORE")]
    from: String,
    /// Read under <ID>-<platform>/
    #[arg(long, value_name = "ID")]
    from_run_id: Option<String>,
    #[command(flatten)]
    destination: Destination,
}

/// An unset variable in a script must not mean everything.
fn has_name(list: &str) -> Result<String, &'static str> {
    build_tools::names::split_list(list).next().map(|_| list.to_owned()).ok_or("name an artifact")
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let from = args.destination.open_run(&args.from, args.from_run_id.as_deref(), global)?;
    args.destination.publish(&from, &args.destination.open(global)?, &args.names, ui)
}
