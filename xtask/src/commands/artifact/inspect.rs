//! `artifact list` and `artifact diff`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::ops::artifact::{self, Difference, Entry, Listing, Name};
use serde_json::{Value, json};

use super::LimitArgs;
use crate::flags::Global;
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
    /// The archive or folder to compare it with
    b: PathBuf,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

pub fn list(args: ListArgs, global: &Global, ui: &Ui) -> Result<()> {
    let Listing { entries } = artifact::list(&args.input, &args.limits.options(global))?;
    if args.json {
        return ui.json(&entries.iter().map(|(name, entry)| entry_json(name, entry)).collect::<Value>());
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
    let differences = artifact::diff(&args.a, &args.b, &args.limits.options(global))?;
    if args.json {
        let row = |Difference { name, change, detail }: &Difference| json!({ "path": name.path().to_string_lossy(), "change": change, "detail": detail });
        ui.json(&differences.iter().map(row).collect::<Value>())?;
    } else {
        for Difference { name, change, detail } in &differences {
            ui.result(&format!("{change:7}  {name}{}{detail}", if detail.is_empty() { "" } else { ": " }))?;
        }
    }
    ensure!(differences.is_empty(), "{} and {} differ", args.a.display(), args.b.display());
    Ok(())
}
