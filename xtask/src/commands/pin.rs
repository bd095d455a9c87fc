//! `pin`

use anyhow::Result;
use build_tools::sources::FetchOptions;
use build_tools::sources::pin::{self, Moved};

use crate::fetch_flags::FetchFlags;
use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright pin rocgdb rocm-7.0.0")]
pub struct Args {
    /// The source
    name: String,
    /// A commit, branch or tag of its remote [default: the tip of the tracked branch]
    #[arg(value_name = "REV")]
    revision: Option<String>,
    /// The source channel, one of those in features/sources.toml
    #[arg(long = "sources", value_name = "CHANNEL")]
    channel: Option<String>,
    /// Move even if the source holds your work, which is saved first
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let project = global.project()?;
    let channel = project.channels.get(args.channel.as_deref())?;
    let options = FetchOptions { force: args.force, ..args.fetch.options(global)? };
    let Moved { name, from, to } =
        pin::move_to(&project, &channel, &args.name, args.revision.as_deref(), &options, ui)?;
    ui.result(&if from == to { format!("{name}: already pinned to {to}") } else { format!("{name}: {from} -> {to}") })
}
