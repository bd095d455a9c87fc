//! Reads a folder, hashing only the files whose metadata changed since the last time.

use std::collections::HashMap;
use std::fs;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Entry, FileEntry, Snapshot};
use crate::base::hash::Digest;
use crate::base::{files, os, process};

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

    /// Unlike [`Fingerprint::of`], it also shows on Windows a write whose time was set back.
    pub(crate) fn at(path: &Path, metadata: &Metadata) -> Fingerprint {
        Fingerprint { changed: os::change_time_at(path, metadata) as i64, ..Fingerprint::of(metadata) }
    }

    /// Of the file that `path` leads to, if there is one.
    pub fn of_path(path: &Path) -> Option<Fingerprint> {
        fs::metadata(path).ok().map(|metadata| Fingerprint::at(path, &metadata))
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

/// A name with all but its digest.
struct Found {
    name: String,
    kind: Kind,
}

enum Kind {
    Folder,
    Symlink(String),
    File { fingerprint: Fingerprint, executable: bool, shared_id: Option<(u64, u64)> },
}

enum Piece {
    One(Found),
    /// The content of a folder, under the start of its names.
    Below(String, Vec<Piece>),
}

impl Piece {
    fn name(&self) -> &[u8] {
        let (Piece::One(Found { name, .. }) | Piece::Below(name, _)) = self;
        name.as_bytes()
    }

    fn count(&self) -> usize {
        if let Piece::Below(_, pieces) = self { pieces.iter().map(Piece::count).sum() } else { 1 }
    }

    fn add_to(self, found: &mut Vec<Found>) {
        match self {
            Piece::One(one) => found.push(one),
            Piece::Below(_, pieces) => pieces.into_iter().for_each(|piece| piece.add_to(found)),
        }
    }
}

struct Walk<'a> {
    real_root: PathBuf,
    rules: Rules<'a>,
}

/// A folder's names and metadata, before any content is looked at.
pub struct Survey {
    root: PathBuf,
    start: SystemTime,
    found: Vec<Found>,
}

impl Survey {
    /// An absent folder is empty.
    pub fn take(root: &Path, rules: Rules) -> Result<Survey> {
        let start = SystemTime::now();
        let pieces = match dunce::canonicalize(root) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            real_root => {
                let real_root = real_root.with_context(|| format!("cannot read {}", root.display()))?;
                Walk { real_root: real_root.clone(), rules }.folder(&real_root, "", 0)?
            }
        };
        let mut found = Vec::with_capacity(pieces.iter().flatten().map(Piece::count).sum());
        pieces.into_iter().flatten().for_each(|piece| piece.add_to(&mut found));
        Ok(Survey { root: root.to_owned(), start, found })
    }

    /// The same for as long as nothing in the folder is written to. `None` if a write could still go unseen.
    pub fn stamp(&self) -> Option<Digest> {
        let mut bytes = Vec::with_capacity(self.found.len() * 80);
        for Found { name, kind } in &self.found {
            bytes.extend_from_slice(name.as_bytes());
            match kind {
                Kind::Folder => bytes.extend_from_slice(b"\0d"),
                Kind::Symlink(target) => bytes.extend_from_slice(format!("\0l{target}\0").as_bytes()),
                Kind::File { fingerprint: it, .. } => {
                    it.is_settled(self.start).then_some(())?;
                    bytes.extend_from_slice(b"\0f");
                    bytes
                        .extend_from_slice([it.size, it.changed as u64, it.inode].map(u64::to_le_bytes).as_flattened());
                }
            }
        }
        Some(Digest::of(bytes))
    }

    pub(crate) fn start(&self) -> SystemTime {
        self.start
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&String, Fingerprint)> {
        self.found.iter().filter_map(|found| match found.kind {
            Kind::File { fingerprint, .. } => Some((&found.name, fingerprint)),
            _ => None,
        })
    }

    /// The size of the file `name`, or the largest number for a folder or symlink.
    pub fn size_of(&self, name: &str) -> Option<u64> {
        let index = self.found.binary_search_by(|found| found.name.as_str().cmp(name)).ok()?;
        Some(if let Kind::File { fingerprint, .. } = self.found[index].kind { fingerprint.size } else { u64::MAX })
    }

    /// Adds the digests. `index_file` remembers them between runs, and may be lost at any time.
    pub fn read(&self, index_file: Option<&Path>) -> Result<Folder> {
        let known = index_file.and_then(|file| files::read_packed(file, INDEX_FORMAT).ok()?);
        self.read_knowing(index_file, known.unwrap_or_default())
    }

    /// With one digest for all files, for a caller who is about to change them.
    pub(crate) fn outline(&self) -> Snapshot {
        self.snapshot(std::iter::repeat(Digest::of("")))
    }

    fn snapshot(&self, mut digests: impl Iterator<Item = Digest>) -> Snapshot {
        let mut first_names = HashMap::new();
        let entries = self.found.iter().filter_map(|Found { name, kind }| {
            let entry = match kind {
                Kind::Folder => Entry::Folder,
                Kind::Symlink(target) => Entry::Symlink(target.clone()),
                &Kind::File { fingerprint, executable, shared_id } => {
                    let first_name = shared_id.map(|id| first_names.entry(id).or_insert_with(|| name.clone()).clone());
                    Entry::File(FileEntry { digest: digests.next()?, size: fingerprint.size, executable, first_name })
                }
            };
            Some((name.clone(), entry))
        });
        let mut snapshot = Snapshot { entries: entries.collect() };
        snapshot.regroup();
        snapshot
    }

    fn read_knowing(&self, index_file: Option<&Path>, known: Index) -> Result<Folder> {
        let (root, found, start) = (&self.root, &self.found, self.start);
        let (digests, recalled) = digests(root, found, &known)?;
        let is_current = recalled == known.len() && recalled == digests.len();
        let settled = self.files().zip(&digests).filter(|((_, fingerprint), _)| fingerprint.is_settled(start));
        let index =
            if is_current { known } else { settled.map(|((name, it), digest)| (name.clone(), it, *digest)).collect() };

        let snapshot = self.snapshot(digests.into_iter());
        let folder = Folder { root: root.to_owned(), snapshot, index, index_file: index_file.map(Path::to_owned) };
        if !is_current {
            folder.save_index();
        }
        Ok(folder)
    }
}

