//! A place that holds files by key: a folder, a web server, or an S3 bucket. `docs/stores.md` describes them.

mod address;
mod download;
mod folder;
mod s3;
pub mod therock;
mod web;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use self::download::forget_downloads;
use self::s3::Bucket;
use super::signing::Keys;
use crate::base::hash::Digest;
use crate::base::net::{FailureKind, RetryPolicy};
use crate::base::report::{Report, Silent};
use crate::base::{names, parallel};

/// How many files travel at once.
pub const WIDTH: usize = 8;

#[derive(Clone)]
pub struct Store {
    place: Place,
    offline: bool,
    retry_policy: RetryPolicy,
    pub(crate) keys: Keys,
}

#[derive(Clone)]
enum Place {
    Folder(PathBuf),
    /// Without a final slash.
    Web(String),
    S3(Box<Bucket>),
}

/// A file to get from a store.
pub struct Wanted<'a> {
    pub key: &'a str,
    /// In hex, where a record gives it.
    pub sha256: Option<&'a str>,
}

pub struct Listed {
    pub name: String,
    /// Sorts by time among the entries of one listing; empty if the server does not tell.
    pub modified: String,
}

/// What a write does about a key that is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum IfTaken {
    Keep,
    Replace,
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Folder(dir) => dir.display().fmt(f),
            Place::Web(url) => url.fmt(f),
            Place::S3(bucket) => bucket.fmt(f),
        }
    }
}

impl Store {
    /// `location` is as the user typed it, or as `Store::location` gave it.
    pub fn open(location: &str, offline: bool) -> Result<Store> {
        Store { place: address::parse(location)?, offline, retry_policy: RetryPolicy::USUAL, keys: Keys::default() }
            .with_patience(RetryPolicy::USUAL)
    }

    pub fn in_folder(dir: PathBuf) -> Store {
        Store { place: Place::Folder(dir), offline: false, retry_policy: RetryPolicy::USUAL, keys: Keys::default() }
    }

    /// The user's variables still come first.
    pub fn with_patience(self, retry_policy: RetryPolicy) -> Result<Store> {
        Ok(Store { retry_policy: retry_policy.or_as_set()?, ..self })
    }

    /// With a trusted key, only records that one has signed count. With a signer, those that are written get signed.
    pub fn with_keys(self, keys: Keys) -> Store {
        Store { keys, ..self }
    }

    /// The store under a prefix of this one.
    pub fn below(&self, prefix: &str) -> Store {
        let place = match &self.place {
            Place::Folder(dir) => Place::Folder(dir.join(prefix)),
            Place::Web(url) => Place::Web(format!("{url}/{}", address::encode_path(prefix))),
            Place::S3(bucket) => Place::S3(bucket.below(prefix).into()),
        };
        Store { place, keys: self.keys.clone(), ..*self }
    }

