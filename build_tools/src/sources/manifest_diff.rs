//! Compares two manifests, and asks git which commits lie between their pins.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::git::transfer::Route;
use super::git::{Git, short, superproject};
use super::locate::Pin;
use super::manifest::{Entry, Manifest, OtherSource};
use super::session::Session;
use super::{FULL_HISTORY, FetchOptions, url};
use crate::base::hash::Digest;
use crate::base::net::FailureKind;
use crate::base::report::Report;
use crate::base::{files, process};
use crate::model::project::Project;
use crate::model::project::channels::{Channel, check_remote};

#[derive(Serialize)]
pub struct Diff {
    format: u32,
    from: Option<String>,
    to: Option<String>,
    submodules: Vec<Change>,
    /// Tarballs, and repositories that are no submodules.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    name: String,
    /// `added`, `removed`, `changed`, `reverted` (the new pin is an ancestor of the old) or `unchanged`.
    status: &'static str,
    from: Option<String>,
    to: Option<String>,
    /// Newest first; both are null when the history is out of reach.
    commits: Option<Vec<Commit>>,
    dropped_commits: Option<Vec<Commit>>,
    added_patches: Vec<String>,
    removed_patches: Vec<String>,
}

#[derive(Serialize)]
struct Commit {
    id: String,
    author: String,
    subject: String,
}

/// Each side is a manifest file, or else a revision of the project.
pub fn compare(project: &Project, sides: [&str; 2], options: &FetchOptions, report: &dyn Report) -> Result<Diff> {
    let session = Session { project, channel: &Channel::default(), options, report };
    let [old, new] = sides.map(|side| match files::user_path(Path::new(side))? {
        file if file.exists() && !file.is_dir() => Manifest::load(&file),
        _ => Manifest::of(&project.root, Some(side)).with_context(|| format!("there is no file {side}")),
    });
    let (old, new) = (old?, new?);
    let submodules = changes(&session, [&old.submodules, &new.submodules], &[])?;
    let tarballs = old.sources.iter().chain(&new.sources).filter(|source| source.file.is_some());
    let tarballs = Vec::from_iter(tarballs.map(|source| as_entry(source).submodule_name));
    let others = [&old, &new].map(|side| Vec::from_iter(side.sources.iter().map(as_entry)));
    let sources = changes(&session, [&others[0], &others[1]], &tarballs)?;
    Ok(Diff { format: 1, from: old.the_rock_commit, to: new.the_rock_commit, submodules, sources })
}

fn as_entry(source: &OtherSource) -> Entry {
    let OtherSource { name, channel, url, pin, patches, .. } = source;
    let name = channel.as_ref().map_or(name.clone(), |channel| format!("{channel}/{name}"));
    let (submodule_path, submodule_url) = (format!("sources/{name}"), url.clone());
    Entry { submodule_name: name, submodule_path, submodule_url, pin_sha: Some(pin.clone()), patches: patches.clone() }
}

fn changes(session: &Session, sides: [&[Entry]; 2], tarballs: &[String]) -> Result<Vec<Change>> {
    let by_name: [HashMap<&String, &Entry>; 2] =
        sides.map(|side| side.iter().rev().map(|entry| (&entry.submodule_name, entry)).collect());
    let changes = BTreeSet::from_iter(by_name.iter().flat_map(HashMap::keys).copied()).into_iter().map(|name| {
        let [old, new] = by_name.each_ref().map(|side| side.get(name).copied());
        change(session, name, old, new, !tarballs.contains(name))
    });
    changes.collect()
}

fn change(
    session: &Session,
    name: &str,
    old: Option<&Entry>,
    new: Option<&Entry>,
    has_commits: bool,
) -> Result<Change> {
    let only_in = |one: Option<&Entry>, other: Option<&Entry>| {
        let patches = one.into_iter().flat_map(|entry| &entry.patches);
        patches.filter(|patch| other.is_none_or(|other| !other.patches.contains(patch))).cloned().collect()
    };
    let [from, to] = [old, new].map(|entry| Some(entry?.pin_sha.as_ref()?.to_ascii_lowercase()));
    let mut change = Change {
        name: name.to_owned(),
        status: "changed",
        from: from.clone(),
        to: to.clone(),
        commits: Some(Vec::new()),
        dropped_commits: Some(Vec::new()),
        added_patches: only_in(new, old),
        removed_patches: only_in(old, new),
    };
    match (old, new) {
        (None, _) => change.status = "added",
        (_, None) => change.status = "removed",
        _ if from == to && change.added_patches.is_empty() && change.removed_patches.is_empty() => {
            change.status = "unchanged"
        }
        _ if from == to || !has_commits => {}
        (Some(old), Some(new)) => match between(session, old, new) {
            Ok([gained, dropped]) => {
                change.status = if gained.is_empty() { "reverted" } else { "changed" };
                (change.commits, change.dropped_commits) = (Some(gained), Some(dropped));
            }
            Err(error) => {
                process::check_interrupt()?;
                session.report.warn(&format!("{name}: cannot list the commits between the pins: {error:#}"));
                (change.commits, change.dropped_commits) = (None, None);
            }
        },
    }
    Ok(change)
}

