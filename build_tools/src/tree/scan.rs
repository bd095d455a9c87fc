//! Reads a folder, hashing only the files whose metadata changed since the last time.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Entry, FileEntry, Snapshot};
use crate::hash::Digest;
use crate::{files, os, process};

const INDEX_FORMAT: u32 = 1;
/// Files that mark a cache and one of our build folders.
const NOT_SOURCE: [&str; 2] = ["CACHEDIR.TAG", super::BUILD_FOLDER_MARK];
const MOST_FOLLOWED_LINKS: u8 = 4;

/// Differs after any write, even one that keeps the size and sets the modification time back.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    size: u64,
    changed: i64,
    inode: u64,
}

impl Fingerprint {
    pub fn of(metadata: &Metadata) -> Fingerprint {
        let inode = os::file_id(metadata).map_or(0, |(_, inode)| inode);
        Fingerprint { size: metadata.len(), changed: os::change_time(metadata) as i64, inode }
    }

    /// Of the file that `path` leads to, if there is one.
    pub fn of_path(path: &Path) -> Option<Fingerprint> {
        fs::metadata(path).ok().as_ref().map(Fingerprint::of)
    }

    /// Whether a write after `now` must show: within one tick of the file system's clock it might not.
    pub fn is_settled(&self, now: SystemTime) -> bool {
        let tick = if self.changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        let now = now.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64);
        now.saturating_sub(self.changed) > tick
    }
}

#[derive(Clone, Copy)]
pub enum Rules<'a> {
    /// Everything, as it is.
    Exact,
    /// A source tree: no version control data, caches or the `skip` folders, no hardlinks, and what a symlink
    /// reaches outside the tree counts as part of it.
    Source { skip: &'a [PathBuf] },
}

/// The digests of a folder's files, sorted by name.
pub(super) type Index = Vec<(String, Fingerprint, Digest)>;

/// A folder as it was just read.
pub struct Folder {
    pub root: PathBuf,
    pub snapshot: Snapshot,
    pub(super) index: Index,
    pub(super) index_file: Option<PathBuf>,
}

struct Found {
    name: String,
    entry: Entry,
    fingerprint: Option<Fingerprint>,
    id: Option<(u64, u64)>,
}

struct Walk<'a> {
    real_root: PathBuf,
    rules: Rules<'a>,
    known: &'a Index,
}

impl Folder {
    /// An absent folder is empty. `index_file` remembers digests between runs, and may be lost at any time.
    pub fn scan(root: &Path, rules: Rules, index_file: Option<&Path>) -> Result<Folder> {
        let known = index_file.and_then(|file| files::read_packed(file, INDEX_FORMAT).ok()?);
        Folder::scan_knowing(root, rules, index_file, known.unwrap_or_default())
    }

    /// Reads the folder again, exactly, after it was changed from outside.
    pub fn rescan(self) -> Result<Folder> {
        Folder::scan_knowing(&self.root, Rules::Exact, self.index_file.as_deref(), self.index)
    }

    fn scan_knowing(root: &Path, rules: Rules, index_file: Option<&Path>, known: Index) -> Result<Folder> {
        let start = SystemTime::now();
        let mut found = match fs::canonicalize(root) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            real_root => {
                let real_root = real_root.with_context(|| format!("cannot read {}", root.display()))?;
                Walk { real_root: real_root.clone(), rules, known: &known }.folder(&real_root, "", 0)?
            }
        };
        found.par_sort_unstable_by(|a, b| a.name.cmp(&b.name));

        let mut index = Index::new();
        let mut first_names = HashMap::new();
        for Found { name, entry, fingerprint, id } in &mut found {
            let Entry::File(file) = entry else { continue };
            index.extend(fingerprint.filter(|it| it.is_settled(start)).map(|it| (name.clone(), it, file.digest)));
            file.first_name = id.map(|id| first_names.entry(id).or_insert_with(|| name.clone()).clone());
        }
        let mut snapshot = Snapshot { entries: found.into_iter().map(|found| (found.name, found.entry)).collect() };
        snapshot.regroup();
        let folder = Folder { root: root.to_owned(), snapshot, index, index_file: index_file.map(Path::to_owned) };
        if folder.index != known {
            folder.save_index();
        }
        Ok(folder)
    }

    pub(super) fn save_index(&self) {
        // Without an index the next scan is only slower.
        if let Some(file) = &self.index_file {
            let _ = files::write_packed(file, INDEX_FORMAT, &self.index);
        }
    }
}

impl Walk<'_> {
    fn folder(&self, dir: &Path, prefix: &str, followed: u8) -> Result<Vec<Found>> {
        process::check_interrupt()?;
        let children = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let children = children.with_context(|| format!("cannot read {}", dir.display()))?;
        let is_source = matches!(self.rules, Rules::Source { .. });
        if is_source
            && !prefix.is_empty()
            && children.iter().any(|child| NOT_SOURCE.iter().any(|it| child.file_name() == *it))
        {
            return Ok(Vec::new());
        }
        let lists = children.par_iter().map(|child| self.child(child, prefix, followed));
        let mut found: Vec<Found> = lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        if let Some(name) = prefix.strip_suffix('/') {
            found.push(Found { name: name.to_owned(), entry: Entry::Folder, fingerprint: None, id: None });
        }
        Ok(found)
    }

    fn child(&self, child: &fs::DirEntry, prefix: &str, mut followed: u8) -> Result<Vec<Found>> {
        let own_name = super::name_of(&child.file_name());
        let failure = || format!("cannot read {}", child.path().display());
        let mut metadata = match child.metadata() {
            // An editor's temporary file may go while we look.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            metadata => metadata.with_context(failure)?,
        };
        if let Rules::Source { skip } = self.rules
            && (matches!(own_name.as_str(), ".git" | ".hg" | ".jj" | "__pycache__")
                || metadata.is_dir() && skip.contains(&child.path()))
        {
            return Ok(Vec::new());
        }
        let name = [prefix, &own_name].concat();
        if metadata.is_symlink() {
            let target = super::name_of(fs::read_link(child.path()).with_context(failure)?.as_os_str());
            if followed == MOST_FOLLOWED_LINKS || !self.follows(&child.path(), prefix, &target) {
                return Ok(vec![Found { name, entry: Entry::Symlink(target), fingerprint: None, id: None }]);
            }
            metadata = fs::metadata(child.path()).with_context(failure)?;
            followed += 1;
        }
        if metadata.is_dir() {
            return self.folder(&child.path(), &(name + "/"), followed);
        }
        if !metadata.is_file() {
            return Ok(Vec::new());
        }
        let fingerprint = Fingerprint::of(&metadata);
        let digest = match self.known.binary_search_by(|known| known.0.cmp(&name)) {
            Ok(index) if self.known[index].1 == fingerprint => self.known[index].2,
            _ => Digest::of_file(&child.path())?,
        };
        let file =
            FileEntry { digest, size: metadata.len(), executable: os::is_executable(&metadata), first_name: None };
        let id = os::file_id(&metadata).filter(|_| matches!(self.rules, Rules::Exact));
        Ok(vec![Found { name, entry: Entry::File(file), fingerprint: Some(fingerprint), id }])
    }

    /// In a copy of the tree, a link that leaves it would dangle or lead back to the original.
    fn follows(&self, link: &Path, prefix: &str, target: &str) -> bool {
        let leaves = Path::new(target).has_root() || super::normalize(&[prefix, target].concat()).is_none();
        matches!(self.rules, Rules::Source { .. })
            && leaves
            && fs::canonicalize(link).is_ok_and(|real| !self.real_root.starts_with(&real) && !link.starts_with(&real))
    }
}
