//! What the user asked for, and what that means for each component before dependencies are considered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::source_sets::SetChoice;
use crate::base::names::{self, check_known};
use crate::model::project::topology::{Platform, Topology, feature_spelling};

#[derive(Clone, Default)]
pub struct Selection {
    pub components: Vec<String>,
    pub groups: Vec<String>,
    pub stages: Vec<String>,
    pub without: Vec<String>,
    /// `THEROCK_ENABLE_<X>` by X.
    pub switches: BTreeMap<String, bool>,
    pub platform: Platform,
    pub families: Vec<String>,
    pub channel: Option<String>,
    /// Developers' own trees, by source name, or by component name for a `path` source.
    pub own_trees: BTreeMap<String, PathBuf>,
    pub source_sets: SetChoice,
    /// Build the libraries that components with `bundles` offer, instead of using the host's.
    pub bundle_sysdeps: bool,
}

#[derive(Clone, PartialEq)]
pub enum Wish {
    /// Skipping it is an error.
    Named,
    /// Part of a group, a stage or the default.
    Included,
    /// Built only if something needs it.
    Indifferent,
    /// Holds the flag that says so.
    Refused(String),
}

impl Selection {
    pub fn check_names(&self, topology: &Topology) -> Result<()> {
        let mut features = BTreeSet::from(["ALL".to_owned()]);
        for (name, artifact) in &topology.artifacts {
            features.extend([artifact.feature(name), artifact.group_feature()]);
        }
        for name in &self.components {
            let is_only_group = topology.artifact_groups.contains_key(name) && !topology.artifacts.contains_key(name);
            ensure!(!is_only_group, names::usage(format!("`{name}` is a group; select it with --group {name}")));
        }
        check_known("component", self.components.iter().chain(&self.without), topology.artifacts.keys())?;
        check_known("group", &self.groups, topology.artifact_groups.keys())?;
        check_known("stage", &self.stages, topology.build_stages.keys())?;
        check_known("THEROCK_ENABLE_ feature", self.switches.keys(), &features)?;
        ensure!(
            !self.bundle_sysdeps || topology.artifacts.values().any(|artifact| !artifact.bundles.is_empty()),
            names::usage("no component of this project has a `bundles` list; add one, or drop --bundle-sysdeps")
        );
        for group in &self.groups {
            let feature = feature_spelling(group);
            let refused = self.switches.get(&feature) == Some(&false);
            ensure!(!refused, "the group {group} is selected, but -DTHEROCK_ENABLE_{feature}=OFF; drop one of the two");
        }
        Ok(())
    }

    /// Selects only `component`, and keeps the other settings.
    pub(crate) fn narrowed_to(&self, component: &str) -> Selection {
        let (groups, stages, without, switches) = Default::default();
        Selection { components: vec![component.to_owned()], groups, stages, without, switches, ..self.clone() }
    }

    pub fn wish(&self, topology: &Topology, name: &str) -> Result<Wish> {
        let artifact = &topology.artifacts[name];
        let feature = artifact.feature(name);
        let switch = self.switches.get(&feature).copied();
        let named = self.components.iter().any(|component| component == name) || switch == Some(true);
        let refusal = if self.without.iter().any(|component| component == name) {
            Some(format!("--without {name}"))
        } else {
            (switch == Some(false)).then(|| format!("-DTHEROCK_ENABLE_{feature}=OFF"))
        };
        Ok(match refusal {
            Some(flag) if named => bail!("{name} is both selected and switched off by {flag}; drop one of the two"),
            Some(flag) => Wish::Refused(flag),
            None if named => Wish::Named,
            None if self.includes(topology, name) => Wish::Included,
            None => Wish::Indifferent,
        })
    }

    /// Whether a group, a stage or the default takes `name` in.
    pub(super) fn includes(&self, topology: &Topology, name: &str) -> bool {
        let artifact = &topology.artifacts[name];
        let staged = self.stages.iter().flat_map(|stage| &topology.build_stages[stage].artifact_groups);
        let in_chosen_group = self.groups.iter().chain(staged).any(|group| *group == artifact.artifact_group);
        let nothing_chosen = self.components.is_empty() && self.groups.is_empty() && self.stages.is_empty();
        let all = self.switches.get("ALL").copied().unwrap_or(nothing_chosen);
        let all = all && (artifact.bundles.is_empty() || self.bundle_sysdeps);
        in_chosen_group || self.switches.get(&artifact.group_feature()).copied().unwrap_or(all)
    }
}
