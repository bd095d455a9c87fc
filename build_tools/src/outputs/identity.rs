//! The name by which records know a build of a component. Every job of a fleet must arrive at the same one.

use anyhow::Result;

use super::Prebuilt;
use crate::base::hash::Hasher;
use crate::engine::Stages;
use crate::model::plan::Plan;

/// A target-neutral build is named by its content. A target-specific one is named by what it was made from, because
/// the job for one family never sees the files of the others.
pub fn of(plan: &Plan, name: &str, stages: &Stages, prebuilt: &Prebuilt) -> Result<String> {
    let staged = stages(name)?;
    if staged.families.is_empty() || prebuilt.has(name) {
        return Ok(prebuilt.build_of(name).unwrap_or(staged.digest.to_string()));
    }
    let mut hasher = Hasher::default();
    hasher.update(staged.basis.as_bytes());
    for dep in &plan.components[name].deps {
        hasher.field(of(plan, dep, stages, prebuilt)?);
    }
    Ok(hasher.finish().to_string())
}
