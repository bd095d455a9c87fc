//! Gets one commit into a repository, from the mirror or the remote, in the cheapest way that the server allows.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, anyhow};

use super::link::Link;
use super::{Git, short};
use crate::base::net::FailureKind;
use crate::sources::locate::Pin;
use crate::sources::session::Session;
use crate::sources::{FULL_HISTORY, folder, url};

/// A reference per fetched pin, which keeps it from garbage collection and tells it from a developer's commits.
pub const PIN_REFS: &str = "refs/rockwright/pins";

const FETCH: [&str; 5] = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"];

/// How the remote `origin` of one repository is reached.
pub struct Route<'a> {
    pub link: Link<'a>,
    /// On a route through the mirror, the route that avoids it.
    bypass: Option<Box<Route<'a>>>,
}

impl<'a> Route<'a> {
    /// Through the mirror if that holds `depth` commits at the pin. `origin` is the address that `git` has.
    pub fn choose(session: &'a Session, task: &'a str, git: &Git, origin: &str, pin: &Pin, depth: u32) -> Result<Self> {
        let direct = Route::direct(session, task, git, pin);
        let mirror = match session.mirror_of(&pin.url) {
            Some(mirror) if mirror.exists() && mirror.has_history(&pin.commit, depth)? => mirror,
            _ => return Ok(direct),
        };
        // Objects are copied and `origin` keeps its address, so the mirror can go away afterwards.
        let git = git.setting(format!("url.{}.insteadOf={origin}", url::of_file(&mirror.dir)));
        let git = git.setting("protocol.version=2").env("GIT_ALLOW_PROTOCOL", "file");
        Ok(Route { link: Link { session, task, git, partial: false }, bypass: Some(Box::new(direct)) })
    }

    pub fn direct(session: &'a Session, task: &'a str, git: &Git, pin: &Pin) -> Self {
        let git = match (session.options.offline, pin.is_nested) {
            (true, _) => git.env("GIT_ALLOW_PROTOCOL", "none"),
            // A fetched repository chose this address, so git's rules for submodules apply.
            (false, true) => git.env("GIT_PROTOCOL_FROM_USER", "0"),
            (false, false) => git.clone(),
        };
        Route { link: Link { session, task, git, partial: !pin.folders.is_empty() }, bypass: None }
    }

    pub fn via_mirror(&self) -> bool {
        self.bypass.is_some()
    }

    /// Like [`Route::obtain`], but turns to the remote for good when the mirror fails.
    pub fn obtain_or_bypass(&mut self, pin: &Pin, depth: u32, filter: Option<&str>) -> Result<()> {
        let Err(error) = self.obtain(pin, depth, filter) else { return Ok(()) };
        let Link { session, task, .. } = self.link;
        let Some(direct) = self.bypass.take().filter(|_| FailureKind::of(&error).is_some()) else { return Err(error) };
        let error = error.context("the mirror is damaged or unreadable; delete its copy and run `mirror` again");
        if session.options.offline {
            return Err(error);
        }
        session.report.warn(&format!("{task}: {error:#}"));
        *self = *direct;
        self.obtain(pin, depth, filter)
    }

    /// Fetches the pin with at least `depth` commits of history. A `filter` needs a server that serves by hash; other
    /// servers give a [`FailureKind::Refused`].
    pub fn obtain(&self, pin: &Pin, depth: u32, filter: Option<&str>) -> Result<()> {
        let Link { session, task, git, .. } = &self.link;
        let commit = &pin.commit;
        if session.options.offline && !self.via_mirror() {
            return Err(FailureKind::Final.error("--offline is set, and no mirror holds it"));
        }
        let place = if self.via_mirror() { "the mirror".to_owned() } else { url::shown(&pin.url) };
        session.report.step(task, &format!("fetching {} from {place}", short(commit)));
        match self.fetch(depth, filter, &[&format!("+{commit}:{PIN_REFS}/{commit}")]) {
            Err(error) if FailureKind::of(&error) == Some(FailureKind::Refused) && filter.is_none() => {}
            result => return result,
        }

        session.report.step(task, "the server does not serve this commit by hash; searching its branches");
        let branch = pin.branch.as_ref().map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
        let branch = format!("+{branch}:refs/remotes/origin/{}", pin.branch.as_deref().unwrap_or("default"));
        let everything = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
        // Counted from a branch's tip, a depth says nothing about the history behind the pin.
        let depths = if depth == 1 { &[16, 256, 4096, FULL_HISTORY][..] } else { &[FULL_HISTORY] };
        let branch = [branch.as_str()];
        for (depth, refs) in depths.iter().map(|depth| (*depth, &branch[..])).chain([(FULL_HISTORY, &everything[..])]) {
            match self.fetch(depth, None, refs) {
                Err(error) if FailureKind::of(&error) != Some(FailureKind::Refused) => return Err(error),
                _ if git.has(commit)? => {
                    return git.read(&["update-ref", &format!("{PIN_REFS}/{commit}"), commit]).map(drop);
                }
                _ => {}
            }
        }
        Err(FailureKind::Final.error("no branch or tag there holds this commit; was it pushed? `pin` chooses another"))
    }

