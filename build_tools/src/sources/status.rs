//! How each source on disk compares with its pin and patches. Nothing is changed and no network is used.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::edits::Edits;
use super::git::record::Record;
use super::git::{Git, checkout, modules};
use super::locate::{Pin, Tree, Upstream};
use super::session::Session;
use super::{FetchOptions, folder, locate, tarball};
use crate::base::report::Report;
use crate::model::plan::Plan;
use crate::model::project::Project;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Absent,
    #[serde(rename = "at pin")]
    AtPin,
    Patched,
    /// Holds a developer's work.
    Modified,
    /// Holds no such work, but the pin or the patches have changed since it was fetched.
    Outdated,
}

impl State {
    pub fn text(self) -> &'static str {
        match self {
            State::Absent => "absent",
            State::AtPin => "at pin",
            State::Patched => "patched",
            State::Modified => "modified",
            State::Outdated => "outdated",
        }
    }
}

#[derive(Serialize)]
pub struct Status {
    pub name: String,
    pub state: State,
    /// From the project's root.
    pub path: String,
    /// A commit, or a tarball's SHA-256.
    pub pin: String,
    /// The tarball that `pin` belongs to: the copy in use, or else the first one listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub patches: Vec<String>,
    #[serde(flatten)]
    pub edits: Edits,
}

pub fn of_plan(project: &Project, plan: &Plan, options: &FetchOptions, report: &dyn Report) -> Result<Vec<Status>> {
    let session = Session { project, channel: &plan.channel, options, report };
    let mut statuses = Vec::new();
    for name in plan.sources() {
        let located = locate::locate(&session, &[name])?;
        let (Some(tree), Some(folder)) = (located.trees.first(), located.folders.get(name)) else { continue };
        let (state, edits) = examine(&session, tree, folder).with_context(|| name.to_owned())?;
        let (pin, file) = super::pin_in_use(tree)?;
        let patches = tree.patches.0.iter().map(|patch| patch.path.clone()).collect();
        statuses.push(Status { name: name.to_owned(), state, path: session.shown(folder), pin, file, patches, edits });
    }
    Ok(statuses)
}

fn examine(session: &Session, tree: &Tree, folder: &Path) -> Result<(State, Edits)> {
    if folder::is_emptied(folder) {
        return Ok((State::Absent, Edits::default()));
    }
    let (is_current, edits) = match &tree.upstream {
        Upstream::Git(pin) if Git::at(&tree.dir).exists() => examine_checkout(session, tree, pin)?,
        Upstream::Git(_) => (false, tarball::edits(&tree.dir)?),
        Upstream::Tarball(tarball) => (tarball::is_current(tree, tarball)?, tarball::edits(&tree.dir)?),
    };
    let state = match (edits.is_empty(), is_current, tree.patches.0.is_empty()) {
        (false, ..) => State::Modified,
        (true, false, _) => State::Outdated,
        (true, true, true) => State::AtPin,
        (true, true, false) => State::Patched,
    };
    Ok((state, edits))
}

fn examine_checkout(session: &Session, tree: &Tree, pin: &Pin) -> Result<(bool, Edits)> {
    let git = Git::at(&tree.dir);
    let Some(head) = git.commit_of("HEAD")? else { return Ok((false, Edits::default())) };
    let record = Record::read(&git)?.unwrap_or_default();
    let scratch = tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR")?;
    let mut edits = Edits::find(&git, &record, &pin.commit, scratch.path())?;
    let as_fetched = checkout::holds_pin(&git, &record, tree, pin);
    if as_fetched && head != record.head && edits.commits.is_empty() {
        edits.commits.push(git.read(&["log", "-1", "--abbrev=12", "--format=%h %s (checked out)", "HEAD", "--"])?);
    }
    let mut is_current = as_fetched || (head == pin.commit && tree.patches.0.is_empty());
    for inner in locate::nested(session, tree, pin, modules::at_commit(&git, &head)?) {
        let (state, inner_edits) = examine(session, &inner, &inner.dir)?;
        is_current &= state == State::AtPin;
        let path = inner.dir.strip_prefix(&tree.dir)?.display();
        edits.changed.extend(inner_edits.changed.iter().map(|file| format!("{path}/{file}")));
        edits.untracked.extend(inner_edits.untracked.iter().map(|file| format!("{path}/{file}")));
        edits.commits.extend(inner_edits.commits.iter().map(|commit| format!("{commit} (in {path})")));
    }
    Ok((is_current, edits))
}
