//! `build`

use anyhow::Result;
use build_tools::archive::Codec;
use build_tools::build::{self, Options, Outcome, Session};
use build_tools::ci::{Logs, actions, summary};
use build_tools::diagnose::gpu_targets::GpuTargets;
use build_tools::host::{self, Request};
use build_tools::package::{self, BaseHints, Delivery, Prebuilt};
use build_tools::plan::Plan;
use build_tools::report::Report;
use build_tools::store::Store;
use build_tools::timeline::Recorder;
use build_tools::{names, prefix, sources};
use serde_json::json;

use crate::build_flags::Settings;
use crate::global::Global;
use crate::store_flags::StoreFlags;
use crate::ui::Ui;
use crate::{last_build, select};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright build --debug-tools --sources debian --install-deps")]
pub struct Args {
    /// Install missing packages with apt or dnf, and fetch from conda-forge what the ROCm base needs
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
    /// Also write the selection as one flattened tarball of this version
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["no_pack", "variant"])]
    release: Option<String>,
    /// After a failure, still build all that does not depend on it
    #[arg(short, long)]
    keep_going: bool,
    /// Replace files that were changed in dist
    #[arg(long)]
    force: bool,
    /// Build this component from an empty build folder, even if it is fresh or cached
    #[arg(long, value_name = "COMPONENT")]
    rebuild: Vec<String>,
    /// Write a timeline with the critical path, as HTML and as a Chrome trace
    #[arg(long)]
    timings: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(
        flatten,
        next_help_heading = "Taking the selection's dependencies from a store instead of building them"
    )]
    store: StoreFlags,
    #[command(flatten)]
    pub settings: Settings,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (project, settings) = (global.project()?, &args.settings);
    let plan_with = |store: Option<&Store>| {
        let mut hints = BaseHints::default();
        (hints.store, hints.prefers_source) = (store, args.install_deps);
        settings.plan.plan_with(&project, global, hints)
    };
    let mut plan = plan_with(None)?;
    if plan.components.is_empty() {
        return summarize(&args, &plan, None, &[], ui);
    }
    let layout = global.layout(&project)?;
    let store = args.store.open_for(&plan, global)?;
    if store.is_some() {
        plan = plan_with(store.as_ref())?;
    }
    names::check_known("component", &args.rebuild, plan.components.keys())?;
    args.release.as_deref().map(package::check_version).transpose()?;
    let (only_variant, keep_going, rebuild) = (args.variant.clone(), args.keep_going, args.rebuild.clone());
    let options = Options { only_variant, keep_going, rebuild, ..settings.options(&project, global)? };
    let prebuilt = store.map(|store| Prebuilt::take(&mut plan, &store, ui)).transpose()?;
    let (install_deps, needs_git) = (args.install_deps, sources::needs_git(&plan));
    let host =
        host::prepare(&project, &mut plan, &Request { install_deps, needs_git, ..settings.request(global) }, ui)?;
    build::check_options(&plan, &host, &options)?;
    select::report_skips(&plan, ui);
    build_tools::diagnose::disk::warn_if_short(&project, &plan, &layout, ui)?;
    let recorder = Recorder::new(ui);
    let sources = sources::fetch(&project, &plan, &settings.fetch.options(global)?, &recorder)?;

    let codec = if args.compression == "xz" { Codec::Xz } else { Codec::Zstd };
    let codec = (!args.no_pack && args.variant.is_none()).then_some(codec);
    let packing = package::Options {
        codec,
        force: args.force,
        release: args.release.clone(),
        prebuilt: prebuilt.unwrap_or_default(),
    };
    let session = Session::start(&project, &plan, &host, sources, &layout, &options, &recorder)?;
    last_build::remember(&layout, &plan)?;
    let logs = actions::is_running().then(|| Logs::watch(&plan, &layout));
    let delivery = package::build(&session, &packing);
    logs.iter().flat_map(Logs::written).for_each(|(title, text)| ui.group(&title, &text));
    if args.timings {
        let [page, trace] = recorder.write(&plan, &layout.root)?.map(|path| build::shown(&path));
        ui.note(&format!("timings: {page}, and {trace} for a trace viewer"));
    }
    // The program is about to end, and freeing every name of every stage takes a while.
    let delivery = std::mem::ManuallyDrop::new(delivery?);
    if plan.components.keys().any(|name| !project.topology.artifacts[name].bundles.is_empty()) {
        prefix::lowest_glibc(&delivery.dist)?.inspect(|glibc| ui.note(&format!("the tree {glibc}")));
    }
    summarize(&args, &plan, Some(&delivery), &GpuTargets::of_build(&project, &plan, &delivery)?, ui)
}

fn summarize(args: &Args, plan: &Plan, delivery: Option<&Delivery>, debuggers: &[GpuTargets], ui: &Ui) -> Result<()> {
    let components = || delivery.iter().flat_map(|delivery| &delivery.components);
    if let Some(delivery) = delivery {
        let count = |outcome| components().filter(|(_, staged)| staged.outcome == outcome).count();
        let [built, restored, fresh] = [Outcome::Built, Outcome::Restored, Outcome::Fresh].map(count);
        let (skipped, dist) = (plan.skipped.len(), build::shown(&delivery.dist));
        ui.note(&format!(
            "{built} built, {restored} restored, {fresh} fresh, {skipped} skipped; the result is in {dist}"
        ));
        for debugger in debuggers {
            ui.note(&debugger.summary());
            debugger.warning().inspect(|warning| ui.warn(warning));
        }
        plan.channel.notice.iter().for_each(|notice| ui.note(&format!("note: {notice}")));
    } else {
        select::report_skips(plan, ui);
        ui.note("nothing to build");
    }
    ui.summary(&summary::of_build(plan, delivery));
    if !args.json {
        return Ok(());
    }
    let components: Vec<_> =
        components().map(|(name, it)| json!({ "name": name, "outcome": it.outcome, "reason": it.reason })).collect();
    let dist = delivery.map(|delivery| delivery.dist.to_string_lossy());
    let skipped = select::skips_json(plan);
    ui.json(&json!({ "components": components, "skipped": skipped, "dist": dist, "debuggers": debuggers }))
}
