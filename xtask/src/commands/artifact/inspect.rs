//! `artifact list` and `artifact diff`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::archive::Name;
use build_tools::artifact::{Difference, Entry, Listing};
use serde_json::{Value, json};

use super::LimitArgs;
use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact list rocgdb_run_generic.tar.zst")]
pub struct ListArgs {
    /// A tar archive or a folder
    #[arg(value_name = "ARCHIVE_OR_DIR")]
    input: PathBuf,
    /// Print the entries as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact diff old/rocgdb_run_generic.tar.xz rocgdb_run_generic.tar.zst")]
pub struct DiffArgs {
    /// A tar archive or a folder
    a: PathBuf,
    /// Another
    b: PathBuf,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

pub fn list(args: ListArgs, global: &Global, ui: &Ui) -> Result<()> {
    let Listing { entries } = Listing::read(&args.input, &args.limits.options(global))?;
    if args.json {
        return ui.json(&entries.iter().map(|(name, entry)| entry_json(name, entry)).collect());
    }
    entries.iter().try_for_each(|(name, entry)| ui.result(&format!("{name}\t{entry}")))
}

fn entry_json(name: &Name, entry: &Entry) -> Value {
    let path = name.path().to_string_lossy();
    match entry {
        Entry::Dir => json!({ "path": path, "type": "folder" }),
        Entry::Symlink(target) => json!({ "path": path, "type": "symlink", "target": target.to_string_lossy() }),
        Entry::File { size, sha256, executable, hardlink_to } => json!({
            "path": path,
            "type": "file",
            "size": size,
            "sha256": sha256.to_string(),
            "executable": executable,
            "hardlink_to": hardlink_to.as_ref().map(|first| first.path().to_string_lossy()),
        }),
    }
}

pub fn diff(args: DiffArgs, global: &Global, ui: &Ui) -> Result<()> {
    let options = args.limits.options(global);
    let differences = Listing::read(&args.a, &options)?.diff(&Listing::read(&args.b, &options)?);
    if args.json {
        let row = |Difference { name, change, detail }: &Difference| json!({ "path": name.path().to_string_lossy(), "change": change, "detail": detail });
        ui.json(&differences.iter().map(row).collect())?;
    } else {
        for Difference { name, change, detail } in &differences {
            ui.result(&format!("{change:7}  {name}{}{detail}", if detail.is_empty() { "" } else { ": " }))?;
        }
    }
    ensure!(differences.is_empty(), "{} and {} differ", args.a.display(), args.b.display());
    Ok(())
}
