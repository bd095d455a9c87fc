//! `artifact`

mod inspect;
mod write;

use anyhow::{Result, anyhow};
use build_tools::ops::artifact::{Limit, Limits, OverLimit, ReadOptions};
use build_tools::ops::frontend::size;
use clap::Subcommand;

use crate::flags::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact list build/artifacts/rocgdb_run_generic.tar.zst")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Sort install trees into artifact folders by a descriptor
    Split(write::SplitArgs),
    /// Pack an artifact folder into a reproducible archive
    Pack(write::PackArgs),
    /// Fill a folder from artifact archives and folders
    Populate(write::PopulateArgs),
    /// Merge artifacts into one flattened, reproducible tarball
    Release(write::ReleaseArgs),
    /// Show what an archive or folder holds
    List(inspect::ListArgs),
    /// Compare two archives or folders; exit 1 if they differ
    Diff(inspect::DiffArgs),
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let result = match args.command {
        Command::Split(args) => write::split(args, global, ui),
        Command::Pack(args) => write::pack(args, global, ui),
        Command::Populate(args) => write::populate(args, global, ui),
        Command::Release(args) => write::release(args, global, ui),
        Command::List(args) => inspect::list(args, global, ui),
        Command::Diff(args) => inspect::diff(args, global, ui),
    };
    result.map_err(|error| {
        let flag = match error.downcast_ref::<OverLimit>().map(|over| over.limit) {
            Some(Limit::Size) => "--max-size",
            Some(Limit::Members) => "--max-members",
            Some(Limit::Path) => "--max-path",
            None => return error,
        };
        anyhow!("{error:#}; if you trust it, raise the limit with {flag}")
    })
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits for each archive")]
struct LimitArgs {
    /// Unpacked bytes; K, M, G and T are powers of 1024
    #[arg(long, value_name = "SIZE", value_parser = size::parse, default_value_t = Limits::default().size)]
    max_size: u64,
    /// Number of members
    #[arg(long, value_name = "N", default_value_t = Limits::default().members)]
    max_members: u64,
    /// Bytes in a path or link target
    #[arg(long, value_name = "N", default_value_t = Limits::default().path)]
    max_path: u64,
}

impl LimitArgs {
    fn options(&self, global: &Global) -> ReadOptions {
        let limits = Limits { size: self.max_size, members: self.max_members, path: self.max_path };
        ReadOptions { limits, threads: global.jobs() }
    }
}
