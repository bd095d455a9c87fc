//! Gets a tarball with the right hash into the cache: from the mirror, from a distribution's pool, or from its own addresses.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::debian;
use crate::base::hash::Digest;
use crate::base::net::FailureKind;
use crate::base::net::download::{Download, Proof};
use crate::base::net::http::Request;
use crate::base::{archive, files, process, size};
use crate::model::project::channels::Tarball;
use crate::sources::session::Session;
use crate::sources::url;

/// Where a mirror, and the cache, keep `tarball`.
pub fn stored_path(dir: &Path, tarball: &Tarball) -> PathBuf {
    dir.join("tarballs").join(tarball.pin()).join(&tarball.file)
}

/// Gives one of the source's copies, and a file that has its hash.
pub fn obtain<'a>(session: &Session, task: &str, tarball: &'a Tarball) -> Result<(&'a Tarball, PathBuf)> {
    let (copy, file) = stored(session, task, tarball)?.map_or_else(|| download_any(session, task, tarball), Ok)?;
    if let Some(version) = &copy.other_version {
        session.report.warn(&format!(
            "{task}: taking {version} instead of the pinned {}\n  `status --json` and the artifacts' records name the file \
             that was used",
            tarball.file
        ));
    }
    Ok((copy, file))
}

/// The mirror comes first, so that all who share it take the same copy.
fn stored<'a>(session: &Session, task: &str, tarball: &'a Tarball) -> Result<Option<(&'a Tarball, PathBuf)>> {
    for (mirror, copy) in session.options.mirror.iter().flat_map(|dir| tarball.copies().map(move |copy| (dir, copy))) {
        // The second place is for a file that someone copied in by hand.
        for file in [stored_path(mirror, copy), mirror.join(&copy.file)].into_iter().filter(|file| file.exists()) {
            match Digest::check_file(&file, &copy.sha256) {
                Ok(()) => return Ok(Some((copy, file))),
                Err(error) => session.report.warn(&format!("{task}: not using {}: {error:#}", file.display())),
            }
        }
    }
    let cache = files::cache_dir()?;
    let mut cached = tarball.copies().map(|copy| (copy, stored_path(&cache, copy)));
    Ok(cached.find(|(copy, file)| Digest::check_file(file, &copy.sha256).is_ok()))
}

fn download_any<'a>(session: &Session, task: &str, tarball: &'a Tarball) -> Result<(&'a Tarball, PathBuf)> {
    let names = tarball.copies().map(|copy| copy.file.as_str()).collect::<Vec<_>>().join(" or ");
    let is_local = |copy: &Tarball| {
        copy.debian_package.is_none() && !copy.urls.is_empty() && copy.urls.iter().all(|url| !url.contains("://"))
    };
    ensure!(
        !session.options.offline || tarball.copies().all(is_local),
        "{names} is not in the cache, and --offline is set\n  drop --offline, or name a folder filled by the \
         `mirror` command with --mirror DIR"
    );
    let mut failures = String::new();
    for copy in tarball.copies() {
        let failed = |failure: String| {
            session.report.detail(&format!("{task}: {failure}"));
            failures += &format!("\n  {failure}");
        };
        if let Some(file) = download_copy(session, task, copy, failed)? {
            return Ok((copy, file));
        }
    }
    let debian = format!("set {} to a Debian or Ubuntu mirror that has it, ", debian::MIRROR_VARIABLE);
    bail!(
        "cannot download {names}{failures}\n  {}add an address to its `urls` in features/sources.toml, or put the file \
         in a folder and pass --mirror DIR",
        if tarball.copies().any(|copy| copy.debian_package.is_some()) { &debian } else { "" }
    )
}

