//! `artifact populate`

use std::path::PathBuf;

use anyhow::Result;
use build_tools::artifact::{self, Layout};

use super::LimitArgs;
use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact populate build/artifacts/*.tar.zst -o rocm --flatten")]
pub struct Args {
    /// Artifact archives and folders
    #[arg(required = true, value_name = "ARCHIVE_OR_DIR")]
    inputs: Vec<PathBuf>,
    /// The folder to fill; its files of the same names are replaced
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write OUT/<path> instead of OUT/<basedir>/<path>
    #[arg(long, conflicts_with = "bootstrap")]
    flatten: bool,
    /// Replace each OUT/<basedir> whole, and mark it as prebuilt for TheRock's CMake
    #[arg(long)]
    bootstrap: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let layout = match (args.flatten, args.bootstrap) {
        (true, _) => Layout::Flatten,
        (_, true) => Layout::Bootstrap,
        _ => Layout::Basedirs,
    };
    artifact::populate_with(&args.inputs, &args.output, layout, &args.limits.options(global), ui)
}
