//! A place that holds files by key.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::files;
use crate::report::Report;

pub struct Store {
    dir: PathBuf,
}

/// A file to get from a store.
pub struct Wanted<'a> {
    pub key: &'a str,
    /// In hex, where a record gives it.
    pub sha256: Option<&'a str>,
}

impl Store {
    /// `location` is as the user typed it, or as `Store::location` gave it.
    pub fn open(location: &str, _offline: bool) -> Result<Store> {
        Ok(Store { dir: files::user_path(Path::new(location))? })
    }

    /// Opens this store again from any folder, and holds no credentials.
    pub fn location(&self) -> String {
        self.dir.display().to_string()
    }

    /// The names directly in the store, sorted.
    pub fn list(&self) -> Result<Vec<String>> {
        ensure!(self.dir.is_dir(), "there is no store at {}; check the path", self.dir.display());
        let names = self.dir.read_dir()?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
        Ok(names.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }

    /// A local path for each file. A download has been checked against its hash; a folder's own file has not.
    pub fn fetch(&self, wanted: &[Wanted], _report: &dyn Report) -> Result<Vec<PathBuf>> {
        Ok(wanted.iter().map(|file| self.dir.join(file.key)).collect())
    }
}
