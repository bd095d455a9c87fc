//! The content-addressed cache of finished trees, shared by all checkouts and build folders of a user.

mod bundle;
mod condition;
mod remote;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use rayon::prelude::*;

pub(crate) use self::condition::Condition;
pub use self::remote::Remote;
use super::store;
use crate::base::hash::Digest;
use crate::base::report::{Report, Silent};
use crate::base::tree::{Folder, Rules, Snapshot, Times, Transfer};
use crate::base::{files, lock, process, size};

/// The folder of the entries, here and in a remote cache.
const LAYOUT: &str = "stages-v1";
const ENTRY_FORMAT: u32 = 1;
const DEFAULT_LIMIT: u64 = 10 << 30;

/// `entries/<key>` lists a tree, and `objects/<digest>` holds each file once.
pub struct Cache {
    pub dir: PathBuf,
    pub limit: u64,
    has_grown: AtomicBool,
}

pub struct Usage {
    pub entries: usize,
    pub bytes: u64,
}

impl Cache {
    pub fn open() -> Result<Cache> {
        let limit = std::env::var("ROCKWRIGHT_CACHE_SIZE").ok().filter(|text| !text.is_empty());
        let limit = limit
            .map(|text| size::parse(&text).map_err(|why| anyhow!("ROCKWRIGHT_CACHE_SIZE={text}: {why}")))
            .transpose()?;
        let dir = files::cache_dir()?.join(LAYOUT);
        Ok(Cache { dir, limit: limit.unwrap_or(DEFAULT_LIMIT), has_grown: AtomicBool::new(false) })
    }

    fn entry(&self, key: Digest) -> PathBuf {
        self.dir.join("entries").join(key.to_string())
    }

    fn object(&self, digest: Digest) -> PathBuf {
        self.dir.join("objects").join(digest.to_string())
    }

    /// Readers and writers share this lock and the collector takes it alone, so no object goes while it is in use.
    fn share(&self) -> Result<File> {
        let path = self.dir.join("lock");
        lock::shared(&path, &Silent)?
            .map_or_else(|| lock::exclusive(&path, &Silent).map(drop).and_then(|()| self.share()), Ok)
    }

    /// For use under the lock. It lies among the objects, where the collector removes what a kill left.
    fn scratch(&self) -> Result<tempfile::TempDir> {
        files::create_dir(&self.dir.join("objects"))?;
        Ok(tempfile::Builder::new().prefix(files::TEMP_PREFIX).tempdir_in(self.dir.join("objects"))?)
    }

    /// Its objects are in place.
    fn add_entry(&self, key: Digest, snapshot: &Snapshot) -> Result<()> {
        self.has_grown.store(true, Ordering::Relaxed);
        files::write_packed(&self.entry(key), ENTRY_FORMAT, snapshot)
    }

    /// Keeps a copy of `folder`. A cache that cannot be written only costs time, so that is a warning.
    pub fn store(&self, key: Digest, folder: &Folder, report: &dyn Report) {
        let store = || -> Result<()> {
            let _lock = self.share()?;
            let contents: HashMap<_, _> =
                folder.snapshot.files().map(|(name, file)| (file.digest, (name, file.size))).collect();
            contents.into_par_iter().try_for_each(|(digest, (name, size))| -> Result<()> {
                let object = self.object(digest);
                if !fs::metadata(&object).is_ok_and(|metadata| metadata.len() == size) {
                    let copy = files::temp_beside(&object)?.into_temp_path();
                    fs::copy(folder.path(name), &copy)?;
                    copy.persist(&object)?;
                }
                Ok(())
            })?;
            self.add_entry(key, &folder.snapshot)
        };
        if let Err(error) = store() {
            report.warn(&format!("cannot add to the cache {}: {error:#}", self.dir.display()));
        }
    }

    pub fn has(&self, key: Digest) -> bool {
        self.entry(key).exists()
    }