    /// Opens this store again from any folder, and holds no credentials.
    pub fn location(&self) -> String {
        match &self.place {
            Place::S3(bucket) => bucket.location(),
            _ => self.to_string(),
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        if let Place::Folder(dir) = &self.place { Some(dir) } else { None }
    }

    /// The names directly in the store, sorted.
    pub fn list(&self) -> Result<Vec<String>> {
        let names: Vec<String> = self.entries("", &Silent)?.into_iter().map(|entry| entry.name).collect();
        ensure!(
            self.folder().is_some() || !names.is_empty(),
            "{self} holds no files; check the address and the run id"
        );
        Ok(names)
    }

    /// The files whose names begin with `start`, sorted.
    pub fn entries(&self, start: &str, report: &dyn Report) -> Result<Vec<Listed>> {
        let failure = || format!("cannot list {self}");
        self.check_online().with_context(failure)?;
        let mut entries = match &self.place {
            Place::Folder(dir) => folder::list(dir)?,
            Place::Web(url) => web::list(url, start, self.link(report)).with_context(failure)?,
            Place::S3(bucket) => bucket.list(start, self.link(report)).with_context(failure)?,
        };
        entries.retain(|entry| entry.name.starts_with(start) && address::is_plain_name(&entry.name));
        entries.sort_by(|a, b| (&a.name, &b.modified).cmp(&(&b.name, &a.modified)));
        entries.dedup_by(|a, b| a.name == b.name);
        Ok(entries)
    }

    /// A local path for each file. A download has been checked against its hash; a folder's own file only
    /// if a key is trusted, since otherwise that can be done while it is unpacked.
    pub fn fetch(&self, wanted: &[Wanted], report: &dyn Report) -> Result<Vec<PathBuf>> {
        parallel::try_map(wanted, WIDTH, |file| {
            let key = file.key;
            ensure!(
                address::is_plain_name(key),
                "{self} names the file {key:?}, which is no plain name; push it again"
            );
            let found = match &self.place {
                Place::Folder(dir) => folder::find(dir, key)?,
                _ => download::to_cache(self, file, report)?,
            };
            let found =
                found.with_context(|| format!("{key} is missing from {self}; push it, or name another store"))?;
            if let Some(stated) = file.sha256.filter(|_| self.keys.is_wary() && self.folder().is_some()) {
                ensure!(
                    Digest::of_file(&found)?.to_string() == stated,
                    "{key} in {self} was altered: it does not have the SHA-256 checksum that its signed record states; \
                     push it again"
                );
            }
            Ok(found)
        })
    }

    /// Like [`Store::fetch`] for a file that is needed once: a download goes into `scratch`, and absence is no error.
    pub fn get(&self, key: &str, scratch: &Path, report: &dyn Report) -> Result<Option<PathBuf>> {
        match &self.place {
            Place::Folder(dir) => folder::find(dir, key),
            _ => download::run(self, key, download::in_folder(scratch, key, None), report),
        }
    }

    pub fn check_writable(&self) -> Result<()> {
        if let Place::Web(url) = &self.place {
            bail!(names::usage(format!("{url} can only be read; to write, name a folder or s3://BUCKET/PREFIX")));
        }
        Ok(())
    }

    /// For a store that can be written.
    pub fn has(&self, key: &str, report: &dyn Report) -> Result<bool> {
        match self.bucket_to_write()? {
            Some(bucket) => Ok(bucket.head(key, self.link(report))?.is_some()),
            None => Ok(self.folder().is_some_and(|dir| dir.join(key).exists())),
        }
    }

    /// Whether `key` is there with this hash, in a store that can be written. Other content is an error.
    pub fn holds(&self, key: &str, sha256: &str, report: &dyn Report) -> Result<bool> {
        let found = match self.bucket_to_write()? {
            Some(bucket) => bucket.sha256(key, self.link(report)).with_context(|| format!("cannot reach {self}"))?,
            None => self.folder().map_or(Ok(None), |dir| folder::sha256(&dir.join(key)))?,
        };
        ensure!(
            found.as_ref().is_none_or(|found| found.eq_ignore_ascii_case(sha256)),
            "{self} already holds {key}, with other content\n  what others may have installed is never replaced; use \
             another --run-id or prefix, or delete the old files yourself"
        );
        Ok(found.is_some())
    }

    /// Makes sure that `key` holds `file`, whose digest is `digest`. Other content is an error.
    pub fn add(&self, key: &str, file: &Path, digest: Digest, report: &dyn Report) -> Result<()> {
        // Of two uploads at once, S3 may turn both away.
        for _ in 0..3 {
            if self.write(key, file, digest, IfTaken::Keep, report)? || self.holds(key, &digest.to_string(), report)? {
                return Ok(());
            }
        }
        bail!("{self} neither takes {key} nor shows it; check that you may read it, and try again")
    }

    /// The file appears whole or not at all. Gives false if it was turned away because of another under that key.
    pub fn write(&self, key: &str, file: &Path, digest: Digest, taken: IfTaken, report: &dyn Report) -> Result<bool> {
        ensure!(address::is_plain_name(key), "{key:?} is no plain file name");
        let written = match self.bucket_to_write()? {
            Some(bucket) => bucket.upload(key, file, digest, taken, self.link(report)),
            None => self.folder().map_or(Ok(false), |dir| folder::write(&dir.join(key), file, digest, taken)),
        };
        written.with_context(|| format!("cannot write {key} to {self}"))
    }

    fn bucket_to_write(&self) -> Result<Option<&Bucket>> {
        self.check_writable()?;
        self.check_online().with_context(|| format!("cannot reach {self}"))?;
        Ok(if let Place::S3(bucket) = &self.place { Some(bucket) } else { None })
    }

    fn check_online(&self) -> Result<()> {
        if self.offline && self.folder().is_none() {
            return Err(FailureKind::Final.error("--offline is set; drop it, or name a folder"));
        }
        Ok(())
    }

    fn link<'a>(&self, report: &'a dyn Report) -> Link<'a> {
        Link { retry_policy: self.retry_policy, report }
    }
}

/// The local file for a `location` that names one file, and not a store. It is downloaded if need be.
pub fn single_file(location: &str, offline: bool, report: &dyn Report) -> Result<Option<PathBuf>> {
    let Some((store, key)) = address::split_file(location)? else {
        let Place::Folder(path) = address::parse(location)? else { return Ok(None) };
        return Ok(path.is_file().then_some(path));
    };
    Ok(Store::open(&store, offline)?.fetch(&[Wanted { key: &key, sha256: None }], report)?.pop())
}

/// What every request to a server needs.
#[derive(Clone, Copy)]
struct Link<'a> {
    retry_policy: RetryPolicy,
    report: &'a dyn Report,
}

impl Link<'_> {
    fn retry<T>(self, task: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry_policy.retry(|news| self.report.warn(&format!("{task}: {news}")), attempt)
    }
}