/// The commits that only the new pin has, and those that only the old one has.
fn between(session: &Session, old: &Entry, new: &Entry) -> Result<[Vec<Commit>; 2]> {
    let pin = |entry: &Entry| -> Result<Pin> {
        let commit = entry.pin_sha.clone().context("a manifest that was written outside git has no pins")?;
        let address = entry.submodule_url.as_deref().unwrap_or_default();
        check_remote(address, &commit)?;
        let url = url::resolve(address, &superproject::address(&session.project.root)?);
        Ok(Pin { url, commit: commit.to_ascii_lowercase(), ..Pin::default() })
    };
    let pins = [pin(old)?, pin(new)?];
    let git = history(session, new, &pins)?;
    let log = |with: &Pin, without: &Pin| -> Result<Vec<Commit>> {
        let range = format!("{}..{}", without.commit, with.commit);
        let log = git.read(&["log", "--no-mailmap", "--format=%H%x00%an%x00%s", &range, "--"])?;
        let commits = log.lines().filter_map(|line| {
            let mut fields = line.split('\0').map(str::to_owned);
            Some(Commit { id: fields.next()?, author: fields.next()?, subject: fields.next()? })
        });
        Ok(commits.collect())
    };
    Ok([log(&pins[1], &pins[0])?, log(&pins[0], &pins[1])?])
}

/// A repository with the whole history of both pins: the checkout, the mirror, or one in the cache that has no files.
fn history(session: &Session, entry: &Entry, pins: &[Pin; 2]) -> Result<Git> {
    let (name, address) = (&entry.submodule_name, &pins[1].url);
    for git in
        std::iter::once(Git::at(&session.project.root.join(&entry.submodule_path))).chain(session.mirror_of(address))
    {
        if git.exists() && !git.is_shallow() && git.has(&pins[0].commit)? && git.has(&pins[1].commit)? {
            return Ok(git);
        }
    }
    let dir = files::cache_dir()?.join("history-1").join(Digest::of(address).short());
    let _lock = files::lock(&dir.with_extension("lock"), session.report)?;
    let git = Git::init(&dir, true, &pins[1].commit)?;
    for pin in pins.iter().rev() {
        if git.has(&pin.commit)? {
            continue;
        }
        ensure!(!session.options.offline, "--offline is set, and neither the checkout nor a mirror has the history");
        git.configure(&[("remote.origin.url", &pin.url)])?;
        let route = Route::direct(session, name, &git, pin);
        let fetched = match route.obtain(pin, FULL_HISTORY, Some("tree:0")) {
            Err(error) if FailureKind::of(&error) == Some(FailureKind::Refused) => {
                route.obtain(pin, FULL_HISTORY, None)
            }
            result => result,
        };
        session.report.done(name, if fetched.is_ok() { "history fetched" } else { "failed" });
        fetched?;
    }
    Ok(git)
}

impl Diff {
    pub fn to_markdown(&self) -> String {
        let id = |commit: &Option<String>| commit.as_deref().map_or("-".to_owned(), |commit| code(short(commit)));
        let changes: Vec<&Change> =
            self.submodules.iter().chain(&self.sources).filter(|change| change.status != "unchanged").collect();
        let mut lines = vec![format!("# Source changes from {} to {}\n", id(&self.from), id(&self.to))];
        if changes.is_empty() {
            return lines.concat() + "\nNo pin has changed.";
        }
        let what = if self.sources.iter().all(|it| it.status == "unchanged") { "Submodule" } else { "Source" };
        lines.push(format!("| {what} | Status | From | To |\n|---|---|---|---|"));
        for Change { name, status, from, to, .. } in &changes {
            lines.push(format!("| {} | {status} | {} | {} |", escape(name), id(from), id(to)));
        }
        for change in changes {
            let mut items = Vec::new();
            for (prefix, commits) in [("", &change.commits), ("dropped: ", &change.dropped_commits)] {
                for Commit { id, author, subject } in commits.iter().flatten() {
                    items.push(format!("- {prefix}`{}` {} ({})", short(id), escape(subject), escape(author)));
                }
            }
            items.extend(change.commits.is_none().then(|| "- the commits could not be listed".to_owned()));
            items.extend(change.added_patches.iter().map(|patch| format!("- patch added: {}", code(patch))));
            items.extend(change.removed_patches.iter().map(|patch| format!("- patch removed: {}", code(patch))));
            if !items.is_empty() {
                lines.push(format!("\n## {}\n\n{}", escape(&change.name), items.join("\n")));
            }
        }
        lines.join("\n")
    }
}

fn escape(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    text.chars().flat_map(|c| "\\`*_[]<>|&~#$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Nothing can be escaped in a code span, so a text that would end the span or its table cell goes without one.
fn code(text: &str) -> String {
    if text.contains(|c: char| c.is_control() || "`|".contains(c)) { escape(text) } else { format!("`{text}`") }
}
