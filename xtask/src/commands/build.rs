//! `build`

use anyhow::Result;
use build_tools::archive::Codec;
use build_tools::build::{self, Options, Outcome, Session};
use build_tools::host::{self, Request};
use build_tools::package::{self, Delivery};
use build_tools::plan::Plan;
use build_tools::report::Report;
use build_tools::sources;
use serde_json::json;

use crate::build_flags::BuildFlags;
use crate::fetch_flags::FetchFlags;
use crate::global::Global;
use crate::select::{self, Select};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright build --debug-tools --sources debian --install-deps")]
pub struct Args {
    /// Install missing packages with apt or dnf, and a ROCm base from conda-forge
    #[arg(long)]
    install_deps: bool,
    /// Update only this Python variant (such as py3.12 or pynone), and pack nothing
    #[arg(long, value_name = "VARIANT")]
    variant: Option<String>,
    /// Update dist, but write no archives
    #[arg(long)]
    no_pack: bool,
    /// The archives' compression
    #[arg(long, value_parser = ["zstd", "xz"], default_value = "zstd")]
    compression: String,
    /// After a failure, still build all that does not depend on it
    #[arg(short, long)]
    keep_going: bool,
    /// Replace files that were changed in dist
    #[arg(long)]
    force: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    settings: BuildFlags,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let project = global.project()?;
    let mut plan = args.select.plan(&project)?;
    if plan.components.is_empty() {
        return summarize(&args, &plan, None, ui);
    }
    let layout = global.layout(&project)?;
    let (only_variant, keep_going) = (args.variant.clone(), args.keep_going);
    let options = Options { only_variant, keep_going, ..args.settings.options(&project, global)? };
    let (install_deps, needs_git) = (args.install_deps, sources::needs_git(&plan));
    let request = Request { install_deps, needs_git, ..args.settings.request(&args.select, global) };
    let host = host::prepare(&project, &mut plan, &request, ui)?;
    build::check_options(&plan, &host, &options)?;
    select::report_skips(&plan, ui);
    let sources = sources::fetch(&project, &plan, &args.fetch.options(global)?, ui)?;

    let codec = if args.compression == "xz" { Codec::Xz } else { Codec::Zstd };
    let packing =
        package::Options { codec: (!args.no_pack && args.variant.is_none()).then_some(codec), force: args.force };
    let session = Session::start(&project, &plan, &host, sources, &layout, &options, ui)?;
    let delivery = package::build(&session, &packing)?;
    summarize(&args, &plan, Some(&delivery), ui)
}

fn summarize(args: &Args, plan: &Plan, delivery: Option<&Delivery>, ui: &Ui) -> Result<()> {
    let components = || delivery.iter().flat_map(|delivery| &delivery.components);
    if let Some(delivery) = delivery {
        let count = |outcome| components().filter(|(_, staged)| staged.outcome == outcome).count();
        let [built, restored, fresh] = [Outcome::Built, Outcome::Restored, Outcome::Fresh].map(count);
        let (skipped, dist) = (plan.skipped.len(), build::shown(&delivery.dist));
        ui.note(&format!(
            "{built} built, {restored} restored, {fresh} fresh, {skipped} skipped; the result is in {dist}"
        ));
        plan.channel.notice.iter().for_each(|notice| ui.note(&format!("note: {notice}")));
    } else {
        select::report_skips(plan, ui);
        ui.note("nothing to build");
    }
    if !args.json {
        return Ok(());
    }
    let components: Vec<_> =
        components().map(|(name, it)| json!({ "name": name, "outcome": it.outcome, "reason": it.reason })).collect();
    let dist = delivery.map(|delivery| delivery.dist.to_string_lossy());
    ui.json(&json!({ "components": components, "skipped": select::skips_json(plan), "dist": dist }))
}
