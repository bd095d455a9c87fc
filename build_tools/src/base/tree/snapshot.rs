//! What a folder holds: names, content digests and links, but no time stamps or owners.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::hash::{Digest, Hasher};
use crate::base::names;

#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub entries: BTreeMap<String, Entry>,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Entry {
    Folder,
    Symlink(String),
    File(FileEntry),
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct FileEntry {
    pub digest: Digest,
    pub size: u64,
    pub executable: bool,
    /// For a file with several names, the first of them.
    pub first_name: Option<String>,
}

impl Entry {
    /// Equal, whatever other names a file has.
    pub fn same_content(&self, other: &Entry) -> bool {
        match (self, other) {
            (Entry::File(a), Entry::File(b)) => a.digest == b.digest && a.executable == b.executable,
            _ => self == other,
        }
    }
}

impl Snapshot {
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for (name, entry) in &self.entries {
            hasher.field(name);
            match entry {
                Entry::Folder => hasher.update(b"d"),
                Entry::Symlink(target) => {
                    hasher.update(b"l");
                    hasher.field(target);
                }
                Entry::File(file) => {
                    hasher.update(if file.executable { b"x" } else { b"f" });
                    hasher.update(file.digest.as_bytes());
                    hasher.field(file.first_name.as_deref().unwrap_or_default());
                }
            }
        }
        hasher.finish()
    }

    pub fn files(&self) -> impl Iterator<Item = (&String, &FileEntry)> {
        self.entries.iter().filter_map(|(name, entry)| match entry {
            Entry::File(file) => Some((name, file)),
            _ => None,
        })
    }

    /// Whether `name` is here with the content of `entry`.
    pub fn holds(&self, name: &str, entry: &Entry) -> bool {
        self.entries.get(name).is_some_and(|own| own.same_content(entry))
    }

    pub fn holds_all(&self, other: &Snapshot) -> bool {
        other.beyond(self).next().is_none()
    }

    /// The entries that `other` does not hold, found in one pass over both.
    pub fn beyond<'a>(&'a self, other: &Snapshot) -> impl Iterator<Item = (&'a String, &'a Entry)> {
        let mut others = other.entries.iter().peekable();
        self.entries.iter().filter(move |(name, entry)| {
            while others.next_if(|(other, _)| other < name).is_some() {}
            others.next_if(|(other, _)| other == name).is_none_or(|(_, other)| !other.same_content(entry))
        })
    }

    /// The names that were added, changed or removed since `old`, each with that word.
    pub fn changes_since<'a>(&'a self, old: &'a Snapshot) -> impl Iterator<Item = (&'a str, &'static str)> {
        let present = self.entries.iter().filter_map(|(name, entry)| match old.entries.get(name) {
            None => Some((name.as_str(), "added")),
            Some(before) => (before != entry).then_some((name.as_str(), "changed")),
        });
        let gone = old.entries.keys().filter(|name| !self.entries.contains_key(*name));
        present.chain(gone.map(|name| (name.as_str(), "removed")))
    }

    /// Whether every name stays inside the folder and lies in folders of the snapshot, never behind a symlink.
    pub fn is_well_formed(&self) -> bool {
        self.entries.iter().all(|(name, entry)| {
            let (folder, _) = super::split(name);
            let linked = match entry {
                Entry::File(FileEntry { first_name: Some(first), .. }) => self.entries.get(first) == Some(entry),
                _ => true,
            };
            let plain = !name.is_empty() && super::normalize(name).as_ref() == Some(name);
            let inner = crate::base::files::is_inner_path(&super::path_of(name));
            linked && plain && inner && (folder.is_empty() || self.entries.get(folder) == Some(&Entry::Folder))
        })
    }

    /// Adds `entry` and the folders above it, in place of whatever is in the way.
    pub fn insert(&mut self, name: &str, entry: Entry) {
        for parent in super::parents(name) {
            self.entries.insert(parent.to_owned(), Entry::Folder);
        }
        if entry != Entry::Folder && self.entries.get(name) == Some(&Entry::Folder) {
            let below = format!("{name}/");
            self.entries.retain(|name, _| !name.starts_with(&below));
        }
        self.entries.insert(name.to_owned(), entry);
    }

    /// The entries that `keep` accepts, and the folders that hold them.
    pub fn subset(&self, keep: impl Fn(&str) -> bool) -> Snapshot {
        let mut subset = Snapshot::default();
        self.entries.iter().filter(|(name, _)| keep(name)).for_each(|(name, entry)| subset.insert(name, entry.clone()));
        subset.regroup();
        subset
    }

    /// Lays the labelled `layers` into one tree. They may share a name only if they agree on its content.
    pub fn merge(layers: &[(&str, &Snapshot)]) -> Result<Snapshot> {
        let mut all: Vec<(&String, &Entry, usize)> = Vec::new();
        for (index, (_, layer)) in layers.iter().enumerate() {
            all.extend(layer.entries.iter().map(|(name, entry)| (name, entry, index)));
        }
        all.sort_by_key(|(name, ..)| *name);
        let mut conflicts = Vec::new();
        all.dedup_by(|(name, entry, index), (earlier_name, earlier, first)| {
            if name == earlier_name && !earlier.same_content(entry) {
                conflicts.push(format!("{name} (from {} and {})", layers[*first].0, layers[*index].0));
            }
            name == earlier_name
        });
        ensure!(
            conflicts.is_empty(),
            "different files are installed under one name:{}\n  `move` or `remove` one of each in its recipe's steps",
            names::bullet_list(conflicts)
        );
        let mut snapshot =
            Snapshot { entries: all.into_iter().map(|(name, entry, _)| (name.clone(), entry.clone())).collect() };
        snapshot.regroup();
        Ok(snapshot)
    }

    /// Whether it has the very entries of `layers` and no others, which spares a [`Snapshot::merge`].
    pub(crate) fn is_union_of(&self, layers: &[(&str, &Snapshot)]) -> bool {
        let mut layers = Vec::from_iter(layers.iter().map(|(_, layer)| layer.entries.iter().peekable()));
        let is_covered = self.entries.iter().all(|own| {
            let holders = layers.iter_mut().filter_map(|layer| layer.next_if_eq(&own));
            holders.count() > 0
        });
        is_covered && layers.iter_mut().all(|layer| layer.peek().is_none())
    }

    /// The position of the first of `layers` that has `name`, which is the one that [`Snapshot::merge`] took it from.
    pub fn origin_in(layers: &[(&str, &Snapshot)], name: &str) -> Option<usize> {
        layers.iter().position(|(_, layer)| layer.entries.contains_key(name))
    }

    /// Makes every `first_name` true again after entries came or went.
    pub fn regroup(&mut self) {
        let mut groups: HashMap<(String, Digest), Vec<(&String, &mut FileEntry)>> = HashMap::new();
        for (name, entry) in &mut self.entries {
            if let Entry::File(file) = entry
                && let Some(group) = file.first_name.take()
            {
                groups.entry((group, file.digest)).or_default().push((name, file));
            }
        }
        for members in groups.into_values().filter(|members| members.len() > 1) {
            let first = members[0].0;
            members.into_iter().for_each(|(_, file)| file.first_name = Some(first.clone()));
        }
    }
}