    pub fn snapshot(&self, key: Digest) -> Result<Option<Snapshot>> {
        files::read_packed(&self.entry(key), ENTRY_FORMAT)
    }

    /// Makes `dest` a checked copy of the tree stored under `key`, if there is an intact one.
    pub fn restore(&self, key: Digest, dest: &Path, report: &dyn Report) -> Result<Option<Folder>> {
        let entry = self.entry(key);
        // A cache that we may only read has no lock for us.
        let _lock = self.share();
        if !entry.exists() {
            return Ok(None);
        }
        let snapshot = self.snapshot(key)?.filter(Snapshot::is_well_formed);
        if let Some(snapshot) = snapshot {
            files::remove(dest)?;
            let mut folder = Folder::scan(dest, Rules::Exact, None)?;
            let origin = |_: &str, file: &crate::base::tree::FileEntry| self.object(file.digest);
            let Err(error) = folder.sync(&snapshot, &origin, Transfer::CheckedCopy(Times::Any)) else {
                let _ = File::options().write(true).open(&entry).and_then(|it| it.set_modified(SystemTime::now()));
                return Ok(Some(folder));
            };
            process::check_interrupt()?;
            let digests = snapshot.files().map(|(_, file)| file.digest);
            let damaged: Vec<_> = digests.filter(|it| Digest::of_file(&self.object(*it)).ok() != Some(*it)).collect();
            if damaged.is_empty() {
                return Err(error);
            }
            damaged.into_iter().for_each(|digest| drop(files::remove(&self.object(digest))));
        }
        report.warn(&format!("the cache entry {} is damaged, so it is made again", key.short()));
        let _ = files::remove(&entry);
        Ok(None)
    }

    fn list(&self, folder: &str) -> Vec<(PathBuf, fs::Metadata)> {
        let children = fs::read_dir(self.dir.join(folder)).into_iter().flatten().flatten();
        children.filter_map(|child| Some((child.path(), child.metadata().ok()?))).collect()
    }

    pub fn usage(&self) -> Usage {
        let bytes = self.list("objects").iter().map(|(_, metadata)| metadata.len()).sum();
        Usage { entries: self.list("entries").len(), bytes }
    }

    /// Drops the entries used longest ago until the rest fit in `limit` bytes, and all that no entry needs.
    pub fn collect(&self, limit: u64) -> Result<()> {
        let _lock = lock::exclusive(&self.dir.join("lock"), &Silent)?;
        // An install may be about to read a recent download.
        store::forget_downloads(Duration::from_secs(if limit == 0 { 0 } else { 3600 }))?;
        let mut entries = self.list("entries");
        entries.sort_by_key(|(_, metadata)| std::cmp::Reverse(metadata.modified().ok()));
        let mut kept = HashSet::new();
        let mut bytes = 0;
        for (path, _) in entries {
            let snapshot = files::read_packed::<Snapshot>(&path, ENTRY_FORMAT)?;
            let objects =
                snapshot.iter().flat_map(Snapshot::files).map(|(_, file)| (self.object(file.digest), file.size));
            let new: HashMap<PathBuf, u64> = objects.filter(|(object, _)| !kept.contains(object)).collect();
            let size: u64 = new.values().sum();
            if snapshot.is_some() && limit > 0 && bytes + size <= limit {
                bytes += size;
                kept.extend(new.into_keys());
            } else {
                files::remove(&path)?;
            }
        }
        self.collect_conditions()?;
        self.list("objects")
            .iter()
            .filter(|(path, _)| !kept.contains(path))
            .try_for_each(|(path, _)| files::remove(path))
    }

    /// Collects if this run took the cache over its limit.
    pub fn keep_within_limit(&self) -> Result<()> {
        let is_over = self.has_grown.load(Ordering::Relaxed) && self.usage().bytes > self.limit;
        if is_over { self.collect(self.limit) } else { Ok(()) }
    }
}
