//! The commands on artifacts in TheRock's format, which need no project.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Codec, Report};
pub use crate::base::archive::{Limit, Limits, Name, OverLimit};
use crate::base::{files, names};
use crate::storage::artifact::{self, Descriptor, PackOptions, Packed, Part};
pub use crate::storage::artifact::{Difference, Entry, Layout, Listing, ReadOptions, populate_with as populate};

/// An archive to write.
#[derive(Default)]
#[non_exhaustive]
pub struct Output {
    /// Its ending chooses the compression.
    pub file: PathBuf,
    pub level: Option<i32>,
    /// Where to write its SHA-256.
    pub hash_file: Option<PathBuf>,
}

impl Output {
    fn write(&self, threads: usize, report: &dyn Report, pack: impl Fn(&PackOptions) -> Result<Packed>) -> Result<()> {
        let unknown = || names::usage(format!("{} must end in .tar.zst or .tar.xz", self.file.display()));
        let codec = Codec::of_name(&self.file).ok_or_else(unknown)?;
        if let Some(hash_file) = &self.hash_file {
            let distinct = files::user_path(hash_file)? != files::user_path(&self.file)?;
            ensure!(distinct, names::usage("--hash-file would overwrite the archive; add .sha256sum to it"));
        }
        let packed = pack(&PackOptions { codec, level: Some(codec.level(self.level)?), threads })?;
        artifact::update_sidecars(&self.file, &packed.sha256)?;
        self.hash_file.iter().try_for_each(|path| artifact::write_hash_file(path, &packed.sha256))?;
        report.detail(&format!("{}: {} bytes, sha256 {}", self.file.display(), packed.size, packed.sha256));
        Ok(())
    }
}

/// Sorts the trees below `root` by the descriptor `file`, and writes each of the artifact's `parts` into its folder.
/// With `strict`, what is otherwise a warning fails.
pub fn split(
    root: &Path,
    file: &Path,
    name: &str,
    parts: &[(String, PathBuf)],
    strict: bool,
    threads: usize,
    report: &dyn Report,
) -> Result<()> {
    let dirs = parts.iter().map(|(_, dir)| files::user_path(dir)).collect::<Result<Vec<_>>>()?;
    for (index, dir) in dirs.iter().enumerate() {
        let overlaps = dirs[..index].iter().any(|other| other.starts_with(dir) || dir.starts_with(other));
        ensure!(!overlaps, names::usage(format!("two components would share {}; give each its own", dir.display())));
    }
    let descriptor = Descriptor::load(file)?;
    names::check_known("component", parts.iter().map(|(part, _)| part), descriptor.components())?;
    ensure!(root.is_dir(), "{} is not a folder; check --root-dir", root.display());
    let split = artifact::split(root, &descriptor, name)?;
    let problems: Vec<String> = split.problems.iter().map(|problem| format!("{}: {problem}", file.display())).collect();
    ensure!(!strict || problems.is_empty(), "{}", problems.join("\n"));
    problems.iter().for_each(|problem| report.warn(problem));
    // Only a note, since one of TheRock's descriptors serves every platform and option.
    split.idle.iter().for_each(|idle| report.note(&format!("{}: {idle}", file.display())));
    dirs.iter().try_for_each(|dir| Part::check_output(dir, report))?;
    let options = ReadOptions { threads, ..ReadOptions::default() };
    for ((part, _), dir) in parts.iter().zip(&dirs) {
        let empty = Part::empty(part);
        split.parts.iter().find(|it| it.component == *part).unwrap_or(&empty).write_dir(dir, &options, report)?;
    }
    Ok(())
}

/// Packs the artifact folder `dir` into a reproducible archive.
pub fn pack(dir: &Path, output: &Output, threads: usize, report: &dyn Report) -> Result<()> {
    output.write(threads, report, |options| artifact::pack(&Part::open(dir, report)?, &output.file, options))
}

/// Merges `inputs` into one flattened, reproducible tarball, below the folder `top`.
pub fn release(inputs: &[PathBuf], top: &Name, output: &Output, read: &ReadOptions, report: &dyn Report) -> Result<()> {
    output.write(read.threads, report, |options| artifact::release(inputs, top, &output.file, read, options, report))
}

/// What an archive or a folder holds.
pub fn list(input: &Path, options: &ReadOptions) -> Result<Listing> {
    Listing::read(input, options)
}

/// How two archives or folders differ.
pub fn diff(a: &Path, b: &Path, options: &ReadOptions) -> Result<Vec<Difference>> {
    let is_plain = cfg!(windows) && (a.is_dir() || b.is_dir());
    let list = |path| list(path, options).map(|listing| if is_plain { listing.plain() } else { listing });
    Ok(list(a)?.diff(&list(b)?))
}
