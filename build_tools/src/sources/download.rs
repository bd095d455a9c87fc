//! Gets a tarball with the right hash into the cache: from the mirror, from Debian, or from its own addresses.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::session::Session;
use super::{debian, url};
use crate::hash::Digest;
use crate::net::http::{Request, range_from};
use crate::project::channels::Tarball;
use crate::{archive, files, process, size};

/// Where a mirror, and the cache, keep `tarball`.
pub fn stored_path(dir: &Path, tarball: &Tarball) -> PathBuf {
    dir.join("tarballs").join(tarball.sha256.to_ascii_lowercase()).join(&tarball.file)
}

pub fn check(file: &Path, tarball: &Tarball) -> Result<()> {
    let found = Digest::of_file(file)?.to_string();
    ensure!(found.eq_ignore_ascii_case(&tarball.sha256), "wrong SHA-256: expected {}, got {found}", tarball.sha256);
    Ok(())
}

/// Gives a file that has the tarball's hash.
pub fn obtain(session: &Session, task: &str, tarball: &Tarball) -> Result<PathBuf> {
    let mut failures = String::new();
    if let Some(mirror) = &session.options.mirror {
        // The second place is for a file that someone copied in by hand.
        for file in [stored_path(mirror, tarball), mirror.join(&tarball.file)].into_iter().filter(|file| file.exists())
        {
            match check(&file, tarball) {
                Ok(()) => return Ok(file),
                Err(error) => session.report.warn(&format!("{task}: not using {}: {error:#}", file.display())),
            }
        }
    }
    let cached = stored_path(&files::cache_dir()?, tarball);
    let beside = |suffix: &str| cached.with_file_name(format!("{}.{suffix}", tarball.file));
    if check(&cached, tarball).is_ok() {
        return Ok(cached);
    }
    ensure!(
        !session.options.offline,
        "{} is not in the cache, and --offline is set\n  drop --offline, or name a folder filled by the \
         `mirror` command with --mirror DIR",
        tarball.file
    );

    let _lock = files::lock(&beside("lock"), session.report)?;
    // Another process may have downloaded it while we waited.
    if check(&cached, tarball).is_ok() {
        return Ok(cached);
    }
    let in_debian = tarball.debian_package.as_ref().map(|package| debian::places(package, &tarball.file));
    let in_debian = in_debian.transpose()?.unwrap_or_default();
    if in_debian.is_empty() && tarball.debian_package.is_some() {
        failures += "\n  apt names no Debian mirror on this machine";
    }
    for place in in_debian.into_iter().chain(tarball.urls.iter().map(|url| Place { url: url.clone(), by_apt: false })) {
        session.report.step(task, &format!("downloading {}", url::shown(&place.url)));
        let part = beside("part");
        match session.retry(task, || place.download(session, task, tarball, &part)) {
            Ok(()) => {
                session.report.step(task, &format!("received {}", size::text(length(&part))));
                return files::rename(&part, &cached).map(|()| cached);
            }
            Err(error) => failures += &format!("\n  {}: {error:#}", url::shown(&place.url)),
        }
        process::check_interrupt()?;
    }
    let debian = format!("set {} to a Debian mirror that has it, ", debian::MIRROR_VARIABLE);
    bail!(
        "cannot download {}{failures}\n  {}add an address to its `urls` in features/sources.toml, or put the file in a \
         folder and pass --mirror DIR",
        tarball.file,
        if tarball.debian_package.is_some() { &debian } else { "" }
    )
}

pub struct Place {
    pub url: String,
    /// Only apt knows the proxy and the login for it.
    pub by_apt: bool,
}

impl Place {
    /// Continues `part`. A failed transfer leaves it for the next attempt; a wrong hash does not.
    fn download(&self, session: &Session, task: &str, tarball: &Tarball, part: &Path) -> Result<()> {
        let resumed = length(part) > 0;
        if self.by_apt {
            debian::download(session, task, &self.url, part)?;
        } else if let Some(path) = self.url.strip_prefix("file://") {
            let mut from = File::open(path).context("cannot read it")?;
            let copied = File::create(part).and_then(|mut to| std::io::copy(&mut from, &mut to));
            copied.map_err(|error| archive::write_error(part.display(), error))?;
        } else {
            http(session, task, &self.url, part)?;
        }
        let checked = check(part, tarball);
        if checked.is_err() {
            files::remove(part)?;
            // The start may have come from another server, or from another version of the file.
            if resumed {
                return self.download(session, task, tarball, part);
            }
        }
        checked
    }
}

pub fn length(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |metadata| metadata.len())
}

fn http(session: &Session, task: &str, url: &str, part: &Path) -> Result<()> {
    let offset = length(part);
    let response = Request::get(url, range_from(offset)).send(session.options.patience())?;
    match response.status {
        200 | 206 => response.save(part, |received| session.report.activity(task, received)),
        // We have it all, or more; the hash tells which.
        416 if offset > 0 => Ok(()),
        _ => Err(response.refusal()),
    }
}
