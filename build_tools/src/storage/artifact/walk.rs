//! Lists everything beneath a folder, following no link.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::base::archive::Name;
use crate::base::process;

pub(super) struct Found {
    pub name: Name,
    pub is_dir: bool,
}

/// Sorted by name, which puts parents before their children.
pub(super) fn walk(root: &Path) -> Result<Vec<Found>> {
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
pub(super) fn children(root: &Path, dir: &Name) -> Result<Vec<Found>> {
    process::check_interrupt()?;
    let path = root.join(dir.path());
    let describe =
        |entry: fs::DirEntry| Ok(Found { name: dir.child(&entry.file_name()), is_dir: entry.file_type()?.is_dir() });
    let entries = fs::read_dir(&path).and_then(|entries| entries.map(|entry| describe(entry?)).collect());
    entries.with_context(|| format!("cannot list {}", path.display()))
}
