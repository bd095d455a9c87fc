//! `features/sources.toml`: where each source comes from on each channel.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::base::names;
use crate::base::version::Version;

/// The folder of `patches/` for a source whose patches are the same on every channel.
pub(crate) const EVERY_TAG: &str = "all";

/// A project whose sources are all in its own tree needs no file.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Channels {
    default_channel: Option<String>,
    channels: IndexMap<String, Channel>,
    /// Sources that are the same on every channel.
    sources: IndexMap<String, Source>,
    /// Each `<tag>/<source>` under `patches/` that holds a patch.
    #[serde(skip)]
    patched: Vec<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Channel {
    #[serde(skip)]
    pub name: String,
    pub description: String,
    /// Shown in the build summary.
    pub notice: Option<String>,
    /// Patches come from `patches/<tag>/<source>/`; the default tag is the channel's name.
    pub patch_tag: Option<String>,
    pub rocm_base: Option<BaseVersions>,
    pub sources: IndexMap<String, Source>,
    /// What the channel's `git` sources are taken from.
    pub repositories: IndexMap<String, Repository>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BaseVersions {
    pub oldest: Version,
    pub made_for: Version,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Submodule(Submodule),
    Git(GitSource),
    Tarball(Tarball),
    /// The channel lacks this source, for the given reason.
    Unavailable(String),
}

/// A copy of `.gitmodules` and the gitlink, for trees that are not git checkouts. In a checkout, git's values win.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submodule {
    pub path: String,
    pub url: String,
    pub branch: Option<String>,
    pub commit: String,
}

/// A repository that is not a submodule, or one folder of it.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitSource {
    pub repository: String,
    pub folder: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repository {
    pub url: String,
    pub branch: Option<String>,
    pub commit: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tarball {
    pub file: String,
    pub sha256: String,
    /// The Debian source package in whose pool folder `file` lies.
    pub debian_package: Option<String>,
    /// Other places that hold the same bytes.
    #[serde(default)]
    pub urls: Vec<String>,
    /// The only folders to unpack; none means everything.
    #[serde(default)]
    pub(crate) folders: Vec<String>,
    /// The version that this copy holds, where it is not the pinned one.
    pub(crate) other_version: Option<String>,
    /// Files with other bytes that serve as well.
    #[serde(default)]
    copies: Vec<Tarball>,
    /// It has patches on this channel.
    #[serde(skip)]
    pub(crate) is_patched: bool,
}

impl Tarball {
    /// This file, then those that may stand in for it.
    pub(crate) fn copies(&self) -> impl Iterator<Item = &Tarball> {
        std::iter::once(self).chain(&self.copies)
    }

    pub(crate) fn pin(&self) -> String {
        self.sha256.to_ascii_lowercase()
    }

    fn check(&self) -> Result<()> {
        ensure!(is_file_name(&self.file), "`file` must be a plain file name");
        ensure!(self.sha256.len() == 64 && is_hex(&self.sha256), "`sha256` must be 64 hex digits");
        ensure!(self.folders.iter().all(|it| is_source_path(it)), "`folders` must lie below the tarball's top");
        for copy in &self.copies {
            ensure!(copy.copies.is_empty(), "a copy cannot have `copies`; list them all in the source");
            copy.check().with_context(|| format!("copy `{}`", copy.file))?;
        }
        Ok(())
    }
}

impl Channels {
    /// The named or default channel, with the common sources added.
    pub fn get(&self, name: Option<&str>) -> Result<Channel> {
        let name = name.or(self.default_channel.as_deref()).unwrap_or("amd");
        let known = self.channels.is_empty() || self.channels.contains_key(name);
        ensure!(known, names::usage(names::unknown("source channel", name, self.names())));
        let mut channel = self.channels.get(name).cloned().unwrap_or_default();
        channel.name = name.to_owned();
        for (name, source) in &self.sources {
            channel.sources.entry(name.clone()).or_insert_with(|| source.clone());
        }
        let tag = Path::new(channel.patch_tag.as_deref().unwrap_or(name));
        for (name, source) in &mut channel.sources {
            if let Source::Tarball(tarball) = source {
                tarball.is_patched = [tag, Path::new(EVERY_TAG)].iter().any(|it| self.patched.contains(&it.join(name)));
            }
        }
        Ok(channel)
    }

    /// Notes which sources have patches, since a plan reads no files.
    pub(super) fn find_patches(&mut self, root: &Path) {
        let top = root.join("patches");
        let files = walkdir::WalkDir::new(&top).follow_links(true).into_iter().flatten();
        let patches = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "patch"));
        self.patched = patches.filter_map(|file| Some(file.path().parent()?.strip_prefix(&top).ok()?.into())).collect();
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.channels.keys()
    }

    pub fn source_names(&self) -> impl Iterator<Item = &String> {
        self.sources.keys().chain(self.channels.values().flat_map(|channel| channel.sources.keys()))
    }

    /// The channels that need no git remote, to suggest when one cannot be reached.
    pub fn of_tarballs(&self) -> impl Iterator<Item = &String> {
        let is_git = |source: &Source| matches!(source, Source::Submodule(_) | Source::Git(_));
        self.channels.iter().filter(move |(_, channel)| !channel.sources.values().any(is_git)).map(|(name, _)| name)
    }

    /// Reports all faults at once. Names and paths become folders, and commits and addresses become git's arguments.
    pub(super) fn validate(&self) -> Result<()> {
        let mut faults = Vec::new();
        let mut names: Vec<&String> = self.names().chain(self.source_names()).collect();
        for (channel_name, channel) in &self.channels {
            names.extend(channel.repositories.keys());
            for (name, repository) in &channel.repositories {
                let fault = check_remote(&repository.url, &repository.commit).err();
                faults.extend(fault.map(|fault| format!("channels.{channel_name}.repositories.{name}: {fault}")));
            }
            for (name, source) in &channel.sources {
                let fault = source.check(&channel.repositories).err();
                faults.extend(fault.map(|fault| format!("channels.{channel_name}.sources.{name}: {fault:#}")));
            }
        }
        for (name, source) in &self.sources {
            faults.extend(source.check(&IndexMap::new()).err().map(|fault| format!("sources.{name}: {fault:#}")));
        }
        names.retain(|name| !is_file_name(name) || name.starts_with('.'));
        faults.extend(names.iter().map(|name| format!("`{name}` must be usable as the name of a folder")));
        ensure!(faults.is_empty(), "the sources are not valid:{}", names::bullet_list(faults));
        Ok(())
    }
}

