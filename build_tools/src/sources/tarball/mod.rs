//! Unpacks and patches a tarball, and notices later edits to the result.

pub mod debian;
pub mod download;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::edits::Edits;
use super::locate::Tree;
use super::session::Session;
use crate::base::hash::Digest;
use crate::base::report::Report;
// Inside the tree, so that one rename puts both in place.
use crate::base::tree::SOURCE_RECORDS as RECORDS;
use crate::base::{archive, files, os};
use crate::model::project::channels::Tarball;
use crate::sources::folder;

const FORMAT: u32 = 1;
const APPLE_DOUBLE: [u8; 4] = [0, 5, 0x16, 7];
/// What archivers put beside a source's top folder.
const LITTER: [&str; 4] = ["__MACOSX", ".DS_Store", "._.", "pax_global_header"];

/// Which copy was unpacked, and what was done to it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stamp {
    file: String,
    sha256: String,
    urls: Vec<String>,
    folders: Vec<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    without: BTreeSet<String>,
    patches: String,
}

/// Each file's digest and execute bit, or each link's target, by path. Apart from the stamp, which every build reads.
#[derive(Default, Serialize, Deserialize)]
struct Contents {
    files: BTreeMap<String, String>,
}

fn read_stamp(tree: &Tree) -> Result<Stamp> {
    Ok(files::read_record(&tree.dir.join(RECORDS).join("stamp"), FORMAT)?.unwrap_or_default())
}

pub fn applied_patches(tree: &Tree) -> Result<Option<String>> {
    is_unpacked(&tree.dir).then(|| Ok(read_stamp(tree)?.patches)).transpose()
}

pub fn is_unpacked(dir: &Path) -> bool {
    dir.join(RECORDS).is_dir()
}

pub fn stamp_text(dir: &Path) -> Vec<u8> {
    fs::read(dir.join(RECORDS).join("stamp")).unwrap_or_default()
}

/// The listed copy that the tree was made from, or else the first.
pub fn copy_in_use<'a>(tree: &Tree, tarball: &'a Tarball) -> Result<&'a Tarball> {
    let stamp = read_stamp(tree)?;
    Ok(tarball.copies().find(|copy| copy.pin() == stamp.sha256).unwrap_or(tarball))
}

pub fn is_current(tree: &Tree, tarball: &Tarball) -> Result<bool> {
    let stamp = read_stamp(tree)?;
    // Another name may be another version whose hash was forgotten, which only a download can tell.
    let has_name = |copy: &Tarball| stamp.file.is_empty() || copy.file == stamp.file;
    let has_parts = |copy: &Tarball| copy.folders == stamp.folders && copy.without == stamp.without;
    Ok(tarball.copies().any(|copy| copy.pin() == stamp.sha256 && has_parts(copy) && has_name(copy))
        && stamp.patches == tree.patches.digest()
        && !folder::is_emptied(&tree.dir))
}

/// Says so, once, if the tree's file has none of its addresses left but still has its hash.
pub fn notice_new_address(session: &Session, tree: &Tree, tarball: &Tarball) -> Result<()> {
    let (stamp, copy) = (read_stamp(tree)?, copy_in_use(tree, tarball)?);
    if stamp.urls.is_empty() || copy.urls.is_empty() || copy.urls.iter().any(|url| stamp.urls.contains(url)) {
        return Ok(());
    }
    session.report.warn(&format!(
        "{}: its address has changed and its `sha256` has not, so the source stays as it is\n  for another version, \
         change `sha256` in features/sources.toml too",
        tree.name
    ));
    // The sources may be only for reading.
    let _ =
        files::write_record(&tree.dir.join(RECORDS).join("stamp"), FORMAT, &Stamp { urls: copy.urls.clone(), ..stamp });
    Ok(())
}

/// In a folder that we did not make, every file counts as untracked.
pub fn edits(dir: &Path) -> Result<Edits> {
    let mut edits = Edits::default();
    if folder::is_vacant(dir) {
        return Ok(edits);
    }
    let (record, remedy) =
        (dir.join(RECORDS).join("contents"), "remove it; `fetch --force` then saves a copy of the source");
    let mut made: Contents = files::read_vital_record(&record, FORMAT, remedy)?.unwrap_or_default();
    for (path, digest) in contents(dir, None)?.files {
        match made.files.remove(&path) {
            Some(original) if original == digest => {}
            Some(_) => edits.changed.push(path),
            None => edits.untracked.push(path),
        }
    }
    if !folder::is_emptied(dir) {
        edits.changed.extend(made.files.into_keys());
    }
    Ok(edits)
}

/// An edit is usually among the files that were written since the unpacking, which spares reading the others.
pub fn is_edited(dir: &Path) -> Result<bool> {
    let record = dir.join(RECORDS).join("contents");
    let made: Contents = files::read_record(&record, FORMAT)?.context("the list of unpacked files is damaged")?;
    let recent = contents(dir, Some(record.metadata()?.modified()?))?.files;
    Ok(recent.iter().any(|(path, digest)| made.files.get(path) != Some(digest)) || !edits(dir)?.is_empty())
}

