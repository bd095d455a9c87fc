//! What the records of a store say against installing the chosen artifacts.

use std::env::consts::ARCH;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::preflight::Preflight;
use crate::base::{elf, libraries, tree};
use crate::install::selection::choose::{Choice, Request};
use crate::install::selection::inventory::Inventory;
use crate::install::state::{Entries, Kind};
use crate::model::project::topology::Platform;
use crate::storage::cleanliness;

pub fn check(
    preflight: &Preflight,
    inventory: &Inventory,
    request: &Request,
    choices: &[Choice],
    require_clean: bool,
) -> Result<()> {
    let (report, records) = (preflight.report, Vec::from_iter(choices.iter().map(|choice| choice.record)));
    // Only its record could tell that an artifact is not in a group.
    let is_by_name = !request.base_only
        && request.selection.as_ref().is_some_and(|it| {
            let is_artifact = |name: &String| inventory.records.iter().any(|record| record.name == *name);
            !it.components.is_empty()
                && it.components.iter().all(is_artifact)
                && it.groups.is_empty()
                && it.stages.is_empty()
        });
    let is_left_out = |name| request.selection.as_ref().is_some_and(|it| it.without.contains(name));
    let gaps = inventory.gaps.iter().filter(|gap| !is_left_out(&gap.name));
    let gaps = gaps.filter(|gap| !is_by_name || records.iter().any(|record| record.name == gap.name));
    let remedy = "push these again, or leave them out with --without";
    preflight.raise("artifacts that are not whole", gaps.map(|gap| &gap.text).collect(), remedy)?;

    let foreign = records.iter().filter(|it| it.platform == Platform::HOST);
    let foreign = foreign.filter_map(|it| Some(format!("{} is for {}", it.label(), it.foreign_architecture()?)));
    refuse_foreign(preflight, foreign.collect())?;

    for record in records.iter().filter(|it| it.part_of.is_some()) {
        for dep in record.dependencies.keys() {
            let families = || records.iter().filter(|it| it.name == *dep && it.part_of.is_some());
            if families().next().is_some() && families().all(|it| it.family != record.family) {
                report.warn(&format!("{} needs {dep}, which the store lacks for that GPU family", record.label()));
            }
        }
    }
    if inventory.kind == Kind::Recorded && records.iter().any(|it| it.making.incremental.is_none()) {
        report
            .note("the records are of an older Rockwright: their architecture, and whether they are clean, is unknown");
    }
    cleanliness::check(&records, require_clean, report)
}

/// Where no record names an architecture, the `parts` that lie in `root` tell: all their programs are for another.
pub fn check_programs(preflight: &Preflight, root: &Path, parts: &[Arc<Entries>]) -> Result<()> {
    let loadable = parts.iter().flat_map(|it| it.iter()).filter(|(name, entry)| libraries::is_loadable(name, entry));
    let mut foreign = None;
    for (name, _) in loadable {
        match elf::needs(&tree::join(root, name)).ok().flatten().and_then(|needs| needs.processor()) {
            Some(ARCH) => return Ok(()),
            processor => foreign = foreign.or(processor.map(|it| format!("{name} is for {it}"))),
        }
    }
    refuse_foreign(preflight, Vec::from_iter(foreign))
}

fn refuse_foreign(preflight: &Preflight, foreign: Vec<String>) -> Result<()> {
    preflight.raise("another architecture", foreign, &format!("name a store with builds for {ARCH}"))
}
