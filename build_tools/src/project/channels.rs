//! `features/sources.toml`: where each source comes from on each channel.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::names;
use crate::version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Channels {
    default_channel: String,
    channels: IndexMap<String, Channel>,
    /// Sources that are the same on every channel.
    sources: IndexMap<String, Source>,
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
    Tarball(Tarball),
    /// The channel lacks this source, for the given reason.
    Unavailable(String),
}

/// A copy of `.gitmodules` and the gitlink, for trees that are not git checkouts. In a checkout, git's values win.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submodule {
    pub path: PathBuf,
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
}

impl Default for Channels {
    /// A project whose sources are all in its own tree needs no file.
    fn default() -> Self {
        Channels { default_channel: "amd".to_owned(), channels: IndexMap::new(), sources: IndexMap::new() }
    }
}

impl Channels {
    /// The named or default channel, with the common sources added.
    pub fn get(&self, name: Option<&str>) -> Result<Channel> {
        let name = name.unwrap_or(&self.default_channel);
        let known = self.channels.is_empty() || self.channels.contains_key(name);
        ensure!(known, names::usage(names::unknown("source channel", name, self.names())));
        let mut channel = self.channels.get(name).cloned().unwrap_or_default();
        channel.name = name.to_owned();
        for (name, source) in &self.sources {
            channel.sources.entry(name.clone()).or_insert_with(|| source.clone());
        }
        Ok(channel)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.channels.keys()
    }

    pub fn source_names(&self) -> impl Iterator<Item = &String> {
        self.sources.keys().chain(self.channels.values().flat_map(|channel| channel.sources.keys()))
    }

    /// The channels on which `source` is a tarball, to suggest when a git remote cannot be reached.
    pub fn with_tarball_of<'a>(&'a self, source: &'a str) -> impl Iterator<Item = &'a String> {
        let has_tarball = move |channel: &Channel| matches!(channel.sources.get(source), Some(Source::Tarball(_)));
        self.channels.iter().filter(move |(_, channel)| has_tarball(channel)).map(|(name, _)| name)
    }
}
