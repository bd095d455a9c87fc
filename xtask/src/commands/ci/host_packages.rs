//! `host-packages`

use anyhow::Result;
use build_tools::host::requirements::{self, Catalogue};
use build_tools::names;

use crate::global::Global;
use crate::plan_flags::PlanFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright host-packages --debug-tools --manager apt --add git")]
pub struct Args {
    /// Whose package names to print
    #[arg(long, value_parser = ["apt", "dnf"])]
    manager: String,
    /// More tools and libraries, named as in a recipe's `host` list
    #[arg(long, value_name = "LIST")]
    add: Vec<String>,
    /// Leave out what the build needs, and list only what --add names
    #[arg(long, requires = "add")]
    no_build: bool,
    /// Print the packages as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plan: PlanFlags,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (project, plan) = args.plan.plan(global)?;
    let mut needs = if args.no_build { Vec::new() } else { requirements::of_plan(&plan) };
    needs.extend(args.add.iter().flat_map(|list| names::split_list(list)));
    let packages = Catalogue::load(&project.root)?.packages(&needs, args.manager == "apt");
    if args.json { ui.json(&packages.into()) } else { ui.result(&packages.join("\n")) }
}
