//! `status`

use anyhow::Result;
use build_tools::ops;
use build_tools::sources::{FetchOptions, status};
use serde_json::json;

use crate::global::Global;
use crate::plan_flags::PlanFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright status rocgdb")]
pub struct Args {
    /// Print the states as JSON
    #[arg(long)]
    json: bool,
    /// Compare with the patches in patches/TAG/ [default: the channel's tag]
    #[arg(long, value_name = "TAG")]
    patch_tag: Option<String>,
    #[command(flatten)]
    plan: PlanFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (project, plan) = args.plan.plan(global)?;
    ops::report_skips(&plan, ui);
    let options = FetchOptions { patch_tag: args.patch_tag, ..FetchOptions::default() };
    let sources = status::of_plan(&project, &plan, &options, ui)?;
    if args.json {
        return ui.json(&json!({ "sources": sources }));
    }
    let width = sources.iter().map(|source| source.name.len()).max().unwrap_or_default();
    sources.iter().try_for_each(|source| {
        let status::Status { name, state, pin, path, edits, .. } = source;
        ui.result(&format!("{name:width$}  {:8}  {pin:.12}  {path}{}", state.text(), edits.listing()))
    })
}
