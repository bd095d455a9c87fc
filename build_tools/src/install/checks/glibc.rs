//! The lowest glibc that a tree runs on.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use walkdir::WalkDir;

use crate::base::elf::Needs;
use crate::base::{elf, libraries, os, tree};
use crate::install::home::HOME;

#[derive(Clone, Serialize)]
pub struct Glibc {
    /// Such as `2.34`.
    pub version: String,
    /// The first file that needs it.
    pub file: String,
}

impl fmt::Display for Glibc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "runs on glibc {} or newer (needed by {})", self.version, self.file)
    }
}

/// The highest `GLIBC_x.y` that a program or library below any folder needs; `None` if none needs any.
pub fn lowest_glibc(dir: &Path) -> Result<Option<Glibc>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(dir).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != HOME) {
        files.extend(Some(entry?).filter(|entry| entry.file_type().is_file()));
    }
    let read = |entry: walkdir::DirEntry| -> Result<Option<(String, Needs)>> {
        let name = tree::name_of(entry.path().strip_prefix(dir)?.as_os_str());
        if !libraries::is_library(&name) && !os::is_executable(&entry.metadata()?) {
            return Ok(None);
        }
        Ok(elf::needs(entry.path())?.filter(Needs::is_native).map(|needs| (name, needs)))
    };
    let files = files.into_par_iter().map(read).collect::<Result<Vec<_>>>()?;
    Ok(highest(files.iter().flatten().map(|(name, needs)| (name.as_str(), needs))))
}

pub(crate) fn highest<'a>(files: impl DoubleEndedIterator<Item = (&'a str, &'a Needs)>) -> Option<Glibc> {
    let release = |name: &str| libraries::symbol_version(name, "GLIBC");
    let needed =
        files.rev().flat_map(|(file, it)| it.versions.iter().filter_map(move |it| Some((release(&it.1)?, file))));
    let (version, file) = needed.max_by(|a, b| a.0.parts().cmp(b.0.parts()))?;
    Some(Glibc { version: version.to_string(), file: file.to_owned() })
}
