//! `verify` and `owns`, which answer questions about a prefix.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::ops::Platform;
use build_tools::ops::frontend::names::usage;
use build_tools::ops::prefix::{self, Owner};

use crate::flags::{Global, SupplyFlags};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright verify ~/rocm --repair")]
pub struct VerifyArgs {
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

pub fn verify(args: VerifyArgs, global: &Global, ui: &Ui) -> Result<()> {
    let source = args.supply.open(Platform::HOST, &[], global, ui)?;
    ensure!(args.repair || source.is_none(), usage("a store is only read for --repair; add that, or drop the store"));
    let keys = args.supply.store.choice()?.keys;
    let verdict = match args.repair {
        true => prefix::repair_with(&args.prefix, source.as_ref(), &keys, global.prefix_options(false), ui)?,
        false => {
            args.supply.store.warn_of_idle_keys(ui);
            prefix::verify(&args.prefix, ui)?
        }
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

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright owns librocm-dbgapi.so.0 --from build/artifacts")]
pub struct OwnsArgs {
    /// A path in a prefix, or a bare file name
    path: PathBuf,
    /// The prefix to ask [default: the one that holds PATH or the current folder, ROCM_PATH, one on the PATH, /opt/rocm]
    #[arg(long, value_name = "PREFIX", conflicts_with = "from")]
    prefix: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    supply: SupplyFlags,
}

pub fn owns(args: OwnsArgs, global: &Global, ui: &Ui) -> Result<()> {
    let source = args.supply.open(Platform::HOST, &[], global, ui)?;
    let (owners, place) = prefix::owns(&args.path, args.prefix.as_deref(), source.as_ref(), global.jobs(), ui)?;
    if args.json {
        ui.json(&owners)?;
    } else {
        for Owner { path, artifact, archive, prefix, .. } in &owners {
            let path = prefix.clone().unwrap_or_default().join(path);
            ui.result(&format!("{}: {artifact} ({archive})", path.display()))?;
        }
    }
    ensure!(!owners.is_empty(), "{} belongs to no artifact in {place}", args.path.display());
    Ok(())
}
