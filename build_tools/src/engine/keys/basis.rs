//! What the builds of a component for all GPU families have in common, on whichever machines they run.

use super::inputs::Inputs;
use crate::base::hash::{Digest, Hasher};
use crate::engine::unit::{Job, SOURCE};

/// Of the sources and flags. The host's tools are left out, since the machines of a fleet may differ in them.
pub fn of(jobs: &[Job]) -> Digest {
    let mut hasher = Hasher::default();
    for job in jobs {
        let mut inputs = Inputs::default();
        job.flags.add_to(&mut inputs);
        inputs.add(SOURCE, job.source.as_ref().map_or(String::new(), |source| source.digest.to_string()));
        hasher.update(inputs.key().as_bytes());
    }
    hasher.finish()
}
