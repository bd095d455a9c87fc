//! `clean`

use anyhow::Result;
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
    let components = names::split_choice("component", &args.components)?;
    package::clean(&project, &layout, &components, ui)?;
    ui.note(&format!("cleaned {}; sources and the cache stay", build::shown(&layout.root)));
    Ok(())
}
