//! `BUILD_TOPOLOGY.toml`: TheRock's schema, plus keys of ours. The fields' comments become `docs/reference/topology.md`.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::channels::{check_remote, is_source_path};
use crate::base::{files, names};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    #[cfg_attr(not(windows), default)]
    Linux,
    #[cfg_attr(windows, default)]
    Windows,
}

impl Platform {
    pub const HOST: Platform = if cfg!(windows) { Platform::Windows } else { Platform::Linux };
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Platform::Linux { "Linux" } else { "Windows" })
    }
}

// Fields of type `Unread` are TheRock's keys that we accept and have no use for.
type Unread = Option<IgnoredAny>;

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Topology {
    /// What holds for the whole project.
    pub metadata: Metadata,
    /// TheRock's sets of submodules, which `fetch` takes in its checkout.
    pub source_sets: IndexMap<String, SourceSet>,
    /// The build stages, each of which `--stage` selects and `matrix` makes into CI jobs.
    pub build_stages: IndexMap<String, Stage>,
    /// The groups of components, each of which `--group` selects.
    pub artifact_groups: IndexMap<String, Group>,
    /// The components. A name has lower-case letters, digits and `-`.
    pub artifacts: IndexMap<String, Artifact>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Metadata {
    #[cfg_attr(test, schemars(with = "()"))]
    pub version: Unread,
    #[cfg_attr(test, schemars(with = "()"))]
    pub description: Unread,
    /// The name of the merged tree in `build/dist`, by default `rocm`.
    dist: Option<String>,
    /// The version text that recipes may compile in as `@stamp@`.
    pub stamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct SourceSet {
    #[cfg_attr(test, schemars(with = "()"))]
    pub description: Unread,
    /// Submodules, by their names in `.gitmodules`.
    pub submodules: Vec<String>,
    /// Repositories that are no submodules.
    pub external_git_sources: Vec<ExternalSource>,
    /// The platforms for which the set is not fetched.
    pub disable_platforms: Vec<Platform>,
    #[cfg_attr(test, schemars(with = "()"))]
    pub path_prefixes: Unread,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ExternalSource {
    /// The source's name.
    pub name: String,
    /// The repository's address.
    pub origin: String,
    /// The pinned commit.
    pub commit: String,
    /// Where it is checked out, from the project's root.
    pub path: String,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Stage {
    #[cfg_attr(test, schemars(with = "()"))]
    pub description: Unread,
    #[cfg_attr(test, schemars(with = "()"))]
    pub r#type: Unread,
    /// The groups in this stage.
    pub artifact_groups: Vec<String>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Group {
    #[cfg_attr(test, schemars(with = "()"))]
    pub description: Unread,
    #[cfg_attr(test, schemars(with = "()"))]
    pub r#type: Unread,
    /// The groups that this one stands on.
    pub artifact_group_deps: Vec<String>,
    /// The source sets that its components are built from.
    pub source_sets: Vec<String>,
    #[cfg_attr(test, schemars(with = "()"))]
    pub disable_platforms: Unread,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Artifact {
    #[cfg_attr(test, schemars(with = "()"))]
    pub description: Unread,
    /// The group that it belongs to.
    pub artifact_group: String,
    /// A target-specific component is built once for each GPU family. The default is target-neutral.
    pub r#type: Targeting,
    /// The components that it needs to be built and to run.
    pub artifact_deps: Vec<String>,
    /// The components that it needs only to be built. They are never installed or released because of it.
    pub(crate) build_deps: Vec<String>,
    /// The components that take its place when the ROCm base is built from source.
    pub(crate) from_source: Vec<String>,
    /// The X of the `-DTHEROCK_ENABLE_X` that switches it, by default its name in capitals with `_` for `-`.
    feature_name: Option<String>,
    /// The X of the `-DTHEROCK_ENABLE_X` that gives that switch's default, by default its group's name.
    feature_group: Option<String>,
    /// The platforms on which it is skipped.
    disable_platforms: Vec<Platform>,
    /// For a disabled platform, the channels on which it is built there if it is asked for by name.
    pub(crate) on_request: IndexMap<Platform, Vec<String>>,
    /// TheRock's table from platforms to its flags. Rockwright sets none of those, so these platforms are disabled.
    disable_platforms_if_flags_not_set: IndexMap<String, String>,
    /// Its recipe, from the project's root. Without one, it can only come from a store.
    pub recipe: Option<PathBuf>,
    /// The host libraries that it replaces under `--bundle-sysdeps`.
    pub bundles: Vec<String>,
    #[cfg_attr(test, schemars(with = "()"))]
    pub platform: Unread,
    #[cfg_attr(test, schemars(with = "()"))]
    pub python_requires: Unread,
    #[cfg_attr(test, schemars(with = "()"))]
    pub split_databases: Unread,
    #[cfg_attr(test, schemars(with = "()"))]
    pub disable_processors: Unread,
    #[cfg_attr(test, schemars(with = "()"))]
    pub test_artifacts: Unread,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Targeting {
    #[default]
    TargetNeutral,
    TargetSpecific,
}

impl SourceSet {
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        self.submodules.iter().chain(self.external_git_sources.iter().map(|source| &source.name))
    }
}

impl Artifact {
    /// All that may have to be there before it, or before what depends on it.
    fn predecessors(&self) -> impl Iterator<Item = &String> {
        self.build_deps.iter().chain(&self.artifact_deps).chain(&self.from_source)
    }

    pub fn supports(&self, platform: Platform) -> bool {
        let flagged = self.disable_platforms_if_flags_not_set.contains_key(&platform.to_string().to_lowercase());
        !self.disable_platforms.contains(&platform) && !flagged
    }

    /// The X of this component's `THEROCK_ENABLE_X`.
    pub fn feature(&self, name: &str) -> String {
        self.feature_name.clone().unwrap_or_else(|| feature_spelling(name))
    }

    /// The X of the `THEROCK_ENABLE_X` that gives this component's default.
    pub fn group_feature(&self) -> String {
        self.feature_group.clone().unwrap_or_else(|| feature_spelling(&self.artifact_group))
    }
}

pub fn feature_spelling(name: &str) -> String {
    name.to_ascii_uppercase().replace('-', "_")
}

/// TheRock's rule. Names become parts of paths, and of artifact names that are split at `_`.
pub fn is_valid_name(name: &str) -> bool {
    name.split('-').all(|word| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()))
}

impl Topology {
    /// The name of the merged tree.
    pub fn dist(&self) -> &str {
        self.metadata.dist.as_deref().unwrap_or("rocm")
    }

    /// What `@stamp@` is in a release: the stamp, with `version` in place of the one that it ends with.
    pub(crate) fn stamp_of_release(&self, version: &str) -> String {
        let words = self.metadata.stamp.iter().flat_map(|stamp| stamp.split('-'));
        let name = words.take_while(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        Vec::from_iter(name.chain([version])).join("-")
    }

    /// Every component, dependencies first and otherwise in file order. Anything may come to need a bundled library.
    pub fn build_order(&self) -> Vec<&str> {
        let mut order = sort(&self.artifacts, Artifact::predecessors).unwrap_or_default();
        order.sort_by_key(|name| self.artifacts[*name].bundles.is_empty());
        order
    }

    /// The components that others depend on, but only through dependencies that `is_idle` accepts. It is given the
    /// dependent, and whether that needs the dependency only to be built.
    pub(crate) fn needed_only_through(&self, is_idle: impl Fn(&str, bool) -> bool) -> HashSet<&str> {
        let (mut found, mut is_needed) = (HashSet::new(), HashMap::new());
        for name in self.build_order().into_iter().rev() {
            found.extend((is_needed.get(name) == Some(&false)).then_some(name));
            let Artifact { artifact_deps, build_deps, .. } = &self.artifacts[name];
            for (deps, to_build) in [(artifact_deps, false), (build_deps, true)] {
                let counts = !found.contains(name) && !is_idle(name, to_build);
                deps.iter().for_each(|dep| *is_needed.entry(dep.as_str()).or_default() |= counts);
            }
        }
        found
    }

    /// The components that cannot be in one tree with `name`, because they are its counterpart on the other ROCm base.
    pub(crate) fn rivals(&self, name: &str) -> Vec<String> {
        let replaced = self.artifacts.iter().filter(|(_, it)| it.from_source.iter().any(|part| part == name));
        replaced.map(|(name, _)| name).chain(&self.artifacts[name].from_source).cloned().collect()
    }

    /// The submodules and other sources of all source sets.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &String> {
        self.source_sets.values().flat_map(SourceSet::sources)
    }

    pub(crate) fn has_source(&self, name: &str) -> bool {
        self.sources().any(|it| it == name)
    }

    pub fn external_source(&self, name: &str) -> Option<&ExternalSource> {
        self.source_sets.values().flat_map(|set| &set.external_git_sources).find(|source| source.name == name)
    }

    /// Reports all faults at once.
    pub(super) fn validate(&self) -> Result<()> {
        let mut faults = Vec::new();
        for name in self.build_stages.keys().chain(self.artifact_groups.keys()).chain(self.artifacts.keys()) {
            if !is_valid_name(name) {
                faults.push(format!("`{name}` is not a valid name; use lower-case letters, digits and `-`"));
            }
        }
        if self.dist().starts_with('.') || self.dist().is_empty() || self.dist().contains(['/', '\\', ':']) {
            faults.push(format!("metadata.dist: `{}` must be a plain folder name", self.dist()));
        }
        let groups = &self.artifact_groups;
        for (name, stage) in &self.build_stages {
            add_unresolved(&mut faults, &format!("build_stages.{name}"), "group", &stage.artifact_groups, groups);
        }
        for (name, group) in groups {
            let table = format!("artifact_groups.{name}");
            add_unresolved(&mut faults, &table, "group", &group.artifact_group_deps, groups);
            add_unresolved(&mut faults, &table, "source set", &group.source_sets, &self.source_sets);
        }
        for source in self.source_sets.values().flat_map(|set| &set.external_git_sources) {
            let ExternalSource { name, origin, commit, path } = source;
            faults.extend(check_remote(origin, commit).err().map(|fault| format!("external source {name}: {fault}")));
            if !path.strip_prefix("optional-sources/").is_some_and(is_source_path) {
                faults.push(format!("external source {name}: `path` must lie below optional-sources/"));
            }
        }
        let mut bundlers = HashMap::new();
        for (name, artifact) in &self.artifacts {
            let table = format!("artifacts.{name}");
            if !artifact.artifact_group.is_empty() {
                add_unresolved(&mut faults, &table, "group", std::slice::from_ref(&artifact.artifact_group), groups);
            }
            for deps in [&artifact.artifact_deps, &artifact.build_deps, &artifact.from_source] {
                add_unresolved(&mut faults, &table, "dependency", deps, &self.artifacts);
            }
            for dep in artifact.build_deps.iter().filter(|dep| artifact.artifact_deps.contains(dep)) {
                faults.push(format!("{table}: {dep} is in `artifact_deps` and in `build_deps`; keep one of the two"));
            }
            let is_base = |part: &&String| self.artifacts.get(*part).is_some_and(|it| !it.from_source.is_empty());
            for part in artifact.from_source.iter().filter(is_base) {
                faults.push(format!("{table}: {part} has a `from_source` of its own; name those components instead"));
            }
            let is_ordinary = |dep: &&String| self.artifacts.get(*dep).is_some_and(|it| it.bundles.is_empty());
            for dep in artifact.predecessors().filter(is_ordinary).filter(|_| !artifact.bundles.is_empty()) {
                faults.push(format!("{table}: with `bundles` it may need only others that have it, and {dep} has not"));
            }
            for library in &artifact.bundles {
                if let Some(other) = bundlers.insert(library, name) {
                    faults.push(format!("{table}: {other} bundles {library} already; keep one of the two"));
                }
            }
            if artifact.recipe.as_deref().is_some_and(|file| !files::is_inner_path(file)) {
                faults.push(format!("{table}: `recipe` must be a path below the project's root"));
            }
        }
        let cycles = [
            sort(groups, |group| group.artifact_group_deps.iter()).err(),
            sort(&self.artifacts, Artifact::predecessors).err(),
        ];
        for cycle in cycles.into_iter().flatten() {
            faults.push(format!("dependency cycle: {}; remove one of these dependencies", cycle.join(" -> ")));
        }
        ensure!(faults.is_empty(), "the topology is not valid:{}", names::bullet_list(faults));
        Ok(())
    }
}

fn add_unresolved<T>(faults: &mut Vec<String>, table: &str, what: &str, used: &[String], known: &IndexMap<String, T>) {
    for name in used.iter().filter(|name| !known.contains_key(*name)) {
        // A suggestion reads every name, so faults that will only be counted get none.
        let candidates = known.keys().take(if faults.len() < names::MOST_BULLETS { usize::MAX } else { 0 });
        faults.push(format!("{}: {}", names::clipped(table), names::unknown(what, name, candidates)));
    }
}

/// The nodes with dependencies first, or one cycle. Iterative, because a file controls the depth.
fn sort<'a, T, D: Iterator<Item = &'a String>>(
    nodes: &'a IndexMap<String, T>,
    deps: impl Fn(&'a T) -> D,
) -> Result<Vec<&'a str>, Vec<&'a str>> {
    let mut order = Vec::new();
    let mut sorted = HashSet::new();
    for start in nodes.keys() {
        let mut path = IndexMap::from([(start.as_str(), deps(&nodes[start]))]);
        while let Some((&name, unvisited)) = path.last_mut() {
            match unvisited.find(|dep| nodes.contains_key(*dep) && !sorted.contains(dep.as_str())) {
                Some(dep) => {
                    if let (index, Some(_)) = path.insert_full(dep, deps(&nodes[dep])) {
                        return Err(path.into_keys().skip(index).chain([dep.as_str()]).collect());
                    }
                }
                None => {
                    path.pop();
                    if sorted.insert(name) {
                        order.push(name);
                    }
                }
            }
        }
    }
    Ok(order)
}
