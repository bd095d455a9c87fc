//! File operations whose errors name the path, and whose results appear by rename.

pub(crate) mod durable;

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::hash::Digest;
pub use super::lock::exclusive as lock;
use super::os;

/// The start of every temporary name, by which what a kill left behind is known to be ours.
pub const TEMP_PREFIX: &str = ".rockwright-tmp";

/// `ROCKWRIGHT_CACHE_DIR`, or our folder in the platform's user cache. It may not exist yet.
pub fn cache_dir() -> Result<PathBuf> {
    match std::env::var_os("ROCKWRIGHT_CACHE_DIR").filter(|dir| !dir.is_empty()) {
        Some(dir) => user_path(Path::new(&dir)),
        None => {
            Ok(dirs::cache_dir().context("this user has no cache folder; set ROCKWRIGHT_CACHE_DIR")?.join("rockwright"))
        }
    }
}

pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// A path that a user typed, made absolute, with a leading `~` expanded and no `..` left in its existing part.
pub fn user_path(path: &Path) -> Result<PathBuf> {
    // TOML reads the `\b` and `\t` of "D:\build\tmp" as control characters.
    anyhow::ensure!(
        cfg!(unix) || !path.to_string_lossy().contains(|letter| letter < ' '),
        "{path:?} has a control character; in a TOML file, write a path in single quotes"
    );
    let absolute =
        std::path::absolute(expand_home(path)).with_context(|| format!("`{}` is not a path", path.display()))?;
    let mut resolved = PathBuf::new();
    for part in absolute.components() {
        if part == Component::ParentDir {
            // `link/..` is the parent of the link's target.
            if resolved.is_symlink() {
                resolved = dunce::canonicalize(&resolved).unwrap_or(resolved);
            }
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    Ok(resolved)
}

/// The path that `rest`, a decoded address after `file://`, means.
pub(crate) fn path_in_url(rest: &str) -> PathBuf {
    let path = rest.strip_prefix("localhost").filter(|it| it.starts_with('/')).unwrap_or(rest);
    let has_drive = |it: &&str| it.as_bytes().get(1) == Some(&b':');
    match Some(path.trim_start_matches('/')).filter(has_drive) {
        _ if cfg!(unix) => path.into(),
        Some(with_drive) => with_drive.into(),
        None if path.starts_with('/') => path.into(),
        // A server and its share.
        None => format!("//{path}").into(),
    }
}

/// Whether joining `path` to a folder stays inside that folder, symlinks aside.
pub fn is_inner_path(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create the folder {}", path.display()))
}

pub fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), create_dir)
}

/// Removes a file, a symlink or a whole folder; an absent one is fine.
pub fn remove(path: &Path) -> Result<()> {
    let result = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            open_up_folders(path);
            os::patiently(|| fs::remove_dir_all(path))
        }),
        Ok(_) => os::remove_file(path),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        Err(error) => Err(error),
    };
    result.with_context(|| format!("cannot remove {}", path.display()))
}

/// The same, for a folder of thousands of files.
pub(crate) fn remove_in_parallel(path: &Path) -> Result<()> {
    fn thin_out(dir: &Path) {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let (folders, others): (Vec<_>, Vec<_>) = entries.partition(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        let remove_files = || others.iter().for_each(|file| drop(fs::remove_file(file.path())));
        rayon::join(remove_files, || folders.par_iter().for_each(|folder| thin_out(&folder.path())));
    }
    if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        thin_out(path);
    }
    remove(path)
}

/// Lets us write in every folder at or below `path`, as far as we may. On Windows a read-only file is in the way too.
pub fn open_up_folders(path: &Path) {
    let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let closed = entries.filter(|entry| entry.file_type().is_dir() || (cfg!(windows) && entry.file_type().is_file()));
    closed.for_each(|entry| drop(os::set_executable(entry.path(), true)));
}

/// Makes `path` an empty folder.
pub fn reset_dir(path: &Path) -> Result<()> {
    remove(path)?;
    create_dir(path)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    os::patiently(|| fs::rename(from, to))
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Like [`rename`], but also from another file system.
pub fn move_file(from: &Path, to: &Path) -> Result<()> {
    rename(from, to).or_else(|_| {
        let copy = temp_beside(to)?.into_temp_path();
        fs::copy(from, &copy).with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))?;
        durable::sync(&copy)?;
        persist(copy, to)?;
        remove(from)
    })
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read_start(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    read.map(|_| bytes).with_context(|| format!("cannot read {}", path.display()))
}

