//! `install`, `relocate`, `rollback` and `uninstall`, which change what a prefix holds.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use build_tools::ops::frontend::{names, parse_toml};
use build_tools::ops::prefix::{self, Families, Request, Tally};
use build_tools::ops::{Platform, Report};

use crate::flags::{Global, Select, SupplyFlags};
use crate::ui::Ui;

/// Built in, since there may be no checkout.
pub fn known_families() -> Result<Families> {
    parse_toml(include_str!("../../../features/gpu-families.toml"), Path::new("gpu-families.toml"))
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright install --debug-tools --from build/artifacts --output-dir ~/rocm")]
pub struct InstallArgs {
    /// The prefix; files in it that we did not install stay
    #[arg(short, long, value_name = "PREFIX")]
    output_dir: PathBuf,
    /// Take only the base that the other groups stand on
    #[arg(long)]
    base_only: bool,
    /// Also take the test suites
    #[arg(long)]
    tests: bool,
    /// Also take headers, static libraries and CMake files
    #[arg(long)]
    dev: bool,
    /// Also take the separate debug information
    #[arg(long)]
    debug_info: bool,
    /// TheRock's spellings of --amdgpu-families
    #[arg(long, value_name = "LIST", visible_aliases = ["amdgpu-family", "artifact-group"])]
    amdgpu_targets: Vec<String>,
    /// Show what would be installed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Accept mixed or partial builds, another architecture and missing libraries, and replace files of yours after saving them
    #[arg(long)]
    force: bool,
    /// Refuse artifacts that are dirty, incremental or unobserved, instead of warning
    #[arg(long)]
    require_clean: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    supply: SupplyFlags,
    #[command(flatten)]
    select: Select,
}

pub fn install(args: InstallArgs, global: &Global, ui: &Ui) -> Result<()> {
    let mut selection = args.select.selection()?;
    ensure!(
        selection.own_trees.is_empty(),
        names::usage("--source is for `build`; install from that build's artifacts")
    );
    if std::mem::take(&mut selection.bundle_sysdeps) {
        ui.note("--bundle-sysdeps matters only to `build`; bundled libraries come along if the store's build has them");
    }
    selection.families.extend(names::split_lists(&args.amdgpu_targets));
    let source = args.supply.open(selection.platform, &selection.families, global, ui)?;
    let source = source.ok_or_else(|| names::usage("name a store or a tarball, as in --from build/artifacts"))?;
    let InstallArgs { base_only, tests, dev, debug_info, .. } = args;
    let known_families = known_families()?;
    let request = Request { selection: Some(selection), known_families, base_only, tests, dev, debug_info };
    let options = global.prefix_options(args.force);
    let done = prefix::install(&args.output_dir, &source, &request, args.dry_run, args.require_clean, options, ui)?;
    if args.json {
        return ui.json(&done);
    }
    for step in &done.artifacts {
        let line = format!("{:7} {}: {}", step.action, step.name, step.archives.join(" "));
        let line = line.trim_end_matches([':', ' ']);
        if args.dry_run { ui.result(line)? } else { ui.note(line) }
    }
    let prefix = done.prefix.display();
    ui.note(&match done.files {
        None => format!("a dry run: {prefix} is unchanged"),
        Some(files) if files == Tally::default() => format!("{prefix} is up to date"),
        Some(files) => format!("installed into {prefix}; {}", tally_text(files)),
    });
    done.glibc.iter().for_each(|glibc| ui.note(&format!("it {glibc}")));
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright relocate /opt/tools")]
pub struct RelocateArgs {
    /// An installed prefix, a dist folder or an unpacked release, at its new place
    prefix: PathBuf,
}

pub fn relocate(args: RelocateArgs, ui: &Ui) -> Result<()> {
    let written = prefix::relocate(&args.prefix, ui)?;
    ui.note(&format!("{} fits its place; files written: {written}", args.prefix.display()));
    Ok(())
}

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
    let source = args.supply.open(Platform::HOST, &[], global, ui)?;
    let keys = args.supply.store.choice()?.keys;
    let tally = prefix::rollback_with(&args.prefix, source.as_ref(), &keys, global.prefix_options(args.force), ui)?;
    ui.note(&format!("rolled back {}; {}", args.prefix.display(), tally_text(tally)));
    Ok(())
}

pub fn uninstall(args: UninstallArgs, ui: &Ui) -> Result<()> {
    let (gone, tally) = prefix::uninstall(&args.prefix, &args.components, args.force, ui)?;
    ui.note(&format!("uninstalled {}; files removed: {}", gone.join(", "), tally.removed));
    Ok(())
}

fn tally_text(Tally { written, removed }: Tally) -> String {
    format!("files written: {written}, removed: {removed}")
}
