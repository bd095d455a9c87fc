//! `patches`

use anyhow::Result;
use build_tools::report::Report;
use build_tools::sources::{self, FetchOptions};

use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright patches save rocgdb")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Replace a source's patches with the commits on top of its pin
    #[command(after_help = "Example:\n  rockwright patches save rocgdb")]
    Save {
        /// The source
        name: String,
        /// The source channel, one of those in features/sources.toml
        #[arg(long = "sources", value_name = "CHANNEL")]
        channel: Option<String>,
        /// Write to patches/TAG/ [default: the channel's tag]
        #[arg(long, value_name = "TAG")]
        patch_tag: Option<String>,
        /// Also replace patch files that have changed since they were applied, or whose commits are gone
        #[arg(long)]
        force: bool,
    },
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let Action::Save { name, channel, patch_tag, force } = args.action;
    let project = global.project()?;
    let channel = project.channels.get(channel.as_deref())?;
    let options = FetchOptions { force, patch_tag, ..FetchOptions::default() };
    let paths = sources::save_patches(&project, &channel, &name, &options, ui)?;
    if paths.is_empty() {
        ui.note(&format!("{name} has no commits on top of its pin, and so no patches"));
    }
    paths.iter().try_for_each(|path| ui.result(path))
}
