//! TheRock's `therock_manifest.json`: the submodules, pins and patches of one commit of the project.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::git::modules::Module;
use super::git::{Git, modules};
use super::patches::{THEROCK_TAG, is_patch};
use super::url;
use crate::base::{toml_file, tree};
use crate::model::project::channels::{self, Channels, Source};

/// The keys and their order are TheRock's, which is why there is no format version.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub the_rock_commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub github_job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub github_run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rocm_package_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rocm_version: Option<String>,
    pub submodules: Vec<Entry>,
    /// Our addition, for what is no submodule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) sources: Vec<OtherSource>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub flags: Option<IndexMap<String, serde_json::Value>>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub submodule_name: String,
    pub submodule_path: String,
    pub submodule_url: Option<String>,
    pub pin_sha: Option<String>,
    #[serde(default)]
    pub patches: Vec<String>,
}

/// A tarball or a repository of `features/sources.toml`.
#[derive(Serialize, Deserialize)]
pub(super) struct OtherSource {
    pub name: String,
    /// None if every channel has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    /// A tarball's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub url: Option<String>,
    /// A commit, or a tarball's SHA-256.
    pub pin: String,
    #[serde(default)]
    pub patches: Vec<String>,
}

/// `patches` are all of the project's.
fn other_sources(channels: &Channels, patches: &[String]) -> Result<Vec<OtherSource>> {
    let mut found = BTreeMap::new();
    for channel in channels.all()? {
        for (source_name, source) in &channel.sources {
            let name = channel.holder_of(source_name);
            let (file, url, pin) = match (source, channel.repositories.get(name)) {
                (Source::Tarball(it), _) => (Some(it.file.clone()), it.urls.first(), it.pin()),
                (Source::Git(_), Some(it)) => (None, Some(&it.url), it.commit.to_ascii_lowercase()),
                _ => continue,
            };
            let (name, url) = (name.to_owned(), url.map(|url| url::shown(url)));
            let folders = channel.patch_folders(None, &name);
            let channel = channels.is_own(&channel.name, source_name).then(|| channel.name.clone());
            let entry = found.entry((name.clone(), channel.clone()));
            let listed =
                &mut entry.or_insert(OtherSource { name, channel, file, url, pin, patches: Vec::new() }).patches;
            let is_own = |path: &&String| {
                folders.iter().any(|it| Path::new(path).parent() == Some(&Path::new("patches").join(it)))
            };
            listed.extend(Vec::from_iter(patches.iter().filter(is_own).filter(|path| !listed.contains(path)).cloned()));
        }
    }
    Ok(found.into_values().collect())
}

impl Manifest {
    /// Describes `revision`, by default HEAD. Outside git the commit and the pins are unknown.
    pub fn of(root: &Path, revision: Option<&str>) -> Result<Manifest> {
        let git = Git::at(root);
        let commit = if git.exists() { git.commit_of(revision.unwrap_or("HEAD"))? } else { None };
        if let Some(revision) = revision {
            ensure!(commit.is_some(), "`{revision}` is not a revision of {}", root.display());
        }
        let top = format!("patches/{THEROCK_TAG}");
        let (modules, channels, mut patches): (Vec<Module>, Channels, Vec<String>) = match &commit {
            Some(commit) => {
                let listing = git.read(&["ls-tree", "-r", "-z", "--name-only", commit, "--", "patches"])?;
                let file = format!("{commit}:{}", channels::FILE);
                let text = git.ask(&["cat-file", "blob", &file])?.unwrap_or_default();
                let channels = Channels::parse(&toml_file::plain(&text), Path::new(&file))?;
                (modules::at_commit(&git, commit)?, channels, listing.split('\0').map(str::to_owned).collect())
            }
            None => {
                let files = walkdir::WalkDir::new(root.join("patches")).follow_links(true).into_iter().flatten();
                let paths = files.filter_map(|it| Some(tree::name_of(it.path().strip_prefix(root).ok()?.as_os_str())));
                (modules::in_folder(root)?, Channels::load(root)?, paths.collect())
            }
        };
        patches.retain(|path| is_patch(Path::new(path)));
        patches.sort();
        let entries = modules.into_iter().filter(|it| it.commit.is_some() || it.check().is_ok()).map(|module| {
            let folder = Path::new(&top).join(&module.name);
            Entry {
                patches: patches.iter().filter(|path| Path::new(path).parent() == Some(&folder)).cloned().collect(),
                submodule_name: module.name,
                submodule_path: module.path,
                submodule_url: Some(module.url),
                pin_sha: module.commit,
            }
        });
        let mut submodules: Vec<Entry> = entries.collect();
        submodules.sort_by(|a, b| a.submodule_path.cmp(&b.submodule_path));
        Ok(Manifest {
            the_rock_commit: commit,
            submodules,
            sources: other_sources(&channels, &patches)?,
            ..Manifest::default()
        })
    }

    pub fn load(file: &Path) -> Result<Manifest> {
        serde_json::from_str(&toml_file::read_text(file)?)
            .with_context(|| format!("{} is not a manifest as `manifest` writes it", file.display()))
    }

    pub fn load_flags(&mut self, file: &Path) -> Result<()> {
        let flags = serde_json::from_str(&toml_file::read_text(file)?);
        self.flags = Some(flags.with_context(|| format!("{} must hold one JSON object", file.display()))?);
        Ok(())
    }

    /// Also sets `rocm_version`, if `version` starts with three numbers.
    pub fn set_package_version(&mut self, version: &str) {
        let start = version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
        let numbers: Vec<&str> = start.split('.').take_while(|number| !number.is_empty()).take(3).collect();
        self.rocm_version = (numbers.len() == 3).then(|| numbers.join("."));
        self.rocm_package_version = Some(version.to_owned());
    }

    /// As TheRock writes it: indented by two spaces, with no final newline.
    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)?)
    }
}
