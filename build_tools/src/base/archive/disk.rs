//! A folder on disk as the members of an archive. No link is followed.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Kind, Member, Name};
use crate::base::{os, process, tree};

/// Remembers the files that it has seen, so that a file's later names become hardlinks.
#[derive(Default)]
pub(crate) struct Disk(HashMap<(u64, u64), Name>);

impl Disk {
    pub fn member(&mut self, name: Name, source: &Path) -> Result<Member> {
        let failure = || format!("cannot read {}", source.display());
        let metadata = fs::symlink_metadata(source).with_context(failure)?;
        let kind = if metadata.is_dir() {
            Kind::Dir
        } else if metadata.is_symlink() {
            let target = fs::read_link(source).with_context(failure)?;
            Kind::Symlink(if cfg!(windows) { tree::name_of(target.as_os_str()).into() } else { target.into() })
        } else {
            ensure!(metadata.is_file(), "{} is a device node, FIFO or socket; remove it", source.display());
            let id = os::file_id(&metadata).filter(|_| os::is_hardlinked(&metadata));
            let first = id.map(|id| &*self.0.entry(id).or_insert_with(|| name.clone())).filter(|first| **first != name);
            first.cloned().map_or(Kind::File { size: metadata.len() }, Kind::Hardlink)
        };
        let mode = if os::is_executable(&metadata) { 0o755 } else { 0o644 };
        Ok(Member { name, kind, mode, mtime: metadata.modified().ok() })
    }
}

pub(crate) struct Found {
    pub name: Name,
    pub is_dir: bool,
}

/// Sorted by name, which puts parents before their children.
pub(crate) fn walk(root: &Path) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    let mut pending = vec![Name::default()];
    while let Some(dir) = pending.pop() {
        let entries = children(root, &dir)?;
        pending.extend(entries.iter().filter(|entry| entry.is_dir).map(|entry| entry.name.clone()));
        found.extend(entries);
    }
    found.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}

/// The entries of `root`'s folder `dir`, in no order.
pub(crate) fn children(root: &Path, dir: &Name) -> Result<Vec<Found>> {
    process::check_interrupt()?;
    let path = root.join(dir.path());
    let describe =
        |entry: fs::DirEntry| Ok(Found { name: dir.child(&entry.file_name()), is_dir: entry.file_type()?.is_dir() });
    let entries = fs::read_dir(&path).and_then(|entries| entries.map(|entry| describe(entry?)).collect());
    entries.with_context(|| format!("cannot list {}", path.display()))
}
