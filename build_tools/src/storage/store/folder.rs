//! A store that is a folder, which several machines may share.

use std::fs;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};

use super::{IfTaken, Listed};
use crate::base::files::durable;
use crate::base::hash::Digest;
use crate::base::{archive, files, os};

pub fn list(dir: &Path) -> Result<Vec<Listed>> {
    ensure!(dir.is_dir(), "there is no store at {}; check the path", dir.display());
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir).with_context(|| format!("cannot list {}", dir.display()))? {
        let (entry, is_file) = (entry?, |metadata: &fs::Metadata| metadata.is_file());
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(metadata) = fs::metadata(entry.path()).ok().filter(is_file)
            && !name.starts_with(files::TEMP_PREFIX)
        {
            let time = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            entries.push(Listed { name, modified: format!("{:030}", time.unwrap_or_default().as_nanos()) });
        }
    }
    Ok(entries)
}

pub fn find(dir: &Path, key: &str) -> Result<Option<PathBuf>> {
    let file = dir.join(key);
    Ok(file.try_exists().with_context(|| format!("cannot read {}", file.display()))?.then_some(file))
}

pub fn sha256(file: &Path) -> Result<Option<String>> {
    file.exists().then(|| Ok(Digest::of_file(file)?.to_string())).transpose()
}

pub fn write(dest: &Path, file: &Path, digest: Digest, taken: IfTaken) -> Result<bool> {
    let from = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    let dir = dest.parent().unwrap_or(dest);
    durable::create_dir(dir)?;
    let place = os::long_form(dest)?;
    let copy = files::temp_beside(&place)?;
    // The name is for good, so the content must outlast a power cut.
    let copied = Digest::of_copy(from, copy.as_file()).and_then(|found| copy.as_file().sync_all().map(|()| found));
    let found = copied.map_err(|error| archive::write_error(dest.display(), error))?;
    ensure!(found == digest, "{} changed while it was being read; run the command again", file.display());
    match if taken == IfTaken::Keep { copy.persist_noclobber(&place) } else { copy.persist(&place) } {
        Ok(_) => durable::sync(dir).map(|()| true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(archive::write_error(dest.display(), failure.error)),
    }
}
