//! Pins a source that the project does not have yet, and fetches it outside the project to be looked at.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::git::revision::{self, Resolved};
use super::locate::{self, Upstream};
use super::session::Session;
use super::tarball::download;
use super::{FetchOptions, url};
use crate::base::files;
use crate::base::report::Report;
use crate::model::project::Project;
use crate::model::project::addition::{Remote, quoted};
use crate::model::project::channels::Channels;

pub struct Trial {
    /// The source's key and value in `features/sources.toml`.
    pub entry: String,
    /// The commit or the hash.
    pub pin: String,
    pub top: PathBuf,
    _scratch: TempDir,
}

/// A path in `remote` is absolute, and is written relative to `root` if it lies below that.
pub fn fetch(root: &Path, name: &str, remote: &Remote, options: &FetchOptions, report: &dyn Report) -> Result<Trial> {
    let cache = files::cache_dir()?;
    files::create_dir(&cache)?;
    let scratch = TempDir::with_prefix_in(files::TEMP_PREFIX, &cache);
    let scratch = scratch.with_context(|| format!("cannot write in {}", cache.display()))?;
    let (kind, key, address, pin_key, digits) = match remote {
        Remote::Tarball(address) => ("tarball", "url", address, "sha256", 64),
        Remote::Debian(file) => ("tarball", "debian", file, "sha256", 64),
        Remote::Git { url, .. } => ("git", "url", url, "commit", 40),
    };
    let login = address.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    ensure!(
        login.is_none_or(|(login, _)| !login.contains(':')),
        "the password in the address would be written into the project; give {} instead",
        url::shown(address)
    );
    let entry = |address: &str, more: &str, pin: &str| {
        format!("{kind} = {{ {key} = {}, {more}{pin_key} = \"{pin}\" }}", quoted(address))
    };
    let blank = format!("[sources.{name}]\n{}", entry(address, "", &"0".repeat(digits)));
    let channel = Channels::parse(&blank, Path::new(name))?.get(None)?;
    let options = &FetchOptions { nested: Some(false), depth: None, ..options.clone() };
    let session = Session { project: &Project::empty(scratch.path()), channel: &channel, options, report };
    let mut tree = locate::locate(&session, &[name])?.trees.pop().context("it is no source")?;
    let (pin, more) = match (tree.upstream.clone(), remote) {
        (Upstream::Git(pin), Remote::Git { revision, .. }) => {
            super::check_git(&tree)?;
            let revision = revision.as_deref().unwrap_or("HEAD");
            let Resolved { commit, is_branch } = revision::resolve(&session, &tree, &pin, revision, scratch.path())?;
            let branch = is_branch.then(|| revision.to_owned());
            let more = branch.iter().map(|branch| format!("branch = {}, ", quoted(branch))).collect();
            tree.upstream = Upstream::Git(locate::Pin { commit: commit.clone(), branch, ..pin });
            (commit, more)
        }
        (Upstream::Tarball(mut tarball), _) => {
            tarball.sha256 = download::take_on_trust(&session, name, &tarball, scratch.path())?;
            let hash = tarball.pin();
            tree.upstream = Upstream::Tarball(tarball);
            (hash, String::new())
        }
        (Upstream::Git(_), _) => anyhow::bail!("{address} is no repository"),
    };
    super::update(&session, &tree).with_context(|| url::shown(address))?;
    let inside =
        Path::new(address).strip_prefix(root).map(|path| format!("./{}", crate::base::tree::name_of(path.as_os_str())));
    let entry = entry(inside.as_deref().unwrap_or(address), &more, &pin);
    Ok(Trial { entry, pin, top: tree.dir, _scratch: scratch })
}
