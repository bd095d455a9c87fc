//! `fetch`, `status` and `mirror`, which work on the sources of a selection.

use anyhow::Result;
use build_tools::ops::frontend::names::usage;
use build_tools::ops::sources::{self, FULL_HISTORY, FetchOptions, Status};
use build_tools::ops::{self, Platform, Report, Topology, source_sets};
use serde_json::json;

use crate::flags::{FetchFlags, Global, PlanFlags};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright fetch amd-dbgapi --sources monorepo")]
pub struct FetchArgs {
    /// Put each source at its pin even if it holds your work, which is saved first
    #[arg(long)]
    force: bool,
    /// Also fetch the whole history, and the branches and tags, as bisecting needs
    #[arg(long, conflicts_with = "depth")]
    branches: bool,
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

pub fn fetch(args: FetchArgs, global: &Global, ui: &Ui) -> Result<()> {
    let mut setup = args.plan.apply(global.setup()?)?;
    if args.list_stages {
        return ui.result(&stage_list(&setup.project.topology, ops::plan(&setup)?.platform));
    }
    if args.list_source_sets {
        // A faulty selection is refused here too.
        ops::plan(&setup)?;
        let sets = setup.project.topology.source_sets.iter();
        let lines: Vec<String> = sets.map(|(name, set)| format!("{name}: {}", words(set.sources()))).collect();
        return ui.result(&lines.join("\n"));
    }
    setup.fetch = FetchOptions { force: args.force, report_unchanged: true, ..args.fetch.options(global)? };
    setup.fetch.depth = args.branches.then_some(FULL_HISTORY).or(setup.fetch.depth);
    if sources::fetch(&setup, ui)?.is_empty() {
        ui.note("nothing to fetch");
    }
    if args.branches { sources::fetch_branches(&setup, ui) } else { Ok(()) }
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

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright status rocgdb")]
pub struct StatusArgs {
    /// Print the states as JSON
    #[arg(long)]
    json: bool,
    /// Compare with the patches in patches/TAG/ [default: the channel's tag]
    #[arg(long, value_name = "TAG")]
    patch_tag: Option<String>,
    #[command(flatten)]
    plan: PlanFlags,
}

pub fn status(args: StatusArgs, global: &Global, ui: &Ui) -> Result<()> {
    let mut setup = args.plan.apply(global.setup()?)?;
    setup.fetch.patch_tag = args.patch_tag;
    let sources = sources::status(&setup, ui)?;
    if args.json {
        return ui.json(&json!({ "sources": sources }));
    }
    let width = sources.iter().map(|source| source.name.len()).max().unwrap_or_default();
    sources.iter().try_for_each(|Status { name, state, pin, path, edits, .. }| {
        ui.result(&format!("{name:width$}  {:8}  {pin:.12}  {path}{}", state.text(), edits.listing()))
    })
}

#[derive(clap::Args)]
#[command(after_help = "Repositories get their whole history, unless --depth is given.\n\n\
                        Example:\n  rockwright mirror --debug-tools --mirror /srv/mirror")]
pub struct MirrorArgs {
    /// With --sealed, take only this Python of the lock; repeat for more
    #[arg(long = "python", value_name = "VERSION")]
    pythons: Vec<std::path::PathBuf>,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn mirror(args: MirrorArgs, global: &Global, ui: &Ui) -> Result<()> {
    let options = args.fetch.options(global)?;
    let dir = options.mirror.clone().ok_or_else(|| usage("name the folder to fill with --mirror DIR"))?;
    let mut setup = args.plan.apply(global.setup()?)?;
    (setup.fetch, setup.host.pythons) = (options, args.pythons);
    sources::mirror(&setup, &dir, ui)
}
