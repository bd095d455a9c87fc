//! `manifest`

use std::path::PathBuf;

use anyhow::Result;
use build_tools::files;
use build_tools::sources::manifest::Manifest;
use build_tools::sources::manifest_diff;

use crate::fetch_flags::FetchFlags;
use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright manifest -o therock_manifest.json")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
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
enum Action {
    /// Report added, removed, changed and reverted pins, with their commits
    #[command(after_help = "Example:\n  rockwright manifest diff origin/main HEAD")]
    Diff {
        /// A manifest file, or a revision of the project
        old: String,
        /// Likewise
        new: String,
        /// Print JSON instead of Markdown
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        fetch: FetchFlags,
    },
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let project = global.project()?;
    let text = match &args.action {
        Some(Action::Diff { old, new, json, fetch }) => {
            let diff = manifest_diff::compare(&project, [old, new], &fetch.options(global)?, ui)?;
            if *json { serde_json::to_string_pretty(&diff)? } else { diff.to_markdown() }
        }
        None => {
            let mut manifest = Manifest::of(&project.root, args.commit.as_deref())?;
            let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
            (manifest.github_job, manifest.github_run_id) = (variable("GITHUB_JOB"), variable("GITHUB_RUN_ID"));
            if let Some(version) = &args.rocm_package_version {
                manifest.set_package_version(version);
            }
            if let Some(file) = &args.flag_settings {
                manifest.load_flags(&files::user_path(file)?)?;
            }
            manifest.to_json()?
        }
    };
    match &args.output {
        Some(file) => files::write(&files::user_path(file)?, text),
        None => ui.result(&text),
    }
}
