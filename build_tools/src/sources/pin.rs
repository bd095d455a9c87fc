//! Moves a pin: first the checkout with its patches, and only then the gitlink and `features/sources.toml`.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use toml::de::{DeTable, DeValue};

use super::git::{Git, checkout, revision};
use super::locate::{Pin, Tree, Upstream};
use super::session::Session;
use super::{FetchOptions, folder, locate};
use crate::base::files;
use crate::base::report::Report;
use crate::model::project::Project;
use crate::model::project::channels::{Channel, Source};

pub struct Moved {
    /// The submodule or repository, which may hold more sources than the named one.
    pub name: String,
    pub from: String,
    pub to: String,
}

/// `revision` is a commit, a branch or a tag of the remote; by default the tracked branch.
pub fn move_to(
    project: &Project,
    channel: &Channel,
    name: &str,
    revision: Option<&str>,
    options: &FetchOptions,
    report: &dyn Report,
) -> Result<Moved> {
    let session = Session { project, channel, options, report };
    let (tree, old) = locate::checkout_named(&session, name)?;
    ensure!(
        project.topology.external_source(name).is_none(),
        "{name} is pinned in the topology; edit its `commit` there"
    );
    super::check_git(&tree)?;
    let revision = revision.or(old.branch.as_deref()).unwrap_or("HEAD");
    let scratch = folder::Workspace::acquire(&session, &tree)?;
    let commit = revision::resolve(&session, &tree, &old, revision, &scratch.dir)?.commit;
    drop(scratch);
    let keys = match channel.sources.get(&tree.name) {
        Some(Source::Submodule(_)) => vec!["sources", &tree.name, "submodule", "commit"],
        Some(Source::Git(part)) if part.has_own_url() => vec!["sources", &tree.name, "git", "commit"],
        _ => vec!["repositories", &tree.name, "commit"],
    };

    let pin = Pin { commit: commit.clone(), ..old.clone() };
    let tree = Tree { upstream: Upstream::Git(pin.clone()), ..tree.clone() };
    super::update(&session, &tree).with_context(|| format!("the pin of {} stays as it was", tree.name))?;
    if pin.submodule.is_some() {
        let entry = format!("160000,{commit},{}", session.shown(&tree.dir));
        Git::at(&project.root).read(&["update-index", "--cacheinfo", &entry])?;
        checkout::mark_patched(&session, &tree, &pin)?;
    }
    let file = project.root.join("features/sources.toml");
    if file.exists() {
        // Only the value is replaced, so that comments and layout stay.
        let mut text = String::from_utf8(files::read(&file)?)?;
        let in_channel = [&["channels", &channel.name], &keys[..]].concat();
        if let Some(span) = span_of(&text, &in_channel).or_else(|| span_of(&text, &keys)) {
            text.replace_range(span, &format!("\"{commit}\""));
            files::write(&file, text)?;
        }
    }
    Ok(Moved { name: tree.name, from: old.commit, to: commit })
}

fn span_of(text: &str, keys: &[&str]) -> Option<Range<usize>> {
    let document = DeTable::parse(text).ok()?;
    let (last, tables) = keys.split_last()?;
    let table =
        tables.iter().try_fold(document.get_ref(), |table, key| DeValue::as_table(table.get(*key)?.get_ref()))?;
    Some(table.get(*last)?.span())
}
