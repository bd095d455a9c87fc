//! What a unit last put into the stage, and why that is out of date.

use anyhow::Result;

use super::inputs::Inputs;
use super::sharing::Evidence;
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::tree::Snapshot;
use crate::engine::Distrust;
use crate::engine::unit::{SOURCE, Unit};

const FORMAT: u32 = 1;

pub struct LastResult {
    inputs: Inputs,
    pub output: Snapshot,
    pub reason: String,
    /// The first release kept none.
    pub evidence: Option<Evidence>,
}

impl LastResult {
    pub fn load(unit: &Unit) -> Result<Option<LastResult>> {
        let result: Option<(Inputs, Snapshot, String)> = files::read_packed(&unit.dir.join("result"), FORMAT)?;
        let Some((inputs, output, reason)) = result else { return Ok(None) };
        let evidence: Option<([Digest; 2], _)> = files::read_packed(&unit.dir.join("evidence"), FORMAT)?;
        let evidence = evidence.filter(|(of, _)| *of == [inputs.key(), output.digest()]).map(|(_, evidence)| evidence);
        Ok(Some(LastResult { inputs, output, reason, evidence }))
    }

    pub fn save(unit: &Unit, output: &Snapshot, reason: &str, evidence: &Evidence) -> Result<()> {
        files::write_packed(&unit.dir.join("evidence"), FORMAT, &([unit.inputs.key(), output.digest()], evidence))?;
        files::write_packed(&unit.dir.join("result"), FORMAT, &(&unit.inputs, output, reason))
    }
}

/// Why `unit` is not as it was last staged; empty if it is. Unless `all` are wanted, a new key spares the look at the host.
pub fn reasons(unit: &Unit, last: Option<&LastResult>, stage: &Snapshot, all: bool) -> Vec<String> {
    let why = || if unit.dir.join("result").exists() { "its build state is damaged" } else { "not built here before" };
    let Some(last) = last else { return vec![why().to_owned()] };
    let (session, mut reasons) = (unit.job.session, Vec::new());
    for (label, change) in unit.inputs.changes_since(&last.inputs) {
        let source = unit.job.source.as_ref().filter(|_| label == SOURCE);
        match source.and_then(|source| {
            source.changes_that_count(last.inputs.get(label)?, |_| false).filter(|it| !it.is_empty())
        }) {
            Some(changes) => reasons.extend(changes.iter().map(|(name, how)| format!("source file {name} was {how}"))),
            None => reasons.push(change),
        }
    }
    match &last.evidence {
        _ if !all && !reasons.is_empty() => {}
        Some(evidence) => {
            // A file of the project is known under two names.
            reasons.extend(indexmap::IndexSet::<String>::from_iter(evidence.changes(unit.job)));
            let is_unwanted = evidence.is_incremental && session.distrust != Distrust::Nothing;
            reasons.extend(is_unwanted.then(|| "the last build was incremental".to_owned()));
        }
        None => reasons.push("what its last build read is not known".to_owned()),
    }
    let lost = last.output.beyond(stage).next();
    reasons.extend(lost.map(|(name, _)| format!("{name} was changed or removed in the stage")));
    reasons
}
