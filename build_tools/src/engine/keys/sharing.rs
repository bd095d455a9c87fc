//! Takes a unit's result from the caches, and offers it to the remote one.

use std::path::Path;

use anyhow::Result;

use crate::base::files;
use crate::base::hash::Digest;
use crate::base::tree::{Folder, Snapshot};
use crate::engine::unit::Unit;
use crate::engine::{Outcome, Session, install};

const FORMAT: u32 = 1;

/// Gives the result, and the words for the cache that had it.
pub fn restore(unit: &Unit) -> Result<Option<(Folder, &'static str)>> {
    let Session { cache, options, report, .. } = unit.job.session;
    let (dest, [shared, private]) = (install::destination(unit), unit.cache_keys()?);
    for key in [shared, private] {
        if let Some(folder) = cache.restore(key, &dest, *report)? {
            return Ok(Some((folder, "the cache")));
        }
    }
    match &options.remote_cache {
        Some(remote) if remote.pull(shared, cache, *report)? => {
            Ok(cache.restore(shared, &dest, *report)?.map(|folder| (folder, "the remote cache")))
        }
        _ => Ok(None),
    }
}

/// `output` is the unit's share of `stage`. Only what the local cache holds or held under the shared key may spread.
pub fn offer(unit: &Unit, outcome: Outcome, stage: &Path, output: &Snapshot) -> Result<()> {
    let Session { cache, options, report, .. } = unit.job.session;
    let remote = options.remote_cache.as_ref().filter(|remote| remote.takes_entries());
    if outcome == Outcome::Fresh && remote.is_none() {
        return Ok(());
    }
    // This note outlasts the cache's entry.
    let (key, note) = (unit.inputs.key(), unit.dir.join("shared"));
    let result: (Digest, Digest) = (key, output.digest());
    if files::read_packed(&note, FORMAT)? != Some(result) {
        if cache.snapshot(key)?.as_ref() != Some(output) {
            let (task, name) = (unit.task(), unit.job.component);
            let why = format!("it was not built from an empty folder; --rebuild {name} ends that");
            if remote.is_some() && !output.entries.is_empty() {
                report.note(&format!("{task}: not added to the remote cache, because {why}"));
            }
            return Ok(());
        }
        files::write_packed(&note, FORMAT, &result)?;
    }
    remote.map_or(Ok(()), |remote| remote.offer(key, stage, output, cache, &unit.task(), *report))
}
