//! Unpacks and patches a tarball, and notices later edits to the result.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::download;
use super::edits::Edits;
use super::locate::Tree;
use super::session::{self, Session};
use crate::hash::Digest;
use crate::project::channels::Tarball;
use crate::{archive, files, os};

const FORMAT: u32 = 1;
/// Inside the tree, so that one rename puts both in place.
const RECORDS: &str = ".rockwright-source";

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    sha256: String,
    patches: String,
}

/// Each file's digest and execute bit, or each link's target, by path. Apart from the stamp, which every build reads.
#[derive(Default, Serialize, Deserialize)]
struct Contents {
    files: BTreeMap<String, String>,
}

fn stamp(tree: &Tree, tarball: &Tarball) -> Stamp {
    Stamp { sha256: tarball.sha256.to_ascii_lowercase(), patches: tree.patches.digest() }
}

pub fn is_current(tree: &Tree, tarball: &Tarball) -> Result<bool> {
    let found: Option<Stamp> = files::read_record(&tree.dir.join(RECORDS).join("stamp"), FORMAT)?;
    Ok(found == Some(stamp(tree, tarball)) && !session::is_emptied(&tree.dir))
}

/// In a folder that we did not make, every file counts as untracked.
pub fn edits(dir: &Path) -> Result<Edits> {
    let mut edits = Edits::default();
    if session::is_vacant(dir) {
        return Ok(edits);
    }
    let (record, remedy) =
        (dir.join(RECORDS).join("contents"), "remove it; `fetch --force` then saves a copy of the source");
    let mut made: Contents = files::read_vital_record(&record, FORMAT, remedy)?.unwrap_or_default();
    for (path, digest) in contents(dir)?.files {
        match made.files.remove(&path) {
            Some(original) if original == digest => {}
            Some(_) => edits.changed.push(path),
            None => edits.untracked.push(path),
        }
    }
    if !session::is_emptied(dir) {
        edits.changed.extend(made.files.into_keys());
    }
    Ok(edits)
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
    let file = download::obtain(session, &tree.name, tarball)?;
    session.report.step(&tree.name, &format!("unpacking {}", tarball.file));
    let unpacked = scratch.join("tree");
    archive::unpack(&file, &unpacked)?;
    let top = top_folder(unpacked);
    tree.patches.apply_in(&top, scratch)?;
    files::write_record(&top.join(RECORDS).join("contents"), FORMAT, &contents(&top)?)?;
    files::write_record(&top.join(RECORDS).join("stamp"), FORMAT, &stamp(tree, tarball))?;

    // Again, because a download takes long enough for someone to save a file.
    if !checked_edits()?.is_empty() {
        session.set_aside(tree)?;
    } else if !session::is_vacant(&tree.dir) {
        files::rename(&tree.dir, &scratch.join("old"))?;
    }
    session::move_in(&top, &tree.dir)?;
    Ok(format!("unpacked {}{}", tarball.file, tree.patches.suffix()))
}

/// The one folder that holds everything, if the tarball has one.
fn top_folder(unpacked: PathBuf) -> PathBuf {
    let paths: Vec<PathBuf> = session::entries(&unpacked).map(|name| unpacked.join(name)).collect();
    match &paths[..] {
        [only] if only.is_dir() && !only.is_symlink() => only.clone(),
        _ => unpacked,
    }
}

fn contents(dir: &Path) -> Result<Contents> {
    let walk = walkdir::WalkDir::new(dir).into_iter().filter_entry(|entry| entry.file_name() != RECORDS);
    let entries: Vec<_> = walk.collect::<Result<_, _>>().with_context(|| format!("cannot list {}", dir.display()))?;
    let files = entries.par_iter().filter(|entry| !entry.file_type().is_dir()).map(|entry| {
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
