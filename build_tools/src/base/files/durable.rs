//! Puts files and names on the disk, so that a power cut does not take them back.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::{archive, files, parallel};

/// The file system joins the requests that wait together.
const AT_ONCE: usize = 16;

/// A file's content, or a folder's names. What we may not open, or the system cannot sync, is left to the system.
pub fn sync(path: &Path) -> Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::options().read(true).write(cfg!(windows)).open(path).and_then(|file| file.sync_all()) {
        Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput | Unsupported) => Ok(()),
        synced => synced.map_err(|error| archive::write_error(path.display(), error)),
    }
}

/// They lie on one file system.
pub fn sync_all(paths: &[PathBuf]) -> Result<()> {
    // For thousands of small files one call takes half the time, but it also waits for all that others have written.
    #[cfg(target_os = "linux")]
    if paths.len() > 1000
        && let Ok(first) = File::open(&paths[0])
    {
        return rustix::fs::syncfs(first).map_err(|error| archive::write_error(paths[0].display(), error.into()));
    }
    parallel::try_map(paths, AT_ONCE, |path| sync(path)).map(drop)
}

/// `root`, and every file and folder below it.
pub fn sync_tree(root: &Path) -> Result<()> {
    let entries: Vec<_> = walkdir::WalkDir::new(root)
        .into_iter()
        .collect::<Result<_, _>>()
        .with_context(|| format!("cannot list {}", root.display()))?;
    let entries = entries.into_iter().filter(|entry| entry.file_type().is_file() || entry.file_type().is_dir());
    sync_all(&Vec::from_iter(entries.map(walkdir::DirEntry::into_path)))
}

pub fn create_dir(path: &Path) -> Result<()> {
    let path = std::path::absolute(path)?;
    let new = Vec::from_iter(path.ancestors().take_while(|dir| !dir.exists()));
    files::create_dir(&path)?;
    new.iter().filter_map(|dir| dir.parent()).try_for_each(sync)
}

/// Like [`files::write`].
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let mut file = files::temp_beside(path)?;
    let written = std::io::Write::write_all(&mut file, content).and_then(|()| file.as_file().sync_all());
    let named = written.and_then(|()| files::persist(file.into_temp_path(), path));
    named.with_context(|| format!("cannot write {}", path.display()))?;
    path.parent().map_or(Ok(()), sync)
}
