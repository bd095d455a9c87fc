//! Downloads a server's file, and keeps it for the next time.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::{Place, Store, Wanted, address};
use crate::base::hash::{Digest, WrongHash};
use crate::base::net::FailureKind;
use crate::base::net::download::{Download, Proof};
use crate::base::net::http::Request;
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
    let download = in_folder(&dir, key, sha256);
    if download.is_done() {
        return Ok(Some(download.whole));
    }
    if !is_archive {
        return run(store, key, download, report);
    }
    report.step(key, "downloading");
    let file = run(store, key, download, report);
    let received = file.as_ref().ok().and_then(Option::as_deref).map(files::length);
    report.done(key, &received.map_or("failed".to_owned(), |bytes| format!("downloaded, {}", size::text(bytes))));
    file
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

pub fn in_folder<'a>(dir: &Path, key: &str, sha256: Option<&'a str>) -> Download<'a> {
    let proof = sha256.map_or_else(|| Proof::ETag(dir.join("etag")), Proof::Sha256);
    Download { part: dir.join("part"), whole: dir.join("whole").join(key), proof }
}

/// `None` if the store has no such file.
pub fn run(store: &Store, key: &str, download: Download, report: &dyn Report) -> Result<Option<PathBuf>> {
    let link = store.link(report);
    let get = |header| match &store.place {
        Place::S3(bucket) => bucket.get(key, header, &[206, 304, 404, 416], link),
        _ => Request::get(format!("{store}/{}", address::encode(key)), header).send(link.retry_policy),
    };
    let transfer = || download.by_http(&get, &|received| report.activity(key, received));
    let error = match store.check_online().and_then(|()| link.retry(key, || download.attempt(&transfer))) {
        Ok(()) => return Ok(Some(download.whole)),
        Err(error) if FailureKind::of(&error) == Some(FailureKind::Refused) => return Ok(None),
        Err(error) => error.downcast().map_or_else(std::convert::identity, |WrongHash { found, expected }| {
            anyhow!("its SHA-256 checksum is {found}, but should be {expected}; the store's copy is damaged")
        }),
    };
    Err(error.context(format!("cannot download {key} from {store}")))
}
