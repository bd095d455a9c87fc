//! `--in-place`: when the tools can read the developer's own tree, and how make stays right without a copy.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::Source;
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
        (!is_plain && !job.builder.takes_any_source_path(), "make cannot take the characters in its path"),
        (trace::obstacle().is_some(), "writes into your tree cannot be prevented on this machine"),
    ];
    let Some((_, reason)) = reasons.iter().find(|(applies, _)| *applies) else { return Placement::InPlace };
    let paths =
        if is_plain { "errors and debug information name your files" } else { "`run --debugger` finds your files" };
    session.report.note(&format!("{name}: keeps a copy of the source, because {reason}; {paths}"));
    Placement::MappedCopy
}

/// make goes by time stamps. A file that was saved while the last build ran, or that came with an old stamp, is no newer
/// than what was made from its earlier content. So all that is newer than it is moved back in time, in the same order.
///
/// The last build read the source at `since`. `may_differ` tells the files whose content is not known to be the same.
pub fn outdate_results(
    source: &Source,
    build_dir: &Path,
    since: SystemTime,
    may_differ: impl Fn(&str) -> bool,
) -> Result<()> {
    let time = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let written = source.survey.files().filter(|(_, fingerprint)| !fingerprint.is_settled(since));
    let times = written.filter_map(|(name, _)| time(&source.path(name)).filter(|it| *it >= since || may_differ(name)));
    let Some(edit) = times.min() else { return Ok(()) };
    // Just before the edit, so that what other recent edits have led to stays newer than those.
    let has_coarse_times = edit.duration_since(UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() == 0);
    let start = edit.checked_sub(Duration::from_millis(if has_coarse_times { 2000 } else { 10 })).unwrap_or(edit);
    let files = walkdir::WalkDir::new(build_dir).into_iter().flatten().filter(|it| it.file_type().is_file());
    let files = files.filter_map(|it| Some((time(it.path()).filter(|time| *time >= start)?, it.into_path())));
    let mut files = Vec::from_iter(files);
    files.sort();
    if files.last().is_none_or(|(newest, _)| *newest < edit) {
        return Ok(());
    }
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
