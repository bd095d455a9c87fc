//! `artifact pack` and `artifact release`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::archive::{Codec, Name};
use build_tools::artifact::{self, PackOptions, Packed, Part};
use build_tools::report::Report;
use build_tools::{files, names};

use super::LimitArgs;
use crate::global::Global;
use crate::ui::Ui;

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
    fn options(&self, global: &Global) -> Result<PackOptions> {
        let unknown = || names::usage(format!("{} must end in .tar.zst or .tar.xz", self.output.display()));
        let codec = Codec::of_name(&self.output).ok_or_else(unknown)?;
        if let Some(hash_file) = &self.hash_file {
            let distinct = files::user_path(hash_file)? != files::user_path(&self.output)?;
            ensure!(distinct, names::usage("--hash-file would overwrite the archive; add .sha256sum to it"));
        }
        Ok(PackOptions { codec, level: Some(codec.level(self.compression_level)?), threads: global.jobs() })
    }

    fn record(&self, packed: Packed, ui: &Ui) -> Result<()> {
        artifact::update_sidecars(&self.output, &packed.sha256)?;
        self.hash_file.iter().try_for_each(|path| artifact::write_hash_file(path, &packed.sha256))?;
        ui.detail(&format!("{}: {} bytes, sha256 {}", self.output.display(), packed.size, packed.sha256));
        Ok(())
    }
}

pub fn pack(PackArgs { dir, output }: PackArgs, global: &Global, ui: &Ui) -> Result<()> {
    let options = output.options(global)?;
    output.record(artifact::pack(&Part::open(&dir, ui)?, &output.output, &options)?, ui)
}

pub fn release(ReleaseArgs { inputs, prefix, output, limits }: ReleaseArgs, global: &Global, ui: &Ui) -> Result<()> {
    let (read, options) = (limits.options(global), output.options(global)?);
    output.record(artifact::release(&inputs, &prefix.unwrap_or_default(), &output.output, &read, &options, ui)?, ui)
}
