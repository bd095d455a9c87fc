//! `verify`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::names::usage;
use build_tools::prefix;
use build_tools::project::topology::Platform;

use crate::global::Global;
use crate::store_flags::SupplyFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright verify ~/rocm --repair")]
pub struct Args {
    /// The --output-dir of an install
    prefix: PathBuf,
    /// Restore missing and changed files from where they came, or from --from; changed ones are saved first
    #[arg(long)]
    repair: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    supply: SupplyFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let source = super::source(&args.supply, Platform::HOST, &[], global, ui)?;
    ensure!(args.repair || source.is_none(), usage("a store is only read for --repair; add that, or drop the store"));
    let verdict = match args.repair {
        true => prefix::repair(&args.prefix, source.as_ref(), super::options(false, global), ui)?,
        false => prefix::verify(&args.prefix, ui)?,
    };
    let (prefix, is_sound) = (args.prefix.display(), verdict.faults.is_empty());
    if args.json {
        let mut json = serde_json::to_value(&verdict)?;
        json["ok"] = is_sound.into();
        ui.json(&json)?;
    } else {
        let mut lines: Vec<String> = verdict.repaired.iter().map(|fault| format!("repaired {fault}")).collect();
        lines.extend(verdict.faults.iter().map(ToString::to_string));
        lines.extend(verdict.notes.iter().map(|note| format!("note: {note}")));
        let (artifacts, files) = (verdict.artifacts, verdict.files);
        lines.extend(is_sound.then(|| format!("{prefix} is intact; artifacts: {artifacts}, files: {files}")));
        lines.extend(verdict.glibc.iter().map(|glibc| format!("{prefix} {glibc}")));
        lines.iter().try_for_each(|line| ui.result(line))?;
    }
    let remedies: String = verdict.remedies.iter().map(|remedy| format!("\n  {remedy}")).collect();
    ensure!(is_sound, "faults in {prefix}: {}{remedies}", verdict.faults.len());
    Ok(())
}
