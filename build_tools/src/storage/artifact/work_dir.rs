//! A locked scratch folder at a fixed place, so that the next command finds and clears what a killed one left.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::archive::Name;
use crate::base::files;
use crate::base::report::Report;

const SUFFIX: &str = ".rockwright-work";

pub(super) struct WorkDir {
    dir: PathBuf,
    lock: Option<File>,
    /// Folders above `dir` that did not exist, deepest first.
    created: Vec<PathBuf>,
}

/// Whether a part of `name` could be taken for a work folder, whose journal we would then obey.
pub(super) fn is_reserved(name: &Name) -> bool {
    let ends_alike = |part: &[u8]| {
        part.last_chunk::<{ SUFFIX.len() }>().is_some_and(|end| end.eq_ignore_ascii_case(SUFFIX.as_bytes()))
    };
    name.bytes().split(|&byte| byte == b'/').any(ends_alike)
}

pub(super) fn inside(output: &Path) -> PathBuf {
    output.join(SUFFIX)
}

pub(super) fn beside(output: &Path) -> PathBuf {
    let parts = [".".as_ref(), output.file_name().unwrap_or_default(), SUFFIX.as_ref()];
    output.with_file_name(parts.into_iter().collect::<OsString>())
}

impl WorkDir {
    /// Waits for any other process that uses `dir`.
    pub fn acquire(dir: PathBuf, report: &dyn Report) -> Result<WorkDir> {
        let created = dir.ancestors().skip(1).take_while(|above| !above.exists()).map(Path::to_owned).collect();
        let mut work = WorkDir { dir, lock: None, created };
        let path = work.dir.join("lock");
        work.lock =
            Some(files::lock(&path, report).context("the output must be in a writable folder with free space")?);
        Ok(work)
    }

    /// For the result, until it is moved into place.
    pub fn new_path(&self) -> PathBuf {
        self.dir.join("new")
    }

    /// For what is thrown away at the end.
    pub fn scratch_path(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    /// While this file exists, the folder is kept.
    pub fn journal_path(&self) -> PathBuf {
        self.dir.join("journal")
    }

    pub fn clear(&self) -> Result<()> {
        let entries = fs::read_dir(&self.dir).with_context(|| format!("cannot list {}", self.dir.display()))?;
        let mut leftovers = entries.flatten().filter(|entry| entry.file_name() != "lock");
        leftovers.try_for_each(|entry| files::remove(&entry.path()))
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        if self.lock.is_some() && !self.journal_path().exists() && self.clear().is_ok() {
            let _ = fs::remove_file(self.dir.join("lock"));
        }
        self.lock = None;
        // Each goes only if it is empty.
        for dir in [&self.dir].into_iter().chain(&self.created) {
            let _ = fs::remove_dir(dir);
        }
    }
}
