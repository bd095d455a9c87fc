//! Makes a list of renames happen wholly or not at all.
//!
//! The caller writes the list into a file first, in its own format. While that file exists the change has not happened,
//! and whoever holds the lock undoes it. Undoing needs no free space, and reads from the files which moves were made, so
//! it can be killed too.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Error, Result};

use super::{files, os, process};

pub struct Journal {
    pub file: PathBuf,
    /// The first of each pair exists before the first move, and the second is free when its turn comes.
    pub moves: Vec<(PathBuf, PathBuf)>,
}

impl Journal {
    /// `explain` words the failure of the move at an index.
    pub fn run(&self, explain: impl Fn(usize, io::Error) -> Error) -> Result<()> {
        let done = self.moves.iter().enumerate().try_for_each(|(index, (from, to))| {
            process::check_interrupt()?;
            os::patiently(|| fs::rename(from, to)).map_err(|error| explain(index, error))
        });
        let Err(error) = done.and_then(|()| self.end()) else { return Ok(()) };
        self.undo().and_then(|()| self.end()).with_context(|| format!("{error:#}")).and(Err(error))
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
