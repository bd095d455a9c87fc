//! A project's data files, loaded and checked.

pub(crate) mod about;
pub(crate) mod addition;
pub(crate) mod builders;
pub mod channels;
pub mod families;
pub mod recipe;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod schema;
pub mod settings;
pub mod template;
pub mod tests;
pub(crate) mod therock;
pub mod topology;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use self::channels::Channels;
use self::families::Families;
use self::recipe::{Recipe, SourceRef};
use self::topology::Topology;
use crate::base::{files, names, toml_file};

/// Ours, then TheRock's.
const TOPOLOGY_FILES: [&str; 2] = ["features/BUILD_TOPOLOGY.toml", "BUILD_TOPOLOGY.toml"];
const TOOLCHAINS_FILE: &str = "features/toolchains.toml";

pub struct Project {
    pub root: PathBuf,
    pub topology: Topology,
    pub channels: Channels,
    pub families: Families,
    /// By component name. A component of TheRock's own topology has none.
    pub recipes: HashMap<String, Recipe>,
    pub(crate) toolchains: IndexMap<String, Toolchain>,
    pub(crate) counterparts: therock::Counterparts,
    /// It is TheRock's, with the recipes of another project.
    pub(crate) has_borrowed: bool,
}

/// An entry of `features/toolchains.toml`: prebuilt tools and libraries that only builds use.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Toolchain {
    /// conda-forge's packages, as `NAME=VERSION=BUILD`.
    pub conda: Vec<String>,
    /// The oldest GCC whose C++ library can link its libraries.
    pub oldest_gcc: Option<u32>,
    /// Of its packages, for the bill of materials.
    pub license: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{start} is not in a project: no {} found; name one with --root, or make one with `init` or `add`", TOPOLOGY_FILES[0])]
pub struct NoProject {
    start: PathBuf,
    pub was_named: bool,
}

impl Project {
    /// Loads the project at `root`, or else the nearest one that holds the current folder.
    pub fn open(root: Option<&Path>) -> Result<Project> {
        Project::locate(root).and_then(|(root, topology_file)| Project::load(&root, &topology_file))
    }

    /// The root and the topology file that [`Project::open`] would take.
    pub fn locate(root: Option<&Path>) -> Result<(PathBuf, PathBuf)> {
        let start = files::user_path(root.unwrap_or(Path::new(".")))?;
        let candidates = start.ancestors().take(if root.is_some() { 1 } else { usize::MAX });
        for dir in candidates {
            // From inside `features/`, our topology would pass for one at the top of a TheRock checkout.
            let is_features = dir.ends_with("features") && root.is_none();
            if let Some(file) = TOPOLOGY_FILES.iter().map(|file| dir.join(file)).find(|file| file.is_file())
                && !is_features
            {
                return Ok((dir.to_owned(), file));
            }
        }
        bail!(NoProject { start, was_named: root.is_some() })
    }

    fn load(root: &Path, topology_file: &Path) -> Result<Project> {
        let topology: Topology = toml_file::load(topology_file)?;
        topology.validate().with_context(|| topology_file.display().to_string())?;
        let mut channels = Channels::load(root)?;
        channels.find_patches(root);
        let families = toml_file::load_optional(&root.join("features/gpu-families.toml"))?;
        let toolchains = load_toolchains(&root.join(TOOLCHAINS_FILE))?;
        let mut recipes = HashMap::new();
        for (name, artifact) in &topology.artifacts {
            if let Some(file) = &artifact.recipe {
                let recipe = Recipe::load(root, file, name)?;
                check_references(&recipe, &topology, &channels, &toolchains)
                    .with_context(|| root.join(file).display().to_string())?;
                recipes.insert(name.clone(), recipe);
            }
        }
        let counterparts = toml_file::load_optional(&root.join(therock::FILE))?;
        Ok(Project { topology, channels, families, recipes, toolchains, counterparts, ..Project::empty(root) })
    }

    /// One that has no files yet.
    pub(crate) fn empty(root: &Path) -> Project {
        let (topology, channels, families, recipes, toolchains, counterparts, has_borrowed) = Default::default();
        Project { root: root.to_owned(), topology, channels, families, recipes, toolchains, counterparts, has_borrowed }
    }

    /// Whether this is TheRock's own tree, where source sets rather than recipes say what to fetch.
    pub fn is_therock(&self) -> bool {
        (self.recipes.is_empty() || self.has_borrowed) && !self.topology.source_sets.is_empty()
    }

    pub fn recipe(&self, component: &str) -> Result<&Recipe> {
        self.recipes.get(component).with_context(|| {
            format!(
                "{component} has no recipe; add `recipe = \"<dir>/recipe-{component}.toml\"` to its topology entry, or \
                 select only what needs it, and take it prebuilt with --from STORE or --run-id ID"
            )
        })
    }
}

fn load_toolchains(file: &Path) -> Result<IndexMap<String, Toolchain>> {
    let toolchains: IndexMap<String, Toolchain> = toml_file::load_optional(file)?;
    let is_exact = |package: &String| {
        let parts: Vec<&str> = package.split('=').collect();
        let is_plain = |part: &&str| part.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c));
        parts.len() == 3 && !parts.contains(&"") && parts.iter().all(is_plain) && !package.starts_with('-')
    };
    for (name, Toolchain { conda, .. }) in &toolchains {
        ensure!(
            !conda.is_empty() && conda.iter().all(is_exact),
            "{}: {name}: builds are keyed by these pins alone, so write each package as \"NAME=VERSION=BUILD\"",
            file.display()
        );
    }
    Ok(toolchains)
}

fn check_references(
    recipe: &Recipe,
    topology: &Topology,
    channels: &Channels,
    toolchains: &IndexMap<String, Toolchain>,
) -> Result<()> {
    for build in recipe.builds.values() {
        if let Some(name) = build.toolchain.as_ref().filter(|name| !toolchains.contains_key(*name)) {
            bail!("{} (see {TOOLCHAINS_FILE})", names::unknown("toolchain", name, toolchains.keys()));
        }
        for channel in build.channels.keys() {
            ensure!(channels.names().any(|name| name == channel), names::unknown("channel", channel, channels.names()));
        }
        let sources = build.source.iter().chain(build.changes().filter_map(|change| change.source.as_ref()));
        for source in sources {
            if let SourceRef::Named { name, .. } = source {
                let unknown = || names::unknown("source", name, channels.source_names());
                let is_known = channels.source_names().any(|it| it == name) || topology.has_source(name);
                ensure!(is_known, "{} (see features/sources.toml)", unknown());
            }
        }
    }
    Ok(())
}