/// Zero for a file that is absent.
pub(crate) fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// A temporary file beside `path`, with the permissions of an ordinary new file, to be persisted as `path`.
pub fn temp_beside(path: &Path) -> Result<tempfile::NamedTempFile> {
    create_parent(path)?;
    let parent = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::Builder::new()
        .prefix(TEMP_PREFIX)
        .make_in(parent, |name| File::create_new(name))
        .with_context(|| format!("cannot write in {}", parent.display()))
}

/// Readers see the old content or the new, never a part.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    // A rename would replace a device, a pipe or a symlink instead of writing to it.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, content).with_context(|| format!("cannot write {}", path.display()));
    }
    let mut file = temp_beside(path)?;
    let written = file.write_all(content.as_ref()).and_then(|()| persist(file.into_temp_path(), path));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Gives a file from [`temp_beside`] its name.
pub fn persist(mut temp: tempfile::TempPath, path: &Path) -> std::io::Result<()> {
    os::patiently(|| fs::rename(&temp, path)).map(|()| temp.disable_cleanup(true))
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    value: T,
}

/// Stores `value`'s fields as a JSON object, beside a `format` version.
pub fn write_record<T: Serialize>(path: &Path, format: u32, value: &T) -> Result<()> {
    write(path, serde_json::to_string_pretty(&Versioned { format, value })? + "\n")
}

/// Reads what [`write_record`] stored. An absent or damaged record is `None`; one from a later release is an error.
/// This suits only a caller that answers `None` by doing the work again. Any other needs `read_vital_record`.
pub fn read_record<T: DeserializeOwned>(path: &Path, format: u32) -> Result<Option<T>> {
    if !path.exists() {
        return Ok(None);
    }
    Ok(parse_record(path, format)?.ok())
}

/// For a record that cannot be made again: only an absent one is `None`, and damage is an error that ends in `remedy`.
pub(crate) fn read_vital_record<T: DeserializeOwned>(path: &Path, format: u32, remedy: &str) -> Result<Option<T>> {
    read_vital(path, remedy, || read_record(path, format))
}

/// Like [`read_record`] for a file that exists; the inner error says how it is damaged.
pub fn parse_record<T: DeserializeOwned>(path: &Path, format: u32) -> Result<serde_json::Result<T>> {
    let bytes = read(path)?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let header = match serde_json::from_slice::<Versioned<serde_json::Value>>(json) {
        Ok(header) => header,
        Err(error) => return Ok(Err(error)),
    };
    ensure_known_format(path, header.format, format)?;
    Ok(serde_json::from_value(header.value))
}

/// Like [`write_record`], in a binary form for large values: the format, the value, and a checksum of both.
pub fn write_packed<T: Serialize>(path: &Path, format: u32, value: &T) -> Result<()> {
    write(path, pack(format, value)?)
}

pub(crate) fn pack<T: Serialize>(format: u32, value: &T) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_stdvec(&(format, value))?;
    let checksum = Digest::of(&bytes);
    bytes.extend(checksum.as_bytes());
    Ok(bytes)
}

/// Reads what [`write_packed`] stored, by the rules of [`read_record`].
pub fn read_packed<T: DeserializeOwned>(path: &Path, format: u32) -> Result<Option<T>> {
    fs::read(path).map_or(Ok(None), |bytes| unpack(&bytes, path, format))
}

/// Reads what [`write_packed`] stored, by the rules of [`read_vital_record`].
pub(crate) fn read_vital_packed<T: DeserializeOwned>(path: &Path, format: u32, remedy: &str) -> Result<Option<T>> {
    read_vital(path, remedy, || unpack(&read(path)?, path, format))
}

fn read_vital<T>(path: &Path, remedy: &str, decode: impl FnOnce() -> Result<Option<T>>) -> Result<Option<T>> {
    match fs::metadata(path) {
        Ok(_) => decode()?.with_context(|| format!("{} is damaged; {remedy}", path.display())).map(Some),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn unpack<T: DeserializeOwned>(bytes: &[u8], path: &Path, format: u32) -> Result<Option<T>> {
    let intact = bytes.split_last_chunk::<32>().filter(|(body, checksum)| Digest::of(body).as_bytes() == *checksum);
    let Some(Ok((found, value))) = intact.map(|(body, _)| postcard::take_from_bytes::<u32>(body)) else {
        return Ok(None);
    };
    ensure_known_format(path, found, format)?;
    // Bytes that are left over show that the value was written as another type.
    Ok(postcard::take_from_bytes(value).ok().filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value))
}

pub fn ensure_known_format(path: &Path, found: u32, known: u32) -> Result<()> {
    ensure!(
        found <= known,
        "{} has format {found}, but this Rockwright reads only up to {known}; upgrade Rockwright",
        path.display()
    );
    Ok(())
}
