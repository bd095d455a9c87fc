//! `push`

use anyhow::{Result, ensure};
use build_tools::store::Store;

use super::Destination;
use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright push --to s3://my-bucket/ci --run-id 42")]
pub struct Args {
    /// Only these artifacts [default: all in the build folder]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (to, project) = (args.destination.open(global)?, global.project()?);
    let layout = global.layout(&project)?;
    let dir = layout.artifacts();
    ensure!(dir.is_dir(), "there is nothing to push in {}; run `build` first", dir.display());
    let _lock = layout.lock(&project, ui)?;
    args.destination.publish(&Store::in_folder(dir), &to, &args.names, ui)
}
