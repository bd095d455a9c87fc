//! `matrix` and `host-packages`, which are for CI systems.

use std::num::NonZeroUsize;

use anyhow::Result;
use build_tools::ops;
use build_tools::ops::ci::matrix::{self, Request};
use build_tools::ops::ci::{self, actions, summary};
use build_tools::ops::frontend::{names, shell_line};

use crate::flags::{Global, PlanFlags};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright matrix --debug-tools --tier postsubmit --json")]
pub struct MatrixArgs {
    /// Plan for both Linux and Windows
    #[arg(long, conflicts_with = "platform")]
    all_platforms: bool,
    /// Add the GPU families of this tier of features/ci.toml, such as presubmit, postsubmit or nightly, and of those before it
    #[arg(long, value_name = "TIER")]
    tier: Option<String>,
    /// The build variants of features/ci.toml, such as release,asan; these are not Python variants [default: release]
    #[arg(long, value_name = "LIST")]
    variant: Vec<String>,
    /// Print only this wave; the first is 1
    #[arg(long, value_name = "N")]
    wave: Option<NonZeroUsize>,
    /// Fail if there are more waves than the workflow chains
    #[arg(long, value_name = "N")]
    max_waves: Option<NonZeroUsize>,
    /// Keep only the components that the changes since this revision affect, and their dependents
    #[arg(long, value_name = "REV")]
    changed_since: Option<String>,
    /// Print instead what --changed-since leaves to be copied from that revision's run
    #[arg(long, requires = "changed_since", conflicts_with = "wave")]
    unchanged: bool,
    /// Succeed even if there is no job, or a variant has nothing to build
    #[arg(long)]
    allow_empty: bool,
    /// Print the matrix as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plan: PlanFlags,
}

pub fn matrix(args: MatrixArgs, global: &Global, ui: &Ui) -> Result<()> {
    let MatrixArgs { all_platforms, tier, changed_since, allow_empty, .. } = args;
    let variants = names::split_lists(&args.variant);
    let request = Request { all_platforms, tier, variants, changed_since, allow_empty };
    let matrix = ops::matrix(&args.plan.apply(global.setup()?)?, &request, ui)?;
    args.max_waves.map(|limit| matrix.check_waves(limit.get())).transpose()?;
    let jobs = match args.unchanged {
        true => Vec::new(),
        false => matrix.chosen(args.wave.map(NonZeroUsize::get), allow_empty)?,
    };
    let printed = if args.unchanged { matrix::strategy(&matrix.unchanged) } else { matrix::strategy(&jobs) };
    actions::set_outputs(&matrix.outputs(&printed))?;
    ui.summary(&summary::of_matrix(&jobs, &matrix.unchanged));
    if args.json {
        return ui.json(&printed);
    }
    let copies = matrix.unchanged.iter().map(|it| format!("copy    {}: {}", it.lane.title(), it.components.join(" ")));
    let builds = jobs.iter().map(|job| {
        let (lane, args) = (job.lane.title(), shell_line(&job.args));
        format!("wave {}  {lane} {} {}: build {args}", job.wave, job.stage, job.family)
    });
    let lines: Vec<String> = copies.chain(builds).collect();
    ui.result(&if lines.is_empty() { "nothing to do".to_owned() } else { lines.join("\n") })
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright host-packages --debug-tools --manager apt --add git")]
pub struct HostPackagesArgs {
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

pub fn host_packages(args: HostPackagesArgs, global: &Global, ui: &Ui) -> Result<()> {
    let (setup, more) = (args.plan.apply(global.setup()?)?, names::split_lists(&args.add));
    let packages = ci::host_packages(&setup, !args.no_build, &more, args.manager == "apt")?;
    if args.json { ui.json(&packages) } else { ui.result(&packages.join("\n")) }
}