impl Folder {
    /// This folder, for reading, as if it lacked `names`.
    pub(crate) fn without(&self, names: &[String]) -> Folder {
        let mut snapshot = self.snapshot.clone();
        names.iter().for_each(|name| drop(snapshot.entries.remove(name)));
        Folder { root: self.root.clone(), snapshot, index: Index::default(), index_file: None }
    }

    /// Takes a [`Survey`] and reads it.
    pub fn scan(root: &Path, rules: Rules, index_file: Option<&Path>) -> Result<Folder> {
        Survey::take(root, rules)?.read(index_file)
    }

    /// Reads the folder again, exactly, after it was changed from outside.
    pub fn rescan(self) -> Result<Folder> {
        Survey::take(&self.root, Rules::Exact)?.read_knowing(self.index_file.as_deref(), self.index)
    }

    pub(super) fn save_index(&self) {
        // Without an index the next scan is only slower.
        if let Some(file) = &self.index_file {
            let _ = files::write_packed(file, INDEX_FORMAT, &self.index);
        }
    }
}

/// The digest of each file of `found`, and how many of them `known` had. Both lists are sorted by name.
fn digests(root: &Path, found: &[Found], known: &Index) -> Result<(Vec<Digest>, usize)> {
    let mut known = known.iter().peekable();
    let mut recalled: Vec<Result<Digest, &str>> = Vec::new();
    for Found { name, kind } in found {
        let Kind::File { fingerprint, .. } = kind else { continue };
        while known.next_if(|(other, ..)| other < name).is_some() {}
        let same = known.next_if(|(other, ..)| other == name).filter(|(_, seen, _)| seen == fingerprint);
        recalled.push(same.map(|(.., digest)| *digest).ok_or(name));
    }
    let count = recalled.iter().flatten().count();
    if count == recalled.len() {
        return Ok((recalled.into_iter().flatten().collect(), count));
    }
    let hash = |name| {
        process::check_interrupt()?;
        Digest::of_file(&super::join(root, name))
    };
    Ok((recalled.into_par_iter().with_max_len(16).map(|digest| digest.or_else(hash)).collect::<Result<_>>()?, count))
}