impl Source {
    fn check(&self, repositories: &IndexMap<String, Repository>) -> Result<()> {
        match self {
            Source::Submodule(Submodule { path, url, commit, .. }) => {
                ensure!(is_source_path(path), "`path` must lie below the project's root");
                check_remote(url, commit)?;
            }
            Source::Git(GitSource { repository, folder }) => {
                ensure!(
                    repositories.contains_key(repository),
                    names::unknown("repository", repository, repositories.keys())
                );
                ensure!(folder.as_deref().is_none_or(is_source_path), "`folder` must lie below the repository's top");
            }
            Source::Tarball(tarball) => tarball.check()?,
            Source::Unavailable(_) => {}
        }
        Ok(())
    }
}

pub fn check_remote(url: &str, commit: &str) -> Result<()> {
    ensure!(!url.is_empty() && !url.starts_with('-'), "`{url}` is not the address of a repository");
    ensure!(is_commit_id(commit), "`commit` must be a full commit id of 40 hex digits, not `{commit}`");
    Ok(())
}

pub fn is_commit_id(text: &str) -> bool {
    [40, 64].contains(&text.len()) && is_hex(text)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether `path` names a folder strictly below the top of a checkout, outside `.git`.
pub fn is_source_path(path: &str) -> bool {
    !path.starts_with('-') && path.trim_end_matches('/').split('/').all(is_file_name)
}

fn is_file_name(name: &str) -> bool {
    !["", ".", "..", ".git"].contains(&name.to_ascii_lowercase().as_str()) && !name.contains(['/', '\\', ':', '\0'])
}