/// Gives the file in the cache, unless every place has `failed`.
fn download_copy(session: &Session, task: &str, copy: &Tarball, failed: impl FnMut(String)) -> Result<Option<PathBuf>> {
    let cached = stored_path(&files::cache_dir()?, copy);
    let [lock, part] = ["lock", "part"].map(|suffix| cached.with_file_name(format!("{}.{suffix}", copy.file)));
    let _lock = files::lock(&lock, session.report)?;
    let download = Download { part, whole: cached.clone(), proof: Proof::Sha256(&copy.sha256) };
    // Another process may have downloaded it while we waited.
    if download.is_done() {
        return Ok(Some(cached));
    }
    Ok(from_any_place(session, task, copy, &download, failed)?.then_some(cached))
}

/// Puts a file whose hash is not known yet into the cache, by way of `scratch`, and gives that hash.
pub fn take_on_trust(session: &Session, task: &str, tarball: &Tarball, scratch: &Path) -> Result<String> {
    let is_local =
        tarball.debian_package.is_none() && tarball.urls.iter().all(|url| local_path(session, url).is_some());
    ensure!(is_local || !session.options.offline, "--offline is set; drop it, or name a file on this machine");
    let [part, whole, tag] = ["part", "whole", "tag"].map(|name| scratch.join(name));
    let (download, mut failures) = (Download { part, whole, proof: Proof::ETag(tag) }, String::new());
    let is_here = from_any_place(session, task, tarball, &download, |failure| failures += &format!("\n  {failure}"))?;
    ensure!(is_here, "cannot download {}{failures}", tarball.file);
    let mut hashed = tarball.clone();
    hashed.sha256 = Digest::of_file(&download.whole)?.to_string();
    files::move_file(&download.whole, &stored_path(&files::cache_dir()?, &hashed)).map(|()| hashed.sha256)
}

/// Whether one of the copy's places gave the file.
fn from_any_place(
    session: &Session,
    task: &str,
    copy: &Tarball,
    download: &Download,
    mut failed: impl FnMut(String),
) -> Result<bool> {
    let pools = copy.debian_package.as_ref().map_or(Ok(Vec::new()), |package| debian::places(package, &copy.file));
    let pools = pools.map_err(|error| failed(format!("{error:#}"))).unwrap_or_default();
    for server in pools.into_iter().chain(copy.urls.iter().map(|url| vec![Place { url: url.clone(), by_apt: false }])) {
        for place in server {
            process::check_interrupt()?;
            session.report.step(task, &format!("downloading {}", url::shown(&place.url)));
            let Err(error) = session.retry(task, || download.attempt(&|| place.transfer(session, task, download)))
            else {
                session.report.step(task, &format!("received {}", size::text(files::length(&download.whole))));
                return Ok(true);
            };
            failed(format!("{}: {error:#}", url::shown(&place.url)));
            // A server that does not answer has no other folder to offer.
            if FailureKind::of(&error) == Some(FailureKind::Passing) {
                break;
            }
        }
    }
    process::check_interrupt()?;
    Ok(false)
}

/// An address without a scheme is a path from the project's root.
fn local_path(session: &Session, url: &str) -> Option<PathBuf> {
    let path = crate::sources::url::file_path(url).or_else(|| (!url.contains("://")).then(|| url.into()))?;
    Some(session.project.root.join(path))
}

pub struct Place {
    pub url: String,
    /// Only apt knows the proxy and the login for it.
    pub by_apt: bool,
}

impl Place {
    /// A transfer for [`Download::attempt`].
    fn transfer(&self, session: &Session, task: &str, download: &Download) -> Result<bool> {
        if self.by_apt {
            return debian::download(session, task, &self.url, &download.part).map(|()| true);
        }
        if let Some(path) = local_path(session, &self.url) {
            let mut from = File::open(path).context("cannot read it")?;
            let copied = File::create(&download.part).and_then(|mut to| std::io::copy(&mut from, &mut to));
            return copied.map(|_| true).map_err(|error| archive::write_error(download.part.display(), error));
        }
        let get = |header| Request::get(&self.url, header).send(session.options.retry_policy());
        download.by_http(&get, &|received| session.report.activity(task, received))
    }
}
