//! Downloads a server's file, and keeps it for the next time.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::{Place, Store, Wanted, address};
use crate::base::hash::{Digest, WrongHash};
use crate::base::net::FailureKind;
use crate::base::net::download::{Download, Proof};
use crate::base::net::http::Request;
use crate::base::parallel::locked;
use crate::base::report::{Report, Silent};
use crate::base::{files, hash, size};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// Holds a folder for each file, with `lock`, `part`, `etag` and `whole/<key>`.
fn downloads_dir() -> Result<PathBuf> {
    Ok(files::cache_dir()?.join("downloads-v1"))
}

/// Keeps the download in `dir` for as long as this process runs, which may read it an hour from now.
fn claim(dir: &Path) -> Result<()> {
    static CLAIMS: Mutex<Option<(PathBuf, fs::File)>> = Mutex::new(None);
    let mut claims = locked(&CLAIMS);
    if !claims.as_ref().is_some_and(|(own, _)| own.exists()) {
        files::create_dir(&claims_dir()?)?;
        let own = tempfile::tempdir_in(claims_dir()?)?.keep();
        *claims = Some((own.clone(), files::lock(&own.join("lock"), &Silent)?));
    }
    claims.iter().try_for_each(|(own, _)| files::write(&own.join(dir.file_name().unwrap_or_default()), ""))
}

/// Holds a folder for each process that has downloaded, with `lock` and an empty file for each download.
fn claims_dir() -> Result<PathBuf> {
    Ok(files::cache_dir()?.join("downloads-in-use"))
}

fn folders_in(dir: Result<PathBuf>) -> impl Iterator<Item = PathBuf> {
    dir.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path())
}

fn is_claimed(dir: &Path) -> bool {
    folders_in(claims_dir()).any(|claims| claims.join(dir.file_name().unwrap_or_default()).exists())
}

/// Removes the downloads that nobody has asked for within `age`, and that no running command has.
pub fn forget_downloads(age: Duration) -> Result<()> {
    for claims in folders_in(claims_dir()) {
        // Its process writes into the lock once it holds it.
        let lock = claims.join("lock");
        if files::length(&lock) > 0 && fs::File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            files::remove(&claims)?;
        }
    }
    for dir in folders_in(downloads_dir()) {
        let Ok(lock) = fs::File::open(dir.join("lock")) else { continue };
        let is_old = lock.metadata()?.modified()?.elapsed().is_ok_and(|since| since >= age);
        if is_old && lock.try_lock().is_ok() && !is_claimed(&dir) {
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
    claim(&dir)?;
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
        Place::Web(_) | Place::Folder(_) => {
            Request::get(format!("{store}/{}", address::encode(key)), header).send(link.retry_policy)
        }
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
