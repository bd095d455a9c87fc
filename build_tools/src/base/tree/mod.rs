//! Folders by content: reading one into a [`Snapshot`], and making one equal to a snapshot.
//!
//! A name is a path below the folder, with `/` between its parts.

pub(crate) mod case;
pub(crate) mod rewriting;
mod scan;
mod snapshot;
mod sync;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use self::scan::{Fingerprint, Folder, Rules, Survey};
pub use self::snapshot::{Entry, FileEntry, Snapshot};
pub use self::sync::{Times, Transfer};
use super::os;

pub const BUILD_FOLDER_MARK: &str = ".rockwright-build";
/// The folder in an unpacked tarball that holds our records of it.
pub(crate) const SOURCE_RECORDS: &str = ".rockwright-source";

/// Bytes that are not UTF-8 are kept as the private-use characters from here on.
const RAW_BYTES: u32 = 0x10_FE00;

/// `text` as a string that [`path_of`] turns back without loss.
pub fn name_of(text: &OsStr) -> String {
    let mut name = String::with_capacity(text.len());
    for chunk in text.as_encoded_bytes().utf8_chunks() {
        name.push_str(chunk.valid());
        name.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(RAW_BYTES + u32::from(byte))));
    }
    if cfg!(windows) { name.replace('\\', "/") } else { name }
}

pub fn path_of(name: &str) -> PathBuf {
    if name.is_ascii() {
        return PathBuf::from(name);
    }
    let mut bytes = Vec::new();
    for c in name.chars() {
        match u32::from(c).checked_sub(RAW_BYTES).and_then(|byte| u8::try_from(byte).ok()) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    os::os_string_from_bytes(bytes).into()
}

pub fn join(root: &Path, name: &str) -> PathBuf {
    root.join(path_of(name))
}

/// Fails if Windows, where we run on it, would take `part` of the path `whole` for a device or another name.
pub(crate) fn check_name(part: &OsStr, whole: impl std::fmt::Display) -> anyhow::Result<()> {
    let is_valid = super::os::name_from_bytes(part.as_encoded_bytes()).is_some();
    anyhow::ensure!(is_valid, "{whole} is not a valid path on this system; rename it");
    Ok(())
}

/// The folder and the last part of `name`.
pub fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

/// The folders that hold `name`, innermost first, without the top.
pub fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('/').map(|(index, _)| &name[..index])
}

/// `path` without `.` and `..`, or `None` if it climbs above the top.
pub fn normalize(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop()?;
        } else {
            parts.push(part);
        }
    }
    Some(parts.join("/"))
}

/// The relative path that leads from the folder `from` to `to`; empty if they are the same.
pub fn relative(from: &str, to: &str) -> String {
    let parts = |name| str::split(name, '/').filter(|part| !part.is_empty()).collect::<Vec<_>>();
    let (from, to) = (parts(from), parts(to));
    let common = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    [vec![".."; from.len() - common], to[common..].to_vec()].concat().join("/")
}

/// Puts a file of our own into a tree that others have filled, in the place of any that has its name. It follows the
/// tree's links only as far as they stay inside, and gives the name that it came to.
pub(crate) fn add_file(root: &Path, name: &str, content: impl AsRef<[u8]>) -> anyhow::Result<String> {
    use anyhow::Context;
    let (top, (folders, file)) = (dunce::canonicalize(root)?, split(name));
    let mut path = top.clone();
    for folder in folders.split('/').filter(|it| !matches!(*it, "" | ".")) {
        path.push(path_of(folder));
        if path.symlink_metadata().is_ok() {
            let real = dunce::canonicalize(&path).ok().filter(|real| real.starts_with(&top) && real.is_dir());
            path = real.with_context(|| {
                format!(
                    "cannot add {name}, since {folder} is no folder or leads out of the tree; install a folder there"
                )
            })?;
        }
    }
    path.push(path_of(file));
    let is_folder = path.symlink_metadata().is_ok_and(|it| it.is_dir());
    anyhow::ensure!(!is_folder, "cannot add {name}, since that is a folder; install its files elsewhere");
    super::files::remove(&path)?;
    super::files::write(&path, content)?;
    Ok(name_of(path.strip_prefix(&top)?.as_os_str()))
}
