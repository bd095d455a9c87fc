//! `.gitmodules` and gitlinks, from a folder or from a commit.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::Git;
use crate::model::project::channels::is_source_path;

#[derive(Clone, Default)]
pub struct Module {
    pub name: String,
    pub path: String,
    pub url: String,
    pub branch: Option<String>,
    /// Marked `update = none`.
    pub on_request: bool,
    /// The gitlink, if there is one.
    pub commit: Option<String>,
}

impl Module {
    /// Only for one that is in use: like git, we overlook what is left over in `.gitmodules`.
    pub fn check(&self) -> Result<()> {
        let Module { name, path, url, .. } = self;
        ensure!(is_source_path(path), "submodule `{name}` needs a `path` inside the repository, not `{path}`");
        ensure!(!url.is_empty() && !url.starts_with('-'), "submodule `{name}` needs a `url`");
        Ok(())
    }
}

/// Names and values of git settings, in file order.
pub type Settings = Vec<(String, String)>;

/// The modules that `dir/.gitmodules` lists, without their gitlinks.
pub fn in_folder(dir: &Path) -> Result<Vec<Module>> {
    let file = dir.join(".gitmodules");
    if !file.exists() {
        return Ok(Vec::new());
    }
    // Checks the encoding, since libgit2 would take UTF-16 for an empty file.
    crate::base::toml_file::read_text(&file)?;
    let settings = git2::Config::open(&file).and_then(|config| settings_of(&config));
    let settings = settings.map_err(|error| anyhow::anyhow!("{}", error.message()));
    settings.map(from_settings).with_context(|| format!("cannot read {}", file.display()))
}

/// The modules of `commit` that have a gitlink.
pub fn at_commit(git: &Git, commit: &str) -> Result<Vec<Module>> {
    if git.read(&["ls-tree", commit, "--", ".gitmodules"])?.is_empty() {
        return Ok(Vec::new());
    }
    // Git skips a byte-order mark in a file, but stumbles over it in a blob.
    let copy = tempfile::NamedTempFile::new().context("cannot create a temporary file")?.into_temp_path();
    crate::base::files::write(&copy, git.read(&["cat-file", "blob", &format!("{commit}:.gitmodules")])?)?;
    let listing = git.read(&["config", "--null", "--list", "--no-includes", "--file", &copy.to_string_lossy()]);
    let listing = listing.with_context(|| format!(".gitmodules of {commit}"))?;
    let mut modules = from_settings(parse_settings(&listing));
    modules.retain(|module| is_source_path(&module.path));
    let mut args = vec!["--literal-pathspecs", "ls-tree", "-z", commit, "--"];
    args.extend(modules.iter().map(|module| module.path.as_str()));
    let links = parse_gitlinks(&git.read(&args)?);
    modules.iter_mut().for_each(|module| module.commit = links.get(&module.path).cloned());
    modules.retain(|module| module.commit.is_some());
    let mut wanted = modules.iter().filter(|module| !module.on_request);
    wanted.try_for_each(Module::check).with_context(|| format!(".gitmodules of {commit}"))?;
    Ok(modules)
}

pub fn settings_of(config: &git2::Config) -> Result<Settings, git2::Error> {
    let mut settings = Vec::new();
    config.entries(None)?.for_each(|entry| {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if entry.has_value() {
            settings.push((text(entry.name_bytes()), text(entry.value_bytes())));
        }
    })?;
    Ok(settings)
}

/// Reads the output of `git config --null --list`.
pub fn parse_settings(listing: &str) -> Settings {
    let pairs = listing.split('\0').filter_map(|entry| entry.split_once('\n'));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Commits by path, from the output of `git ls-tree -z` or `git ls-files -z --stage`.
pub fn parse_gitlinks(listing: &str) -> HashMap<String, String> {
    let links = listing.split('\0').filter_map(|entry| {
        let (fields, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
        Some((path.to_owned(), fields.split(' ').find(|field| field.len() >= 40)?.to_owned()))
    });
    links.collect()
}

fn from_settings(settings: Settings) -> Vec<Module> {
    let mut modules: IndexMap<String, Module> = IndexMap::new();
    for (key, value) in settings {
        let Some((name, key)) = key.strip_prefix("submodule.").and_then(|rest| rest.rsplit_once('.')) else { continue };
        let module = modules.entry(name.to_owned()).or_insert(Module { name: name.to_owned(), ..Module::default() });
        match key {
            "path" => module.path = value.trim_end_matches('/').to_owned(),
            "url" => module.url = value,
            "branch" => module.branch = Some(value),
            "update" => module.on_request = value == "none",
            _ => {}
        }
    }
    modules.into_values().collect()
}
