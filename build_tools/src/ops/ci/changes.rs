//! Which components the changes since a revision can affect. When in doubt, all of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use toml::{Table, Value};

use crate::base::{files, toml_file, tree};
use crate::model::plan::{Component, Origin, Plan};
use crate::model::project::Project;
use crate::model::project::channels::{Channel, Source};
use crate::model::project::recipe::SourceRef;
use crate::sources::Git;
use crate::storage::artifact::Glob;

const TOPOLOGY: &str = "features/BUILD_TOPOLOGY.toml";
const SOURCES: &str = "features/sources.toml";
const FAMILIES: &str = "features/gpu-families.toml";

pub struct Changes<'a> {
    project: &'a Project,
    /// The repository's top, which may lie above the project's.
    top: PathBuf,
    /// Absolute, as are all paths here.
    tracked: Vec<PathBuf>,
    untracked: Vec<PathBuf>,
    /// The files that describe all components at once, before and after, if they changed.
    topology: Option<[Table; 2]>,
    sources: Option<[Table; 2]>,
}

impl<'a> Changes<'a> {
    /// Compares the working tree with `revision` itself, since that is what the earlier run built.
    pub fn since(project: &'a Project, revision: &str) -> Result<Changes<'a>> {
        let root = &project.root;
        let top = root.ancestors().find(|dir| Git::at(dir).exists());
        let top =
            top.with_context(|| format!("--changed-since needs a git checkout, and {} is none", root.display()))?;
        let git = Git::at(top);
        let commit = git.commit_of(revision)?.with_context(|| {
            format!("--changed-since: this checkout has no commit `{revision}`; if it is shallow, fetch that commit")
        })?;
        let list = |args: &[&str]| -> Result<Vec<PathBuf>> {
            let listing = git.read(args)?;
            Ok(listing.split('\0').filter(|name| !name.is_empty()).map(|name| top.join(name)).collect())
        };
        let tracked = list(&["diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=none", &commit, "--"])?;
        let untracked = list(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let versions = |name: &str| -> Result<Option<[Table; 2]>> {
            let file = root.join(name);
            if !tracked.contains(&file) && !untracked.contains(&file) {
                return Ok(None);
            }
            let old =
                git.ask(&["cat-file", "blob", &format!("{commit}:{}", relative(&file, top))])?.unwrap_or_default();
            // An old file that is absent or broken differs in everything.
            let old = old.trim_start_matches('\u{feff}').parse().unwrap_or_default();
            Ok(Some([old, toml_file::load_optional(&file)?]))
        };
        let (topology, sources) = (versions(TOPOLOGY)?, versions(SOURCES)?);
        Ok(Changes { project, top: top.to_owned(), tracked, untracked, topology, sources })
    }

    /// The components of `plan` that must be built again, each with the reason.
    pub fn affected(&self, plan: &Plan, ignore: &[String]) -> Result<IndexMap<String, String>> {
        let shared = self.first_unclaimed(ignore)?.map(|file| format!("{file} changed, which is no one component's"));
        let mut affected = IndexMap::new();
        for (name, component) in &plan.components {
            let dep = component.deps.iter().find(|dep| affected.contains_key(*dep));
            let reason = self.own_change(name, component, &plan.channel)?.or(shared.clone());
            let reason = reason.or_else(|| dep.map(|dep| format!("it needs {dep}")));
            affected.extend(reason.map(|reason| (name.clone(), reason)));
        }
        Ok(affected)
    }

    fn own_change(&self, name: &str, component: &Component, channel: &Channel) -> Result<Option<String>> {
        let root = &self.project.root;
        let (mut places, mut sources) = (self.recipe_places(name)?, Vec::new());
        for origin in component.builds.values().flat_map(|build| &build.origin) {
            match origin {
                Origin::Managed(source) => {
                    places.extend(source_places(root, channel, source));
                    sources.push(source.as_str());
                }
                Origin::Folder(folder) => places.push(files::user_path(folder)?),
            }
        }
        places.extend((!component.families.is_empty()).then(|| root.join(FAMILIES)));
        if let Some(outside) = places.iter().find(|place| !place.starts_with(&self.top)) {
            return Ok(Some(format!("{} lies outside the repository", outside.display())));
        }
        if let Some(file) = self.tracked.iter().chain(&self.untracked).find(|file| touches(file, &places)) {
            return Ok(Some(format!("{} changed", relative(file, root))));
        }
        let differs = |versions: &Option<[Table; 2]>, view: &dyn Fn(&Table) -> Table| {
            versions.as_ref().is_some_and(|[old, new]| view(old) != view(new))
        };
        Ok(if differs(&self.topology, &|topology| topology_view(topology, name)) {
            Some(format!("what {TOPOLOGY} says of it changed"))
        } else {
            let is_changed = differs(&self.sources, &|file| sources_view(file, channel, &sources));
            is_changed.then(|| format!("what {SOURCES} says of it changed"))
        })
    }

    /// The recipe, and the files and folders that it names.
    fn recipe_places(&self, name: &str) -> Result<Vec<PathBuf>> {
        let Project { root, topology, recipes, .. } = self.project;
        let (Some(file), Some(recipe)) = (&topology.artifacts[name].recipe, recipes.get(name)) else {
            return Ok(Vec::new());
        };
        let text = toml_file::read_text(&root.join(file))?;
        let mentions = text.split("@recipe_dir@").skip(1).map(|rest| {
            let word = rest.split([' ', ';', ':', ',', '"', '\'', '\n']).next().unwrap_or_default();
            // With a placeholder in it, the name may be any in its folder.
            let certain = word.split_once('@').map_or(word, |(start, _)| start.rsplit_once('/').unwrap_or_default().0);
            Path::new(certain.trim_start_matches('/'))
        });
        let overlays = recipe.builds.values().filter_map(|build| build.overlay.as_deref());
        let named = mentions.chain(overlays).chain(recipe.descriptor.as_deref());
        let places = named.map(|path| root.join(&recipe.dir).join(path)).chain([root.join(file)]);
        places.map(|path| files::user_path(&path)).collect()
    }

    /// A changed file that is not ignored and belongs to no component on any channel, such as a build image's.
    fn first_unclaimed(&self, ignore: &[String]) -> Result<Option<String>> {
        let Project { root, recipes, channels, .. } = self.project;
        let mut claimed = Vec::from([TOPOLOGY, SOURCES, FAMILIES].map(|name| root.join(name)));
        for (name, recipe) in recipes {
            claimed.extend(self.recipe_places(name)?);
            for build in recipe.builds.values() {
                for source in build.source.iter().chain(build.changes().flat_map(|change| &change.source)) {
                    if let SourceRef::Path(path) = source {
                        claimed.push(files::user_path(&root.join(&recipe.dir).join(path))?);
                    }
                }
            }
        }
        for name in channels.names().map(|name| Some(name.as_str())).chain([None]) {
            let channel = channels.get(name)?;
            claimed.extend(channel.sources.keys().flat_map(|source| source_places(root, &channel, source)));
        }
        let ignored: Vec<Glob> = ignore.iter().map(|pattern| Glob::new(pattern)).collect();
        let mut names = self.tracked.iter().filter(|file| !touches(file, &claimed)).map(|file| relative(file, root));
        Ok(names.find(|name| !ignored.iter().any(|glob| glob.matches(name.as_bytes()))))
    }
}

/// A changed submodule is listed by its top folder, which may hold a place.
fn touches(changed: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| changed.starts_with(place) || place.starts_with(changed))
}

fn relative(file: &Path, dir: &Path) -> String {
    tree::name_of(pathdiff::diff_paths(file, dir).unwrap_or_else(|| file.to_owned()).as_os_str())
}

/// A source's patches, and its submodule if it is one.
fn source_places(root: &Path, channel: &Channel, name: &str) -> Vec<PathBuf> {
    let patches = channel.patch_folders(None, channel.holder_of(name));
    let mut places = Vec::from_iter(patches.iter().map(|folder| root.join("patches").join(folder)));
    if let Some(Source::Submodule(submodule)) = channel.sources.get(name) {
        places.push(root.join(&submodule.path));
    }
    places
}

/// Leaves only the entries `names` in the table `key`, and no table if that is none.
fn narrow(table: &mut Table, key: &str, names: &[&str]) {
    if let Some(Value::Table(mut entries)) = table.remove(key) {
        entries.retain(|name, _| names.contains(&name));
        table.extend((!entries.is_empty()).then(|| (key.to_owned(), Value::Table(entries))));
    }
}

/// The topology without what cannot change the artifacts of `component`.
fn topology_view(topology: &Table, component: &str) -> Table {
    let mut view = topology.clone();
    // What a base is built from decides the dependencies of all that stands on it.
    let artifacts = topology.get("artifacts").and_then(Value::as_table).into_iter().flatten();
    let bases = artifacts.filter(|(_, entry)| entry.get("from_source").is_some()).map(|(name, _)| name.as_str());
    narrow(&mut view, "artifacts", &Vec::from_iter(bases.chain([component])));
    narrow(&mut view, "metadata", &["dist", "stamp"]);
    view.retain(|key, _| !["build_stages", "artifact_groups"].contains(&key));
    view
}

/// `features/sources.toml` without other channels and other sources.
fn sources_view(file: &Table, channel: &Channel, sources: &[&str]) -> Table {
    let repository = |name: &&str| match channel.sources.get(*name) {
        Some(Source::Git(part)) => Some(part.repository.as_str()),
        _ => None,
    };
    let mut view = file.clone();
    narrow(&mut view, "sources", sources);
    narrow(&mut view, "channels", &[&channel.name]);
    if let Some(Value::Table(own)) = view.get_mut("channels").and_then(|channels| channels.get_mut(&channel.name)) {
        narrow(own, "sources", sources);
        narrow(own, "repositories", &sources.iter().filter_map(repository).collect::<Vec<_>>());
        own.retain(|key, _| !["description", "notice"].contains(&key));
    }
    view
}
