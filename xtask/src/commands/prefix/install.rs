//! `install`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use build_tools::names::{self, usage};
use build_tools::prefix::{self, Tally, Wishes};
use build_tools::report::Report;
use build_tools::toml_file;

use crate::global::Global;
use crate::select::Select;
use crate::store_flags::SupplyFlags;
use crate::ui::Ui;

/// Built in, since there may be no checkout.
const FAMILIES: &str = include_str!("../../../../features/gpu-families.toml");

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright install --debug-tools --from build/artifacts --output-dir ~/rocm")]
pub struct Args {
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
    /// Accept mixed builds and missing libraries, and replace files of yours after saving them
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    supply: SupplyFlags,
    #[command(flatten)]
    select: Select,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let mut selection = args.select.selection()?;
    ensure!(selection.own_trees.is_empty(), usage("--source is for `build`; install from that build's artifacts"));
    if std::mem::take(&mut selection.bundle_sysdeps) {
        ui.note("--bundle-sysdeps matters only to `build`; bundled libraries come along if the store's build has them");
    }
    selection.families.extend(names::split_lists(&args.amdgpu_targets));
    let source = super::source(&args.supply, selection.platform, &selection.families, global, ui)?;
    let source = source.ok_or_else(|| usage("name a store or a tarball, as in --from build/artifacts"))?;
    let Args { base_only, tests, dev, debug_info, .. } = args;
    let known_families = toml_file::parse(FAMILIES, Path::new("gpu-families.toml"))?;
    let wishes = Wishes { selection: Some(selection), known_families, base_only, tests, dev, debug_info };
    let done =
        prefix::install(&args.output_dir, &source, &wishes, args.dry_run, super::options(args.force, global), ui)?;
    if args.json {
        return ui.json(&serde_json::to_value(done)?);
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
        Some(files) => format!("installed into {prefix}; {}", super::tally_text(files)),
    });
    done.glibc.iter().for_each(|glibc| ui.note(&format!("it {glibc}")));
    Ok(())
}
