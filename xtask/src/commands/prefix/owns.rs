//! `owns`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::prefix::{self, Owner};
use build_tools::project::topology::Platform;

use crate::global::Global;
use crate::store_flags::SupplyFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright owns librocm-dbgapi.so.0 --from build/artifacts")]
pub struct Args {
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

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (owners, place) = match super::source(&args.supply, Platform::HOST, &[], global, ui)? {
        Some(source) => (prefix::owners_in_store(&args.path, &source, global.jobs(), ui)?, source.location()),
        None => {
            let (owners, prefix) = prefix::owners_in_prefix(&args.path, args.prefix.as_deref(), ui)?;
            (owners, format!("{}; --from STORE looks among those that are not installed", prefix.display()))
        }
    };
    if args.json {
        ui.json(&serde_json::to_value(&owners)?)?;
    } else {
        for Owner { path, artifact, archive, prefix, .. } in &owners {
            let path = prefix.clone().unwrap_or_default().join(path);
            ui.result(&format!("{}: {artifact} ({archive})", path.display()))?;
        }
    }
    ensure!(!owners.is_empty(), "{} belongs to no artifact in {place}", args.path.display());
    Ok(())
}
