//! Entries that serve a key only under a condition, which is a value that the cache's user judges.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Cache;
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::tree::Folder;

/// The folder of the conditions, in the cache's and in a remote cache. Another format takes another name.
pub(super) const LAYOUT: &str = "inputs-v1";
const LARGEST: u64 = 256 << 20;

pub(crate) struct Condition {
    pub(super) key: Digest,
    /// postcard in zstd, with its checksum.
    pub(super) bytes: Vec<u8>,
}

impl Condition {
    pub fn new(key: Digest, value: &impl Serialize) -> Result<Condition> {
        let mut compressor = zstd::bulk::Compressor::new(3)?;
        compressor.include_checksum(true)?;
        Ok(Condition { key, bytes: compressor.compress(&postcard::to_stdvec(&(key, value))?)? })
    }

    /// `None` if it is damaged.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.unpacked()?[self.key.as_bytes().len()..]).ok()
    }

    pub(super) fn unpacked(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        zstd::Decoder::new(&self.bytes[..]).ok()?.take(LARGEST).read_to_end(&mut bytes).ok()?;
        bytes.starts_with(self.key.as_bytes()).then_some(bytes)
    }

    /// The key of its entry.
    pub fn entry(&self) -> Digest {
        Digest::of(&self.bytes)
    }
}

impl Cache {
    fn file_of(&self, condition: &Condition) -> PathBuf {
        self.dir.join(format!("{LAYOUT}/{}/{}", condition.key, condition.entry()))
    }

    /// Those of the entries of `key`, the newest first.
    pub(crate) fn conditions(&self, key: Digest) -> impl Iterator<Item = Condition> + '_ {
        let mut found = self.list(&format!("{LAYOUT}/{key}"));
        found.sort_by_key(|(_, metadata)| std::cmp::Reverse(metadata.modified().ok()));
        let read =
            found.into_iter().filter_map(move |(path, _)| Some(Condition { key, bytes: std::fs::read(path).ok()? }));
        read.filter(|condition| self.has(condition.entry()))
    }

    pub(crate) fn store_under(&self, condition: &Condition, folder: &Folder, report: &dyn Report) {
        self.store(condition.entry(), folder, report);
        // Where this fails, so has that, with a warning.
        let _ = self.add_condition(condition);
    }

    pub(super) fn add_condition(&self, condition: &Condition) -> Result<()> {
        let _lock = self.share()?;
        files::write(&self.file_of(condition), &condition.bytes)
    }

    /// A cache that we may only read keeps it.
    pub(crate) fn forget(&self, condition: &Condition) {
        let _ = files::remove(&self.file_of(condition)).and_then(|()| files::remove(&self.entry(condition.entry())));
    }

    /// For the collector: removes the conditions whose entries are gone.
    pub(super) fn collect_conditions(&self) -> Result<()> {
        for (folder, _) in self.list(LAYOUT) {
            for file in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
                if !self.dir.join("entries").join(file.file_name()).exists() {
                    files::remove(&file.path())?;
                }
            }
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }
}
