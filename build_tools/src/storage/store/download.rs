//! Brings a server's file to this machine: resumed, checked, and kept for the next time.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Link, Place, Store, Wanted, address};
use crate::base::hash::Digest;
use crate::base::net::http::{Request, Response};
use crate::base::net::{FailureKind, http};
use crate::base::report::{Report, Silent};
use crate::base::{files, hash, size};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// Holds a folder for each file, with `lock`, `part`, `etag` and `whole/<key>`.
fn downloads_dir() -> Result<PathBuf> {
    Ok(files::cache_dir()?.join("downloads-v1"))
}

/// Removes the downloads that nobody has asked for within `age`.
pub fn forget_downloads(age: Duration) -> Result<()> {
    for dir in fs::read_dir(downloads_dir()?).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(lock) = fs::File::open(dir.join("lock")) else { continue };
        let is_old = lock.metadata()?.modified()?.elapsed().is_ok_and(|since| since >= age);
        if is_old && lock.try_lock().is_ok() {
            drop(lock);
            files::remove(&dir)?;
        }
    }
    Ok(())
}

pub fn to_cache(store: &Store, wanted: &Wanted, report: &dyn Report) -> Result<Option<PathBuf>> {
    static TIDY: std::sync::Once = std::sync::Once::new();
    TIDY.call_once(|| drop(forget_downloads(KEPT_FOR)));

    let key = wanted.key;
    let is_archive = address::TARBALL_SUFFIXES.iter().any(|suffix| key.ends_with(suffix));
    let stated = if is_archive && wanted.sha256.is_none() { sidecar(store, key, report)? } else { None };
    let sha256 = wanted.sha256.or(stated.as_deref());
    let identity = sha256.map_or_else(|| store.location(), str::to_ascii_lowercase);
    let dir = downloads_dir()?.join(Digest::of(format!("{identity} {key}")).to_string());
    let _lock = files::lock(&dir.join("lock"), if is_archive { report } else { &Silent })?;
    let download = Download { store, key, sha256, dir: &dir, link: store.link(report) };
    if download.is_done() {
        return Ok(Some(download.whole()));
    }
    if !is_archive {
        return download.run();
    }
    report.step(key, "downloading");
    let file = download.run();
    let received = file.as_ref().ok().and_then(Option::as_deref).map(length);
    report.done(key, &received.map_or("failed".to_owned(), |bytes| format!("downloaded, {}", size::text(bytes))));
    file
}

pub fn to_folder(store: &Store, wanted: &Wanted, dir: &Path, report: &dyn Report) -> Result<Option<PathBuf>> {
    Download { store, key: wanted.key, sha256: wanted.sha256, dir, link: store.link(report) }.run()
}

/// The hash in the checksum file that TheRock puts beside an archive.
fn sidecar(store: &Store, key: &str, report: &dyn Report) -> Result<Option<String>> {
    let name = format!("{key}.sha256sum");
    let file = match to_cache(store, &Wanted { key: &name, sha256: None }, report) {
        // So S3 answers for an absent key, to those who may not list.
        Err(error) if FailureKind::of(&error) == Some(FailureKind::Login) => None,
        file => file?,
    };
    let Some(file) = file else { return Ok(None) };
    let stated = hash::stated_in(&crate::base::toml_file::read_text(&file)?);
    stated.with_context(|| format!("{name} in {store} holds no SHA-256 checksum; push it again")).map(Some)
}

fn length(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |metadata| metadata.len())
}

struct Download<'a> {
    store: &'a Store,
    key: &'a str,
    sha256: Option<&'a str>,
    dir: &'a Path,
    link: Link<'a>,
}

impl Download<'_> {
    fn whole(&self) -> PathBuf {
        self.dir.join("whole").join(self.key)
    }

    fn is_done(&self) -> bool {
        let has = |hash: &str| Digest::of_file(&self.whole()).is_ok_and(|it| it.to_string().eq_ignore_ascii_case(hash));
        self.sha256.is_some_and(has)
    }

    fn run(&self) -> Result<Option<PathBuf>> {
        let found = self.store.check_online().and_then(|()| self.link.retry(self.key, || self.attempt()));
        let found = found.with_context(|| format!("cannot download {} from {}", self.key, self.store))?;
        Ok(found.then(|| self.whole()))
    }

    fn request(&self, header: Option<(&'static str, String)>) -> Result<Response> {
        const EXPECTED: [u16; 5] = [200, 206, 304, 404, 416];
        if let Place::S3(bucket) = &self.store.place {
            return bucket.get(self.key, header, &EXPECTED, self.link);
        }
        let url = format!("{}/{}", self.store, address::encode(self.key));
        let response = Request::get(url, header).send(self.link.retry_policy)?;
        if EXPECTED.contains(&response.status) { Ok(response) } else { Err(response.refusal()) }
    }

    /// Gives whether the file exists. A failed transfer leaves `part` for the next attempt; a wrong hash does not.
    fn attempt(&self) -> Result<bool> {
        let (part, tag_file, whole) = (self.dir.join("part"), self.dir.join("etag"), self.whole());
        // Without a hash, only the server's tag tells that what we have belongs to the file that it has now.
        let tag = fs::read_to_string(&tag_file).ok().filter(|_| self.sha256.is_none());
        let offset = if self.sha256.is_some() || tag.is_some() { length(&part) } else { 0 };
        let unless_same = tag.clone().filter(|_| whole.exists() && !part.exists()).map(|tag| ("if-none-match", tag));
        let response = self.request(unless_same.clone().or(http::range_from(offset)))?;
        let new_tag = response.header("etag").filter(|tag| !tag.starts_with("W/"));
        let continues = response.header("content-range").is_some_and(|it| it.starts_with(&format!("bytes {offset}-")));
        let forget = || files::remove(&tag_file).and_then(|()| files::remove(&part));
        let start_again = || forget().and_then(|()| self.attempt());
        match response.status {
            404 => return Ok(false),
            304 if unless_same.is_some() => return Ok(true),
            200 => {
                // Another command may be about to read `whole`, so it stays. While there is a `part`, the tag is that one's.
                forget()?;
                files::write(&part, "")?;
                new_tag.map(|tag| files::write(&tag_file, tag)).transpose()?;
            }
            206 if offset > 0 && continues && (tag.is_none() || tag.as_deref() == new_tag) => {}
            _ if offset > 0 => return start_again(),
            _ => return Err(response.refusal()),
        }
        response.save(&part, |received| self.link.report.activity(self.key, received))?;
        if let Some(expected) = self.sha256 {
            let found = Digest::of_file(&part)?.to_string();
            if !found.eq_ignore_ascii_case(expected) {
                if offset > 0 {
                    return start_again();
                }
                files::remove(&part)?;
                bail!("its SHA-256 checksum is {found}, but should be {expected}; the store's copy is damaged");
            }
        }
        files::rename(&part, &whole).map(|()| true)
    }
}
