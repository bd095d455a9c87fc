//! Cuts a plan into batches, each for one machine, that need only the batches of earlier waves.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::model::plan::Plan;
use crate::model::project::topology::Topology;

/// The stage of a component whose group is in none.
const NO_STAGE: &str = "default";

pub struct Batch<'a> {
    /// From 1.
    pub wave: usize,
    pub stage: &'a str,
    /// Dependencies first; either all are target-specific or none is.
    pub components: Vec<&'a str>,
}

/// A stage's target-neutral components make one batch, and its target-specific ones another. They are cut further
/// only where two such batches would wait for each other. What `is_built` refuses is taken to exist already.
pub fn cut<'a>(topology: &'a Topology, plan: &'a Plan, is_built: impl Fn(&str) -> bool) -> Vec<Batch<'a>> {
    let mut waiting: Vec<&str> = plan.components.keys().map(String::as_str).filter(|name| is_built(name)).collect();
    let mut batches = Vec::new();
    let mut wave = 0;
    while !waiting.is_empty() {
        wave += 1;
        let unbuilt: HashSet<&str> = waiting.iter().copied().collect();
        let mut groups: IndexMap<(&str, bool), Group> = IndexMap::new();
        for &name in &waiting {
            let component = &plan.components[name];
            let group = groups.entry((stage_of(topology, name), component.families.is_empty())).or_default();
            let is_met = |dep: &String| !unbuilt.contains(dep.as_str()) || group.ready.contains(&dep.as_str());
            if component.deps.iter().all(is_met) {
                group.ready.push(name);
            } else {
                group.is_held_up = true;
            }
        }
        let must_split = groups.values().all(|group| group.is_held_up);
        for ((stage, _), group) in groups {
            if !group.ready.is_empty() && (must_split || !group.is_held_up) {
                waiting.retain(|name| !group.ready.contains(name));
                batches.push(Batch { wave, stage, components: group.ready });
            }
        }
    }
    batches
}

#[derive(Default)]
struct Group<'a> {
    ready: Vec<&'a str>,
    is_held_up: bool,
}

fn stage_of<'a>(topology: &'a Topology, component: &str) -> &'a str {
    let group = &topology.artifacts[component].artifact_group;
    let stage = topology.build_stages.iter().find(|(_, stage)| stage.artifact_groups.contains(group));
    stage.map_or(NO_STAGE, |(name, _)| name)
}
