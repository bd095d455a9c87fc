//! `mirror`

use anyhow::Result;
use build_tools::names::usage;
use build_tools::ops;
use build_tools::sources::mirror;

use crate::fetch_flags::FetchFlags;
use crate::global::Global;
use crate::plan_flags::PlanFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Repositories get their whole history, unless --depth is given.\n\n\
                        Example:\n  rockwright mirror --debug-tools --mirror /srv/mirror")]
pub struct Args {
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let options = args.fetch.options(global)?;
    let dir = options.mirror.as_ref().ok_or_else(|| usage("name the folder to fill with --mirror DIR"))?;
    let (project, plan) = args.plan.plan(global)?;
    ops::report_skips(&plan, ui);
    mirror::fill(&project, &plan, dir, &options, ui)
}
