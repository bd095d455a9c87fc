//! Makes a list of renames happen wholly or not at all.
//!
//! The caller writes the list into a file first, in its own format. While that file exists the change has not happened,
//! and whoever holds the lock undoes it. Undoing needs no free space, and reads from the files which moves were made, so
//! it can be killed too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Error, Result};

use super::files::durable;
use super::{files, os, process};

pub struct Journal {
    pub file: PathBuf,
    /// The first of each pair exists before the first move, and the second is free when its turn comes.
    pub moves: Vec<(PathBuf, PathBuf)>,
}

impl Journal {
    /// `explain` words the failure of the move at an index.
    pub fn run(&self, explain: impl Fn(usize, io::Error) -> Error) -> Result<()> {
        self.run_until(explain, || self.end())
    }

    /// Also against a power cut, if the caller has synced the journal's file and all that moves.
    pub fn run_durably(&self, explain: impl Fn(usize, io::Error) -> Error) -> Result<()> {
        self.run_until(explain, || self.sync_folders().and_then(|()| self.end()))?;
        self.sync_end()
    }

    /// One that has moved away since is covered by the other side of its renames.
    pub fn sync_folders(&self) -> Result<()> {
        let folders = self.moves.iter().flat_map(|(from, to)| [from, to]).filter_map(|path| path.parent());
        let mut folders = BTreeSet::from_iter(folders).into_iter().filter(|dir| dir.is_dir());
        // Not on threads, which an interrupt stops, because undoing needs it too.
        folders.try_for_each(durable::sync)
    }

    pub fn sync_end(&self) -> Result<()> {
        self.file.parent().map_or(Ok(()), durable::sync)
    }

    fn run_until(&self, explain: impl Fn(usize, io::Error) -> Error, end: impl Fn() -> Result<()>) -> Result<()> {
        let done = self.moves.iter().enumerate().try_for_each(|(index, (from, to))| {
            process::check_interrupt()?;
            os::patiently(|| fs::rename(from, to)).map_err(|error| explain(index, error))
        });
        let Err(error) = done.and_then(|()| end()) else { return Ok(()) };
        self.undo().and_then(|()| end()).with_context(|| format!("{error:#}")).and(Err(error))
    }

    pub fn undo(&self) -> Result<()> {
        for (from, to) in self.moves.iter().rev().filter(|(from, to)| !is_there(from) && is_there(to)) {
            files::rename(to, from).context("cannot undo the change; the next command will try again")?;
        }
        Ok(())
    }

    pub fn end(&self) -> Result<()> {
        files::remove(&self.file)
    }
}

/// Also as a link that leads nowhere.
pub fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
