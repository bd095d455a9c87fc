//! Which submodules a selection needs in TheRock's checkout, whose topology groups them in source sets.

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::{Plan, Selection};
use crate::base::names::{self, check_known};
use crate::model::project::Project;
use crate::model::project::topology::{Platform, SourceSet, Topology};

/// The X of each `--[no-]include-X` of `fetch_sources.py`, and the source sets that it stands for.
pub const INCLUDE_SWITCHES: [(&str, &[&str]); 10] = [
    ("system-projects", &[]),
    ("compilers", &["compilers"]),
    ("debug-tools", &["debug-tools"]),
    ("rocm-libraries", &["rocm-libraries"]),
    ("rocm-systems", &["rocm-systems"]),
    ("ml-frameworks", &["ml-frameworks"]),
    ("media-libs", &["amd-mesa", "media-libs"]),
    ("rocm-media", &["amd-mesa", "media-libs"]),
    ("iree-libs", &["iree-libs"]),
    ("math-libraries", &["math-libs"]),
];

#[derive(Clone, Default)]
pub struct SetChoice {
    /// Source sets to add to the selection's.
    pub added: Vec<String>,
    pub skipped_submodules: Vec<String>,
    /// The X of each `--no-include-X`.
    pub excluded: Vec<&'static str>,
}

impl SetChoice {
    /// `system-projects` stands for the sets that no other switch does.
    fn excludes(&self, set: &str) -> bool {
        let mut switches =
            INCLUDE_SWITCHES.iter().filter(|(_, sets)| sets.contains(&set)).map(|(name, _)| name).peekable();
        match switches.peek() {
            None => self.excluded.contains(&"system-projects"),
            Some(_) => switches.any(|name| self.excluded.contains(name)),
        }
    }
}

/// The sources to fetch besides those that recipes name.
pub(super) fn choose(project: &Project, selection: &Selection, plan: &Plan) -> Result<Vec<String>> {
    let (topology, choice, platform) = (&project.topology, &selection.source_sets, plan.platform);
    check_known("source set", &choice.added, topology.source_sets.keys())?;
    let submodules = topology.source_sets.values().flat_map(|set| &set.submodules);
    check_known("submodule", &choice.skipped_submodules, submodules)?;
    if let Some(switch) = choice.excluded.first() {
        let problem = format!("--no-include-{switch} is for TheRock's checkout; here, use --without COMPONENT");
        ensure!(project.is_therock(), names::usage(problem));
    }
    for set in &choice.added {
        ensure!(is_available(topology, set, platform), "the source set {set} is not available on {platform}");
    }

    let (mut sets, has_no_recipes) = (Vec::<&String>::new(), project.is_therock() && !project.has_borrowed);
    let by_component =
        !selection.components.is_empty() || !selection.groups.is_empty() || !selection.switches.is_empty();
    if has_no_recipes && by_component {
        for group in plan.components.keys().map(|name| &topology.artifacts[name].artifact_group) {
            sets.extend(topology.artifact_groups.get(group).into_iter().flat_map(|group| &group.source_sets));
            // Some groups leave out the set of their own name, without which they cannot be built.
            sets.extend(topology.source_sets.contains_key(group).then_some(group));
        }
    } else if has_no_recipes && selection.stages.is_empty() {
        // Sets of external sources are optional.
        sets.extend(topology.source_sets.iter().filter(|(_, set)| !set.submodules.is_empty()).map(|(name, _)| name));
    }
    sets.retain(|set| !choice.excludes(set));
    if has_no_recipes {
        sets.extend(selection.stages.iter().flat_map(|stage| of_stage(topology, stage)));
    }
    let mut sources = members(topology, sets.into_iter().chain(&choice.added), platform);
    sources.retain(|name| !choice.skipped_submodules.contains(name));
    Ok(sources)
}

/// What one of TheRock's CI stages fetches, makes, and takes from earlier stages.
pub struct StageSummary<'a> {
    pub sources: Vec<String>,
    pub produced: Vec<&'a str>,
    pub inbound: Vec<&'a str>,
}

pub fn summarize_stage<'a>(topology: &'a Topology, stage: &str, platform: Platform) -> StageSummary<'a> {
    let artifacts_of = |groups: Vec<&String>| -> Vec<&'a str> {
        let members = topology.artifacts.iter().filter(|(_, artifact)| groups.contains(&&artifact.artifact_group));
        members.map(|(name, _)| name.as_str()).collect()
    };
    let groups = &topology.build_stages[stage].artifact_groups;
    let produced = artifacts_of(groups.iter().collect());
    let below = groups.iter().flat_map(|group| &topology.artifact_groups[group].artifact_group_deps);
    let mut needed: IndexSet<&str> = produced.iter().copied().chain(artifacts_of(below.collect())).collect();
    for name in topology.build_order().into_iter().rev() {
        if needed.contains(name) {
            let artifact = &topology.artifacts[name];
            needed.extend(artifact.artifact_deps.iter().chain(&artifact.build_deps).map(String::as_str));
        }
    }
    let mut inbound: Vec<&str> = needed.into_iter().filter(|name| !produced.contains(name)).collect();
    inbound.sort();
    StageSummary { sources: members(topology, of_stage(topology, stage), platform), produced, inbound }
}

fn of_stage<'a>(topology: &'a Topology, stage: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    topology.build_stages[stage].artifact_groups.iter().flat_map(|group| &topology.artifact_groups[group].source_sets)
}

/// The sources of the sets that `platform` has, each once.
fn members<'a>(topology: &Topology, sets: impl Iterator<Item = &'a String>, platform: Platform) -> Vec<String> {
    let sets = sets.filter(|set| is_available(topology, set, platform)).map(|set| &topology.source_sets[set]);
    // A submodule is of no use where the component of its name cannot be built.
    let is_of_use = |name: &&String| topology.artifacts.get(*name).is_none_or(|artifact| artifact.supports(platform));
    sets.flat_map(SourceSet::sources).filter(is_of_use).collect::<IndexSet<_>>().into_iter().cloned().collect()
}

/// A set is also of no use where nothing in the group of its name can be built, as with the debug tools on Windows.
fn is_available(topology: &Topology, set: &str, platform: Platform) -> bool {
    let mut group = topology.artifacts.values().filter(|artifact| artifact.artifact_group == set).peekable();
    let is_of_use = group.peek().is_none() || group.any(|artifact| artifact.supports(platform));
    is_of_use && !topology.source_sets[set].disable_platforms.contains(&platform)
}
