//! TheRock's `therock_manifest.json`: the submodules, pins and patches of one commit of the project.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::folder;
use super::git::modules::Module;
use super::git::{Git, modules};
use super::patches::THEROCK_TAG;
use crate::base::toml_file;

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

impl Manifest {
    /// Describes `revision`, by default HEAD. Outside git the commit and the pins are unknown.
    pub fn of(root: &Path, revision: Option<&str>) -> Result<Manifest> {
        let git = Git::at(root);
        let commit = if git.exists() { git.commit_of(revision.unwrap_or("HEAD"))? } else { None };
        if let Some(revision) = revision {
            ensure!(commit.is_some(), "`{revision}` is not a revision of {}", root.display());
        }
        let top = format!("patches/{THEROCK_TAG}");
        let (modules, mut patches): (Vec<Module>, Vec<String>) = match &commit {
            Some(commit) => {
                let listing = git.read(&["ls-tree", "-r", "-z", "--name-only", commit, "--", &top])?;
                (modules::at_commit(&git, commit)?, listing.split('\0').map(str::to_owned).collect())
            }
            None => {
                let below = |dir: String| {
                    folder::entries(&root.join(&dir)).map(|name| format!("{dir}/{name}")).collect::<Vec<_>>()
                };
                (modules::in_folder(root)?, below(top.clone()).into_iter().flat_map(below).collect())
            }
        };
        patches.retain(|path| path.ends_with(".patch"));
        patches.sort();
        let entries = modules.into_iter().map(|module| {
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
        Ok(Manifest { the_rock_commit: commit, submodules, ..Manifest::default() })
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