    /// In a partial clone, gets the files of `commit` that a checkout of `folders` will need. Left to git, that shows
    /// no progress, and older releases carry on after a failure with files missing.
    pub fn obtain_files(&self, commit: &str, folders: &[String], lacks_all: bool) -> Result<()> {
        let git = &self.link.git;
        if !folder::entries(&git.common_dir().join("objects/pack")).any(|name| name.ends_with(".promisor")) {
            return Ok(());
        }
        let listing = git.read(&["ls-tree", "-r", "-z", commit])?;
        let files = listing.split('\0').filter_map(|entry| entry.split_once('\t'));
        let files = files.filter(|(fields, path)| is_checked_out(folders, path) && fields.contains(" blob "));
        let mut ids: BTreeSet<&str> = files.filter_map(|(fields, _)| fields.rsplit(' ').next()).collect();
        if !lacks_all {
            let objects = git.read(&["rev-list", "--objects", "--no-walk", "--missing=print", commit, "--"])?;
            let missing: HashSet<&str> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
            ids.retain(|id| missing.contains(id));
        }
        let link = Link { git: git.setting("fetch.negotiationAlgorithm=noop"), ..self.link };
        // In batches that fit on a command line.
        for batch in Vec::from_iter(ids).chunks(if cfg!(windows) { 400 } else { 10_000 }) {
            link.remote(&[&FETCH[..], &["--no-write-fetch-head", "--filter=blob:none", "origin"], batch].concat())?;
        }
        Ok(())
    }

    pub fn fetch(&self, depth: u32, filter: Option<&str>, refs: &[&str]) -> Result<()> {
        let depth = match depth {
            FULL_HISTORY => self.link.git.is_shallow().then(|| "--unshallow".to_owned()),
            depth => Some(format!("--depth={depth}")),
        };
        let filter = filter.map(|filter| format!("--filter={filter}"));
        let options: Vec<&str> = depth.iter().chain(&filter).map(String::as_str).collect();
        self.link.remote(&[&FETCH[..], &options, &["origin"], refs].concat()).map(drop)
    }
}

/// With the chosen `folders`, git checks out the files that lie directly in their parents.
fn is_checked_out(folders: &[String], file: &str) -> bool {
    let is_in = |path: &str, dir: &str| path.strip_prefix(dir).is_some_and(|rest| rest.starts_with('/'));
    let Some((parent, _)) = file.rsplit_once('/') else { return true };
    folders.is_empty() || folders.iter().any(|folder| is_in(file, folder) || is_in(folder, parent))
}

/// Adds the address and the ways out to the error of a transfer; other errors pass unchanged.
pub fn explain(session: &Session, pin: &Pin, error: anyhow::Error) -> anyhow::Error {
    if FailureKind::of(&error).is_none() {
        return error;
    }
    let others = session.project.channels.of_tarballs().filter(|name| **name != session.channel.name);
    let tarballs: String = others.map(|name| format!(", or released tarballs with --sources {name}")).collect();
    anyhow!(
        "cannot fetch {} from {}\n  {error:#}\n  instead, use a folder filled by the `mirror` command with --mirror DIR\
         {tarballs}",
        short(&pin.commit),
        url::shown(&pin.url)
    )
}
