//! `rollback` and `uninstall`

use std::path::PathBuf;

use anyhow::Result;
use build_tools::prefix;
use build_tools::project::topology::Platform;
use build_tools::report::Report;

use crate::global::Global;
use crate::store_flags::SupplyFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright rollback ~/rocm")]
pub struct RollbackArgs {
    /// The --output-dir of an install
    prefix: PathBuf,
    /// Replace files of yours after saving them, and do without earlier files that cannot be found
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    supply: SupplyFlags,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright uninstall ~/rocm rocr-debug-agent")]
pub struct UninstallArgs {
    /// The --output-dir of an install
    prefix: PathBuf,
    /// Components to remove, with what only they needed [default: all]
    #[arg(value_name = "COMPONENT")]
    components: Vec<String>,
    /// Remove a component even if another needs it
    #[arg(long)]
    force: bool,
}

pub fn rollback(args: RollbackArgs, global: &Global, ui: &Ui) -> Result<()> {
    let source = super::source(&args.supply, Platform::HOST, &[], global, ui)?;
    let tally = prefix::rollback(&args.prefix, source.as_ref(), super::options(args.force, global), ui)?;
    ui.note(&format!("rolled back {}; {}", args.prefix.display(), super::tally_text(tally)));
    Ok(())
}

pub fn uninstall(args: UninstallArgs, ui: &Ui) -> Result<()> {
    let (gone, tally) = prefix::uninstall(&args.prefix, &args.components, args.force, ui)?;
    ui.note(&format!("uninstalled {}; files removed: {}", gone.join(", "), tally.removed));
    Ok(())
}
