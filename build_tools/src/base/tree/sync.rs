//! Makes a folder equal to a snapshot, touching only what differs. Each file appears by rename.

use std::collections::HashSet;
use std::fs;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::case::Spellings;
use super::{Entry, FileEntry, Fingerprint, Folder, Snapshot};
use crate::base::hash::Digest;
use crate::base::{files, os, process};

/// How files get from their origin into the folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Copy(Times),
    /// For an origin that others may change: each copy must have the snapshot's digest.
    CheckedCopy(Times),
    /// The origin is used up.
    Move,
}

/// The modification time of a copied file.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    Any,
    Original,
    /// One time for all, so that make takes none of them for older than another.
    All(SystemTime),
}

type Origin<'a> = dyn Fn(&str, &FileEntry) -> PathBuf + Sync + 'a;

impl Folder {
    /// Afterwards the folder holds `wanted` and nothing else. `origin` says where the content of a name is.
    pub fn sync(&mut self, wanted: &Snapshot, origin: &Origin, transfer: Transfer) -> Result<()> {
        if self.root.symlink_metadata().is_ok() {
            return self.update(wanted, origin, transfer, false);
        }
        // A new folder appears by one rename, which spares each file its own.
        let name = self.root.file_name().unwrap_or_default().to_string_lossy();
        let unfinished = self.root.with_file_name(format!("{}-{name}", files::TEMP_PREFIX));
        files::reset_dir(&unfinished)?;
        let root = std::mem::replace(&mut self.root, unfinished);
        let filled = self.update(wanted, origin, transfer, true);
        let unfinished = std::mem::replace(&mut self.root, root);
        filled.and_then(|()| files::rename(&unfinished, &self.root)).inspect_err(|_| drop(files::remove(&unfinished)))
    }

    fn update(&mut self, wanted: &Snapshot, origin: &Origin, transfer: Transfer, is_unseen: bool) -> Result<()> {
        if self.snapshot == *wanted {
            return Ok(());
        }
        if cfg!(windows) {
            let mut spellings = Spellings::default();
            if let Some((name, other)) = wanted.entries.keys().find_map(|name| Some((name, spellings.add(name)?))) {
                return Err(super::case::clash(other, name));
            }
        }
        self.remove_unwanted(wanted)?;
        let mut contents = Vec::new();
        let (mut links, mut symlinks) = (Vec::new(), Vec::new());
        let mut written = HashSet::new();
        for (name, entry) in &wanted.entries {
            let differs = self.snapshot.entries.get(name) != Some(entry);
            match entry {
                Entry::File(FileEntry { first_name: Some(first), .. }) if first != name => {
                    if differs || written.contains(first) {
                        links.push((name, first));
                        written.extend([name, first]);
                    }
                }
                _ if !differs => {}
                Entry::File(file) => {
                    contents.push((name, entry, file));
                    written.insert(name);
                }
                Entry::Folder => files::create_dir(&self.path(name))?,
                Entry::Symlink(target) => symlinks.push((name, target)),
            }
        }
        // The largest first, so that no thread is left alone with one at the end.
        contents.sort_by_key(|(_, _, file)| std::cmp::Reverse(file.size >> 20));
        contents.into_iter().par_bridge().try_for_each(|(name, entry, file)| {
            process::check_interrupt()?;
            if is_unseen {
                let path = self.path(name);
                return bring(&origin(name, file), &path, file, transfer)
                    .with_context(|| format!("cannot write {}", path.display()));
            }
            if self.snapshot.holds(name, entry) {
                // Only its other names differ.
                return self.place(name, |temp| bring(&self.path(name), temp, file, Transfer::Copy(Times::Original)));
            }
            self.place(name, |temp| bring(&origin(name, file), temp, file, transfer))
        })?;
        for (name, first) in links {
            let first = self.path(first);
            self.place(name, |temp| Ok(fs::hard_link(&first, temp).or_else(|_| fs::copy(&first, temp).map(drop))?))?;
        }
        // Last, because Windows looks at the target.
        for (name, target) in symlinks {
            self.place(name, |temp| Ok(os::symlink(&super::path_of(target), temp)?))?;
        }
        self.reindex(wanted, &written);
        Ok(())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        super::join(&self.root, name)
    }

    fn remove_unwanted(&self, wanted: &Snapshot) -> Result<()> {
        for (name, entry) in self.snapshot.entries.iter().rev() {
            let is_folder = *entry == Entry::Folder;
            if wanted.entries.get(name).is_some_and(|new| (*new == Entry::Folder) == is_folder) {
                continue;
            }
            let path = self.path(name);
            match if is_folder { fs::remove_dir(&path) } else { os::remove_file(&path) } {
                // What a scan does not list, such as a socket, is not ours.
                Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::NotFound) => {}
                removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
            }
        }
        Ok(())
    }

    fn place(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let path = self.path(name);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let temp = path.with_file_name(format!("{}-{}-{number}", files::TEMP_PREFIX, std::process::id()));
        let placed = make(&temp).and_then(|()| Ok(os::patiently(|| fs::rename(&temp, &path))?));
        // Renaming one name of a file onto another leaves both.
        if placed.is_err() || self.snapshot.entries.contains_key(name) {
            let _ = fs::remove_file(&temp);
        }
        placed.with_context(|| format!("cannot write {}", path.display()))
    }

    fn reindex(&mut self, wanted: &Snapshot, written: &HashSet<&String>) {
        if self.index_file.is_none() {
            (self.index, self.snapshot) = (Vec::new(), wanted.clone());
            return;
        }
        self.index.retain(|(name, ..)| !written.contains(name) && wanted.entries.contains_key(name));
        for (name, file) in wanted.files().filter(|(name, _)| written.contains(name)) {
            self.index.extend(Fingerprint::of_path(&self.path(name)).map(|it| (name.clone(), it, file.digest)));
        }
        self.index.sort_by(|a, b| a.0.cmp(&b.0));
        self.snapshot = wanted.clone();
        self.save_index();
    }
}

fn bring(from: &Path, to: &Path, file: &FileEntry, transfer: Transfer) -> Result<()> {
    let failure = || format!("cannot copy {}", from.display());
    match transfer {
        Transfer::Move if fs::rename(from, to).is_ok() => {}
        Transfer::CheckedCopy(_) => {
            let digest =
                File::open(from).and_then(|from| Digest::of_copy(from, File::create(to)?)).with_context(failure)?;
            ensure!(digest == file.digest, "{} changed while it was being read; run the command again", from.display());
        }
        _ => fs::copy(from, to).map(drop).with_context(failure)?,
    }
    os::set_executable(to, file.executable)?;
    let (Transfer::Copy(times) | Transfer::CheckedCopy(times)) = transfer else { return Ok(()) };
    let time = match times {
        Times::Any => return Ok(()),
        // A time in the future would make every run of make start over.
        Times::Original => fs::metadata(from)?.modified()?.min(SystemTime::now()),
        Times::All(time) => time,
    };
    Ok(File::options().write(true).open(to)?.set_modified(time)?)
}
