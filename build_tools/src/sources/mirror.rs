//! Fills a folder with bare repositories, in TheRock's layout, and tarballs, from which a plan can be fetched offline.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::git::transfer::{PIN_REFS, Route};
use super::git::{Git, Use, modules, short};
use super::locate::{Pin, Tree, Upstream};
use super::session::Session;
use super::tarball::download;
use super::{FULL_HISTORY, FetchOptions, folder, git, locate, url};
use crate::base::net::FailureKind;
use crate::base::report::Report;
use crate::base::{archive, files, size};
use crate::model::plan::Plan;
use crate::model::project::Project;
use crate::model::project::channels::Tarball;

/// Adds the plan's sources to the mirror `dir`, and updates its repositories. Nothing is removed.
pub fn fill(project: &Project, plan: &Plan, dir: &Path, options: &FetchOptions, report: &dyn Report) -> Result<()> {
    let options = &FetchOptions { mirror: Some(dir.to_owned()), ..options.clone() };
    let session = Session { project, channel: &plan.channel, options, report };
    let trees = locate::locate(&session, &plan.sources())?.trees;
    if trees.iter().any(|tree| matches!(tree.upstream, Upstream::Git(_))) {
        git::require(Use::Repository)?;
    }
    files::create_dir(dir)?;
    add_all(&session, dir, &trees)
}

fn add_all(session: &Session, dir: &Path, trees: &[Tree]) -> Result<()> {
    session.for_each(&trees.iter().collect::<Vec<_>>(), |tree| {
        let outcome = match &tree.upstream {
            Upstream::Tarball(tarball) => add_tarball(session, dir, tree, tarball),
            Upstream::Git(pin) => add_repository(session, dir, tree, pin),
        };
        session.report.done(&tree.name, outcome.as_deref().unwrap_or("failed"));
        outcome?;
        let Upstream::Git(pin) = &tree.upstream else { return Ok(()) };
        let modules = modules::at_commit(&Git::bare(&url::mirror_path(dir, &pin.url)), &pin.commit)?;
        add_all(session, dir, &locate::nested(session, tree, pin, modules))
    })
}

fn add_tarball(session: &Session, dir: &Path, tree: &Tree, tarball: &Tarball) -> Result<String> {
    let (tarball, found) = download::obtain(session, &tree.name, tarball)?;
    let wanted = download::stored_path(dir, tarball);
    if found != wanted {
        let mut copy = files::temp_beside(&wanted)?;
        let copied = File::open(&found).and_then(|mut from| std::io::copy(&mut from, &mut copy));
        let copied = copied.and_then(|_| copy.persist(&wanted).map_err(|error| error.error));
        copied.map_err(|error| archive::write_error(wanted.display(), error))?;
    }
    Ok(format!("mirrored {}", tarball.file))
}

fn add_repository(session: &Session, dir: &Path, tree: &Tree, pin: &Pin) -> Result<String> {
    let path = url::mirror_path(dir, &pin.url);
    let _lock = files::lock(&path.with_extension("git.lock"), session.report)?;
    let (mirror, staged) = (Git::bare(&path), path.with_extension("git.partial"));
    let before = mirror.packed_bytes();
    let depth = session.options.depth.unwrap_or(FULL_HISTORY);
    let updated = if mirror.exists() {
        // Left by a kill; our lock shows that no other `mirror` is at work.
        files::remove(&path.join("shallow.lock"))?;
        update(session, tree, pin, &mirror, if mirror.is_shallow() { depth } else { FULL_HISTORY })
    } else {
        files::remove(&staged)?;
        let git = Git::init(&staged, true, &pin.commit)?;
        git.configure(&[("uploadpack.allowFilter", "true"), ("uploadpack.allowAnySHA1InWant", "true")])?;
        let created = update(session, tree, pin, &git, depth).and_then(|()| folder::move_in(&staged, &path));
        files::remove(&staged)?;
        created
    };
    updated.with_context(|| format!("cannot mirror {}", url::shown(&pin.url)))?;
    let received = size::text(mirror.packed_bytes().saturating_sub(before));
    Ok(format!("mirrored {}, {received} received", short(&pin.commit)))
}

fn update(session: &Session, tree: &Tree, pin: &Pin, git: &Git, depth: u32) -> Result<()> {
    if session.options.offline {
        return git.has(&pin.commit)?.then_some(()).ok_or_else(|| FailureKind::Final.error("--offline is set"));
    }
    git.configure(&[("remote.origin.url", &pin.url)])?;
    let route = Route::direct(session, &tree.name, git, pin);
    if depth == FULL_HISTORY {
        session.report.step(&tree.name, &format!("fetching all of {}", url::shown(&pin.url)));
        // The branches and tags of an ordinary clone are its owner's.
        let refs: &[&str] = match git.dir.join(".git").exists() {
            true => &["+refs/heads/*:refs/remotes/origin/*"],
            false => &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"],
        };
        route.fetch(depth, None, refs)?;
    }
    if !git.has_history(&pin.commit, depth)? {
        route.obtain(pin, depth, None)?;
    }
    // The pin outlives a branch that is rewritten.
    git.read(&["update-ref", &format!("{PIN_REFS}/{}", pin.commit), &pin.commit]).map(drop)
}
