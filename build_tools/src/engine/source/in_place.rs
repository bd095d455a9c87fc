//! `--in-place`: when the tools can read the developer's own tree, and how make stays right without a copy.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::Source;
use crate::base::os;
use crate::base::process::trace;
use crate::engine::layout::{resolve, suits_make};
use crate::engine::observe::inputs::Observations;
use crate::engine::unit::Job;
use crate::engine::{Distrust, Session};

/// The label of the input that tells these builds from others.
pub const INPUT: &str = "--in-place";

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    Copy,
    /// A copy, but the compiler records the paths of the original.
    MappedCopy,
    InPlace,
}

impl Session<'_> {
    /// A sealed build, a release and an audit are for others.
    pub(crate) fn builds_in_place(&self, component: &str) -> bool {
        self.in_place.iter().any(|name| name == component)
            && self.host.sealed.is_none()
            && self.distrust == Distrust::Nothing
    }
}

/// Says why, where the user does not get what they asked for.
pub fn choose(job: &Job, source: &Source) -> Placement {
    let (session, recipe, name) = (job.session, job.recipe, job.component);
    if !session.builds_in_place(name) {
        if session.in_place.iter().any(|it| it == name) {
            session.report.note(&format!("{name}: built from a copy, since --sealed, --release and --audit need one"));
        }
        return Placement::Copy;
    }
    let is_plain = suits_make(&resolve(&source.root));
    let reasons = [
        (recipe.is_in_source(), "it builds inside its source"),
        (recipe.overlay.is_some(), "its recipe has an overlay"),
        (recipe.autoreconf, "autoreconf writes into the source"),
        (!is_plain && !job.builder.names_sources_exactly(), "make cannot take the characters in its path"),
        (!job.builder.names_sources_exactly() && has_objects(source), "make would take the objects that lie in it"),
        (trace::obstacle().is_some(), "writes into your tree cannot be prevented on this machine"),
    ];
    let Some((_, reason)) = reasons.iter().find(|(applies, _)| *applies) else { return Placement::InPlace };
    let paths =
        if is_plain { "errors and debug information name your files" } else { "`run --debugger` finds your files" };
    session.report.note(&format!("{name}: keeps a copy of the source, because {reason}; {paths}"));
    Placement::MappedCopy
}

fn has_objects(source: &Source) -> bool {
    let mut stems = source.survey.files().filter_map(|(name, _)| name.strip_suffix(".o").or(name.strip_suffix(".lo")));
    stems.any(|stem| ["c", "cc", "cpp", "cxx"].iter().any(|kind| source.holds(&format!("{stem}.{kind}"))))
}

/// make goes by time stamps. A file that was saved while the last build ran, or that came with an old stamp, is no newer
/// than what was made from its earlier content. So all that is newer than it is moved back in time, in the same order.
///
/// The last build ran during `last`. Only files that `count` matter, and `changed` are those with another content now.
pub fn outdate_results(
    source: &Source,
    build_dir: &Path,
    last: Range<SystemTime>,
    count: impl Fn(&str) -> bool,
    changed: &BTreeSet<String>,
) -> Result<()> {
    let written =
        source.survey.files().filter(|(name, fingerprint)| !fingerprint.is_settled(last.start) && count(name));
    let written = Vec::from_iter(
        written.filter_map(|(name, _)| Some((name, source.path(name).metadata().ok()?.modified().ok()?))),
    );
    if written.is_empty() {
        return Ok(());
    }
    // A hardlink may be one of the developer's own files.
    let files = walkdir::WalkDir::new(build_dir).into_iter().flatten().filter_map(|entry| {
        let metadata = entry.metadata().ok().filter(|it| it.is_file() && !os::is_hardlinked(it))?;
        Some((metadata.modified().ok()?, entry.into_path()))
    });
    let mut files = Vec::from_iter(files);
    files.sort();
    let Some((newest, _)) = files.last() else { return Ok(()) };
    // If somebody has run make since, it may have seen any content.
    let may_differ =
        |(name, time): &&(&String, SystemTime)| *newest > last.end || *time >= last.start || changed.contains(*name);
    let Some(edit) = written.iter().filter(may_differ).map(|(_, time)| *time).min().filter(|edit| edit <= newest)
    else {
        return Ok(());
    };
    // Just before the edit, so that what other recent edits have led to stays newer than those.
    let has_coarse_times = edit.duration_since(UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() == 0);
    let start = edit.checked_sub(Duration::from_millis(if has_coarse_times { 2000 } else { 10 })).unwrap_or(edit);
    files.retain(|(time, _)| *time >= start);
    // The oldest goes first, so that a kill leaves them in order too.
    let groups = files.chunk_by(|a, b| a.0 == b.0).zip(0..);
    for ((old, path), rank) in groups.flat_map(|(group, rank)| group.iter().zip(std::iter::repeat(rank))) {
        let new = (start + Duration::from_nanos(100 * rank)).min(*old);
        File::open(path)
            .and_then(|it| it.set_modified(new))
            .with_context(|| format!("cannot touch {}", path.display()))?;
    }
    Ok(())
}

/// A file that the build has used, and that was written to since the source was read.
pub fn saved_meanwhile(job: &Job, source: &Source, observations: &Observations) -> Result<Option<String>> {
    let now = super::survey(&source.root, job.session.layout)?;
    let mut now = now.files().peekable();
    let mut differing = source.survey.files().filter(|&(name, then)| {
        while now.next_if(|(other, _)| *other < name).is_some() {}
        now.peek() != Some(&(name, then))
    });
    Ok(differing.find(|(name, _)| observations.source_uses.has(name)).map(|(name, _)| name.clone()))
}