impl Walk<'_> {
    /// All that lies in `dir`, sorted by name. `None` for a folder that is no part of a source.
    fn folder(&self, dir: &Path, prefix: &str, followed: u8) -> Result<Option<Vec<Piece>>> {
        process::check_interrupt()?;
        let failure = || format!("cannot read {}", dir.display());
        let is_source = matches!(self.rules, Rules::Source { .. });
        // A folder's content sorts under its name and a slash, so one sort of these pieces orders all below them.
        let (mut pieces, mut subfolders) = (Vec::new(), Vec::new());
        for child in fs::read_dir(dir).with_context(failure)? {
            let child = &child.with_context(failure)?;
            if cfg!(windows) {
                super::check_name(&child.file_name(), child.path().display())?;
            }
            let own_name = child.file_name().into_string().ok().filter(|_| !cfg!(windows));
            let own_name = own_name.unwrap_or_else(|| super::name_of(&child.file_name()));
            if is_source && !prefix.is_empty() && NOT_SOURCE.contains(&own_name.as_str()) {
                return Ok(None);
            }
            let Some((kind, is_link)) = self.child(child, &own_name, prefix, followed)? else { continue };
            let mut name = String::with_capacity(prefix.len() + own_name.len());
            name.push_str(prefix);
            name.push_str(&own_name);
            match kind {
                Kind::Folder => subfolders.push((child.path(), name, followed + u8::from(is_link))),
                _ => pieces.push(Piece::One(Found { name, kind })),
            }
        }
        let below = subfolders.into_par_iter().map(|(dir, name, followed)| {
            let prefix = format!("{name}/");
            let content = self.folder(&dir, &prefix, followed)?;
            Ok(content.map(|it| [Piece::One(Found { name, kind: Kind::Folder }), Piece::Below(prefix, it)]))
        });
        pieces.extend(below.collect::<Result<Vec<_>>>()?.into_iter().flatten().flatten());
        pieces.sort_unstable_by(|a, b| a.name()[prefix.len()..].cmp(&b.name()[prefix.len()..]));
        Ok(Some(pieces))
    }

    /// What `child` is, if it counts, and whether a symlink was followed to it.
    fn child(&self, child: &fs::DirEntry, own_name: &str, prefix: &str, followed: u8) -> Result<Option<(Kind, bool)>> {
        let failure = || format!("cannot read {}", child.path().display());
        let mut metadata = match child.metadata() {
            // An editor's temporary file may go while we look.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => metadata.with_context(failure)?,
        };
        if let Rules::Source { skip } = self.rules
            && (matches!(own_name, ".git" | ".hg" | ".jj" | "__pycache__" | super::SOURCE_RECORDS)
                || metadata.is_dir() && skip.contains(&child.path()))
        {
            return Ok(None);
        }
        let is_link = metadata.is_symlink();
        if is_link {
            let target = super::name_of(fs::read_link(child.path()).with_context(failure)?.as_os_str());
            if followed == MOST_FOLLOWED_LINKS || !self.follows(&child.path(), prefix, &target) {
                return Ok(Some((Kind::Symlink(target), false)));
            }
            metadata = fs::metadata(child.path()).with_context(failure)?;
        }
        if !metadata.is_file() {
            return Ok(metadata.is_dir().then_some((Kind::Folder, is_link)));
        }
        let is_shared = matches!(self.rules, Rules::Exact) && os::is_hardlinked(&metadata);
        let (executable, shared_id) = (os::is_executable(&metadata), os::file_id(&metadata).filter(|_| is_shared));
        // Elsewhere the path is not worth making.
        let fingerprint =
            if cfg!(windows) { Fingerprint::at(&child.path(), &metadata) } else { Fingerprint::of(&metadata) };
        Ok(Some((Kind::File { fingerprint, executable, shared_id }, is_link)))
    }

    /// In a copy of the tree, a link that leaves it would dangle or lead back to the original.
    fn follows(&self, link: &Path, prefix: &str, target: &str) -> bool {
        let leaves = Path::new(target).has_root() || super::normalize(&[prefix, target].concat()).is_none();
        matches!(self.rules, Rules::Source { .. })
            && leaves
            && dunce::canonicalize(link)
                .is_ok_and(|real| !self.real_root.starts_with(&real) && !link.starts_with(&real))
    }
}
