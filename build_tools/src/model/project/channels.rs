//! `features/sources.toml`: where each source comes from on each channel.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::base::version::Version;
use crate::base::{names, toml_file};

/// The folder of `patches/` for a source whose patches are the same on every channel.
const EVERY_TAG: &str = "all";
/// What the first release called the channel of a project that has none, and still the default among several.
pub(crate) const FIRST_CHANNEL: &str = "amd";
pub(crate) const FILE: &str = "features/sources.toml";
const SHORTEST_COMMIT: usize = 7;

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
    /// Empty in a project that has no channels.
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
    #[serde(default)]
    pub repository: String,
    pub folder: Option<String>,
    /// These three describe a repository that has the source's name, in place of `repository`.
    url: Option<String>,
    branch: Option<String>,
    commit: Option<String>,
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
    #[serde(default)]
    pub file: String,
    pub sha256: String,
    /// Short for the first of `urls`, and for the `file` that it ends in.
    url: Option<String>,
    /// Short for `file`, and for the `debian_package` that it starts with.
    debian: Option<String>,
    /// The Debian source package in whose pool folder `file` lies.
    pub debian_package: Option<String>,
    /// Other places that hold the same bytes.
    #[serde(default)]
    pub urls: Vec<String>,
    /// The only folders to unpack; none means everything.
    #[serde(default)]
    pub(crate) folders: Vec<String>,
    /// Folders that no build needs.
    #[serde(default)]
    pub(crate) without: BTreeSet<String>,
    /// The version that this copy holds, where it is not the pinned one.
    pub(crate) other_version: Option<String>,
    /// Files with other bytes that serve as well.
    #[serde(default)]
    copies: Vec<Tarball>,
    /// It has patches on this channel.
    #[serde(skip)]
    pub(crate) is_patched: bool,
}

impl GitSource {
    pub(crate) fn has_own_url(&self) -> bool {
        self.url.is_some()
    }
}

impl Tarball {
    /// This file, then those that may stand in for it.
    pub(crate) fn copies(&self) -> impl Iterator<Item = &Tarball> {
        std::iter::once(self).chain(&self.copies)
    }

    pub(crate) fn pin(&self) -> String {
        self.sha256.to_ascii_lowercase()
    }

    /// Writes out the short keys.
    fn complete(&mut self) {
        self.urls.splice(..0, self.url.take());
        if let Some(file) = self.debian.take_if(|_| self.file.is_empty()) {
            self.debian_package.get_or_insert_with(|| file.split('_').next().unwrap_or_default().to_owned());
            self.file = file;
        } else if let Some(url) = self.urls.first().filter(|_| self.file.is_empty()) {
            let path = if url.contains("://") { url.split(['?', '#']).next().unwrap_or_default() } else { url };
            self.file = path
                .rsplit(['/', std::path::MAIN_SEPARATOR])
                .find(|name| is_file_name(name))
                .unwrap_or_default()
                .to_owned();
        }
        self.copies.iter_mut().for_each(Tarball::complete);
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.file.is_empty(), "say where it comes from, with `url`, `debian` or `file`");
        ensure!(self.debian.is_none(), "`debian` names the file; remove `file`");
        ensure!(is_file_name(&self.file), "`file` must be a plain file name");
        ensure!(self.sha256.len() == 64 && is_hex(&self.sha256), "`sha256` must be 64 hex digits");
        let keyed = self.folders.iter().map(|it| ("folders", it)).chain(self.without.iter().map(|it| ("without", it)));
        for (key, folder) in keyed {
            ensure!(
                is_source_path(folder),
                "`{key}` must lie below the tarball's top, spelled like `a/b`; {folder} is not"
            );
        }
        for copy in &self.copies {
            ensure!(copy.copies.is_empty(), "a copy cannot have `copies`; list them all in the source");
            copy.check().with_context(|| format!("copy `{}`", copy.file))?;
        }
        Ok(())
    }
}

impl Channel {
    /// The folders of `patches/` that may hold the patches of the tarball or repository `name`, the usual one first.
    /// `tag` replaces the channel's.
    pub(crate) fn patch_folders(&self, tag: Option<&str>, name: &str) -> Vec<PathBuf> {
        let tag = tag.or(self.patch_tag.as_deref()).unwrap_or(&self.name);
        let tags = [tag].into_iter().chain((tag != EVERY_TAG).then_some(EVERY_TAG));
        tags.chain(tag.is_empty().then_some(FIRST_CHANNEL)).map(|tag| Path::new(tag).join(name)).collect()
    }

    /// What is fetched and patched for the source `name`: its repository, or else itself.
    pub(crate) fn holder_of<'a>(&'a self, name: &'a str) -> &'a str {
        match self.sources.get(name) {
            Some(Source::Git(part)) => &part.repository,
            _ => name,
        }
    }

    /// For messages: " on channel `NAME`", or nothing in a project that has no channels.
    pub(crate) fn mention(&self) -> String {
        if self.name.is_empty() { String::new() } else { format!(" on channel `{}`", self.name) }
    }
}

