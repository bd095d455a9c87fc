//! `build`

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::ci::summary;
use build_tools::ops::frontend::{shown, user_path};
use build_tools::ops::{self, BuildOptions, Built, Codec, Outcome, Report};
use serde_json::json;

use crate::flags::{Global, Settings};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright build --debug-tools --sources debian --install-deps")]
pub struct BuildArgs {
    /// Install missing packages with apt or dnf, and fetch from conda-forge what the ROCm base needs
    #[arg(long)]
    install_deps: bool,
    /// Update only this Python variant (such as py3.12 or pynone), and pack nothing
    #[arg(long, value_name = "VARIANT")]
    pub variant: Option<String>,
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
    /// Build the selection from empty folders, and name the files in which the caches differ
    #[arg(long)]
    audit: bool,
    /// The same, and compare with the artifacts in this store too
    #[arg(long, value_name = "STORE", conflicts_with_all = ["no_pack", "variant"])]
    audit_store: Option<String>,
    /// Also run each project's own tests; a failure fails the build
    #[arg(long)]
    check: bool,
    /// Write a JUnit report of those tests
    #[arg(long, value_name = "FILE", requires = "check")]
    junit: Option<PathBuf>,
    /// Write a timeline with the critical path, as HTML and as a Chrome trace
    #[arg(long)]
    timings: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub settings: Settings,
}

pub fn build(args: BuildArgs, global: &Global, ui: &Ui) -> Result<()> {
    let (mut setup, mut options) = (args.settings.apply(global.setup()?, global)?, BuildOptions::default());
    let codec = if args.compression == "xz" { Codec::Xz } else { Codec::Zstd };
    options.codec = (!args.no_pack && args.variant.is_none()).then_some(codec);
    (options.force, options.release, options.timings) = (args.force, args.release, args.timings);
    (options.audit, options.audit_store) = (args.audit, args.audit_store);
    (options.check, options.junit) = (args.check, args.junit.as_deref().map(user_path).transpose()?);
    options.editors_dir = global.folder_of_profiles(&setup.project)?;
    options.command_line = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    (setup.host.install_deps, setup.options.keep_going) = (args.install_deps, args.keep_going);
    (setup.options.only_variant, setup.options.rebuild) = (args.variant, args.rebuild);
    // The program is about to end, and freeing every name of every stage takes a while.
    let built = ManuallyDrop::new(ops::build(&setup, &options, ui)?);
    summarize(&built, args.json, ui)
}

fn summarize(Built { plan, delivery, debuggers, checks, .. }: &Built, as_json: bool, ui: &Ui) -> Result<()> {
    let delivery = delivery.as_ref();
    let components = || delivery.iter().flat_map(|delivery| &delivery.components);
    if let Some(delivery) = delivery {
        let count = |outcome| components().filter(|(_, staged)| staged.outcome == outcome).count();
        let [built, restored, fresh] = [Outcome::Built, Outcome::Restored, Outcome::Fresh].map(count);
        let (skipped, dist) = (plan.skipped.len(), shown(&delivery.dist));
        ui.note(&format!(
            "{built} built, {restored} restored, {fresh} fresh, {skipped} skipped; the result is in {dist}"
        ));
        for debugger in debuggers {
            ui.note(&debugger.summary());
            debugger.warning().inspect(|warning| ui.warn(warning));
        }
        plan.channel.notice.iter().for_each(|notice| ui.note(&format!("note: {notice}")));
    } else {
        ui.note("nothing to build");
    }
    ui.summary(&summary::of_build(plan, delivery));
    if !as_json {
        return Ok(());
    }
    let components: Vec<_> =
        components().map(|(name, it)| json!({ "name": name, "outcome": it.outcome, "reason": it.reason })).collect();
    let dist = delivery.map(|delivery| delivery.dist.to_string_lossy());
    let skipped = super::plan::skips_json(plan);
    ui.json(&json!({ "components": components, "skipped": skipped, "dist": dist, "debuggers": debuggers, "checks": checks }))
}
