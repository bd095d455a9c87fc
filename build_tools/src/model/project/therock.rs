//! `features/therock.toml`, and building in TheRock's checkout with the recipes of another project.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;

use super::Project;
use super::channels::Source;
use super::recipe::{Build, SourceRef};

pub(super) const FILE: &str = "features/therock.toml";

/// TheRock's artifacts, by name.
pub(crate) type Counterparts = IndexMap<String, Counterpart>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Counterpart {
    /// Our components for which it stands in, alone or with others.
    pub holds: Vec<String>,
    /// The folder of the tree that it is installed in.
    under: Option<String>,
}

impl Counterpart {
    /// What its dependents need to know of how it was built.
    pub fn build(&self) -> Build {
        let mut build = Build::default();
        build.install_under.clone_from(&self.under);
        build
    }
}

impl Project {
    /// Takes the recipes of those components of `lender` whose sources are among this project's submodules.
    pub(crate) fn borrow_recipes(&mut self, lender: Project) -> Result<()> {
        let Project { root, topology, channels, families, recipes, toolchains, counterparts, .. } = lender;
        let offered = counterparts.iter().filter(|(name, _)| self.topology.artifacts.contains_key(*name));
        let supplied = Vec::from_iter(offered.flat_map(|(_, it)| &it.holds));
        let bundled = Vec::from_iter(supplied.iter().flat_map(|name| topology.artifacts.get(*name)));
        for (name, source) in channels.all()?.into_iter().flat_map(|channel| channel.sources) {
            if let Source::Git(part) = &source
                && self.topology.has_source(&part.repository)
                && !self.topology.has_source(&name)
            {
                self.channels.add(name, source);
            }
        }
        for (name, mut recipe) in recipes {
            let is_here = |build: &Build| match &build.source {
                Some(SourceRef::Named { name, .. }) => {
                    self.topology.has_source(name) || self.channels.source_names().any(|it| it == name)
                }
                _ => false,
            };
            let (ours, can_build) = (&topology.artifacts[&name], recipe.builds.values().all(is_here));
            let theirs = self.topology.artifacts.get_mut(&name).filter(|it| can_build && it.r#type == ours.r#type);
            let Some(theirs) = theirs.filter(|_| !supplied.contains(&&name)) else { continue };
            theirs.recipe = ours.recipe.as_ref().map(|file| root.join(file));
            for build in recipe.builds.values_mut() {
                build.host.retain(|library| bundled.iter().all(|it| !it.bundles.contains(library)));
            }
            self.recipes.insert(name, recipe);
        }
        self.topology.metadata.stamp = self.topology.metadata.stamp.take().or(topology.metadata.stamp);
        (self.families, self.toolchains, self.counterparts) = (families, toolchains, counterparts);
        self.has_borrowed = true;
        Ok(())
    }
}
