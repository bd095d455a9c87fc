//! `artifact split`, `pack`, `release` and `populate`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::ops::artifact::{self, Layout, Name};
use build_tools::ops::frontend::names::usage;

use super::LimitArgs;
use crate::flags::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact split --root-dir build --descriptor artifact-hello.toml \
                        --artifact-name hello run out/hello_run_generic")]
pub struct SplitArgs {
    /// The folder that the descriptor's basedirs are relative to
    #[arg(long, value_name = "DIR")]
    root_dir: PathBuf,
    /// The descriptor, in TheRock's format
    #[arg(long, value_name = "FILE")]
    descriptor: PathBuf,
    /// The artifact's name
    #[arg(long, value_name = "NAME")]
    artifact_name: String,
    /// Fail on unclaimed files, missing basedirs and paths claimed twice
    #[arg(long)]
    strict: bool,
    /// Pairs of a component and the folder to write it to
    #[arg(required = true, value_name = "COMPONENT DIR")]
    pairs: Vec<OsString>,
}

pub fn split(args: SplitArgs, global: &Global, ui: &Ui) -> Result<()> {
    let (pairs, odd) = args.pairs.as_chunks();
    ensure!(odd.is_empty(), usage("each COMPONENT needs a DIR after it"));
    let parts: Vec<_> = pairs.iter().map(|[name, dir]| (name.to_string_lossy().into_owned(), dir.into())).collect();
    artifact::split(&args.root_dir, &args.descriptor, &args.artifact_name, &parts, args.strict, global.jobs(), ui)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact pack out/hello_run_generic -o hello_run_generic.tar.zst")]
pub struct PackArgs {
    /// An artifact folder
    dir: PathBuf,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact release build/artifacts/*_{lib,run}_*.tar.zst \
                        --prefix debug-tools-7.1.0 -o debug-tools-7.1.0.tar.xz")]
pub struct ReleaseArgs {
    /// Artifact archives and folders
    #[arg(required = true, value_name = "ARCHIVE_OR_DIR")]
    inputs: Vec<PathBuf>,
    /// Put everything into this top folder, such as NAME-VERSION
    #[arg(long, value_name = "FOLDER", value_parser = |text: &str| Name::parse(text.as_bytes()))]
    prefix: Option<Name>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
struct Output {
    /// The archive to write: a .tar.zst or .tar.xz
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// 1 to 22 for zstd [default: 3], 0 to 9 for xz [default: 6]
    #[arg(long, value_name = "N")]
    compression_level: Option<i32>,
    /// Write the archive's SHA-256 here; readers look for FILE.sha256sum
    #[arg(long, value_name = "F")]
    hash_file: Option<PathBuf>,
}

impl Output {
    fn archive(self) -> artifact::Output {
        let mut archive = artifact::Output::default();
        (archive.file, archive.level, archive.hash_file) = (self.output, self.compression_level, self.hash_file);
        archive
    }
}

pub fn pack(args: PackArgs, global: &Global, ui: &Ui) -> Result<()> {
    artifact::pack(&args.dir, &args.output.archive(), global.jobs(), ui)
}

pub fn release(ReleaseArgs { inputs, prefix, output, limits }: ReleaseArgs, global: &Global, ui: &Ui) -> Result<()> {
    artifact::release(&inputs, &prefix.unwrap_or_default(), &output.archive(), &limits.options(global), ui)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact populate build/artifacts/*.tar.zst -o rocm --flatten")]
pub struct PopulateArgs {
    /// Artifact archives and folders
    #[arg(required = true, value_name = "ARCHIVE_OR_DIR")]
    inputs: Vec<PathBuf>,
    /// The folder to fill; its files of the same names are replaced
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write OUT/<path> instead of OUT/<basedir>/<path>
    #[arg(long, conflicts_with = "bootstrap")]
    flatten: bool,
    /// Replace each OUT/<basedir> whole, and mark it as prebuilt for TheRock's CMake
    #[arg(long)]
    bootstrap: bool,
    #[command(flatten)]
    limits: LimitArgs,
}

pub fn populate(args: PopulateArgs, global: &Global, ui: &Ui) -> Result<()> {
    let layout = match (args.flatten, args.bootstrap) {
        (true, _) => Layout::Flatten,
        (_, true) => Layout::Bootstrap,
        _ => Layout::Basedirs,
    };
    artifact::populate(&args.inputs, &args.output, layout, &args.limits.options(global), ui)
}
