//! `fetch`

use anyhow::Result;
use build_tools::report::Report;
use build_tools::sources::{self, FetchOptions};

use crate::fetch_flags::FetchFlags;
use crate::global::Global;
use crate::select::{self, Select};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright fetch amd-dbgapi --sources monorepo")]
pub struct Args {
    /// Put each source at its pin even if it holds your work, which is saved first
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let project = global.project()?;
    let plan = args.select.plan(&project)?;
    select::report_skips(&plan, ui);
    let options = FetchOptions { force: args.force, report_unchanged: true, ..args.fetch.options(global)? };
    if sources::fetch(&project, &plan, &options, ui)?.is_empty() {
        ui.note("nothing to fetch");
    }
    Ok(())
}
