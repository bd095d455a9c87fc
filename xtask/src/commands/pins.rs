//! `pin`, `patches` and `manifest`, which change or describe pins and patches.

use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::Report;
use build_tools::ops::frontend::{user_path, write_file};
use build_tools::ops::sources::{self, FetchOptions, Moved};

use crate::flags::{FetchFlags, Global};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright pin rocgdb rocm-7.0.0")]
pub struct PinArgs {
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

pub fn pin(args: PinArgs, global: &Global, ui: &Ui) -> Result<()> {
    let mut setup = global.setup()?;
    setup.selection.channel = args.channel;
    setup.fetch = FetchOptions { force: args.force, ..args.fetch.options(global)? };
    let Moved { name, from, to } = sources::pin(&setup, &args.name, args.revision.as_deref(), ui)?;
    ui.result(&if from == to { format!("{name}: already pinned to {to}") } else { format!("{name}: {from} -> {to}") })
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright patches save rocgdb")]
pub struct PatchesArgs {
    #[command(subcommand)]
    action: PatchesAction,
}

#[derive(clap::Subcommand)]
enum PatchesAction {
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

pub fn patches(args: PatchesArgs, global: &Global, ui: &Ui) -> Result<()> {
    let PatchesAction::Save { name, channel, patch_tag, force } = args.action;
    let mut setup = global.setup()?;
    (setup.selection.channel, setup.fetch.patch_tag, setup.fetch.force) = (channel, patch_tag, force);
    let paths = sources::save_patches(&setup, &name, ui)?;
    if paths.is_empty() {
        ui.note(&format!("{name} has no commits on top of its pin, and so no patches"));
    }
    paths.iter().try_for_each(|path| ui.result(path))
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright manifest -o therock_manifest.json")]
pub struct ManifestArgs {
    #[command(subcommand)]
    action: Option<ManifestAction>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The revision to describe [default: HEAD]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// A JSON object to record as `flags`
    #[arg(long, value_name = "FILE")]
    flag_settings: Option<PathBuf>,
    /// The version to record
    #[arg(long, value_name = "VERSION")]
    rocm_package_version: Option<String>,
}

#[derive(clap::Subcommand)]
enum ManifestAction {
    /// Report added, removed, changed and reverted pins, with their commits
    #[command(after_help = "Example:\n  rockwright manifest diff origin/main HEAD")]
    Diff {
        /// A manifest file, or a revision of the project
        old: String,
        /// The file or revision to compare it with
        new: String,
        /// Print JSON instead of Markdown
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        fetch: FetchFlags,
    },
}

pub fn manifest(args: ManifestArgs, global: &Global, ui: &Ui) -> Result<()> {
    let project = global.project()?;
    let text = match &args.action {
        Some(ManifestAction::Diff { old, new, json, fetch }) => {
            let diff = sources::manifest_diff(&project, [old, new], &fetch.options(global)?, ui)?;
            if *json { serde_json::to_string_pretty(&diff)? } else { diff.to_markdown() }
        }
        None => {
            let (commit, version) = (args.commit.as_deref(), args.rocm_package_version.as_deref());
            sources::manifest(&project, commit, version, args.flag_settings.as_deref())?.to_json()?
        }
    };
    match &args.output {
        Some(file) => write_file(&user_path(file)?, text),
        None => ui.result(&text),
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright lock --keep")]
pub struct LockArgs {
    /// Change only what the recipes or the lock's `asked` lists now need
    #[arg(long)]
    keep: bool,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

pub fn lock(args: LockArgs, global: &Global, ui: &Ui) -> Result<()> {
    let mut setup = global.setup()?;
    setup.host.offline = global.offline;
    let changes = build_tools::ops::lock(&setup, args.keep, ui)?;
    ui.note(&format!("wrote features/toolchain.lock, with {} changes", changes.len()));
    if args.json {
        return ui.json(&serde_json::json!({ "changes": changes }));
    }
    changes.iter().try_for_each(|it| {
        let [before, after] = [&it.before, &it.after].map(|release| release.as_deref().unwrap_or("none"));
        ui.result(&format!("{}: {} {before} -> {after}", it.environment, it.package))
    })
}
