//! Writes artifact archives and release tarballs.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::populate::{finish_tree, gather};
use super::work_dir::WorkDir;
use super::{Layout, Manifest, Part, ReadOptions, work_dir};
use crate::base::archive::disk::walk;
use crate::base::archive::{Codec, Name, PackOptions, Packed, Writer, write_error};
use crate::base::report::{Report, Silent};
use crate::base::{files, tree};

pub fn archive_name(name: &str, component: &str, family: &str, codec: Codec) -> String {
    format!("{name}_{component}_{family}{}", codec.suffix())
}

/// Packs `part` from where its files lie. `out` appears by rename.
pub fn pack(part: &Part, out: &Path, options: &PackOptions) -> Result<Packed> {
    write_archive(out, options, &Silent, |writer, _| {
        writer.add_bytes(&Manifest::name(), &part.manifest.text())?;
        part.members.iter().try_for_each(|name| writer.add_path(name, &part.root.join(name.path())))
    })
}

/// Packs `inputs`, flattened into the folder `prefix`, as a plain tarball whose bytes do not depend on their order.
pub fn release(
    inputs: &[PathBuf],
    prefix: &Name,
    out: &Path,
    read: &ReadOptions,
    options: &PackOptions,
    report: &dyn Report,
) -> Result<Packed> {
    release_with(inputs, &[], prefix, out, read, options, report)
}

/// The same with further files, each a name and a text.
pub(crate) fn release_with(
    inputs: &[PathBuf],
    further: &[(String, String)],
    prefix: &Name,
    out: &Path,
    read: &ReadOptions,
    options: &PackOptions,
    report: &dyn Report,
) -> Result<Packed> {
    write_archive(out, options, report, |writer, scratch| {
        let (tree, _) = gather(inputs, &scratch.join(prefix.path()), Layout::Flatten, read, report)?;
        finish_tree(tree, out, report)?;
        further
            .iter()
            .try_for_each(|(name, text)| tree::add_file(&scratch.join(prefix.path()), name, text).map(drop))?;
        walk(scratch)?.iter().try_for_each(|entry| writer.add_path(&entry.name, &scratch.join(entry.name.path())))
    })
}

/// `fill` also gets a free path for files of its own.
fn write_archive(
    out: &Path,
    options: &PackOptions,
    report: &dyn Report,
    fill: impl FnOnce(&mut Writer, &Path) -> Result<()>,
) -> Result<Packed> {
    ensure!(!out.is_dir(), "{} is a folder; name the archive to write", out.display());
    let work = WorkDir::acquire(work_dir::beside(out), report)?;
    work.clear()?;
    let file = File::create_new(work.new_path()).map_err(|error| write_error(out.display(), error))?;
    let mut writer = Writer::new(file, out, options)?;
    fill(&mut writer, &work.scratch_path())?;
    let packed = writer.finish()?;
    files::rename(&work.new_path(), out)?;
    Ok(packed)
}