/// Gives a few words on the outcome.
pub fn update(session: &Session, tree: &Tree, tarball: &Tarball, scratch: &Path) -> Result<String> {
    let checked_edits = || {
        let edits = edits(&tree.dir)?;
        ensure!(edits.is_empty() || session.options.force, edits.refusal(session, tree, &tarball.file));
        Ok(edits)
    };
    if checked_edits()?.is_empty() && is_current(tree, tarball)? {
        return Ok("up to date".to_owned());
    }
    let old = read_stamp(tree)?;
    let renamed = tarball.copies().find(|it| it.pin() == old.sha256 && it.file != old.file && !old.file.is_empty());
    let (copy, file) = download::obtain(session, &tree.name, tarball).map_err(|error| match renamed {
        Some(new) => anyhow!("{error:#}\n  its `sha256` is still that of {}; give {} its own", old.file, new.file),
        None => error,
    })?;
    session.report.step(&tree.name, &format!("unpacking {}", copy.file));
    let top = unpack(&file, &copy.folders, scratch.join("tree"), session.report)?;
    tree.patches.apply_in(&top, scratch).with_context(|| format!("cannot patch {}", copy.file))?;
    leave_out(copy, &top)?;
    let stamp = Stamp {
        file: copy.file.clone(),
        sha256: copy.pin(),
        urls: copy.urls.clone(),
        folders: copy.folders.clone(),
        without: copy.without.clone(),
        patches: tree.patches.digest(),
    };
    files::write_record(&top.join(RECORDS).join("contents"), FORMAT, &contents(&top, None)?)?;
    files::write_record(&top.join(RECORDS).join("stamp"), FORMAT, &stamp)?;

    // Again, because a download takes long enough for someone to save a file.
    if !checked_edits()?.is_empty() {
        folder::set_aside(session, tree)?;
    } else if !folder::is_vacant(&tree.dir) {
        files::rename(&tree.dir, &scratch.join("old"))?;
    }
    folder::move_in(&top, &tree.dir)?;
    Ok(format!("unpacked {}{}", copy.file, tree.patches.suffix()))
}

/// Unpacks `folders`, or everything, and gives the source's top.
fn unpack(file: &Path, folders: &[String], dest: PathBuf, report: &dyn Report) -> Result<PathBuf> {
    // Only the archive's end shows whether it has a top folder.
    let is_wanted = |path: &Path| {
        let below_top: PathBuf = path.components().skip(1).collect();
        folders.is_empty() || folders.iter().any(|folder| path.starts_with(folder) || below_top.starts_with(folder))
    };
    archive::unpack_where(file, &dest, is_wanted)?.warn_of_symlinks(report);
    remove_companions(&dest)?;
    let top = if folders.iter().any(|folder| dest.join(folder).is_dir()) { dest } else { top_folder(dest) };
    match folders.iter().find(|folder| !top.join(folder).is_dir()) {
        Some(folder) => bail!("{} has no folder {folder}; check `folders` in features/sources.toml", file.display()),
        None => Ok(top),
    }
}

fn leave_out(copy: &Tarball, top: &Path) -> Result<()> {
    for folder in &copy.without {
        // A symlink on the way could lead anywhere.
        let is_folder = |path: &Path| top.join(path).symlink_metadata().is_ok_and(|it| it.is_dir());
        let is_real = PathBuf::from_iter(Path::new(folder)).ancestors().all(is_folder);
        ensure!(
            is_real,
            "what is unpacked of {} has no folder {folder}; check `without` in features/sources.toml, which omits the top folder",
            copy.file
        );
    }
    copy.without.iter().try_for_each(|folder| files::remove_in_parallel(&top.join(folder)))
}

/// Removes the file `._X` in which macOS keeps the attributes of `X`, as its own tar does. CMake's globs would match it.
fn remove_companions(unpacked: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(unpacked).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        if let Some(owner) = entry.file_name().to_str().and_then(|name| name.strip_prefix("._"))
            && entry.path().with_file_name(owner).symlink_metadata().is_ok()
            && files::read_start(entry.path(), 4)? == APPLE_DOUBLE
        {
            files::remove(entry.path())?;
        }
    }
    files::remove(&unpacked.join(LITTER[0]))
}

/// The one folder that holds everything, if the tarball has one.
fn top_folder(unpacked: PathBuf) -> PathBuf {
    let names = folder::entries(&unpacked).filter(|name| !LITTER.contains(&name.as_str()));
    let paths: Vec<PathBuf> = names.map(|name| unpacked.join(name)).collect();
    match &paths[..] {
        [only] if only.is_dir() && !only.is_symlink() => only.clone(),
        _ => unpacked,
    }
}

fn contents(dir: &Path, written_after: Option<SystemTime>) -> Result<Contents> {
    let walk = walkdir::WalkDir::new(dir).into_iter().filter_entry(|entry| entry.file_name() != RECORDS);
    let entries: Vec<_> = walk.collect::<Result<_, _>>().with_context(|| format!("cannot list {}", dir.display()))?;
    let is_recent = |entry: &&walkdir::DirEntry| {
        written_after.is_none_or(|time| entry.metadata().is_ok_and(|it| it.modified().is_ok_and(|it| it > time)))
    };
    let files = entries.par_iter().filter(|entry| !entry.file_type().is_dir()).filter(is_recent).map(|entry| {
        let digest = match fs::read_link(entry.path()) {
            Ok(target) => format!("-> {}", target.display()),
            Err(_) if entry.file_type().is_file() => {
                let mode = if os::is_executable(&entry.metadata()?) { " x" } else { "" };
                format!("{}{mode}", Digest::of_file(entry.path())?)
            }
            Err(_) => "special".to_owned(),
        };
        Ok((entry.path().strip_prefix(dir)?.to_string_lossy().into_owned(), digest))
    });
    Ok(Contents { files: files.collect::<Result<_>>()? })
}
