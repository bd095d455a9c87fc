//! `clean`

use anyhow::{Result, ensure};
use build_tools::report::Report;
use build_tools::{build, names, package};

use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright clean rocgdb")]
pub struct Args {
    /// The components whose build folders, stages, artifacts and files in dist go [default: all]
    #[arg(value_name = "COMPONENT")]
    components: Vec<String>,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let project = global.project()?;
    let layout = global.layout(&project)?;
    let components: Vec<String> =
        args.components.iter().flat_map(|list| names::split_list(list)).map(str::to_owned).collect();
    // An empty list would mean all of them.
    ensure!(components.is_empty() == args.components.is_empty(), names::usage("name a component, or none for all"));
    package::clean(&project, &layout, &components, ui)?;
    ui.note(&format!("cleaned {}; sources and the cache stay", build::shown(&layout.root)));
    Ok(())
}