impl Channels {
    pub(crate) fn load(root: &Path) -> Result<Channels> {
        let file = root.join(FILE);
        if file.exists() { Channels::parse(&toml_file::read_text(&file)?, &file) } else { Ok(Channels::default()) }
    }

    /// `path` only names the text in errors.
    pub(crate) fn parse(text: &str, path: &Path) -> Result<Channels> {
        let mut it: Channels = toml_file::parse(text, path)?;
        for source in
            it.channels.values_mut().flat_map(|channel| channel.sources.values_mut()).chain(it.sources.values_mut())
        {
            if let Source::Tarball(tarball) = source {
                tarball.complete();
            }
        }
        it.validate().with_context(|| path.display().to_string()).map(|()| it)
    }

    /// Every channel, or the nameless one.
    pub(crate) fn all(&self) -> Result<Vec<Channel>> {
        let names = self.names().map(|name| Some(name.as_str()));
        names.chain(self.channels.is_empty().then_some(None)).map(|name| self.get(name)).collect()
    }

    /// Puts `source` on every channel.
    pub(super) fn add(&mut self, name: String, source: Source) {
        self.sources.insert(name, source);
    }

    pub(crate) fn is_on_a_channel(&self, name: &str) -> bool {
        self.channels.values().any(|it| it.sources.contains_key(name) || it.repositories.contains_key(name))
    }

    /// Whether `channel` has a source `name` of its own, rather than the one that all share.
    pub(crate) fn is_own(&self, channel: &str, name: &str) -> bool {
        self.channels.get(channel).is_some_and(|it| it.sources.contains_key(name))
    }

    /// The named or default channel, with the common sources added.
    pub fn get(&self, name: Option<&str>) -> Result<Channel> {
        let usual =
            if self.channels.len() > 1 { FIRST_CHANNEL } else { self.names().next().map_or("", String::as_str) };
        let name = name.or(self.default_channel.as_deref()).unwrap_or(usual);
        let known = self.channels.is_empty() || self.channels.contains_key(name);
        ensure!(known, names::usage(names::unknown("source channel", name, self.names())));
        let mut channel = self.channels.get(name).cloned().unwrap_or_default();
        channel.name = name.to_owned();
        for (name, source) in &self.sources {
            channel.sources.entry(name.clone()).or_insert_with(|| source.clone());
        }
        let mut sources = std::mem::take(&mut channel.sources);
        for (name, source) in &mut sources {
            match source {
                Source::Tarball(tarball) => {
                    tarball.is_patched = channel.patch_folders(None, name).iter().any(|it| self.patched.contains(it));
                }
                Source::Git(GitSource { repository, url: Some(url), branch, commit: Some(commit), .. }) => {
                    let own = Repository { url: url.clone(), branch: branch.clone(), commit: commit.clone() };
                    let is_free = channel.repositories.insert(name.clone(), own).is_none();
                    ensure!(
                        is_free,
                        "{FILE}: the source {name} has a `url`, and a repository has its name; rename one"
                    );
                    repository.clone_from(name);
                }
                _ => {}
            }
        }
        channel.sources = sources;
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
    fn validate(&self) -> Result<()> {
        let mut faults = Vec::new();
        let mut names: Vec<&String> = self.names().chain(self.source_names()).collect();
        for (channel_name, channel) in &self.channels {
            names.extend(channel.repositories.keys());
            for (name, repository) in &channel.repositories {
                let fault = check_pin(&repository.url, &repository.commit).err();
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
                check_pin(url, commit)?;
            }
            Source::Git(GitSource { repository, folder, url, branch, commit }) => {
                match (repository.is_empty(), url, commit, branch) {
                    (true, Some(url), Some(commit), _) => check_pin(url, commit)?,
                    (false, None, None, None) => ensure!(
                        repositories.contains_key(repository),
                        names::unknown("repository", repository, repositories.keys())
                    ),
                    _ => bail!("give either `url` and `commit`, or `repository`"),
                }
                ensure!(folder.as_deref().is_none_or(is_source_path), "`folder` must lie below the repository's top");
            }
            Source::Tarball(tarball) => tarball.check()?,
            Source::Unavailable(_) => {}
        }
        Ok(())
    }
}

pub(crate) fn check_address(url: &str) -> Result<()> {
    ensure!(!url.is_empty() && !url.starts_with('-'), "`{url}` is not the address of a repository");
    Ok(())
}

pub fn check_remote(url: &str, commit: &str) -> Result<()> {
    check_address(url)?;
    ensure!(is_commit_id(commit), "`commit` must be a full commit id of 40 hex digits, not `{commit}`");
    Ok(())
}

/// Like [`check_remote`], but the commit may be abbreviated.
fn check_pin(url: &str, commit: &str) -> Result<()> {
    ensure!(
        is_commit_id(commit) || is_abbreviation(commit),
        "`commit` must be a commit id of {SHORTEST_COMMIT} to 40 hex digits, not `{commit}`; `pin` takes a tag or a branch"
    );
    check_address(url)
}

pub(crate) fn is_abbreviation(text: &str) -> bool {
    (SHORTEST_COMMIT..40).contains(&text.len()) && is_hex(text)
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
