//! A source's folder: whether it is free, the right to replace it, and saving what it holds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::locate::Tree;
use super::session::Session;
use crate::base::hash::Digest;
use crate::base::{files, process};

/// The right to change one tree, and an empty folder from which its replacement can be renamed into place.
pub struct Workspace {
    pub dir: PathBuf,
    _lock: File,
}

impl Workspace {
    pub fn acquire(session: &Session, tree: &Tree) -> Result<Workspace> {
        let dir = ignored_dir(session, ".work")?.join(Digest::of(session.shown(&tree.dir)).short());
        let lock = files::lock(&dir.with_extension("lock"), session.report)?;
        files::reset_dir(&dir)?;
        Ok(Workspace { dir, _lock: lock })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = files::remove(&self.dir);
    }
}

/// Moves a folder that may hold someone's work out of the way, and says how to get it back.
pub fn set_aside(session: &Session, tree: &Tree) -> Result<()> {
    let parent = ignored_dir(session, ".saved")?;
    let name = tree.name.replace(['/', '\\'], "-");
    let mut places = (1..=u32::MAX).map(|number| parent.join(format!("{name}-{number}")));
    let place = places.find(|place| !place.exists()).with_context(|| format!("{} is full", parent.display()))?;
    files::rename(&tree.dir, &place)?;
    let compare = process::shell_line(["diff".as_ref(), "-ru".as_ref(), tree.dir.as_os_str(), place.as_os_str()]);
    let (name, place) = (&tree.name, session.shown(&place));
    session.report.warn(&format!("{name}: your files are saved in {place}\n  to see what to copy back: {compare}"));
    Ok(())
}

/// A folder that hides itself from git, since TheRock's checkout does not ignore `sources/`.
fn ignored_dir(session: &Session, name: &str) -> Result<PathBuf> {
    let dir = session.project.root.join("sources").join(name);
    if !dir.join(".gitignore").exists() {
        files::write(&dir.join(".gitignore"), "*\n")?;
    }
    Ok(dir)
}

/// The names in a folder; none if it is absent.
pub fn entries(dir: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned())
}

/// Whether `dir` is absent or an empty folder.
pub fn is_vacant(dir: &Path) -> bool {
    !dir.is_file() && entries(dir).next().is_none()
}

/// Whether no more is left than `rm -r dir/*` leaves.
pub fn is_emptied(dir: &Path) -> bool {
    entries(dir).all(|name| name.starts_with('.'))
}

/// Renames `from` to `to`, which is vacant.
pub fn move_in(from: &Path, to: &Path) -> Result<()> {
    // Windows does not rename onto an empty folder.
    let _ = fs::remove_dir(to);
    files::rename(from, to)
}
