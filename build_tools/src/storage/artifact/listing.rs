//! What an archive or a folder holds, in a form that can be printed and compared.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{ReadOptions, sidecar};
use crate::base::archive::disk::{Disk, Found, walk};
use crate::base::archive::{Kind, Member, Name, Reader, Workers, show};
use crate::base::hash::{Digest, Hasher};

#[derive(Default)]
pub struct Listing {
    pub entries: BTreeMap<Name, Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Dir,
    /// Of a file's names, all but the first in sort order are hardlinks, whichever of them an archive stores.
    File {
        size: u64,
        sha256: Digest,
        executable: bool,
        hardlink_to: Option<Name>,
    },
    Symlink(PathBuf),
}

pub struct Difference {
    pub name: Name,
    /// `removed`, `added` or `changed`.
    pub change: &'static str,
    /// What changed, or else empty.
    pub detail: String,
}

impl Listing {
    /// Reads any tar archive or folder; a manifest is a file like the others.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Listing> {
        let listing = if path.is_dir() { Listing::of_dir(path) } else { Listing::of_archive(path, options) };
        let mut listing = listing.with_context(|| format!("cannot use {}", path.display()))?;
        // So far every name of a file points to the stored one.
        let mut first_names = HashMap::new();
        for (name, entry) in &mut listing.entries {
            if let Entry::File { hardlink_to, .. } = entry {
                let first = first_names.entry(hardlink_to.take()).or_insert(name);
                *hardlink_to = (*first != name).then(|| first.clone());
            }
        }
        Ok(listing)
    }

    fn of_dir(root: &Path) -> Result<Listing> {
        let (mut listing, mut disk) = (Listing::default(), Disk::default());
        for Found { name, .. } in walk(root)? {
            let path = root.join(name.path());
            listing.add(disk.member(name, &path)?, |_| Digest::of_file(&path))?;
        }
        Ok(listing)
    }

    fn of_archive(path: &Path, options: &ReadOptions) -> Result<Listing> {
        sidecar::check(path)?;
        let mut reader = Reader::open(path, options.limits, &Workers::new(options.threads)?)?;
        let mut listing = Listing::default();
        while let Some(member) = reader.next_member()? {
            listing.add(member, |size| {
                let mut hasher = Hasher::default();
                reader.read_content(size, &mut |piece| hasher.update(piece)).map(|()| hasher.finish())
            })?;
        }
        Ok(listing)
    }

    fn add(&mut self, Member { name, kind, mode, .. }: Member, hash: impl FnOnce(u64) -> Result<Digest>) -> Result<()> {
        let entry = match kind {
            Kind::Dir => Entry::Dir,
            Kind::Symlink(target) => Entry::Symlink(target.into()),
            Kind::Hardlink(target) => self.entries.get(&target).cloned().with_context(|| {
                format!("the hardlink `{name}` points to `{target}`, which is not an earlier member")
            })?,
            Kind::File { size } => Entry::File {
                size,
                sha256: hash(size)?,
                executable: mode & 0o111 != 0,
                hardlink_to: Some(name.clone()),
            },
        };
        self.entries.insert(name, entry);
        Ok(())
    }

    /// Without execute bits and hardlinks, of which a folder on Windows tells nothing.
    pub(crate) fn plain(mut self) -> Listing {
        for entry in self.entries.values_mut() {
            if let Entry::File { executable, hardlink_to, .. } = entry {
                (*executable, *hardlink_to) = (false, None);
            }
        }
        self
    }

    /// What changes from `self` to `other`. A folder counts only while it is empty, since archives may omit the others.
    pub fn diff(&self, other: &Listing) -> Vec<Difference> {
        let names: BTreeSet<&Name> = self.entries.keys().chain(other.entries.keys()).collect();
        let parents: HashSet<Name> = names.iter().flat_map(|name| name.ancestors()).collect();
        let difference = |name: &Name| {
            let (change, detail) = match (self.entries.get(name), other.entries.get(name)) {
                (Some(Entry::Dir), None) | (None, Some(Entry::Dir)) if parents.contains(name) => return None,
                (Some(old), Some(new)) if old == new => return None,
                (Some(old), Some(new)) => ("changed", format!("{old} -> {new}")),
                (Some(_), None) => ("removed", String::new()),
                (None, _) => ("added", String::new()),
            };
            Some(Difference { name: name.clone(), change, detail })
        };
        names.into_iter().filter_map(difference).collect()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Entry::Dir => f.write_str("folder"),
            Entry::Symlink(target) => write!(f, "symlink to {}", show(target.as_os_str().as_encoded_bytes())),
            Entry::File { size, sha256, executable, hardlink_to } => {
                let kind = if *executable { "executable" } else { "file" };
                write!(f, "{kind}, {size} bytes, sha256 {}", sha256.short())?;
                hardlink_to.iter().try_for_each(|first| write!(f, ", hardlink to {first}"))
            }
        }
    }
}
