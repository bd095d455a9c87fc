//! `fetch`

use anyhow::Result;
use build_tools::ops;
use build_tools::plan::source_sets;
use build_tools::project::topology::{Platform, Topology};
use build_tools::report::Report;
use build_tools::sources::{self, FetchOptions};

use crate::fetch_flags::FetchFlags;
use crate::global::Global;
use crate::plan_flags::PlanFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright fetch amd-dbgapi --sources monorepo")]
pub struct Args {
    /// Put each source at its pin even if it holds your work, which is saved first
    #[arg(long)]
    force: bool,
    /// Only list the build stages, with their submodules and artifacts
    #[arg(long)]
    list_stages: bool,
    /// Only list the source sets of TheRock's topology
    #[arg(long, conflicts_with = "list_stages")]
    list_source_sets: bool,
    /// TheRock's switch for what we always do.
    #[arg(long, hide = true)]
    progress: bool,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (project, plan) = args.plan.plan(global)?;
    if args.list_stages {
        return ui.result(&stage_list(&project.topology, plan.platform));
    }
    if args.list_source_sets {
        let sets = project.topology.source_sets.iter();
        let lines: Vec<String> = sets.map(|(name, set)| format!("{name}: {}", words(set.sources()))).collect();
        return ui.result(&lines.join("\n"));
    }
    ops::report_skips(&plan, ui);
    let options = FetchOptions { force: args.force, report_unchanged: true, ..args.fetch.options(global)? };
    if sources::fetch(&project, &plan, &options, ui)?.is_empty() {
        ui.note("nothing to fetch");
    }
    Ok(())
}

fn stage_list(topology: &Topology, platform: Platform) -> String {
    let stages = topology.build_stages.keys().map(|name| {
        let stage = source_sets::summarize_stage(topology, name, platform);
        let sources = if topology.source_sets.is_empty() {
            String::new()
        } else {
            format!("\n  sources:  {}", words(stage.sources))
        };
        format!("{name}{sources}\n  produces: {}\n  inbound:  {}", words(stage.produced), words(stage.inbound))
    });
    stages.collect::<Vec<_>>().join("\n")
}

fn words(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "(none)".to_owned() } else { items.join(" ") }
}
