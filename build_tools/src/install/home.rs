//! Our folder in a prefix: its lock, and clearing up after a command that was killed.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::journal;
use super::state::State;
use crate::base::report::Report;
use crate::base::{files, lock, tree};

// Names below the prefix.
pub const HOME: &str = ".rockwright";
pub const CURRENT: &str = ".rockwright/current";
/// The state before the last change, with the files that the change took away.
pub const PREVIOUS: &str = ".rockwright/previous";
/// All that a running command has made so far.
pub const WORK: &str = ".rockwright/work";
/// The state that a running command is about to reach.
pub const NEXT: &str = ".rockwright/work/state";
/// Where a running command gathers the files of others that it replaces.
pub const SAVING: &str = ".rockwright/work/saved";
pub const TRUSTED_KEYS: &str = ".rockwright/trusted-keys";
const LOCK: &str = ".rockwright/lock";
/// A work folder that could not be deleted, as when a running program holds a file on NFS or Windows.
const LEFTOVER: &str = "leftover";

pub struct Home {
    pub root: PathBuf,
    /// Folders to remove again if nothing ends up installed, deepest first.
    pub made: Vec<PathBuf>,
    lock: Option<File>,
    writes: bool,
}

impl Home {
    /// Makes the prefix if need be.
    pub fn to_fill(prefix: &Path, report: &dyn Report) -> Result<Home> {
        let root = fillable(prefix)?;
        let made = root.ancestors().take_while(|dir| dir.symlink_metadata().is_err()).map(Path::to_owned).collect();
        let mut home = Home { root, made, lock: None, writes: true };
        home.lock(report).with_context(|| {
            format!("cannot change {}; it must be in a writable folder with free space", home.root.display())
        })?;
        journal::recover(&home, report)?;
        home.clear_work()?;
        Ok(home)
    }

    pub fn to_change(prefix: &Path, report: &dyn Report) -> Result<Home> {
        Home::to_fill(&existing(prefix)?, report)
    }

    /// Needs no right to write, unless a change was left unfinished.
    pub fn to_read(prefix: &Path, report: &dyn Report) -> Result<Home> {
        let mut home = Home { root: existing(prefix)?, made: Vec::new(), lock: None, writes: false };
        home.lock(report).with_context(|| format!("cannot lock {}", home.root.display()))?;
        if home.path(WORK).exists() {
            home.lock = None;
            match Home::to_fill(prefix, report) {
                Ok(cleared) => return Ok(cleared),
                Err(error) if journal::exists(&home) => return Err(error.context("a change was left unfinished")),
                Err(_) => {}
            }
        }
        Ok(home)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        tree::join(&self.root, name)
    }

    pub fn state(&self) -> Result<State> {
        ensure!(self.path(CURRENT).exists(), nothing_installed(&self.root));
        let remedy = "run `install` again, for all that was installed, to write it anew";
        State::load(&self.path(CURRENT))?.map_err(|why| anyhow!("{}\n  {remedy}", self.damaged(CURRENT, &why)))
    }

    pub fn damaged(&self, record: &str, why: &str) -> String {
        format!("the record in {} is damaged: {why}", self.path(record).display())
    }

    /// Whether the folder `name` is something else now, such as a link, so that what lies beneath is not in the prefix.
    pub fn is_displaced(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok_and(|found| !found.is_dir())
    }

    /// The first of `<stem>-1`, `<stem>-2` and so on that is free in our folder.
    pub fn free_name(&self, stem: &str) -> String {
        let mut names = (1..).map(|number: u64| format!("{HOME}/{stem}-{number}"));
        names.find(|name| self.path(name).symlink_metadata().is_err()).unwrap_or_default()
    }

    fn lock(&mut self, report: &dyn Report) -> Result<()> {
        let path = self.path(LOCK);
        self.lock = if self.writes { Some(lock::exclusive(&path, report)?) } else { lock::shared(&path, report)? };
        Ok(())
    }

    fn clear_work(&self) -> Result<()> {
        let entries = fs::read_dir(self.path(HOME)).into_iter().flatten().flatten();
        let leftovers = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(LEFTOVER));
        leftovers.for_each(|entry| drop(files::remove(&entry.path())));
        let work = self.path(WORK);
        files::remove(&work).or_else(|_| files::rename(&work, &self.path(&self.free_name(LEFTOVER))))
    }
}

/// `prefix` made absolute, unless something that is no folder is in its place or on the way to it.
pub fn fillable(prefix: &Path) -> Result<PathBuf> {
    let root = files::user_path(prefix)?;
    if let Some(found) = root.ancestors().find(|it| it.symlink_metadata().is_ok()).filter(|it| !it.is_dir()) {
        let what = if found.is_symlink() { "a symlink that leads to no folder" } else { "not a folder" };
        bail!("{} is {what}; choose another prefix", found.display());
    }
    Ok(root)
}

fn existing(prefix: &Path) -> Result<PathBuf> {
    let root = files::user_path(prefix)?;
    match fs::metadata(root.join(LOCK)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            bail!("cannot read {}: {error}; run this as its owner", root.display())
        }
        _ => ensure!(root.join(HOME).is_dir(), nothing_installed(&root)),
    }
    Ok(root)
}

fn nothing_installed(root: &Path) -> String {
    format!("nothing is installed in {}; name the --output-dir of an `install`", root.display())
}

impl Drop for Home {
    fn drop(&mut self) {
        if !self.writes || journal::exists(self) {
            return;
        }
        if self.lock.is_some() {
            let _ = self.clear_work();
            if self.path(CURRENT).exists() {
                let _ = self.lock.as_ref().map(|file| file.set_len(0));
                return;
            }
            let _ = fs::remove_file(self.path(LOCK));
        }
        self.lock = None;
        // Each goes only if it is empty.
        for dir in [&self.path(HOME)].into_iter().chain(&self.made) {
            let _ = fs::remove_dir(dir);
        }
    }
}
