//! Puts a plan's sources on disk, at their pins and patched. `docs/sources.md` describes the behaviour.

pub(crate) mod branches;
pub(crate) mod built;
mod edits;
mod folder;
mod git;
mod locate;
pub mod manifest;
pub mod manifest_diff;
pub mod mirror;
mod patches;
pub mod pin;
mod save_patches;
mod session;
pub mod status;
mod tarball;
pub(crate) mod trial;
mod unused_patches;
pub(crate) mod url;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub use self::edits::Edits;
pub(crate) use self::git::Git;
use self::git::{Use, checkout, revision};
use self::locate::{Pin, Tree, Upstream};
pub use self::save_patches::save_patches;
use self::session::Session;
use crate::base::net::RetryPolicy;
use crate::base::report::{Report, Silent};
use crate::model::plan::Plan;
use crate::model::project::Project;
use crate::model::project::channels::{Channel, Source, Tarball, is_abbreviation};

/// The depth that means every commit, as it does to git.
pub const FULL_HISTORY: u32 = i32::MAX as u32;

#[derive(Clone)]
pub struct FetchOptions {
    /// Take only from the mirror and the cache.
    pub offline: bool,
    /// How many sources are fetched at once.
    pub jobs: usize,
    pub mirror: Option<PathBuf>,
    /// The least number of commits of history; by default 1 in a checkout and all in a mirror.
    pub depth: Option<u32>,
    /// Save a developer's edits, then put the source at its pin.
    pub force: bool,
    pub apply_patches: bool,
    /// Replaces the channel's tag.
    pub patch_tag: Option<String>,
    /// Whether a source's own submodules come along; by default they do, except in TheRock's checkout.
    pub nested: Option<bool>,
    /// Further attempts after a network failure.
    pub retries: u32,
    /// How long a transfer may show no sign of life.
    pub stall_timeout: Duration,
    /// Someone is there to type a password.
    pub may_prompt: bool,
    /// Also report the sources that need nothing.
    pub report_unchanged: bool,
}

impl FetchOptions {
    fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy { retries: self.retries, stall: self.stall_timeout, setting: "--stall-timeout" }
    }
}

impl Default for FetchOptions {
    fn default() -> Self {
        FetchOptions {
            offline: false,
            jobs: 4,
            mirror: None,
            depth: None,
            force: false,
            apply_patches: true,
            patch_tag: None,
            nested: None,
            retries: RetryPolicy::USUAL.retries,
            stall_timeout: RetryPolicy::USUAL.stall,
            may_prompt: false,
            report_unchanged: false,
        }
    }
}

/// Gives the top folder of each of the plan's sources. One whose pin and patches are as last fetched is not touched,
/// scanned or mentioned.
pub fn fetch(
    project: &Project,
    plan: &Plan,
    options: &FetchOptions,
    report: &dyn Report,
) -> Result<HashMap<String, PathBuf>> {
    fetch_each(project, plan, options, report, &|| true, &|_, _| ())
}

/// Also tells of each source as soon as it has `arrived`, and begins no more once none `is_awaited`.
pub(crate) fn fetch_each(
    project: &Project,
    plan: &Plan,
    options: &FetchOptions,
    report: &dyn Report,
    is_awaited: &(dyn Fn() -> bool + Sync),
    arrived: &(dyn Fn(&str, &Path) + Sync),
) -> Result<HashMap<String, PathBuf>> {
    let session = Session { project, channel: &plan.channel, options, report };
    let located = locate::locate(&session, &plan.sources())?;
    unused_patches::warn(&session, &located.trees)?;
    let announce = |tree: &Tree| {
        for name in &tree.sources {
            let folder = &located.folders[name];
            ensure!(
                folder.is_dir(),
                "{name}: there is no folder {}\n  check `folder` in features/sources.toml; if you deleted it, \
                 `fetch --force` brings it back",
                folder.display()
            );
            arrived(name, folder);
        }
        Ok(())
    };
    let mut stale = Vec::new();
    for tree in &located.trees {
        if options.force || !is_current(&session, tree)? {
            stale.push(tree);
            continue;
        } else if options.report_unchanged {
            report.note(&format!("{}: {}", tree.name, unchanged_text(tree)?));
        }
        match &tree.upstream {
            Upstream::Tarball(tarball) => tarball::notice_new_address(&session, tree, tarball)?,
            Upstream::Git(_) if checkout::lacks_patches(&tree.dir)? => report.warn(&format!(
                "{}: its patches are NOT applied, because {} is on a commit without them\n  `git apply` {}/*.patch there if \
                 this commit needs them; `fetch --force` returns to the patched pin",
                tree.name,
                session.shown(&tree.dir),
                patches::folder(&session, &tree.name).display()
            )),
            Upstream::Git(_) => {}
        }
        announce(tree)?;
    }
    if !stale.is_empty() {
        stale.iter().try_for_each(|tree| check_git(tree))?;
        session.check_mirror();
        let fetch = |tree: &Tree| update(&session, tree).and_then(|()| announce(tree));
        session.for_each(&stale, |tree| if is_awaited() { fetch(tree) } else { Ok(()) })?;
    }
    Ok(located.folders)
}

/// What the project asks of a source. Of a tarball's copies, it describes the one on disk, or else the first.
pub struct Pinned {
    pub pin: String,
    pub patches: String,
    /// Its top, if it has been fetched.
    pub folder: Option<PathBuf>,
    /// The name of the tarball that has `pin`.
    pub(crate) file: Option<String>,
    /// Its upstream's address, unless that is one of this machine.
    pub(crate) url: Option<String>,
    /// The hashes of all of a tarball's copies.
    pub(crate) copies: Vec<String>,
    /// The digest and the names of the patches that the folder was given.
    pub(crate) applied: (String, Vec<String>),
}

impl Pinned {
    /// Whether an unpacked tarball has been changed since.
    pub(crate) fn is_edited(&self) -> Result<bool> {
        self.folder.as_ref().map_or(Ok(false), |folder| Ok(!tarball::edits(folder)?.is_empty()))
    }
}

pub fn pinned(project: &Project, channel: &Channel, name: &str) -> Result<Pinned> {
    pinned_with(project, channel, name, None)
}

/// The options choose the patches.
pub(crate) fn pinned_with(
    project: &Project,
    channel: &Channel,
    name: &str,
    options: Option<&FetchOptions>,
) -> Result<Pinned> {
    let session = Session { project, channel, options: &options.cloned().unwrap_or_default(), report: &Silent };
    let mut located = locate::locate(&session, &[name])?;
    let tree = located.trees.pop().with_context(|| format!("{name} has no pin in this checkout"))?;
    let (pin, file) = pin_in_use(&tree)?;
    let copies = match &tree.upstream {
        Upstream::Git(_) => Vec::new(),
        Upstream::Tarball(tarball) => tarball.copies().map(Tarball::pin).collect(),
    };
    let url = match &tree.upstream {
        Upstream::Git(pin) => Some(&pin.url),
        Upstream::Tarball(tarball) => tarball.copies().find(|it| it.pin() == pin).and_then(|it| it.urls.first()),
    };
    let url = url.filter(|it| it.contains("://") && !it.starts_with("file:")).and_then(|it| it.split('?').next());
    let url = url.map(url::shown);
    let folder = located.folders.remove(name).filter(|folder| !folder::is_emptied(folder));
    let patches = tree.patches.digest();
    let applied = built::applied_patches(&tree)?.unwrap_or_else(|| patches.clone());
    let names = tree.patches.0.iter().filter(|_| applied == patches).map(|patch| patch.path.clone()).collect();
    Ok(Pinned { pin, patches, folder, file, url, copies, applied: (applied, names) })
}

/// A commit, or a tarball's hash and name.
fn pin_in_use(tree: &Tree) -> Result<(String, Option<String>)> {
    match &tree.upstream {
        Upstream::Git(pin) => Ok((pin.commit.clone(), None)),
        Upstream::Tarball(tarball) => tarball::copy_in_use(tree, tarball).map(|it| (it.pin(), Some(it.file.clone()))),
    }
}

/// Whether one of the plan's sources is a git repository, or has patches under the channel's tag.
pub fn needs_git(plan: &Plan) -> bool {
    let is_plain = |name: &&str| matches!(plan.channel.sources.get(*name), Some(Source::Tarball(it)) if !it.is_patched);
    !plan.sources().iter().all(is_plain)
}

/// Fails unless this machine's git can update `tree`.
fn check_git(tree: &Tree) -> Result<()> {
    let checked = match &tree.upstream {
        Upstream::Git(pin) if pin.folders.is_empty() => git::require(Use::Repository),
        Upstream::Git(_) => git::require(Use::Folders),
        Upstream::Tarball(_) if tree.patches.0.is_empty() => Ok(()),
        Upstream::Tarball(_) => git::version().map(drop),
    };
    checked.with_context(|| tree.name.clone())
}

fn is_current(session: &Session, tree: &Tree) -> Result<bool> {
    match &tree.upstream {
        Upstream::Git(pin) => checkout::is_current(session, tree, pin),
        Upstream::Tarball(tarball) => tarball::is_current(tree, tarball),
    }
}

fn update(session: &Session, tree: &Tree) -> Result<()> {
    let workspace = folder::Workspace::acquire(session, tree)?;
    // Another process may have done the work while we waited for the lock.
    if !session.options.force && is_current(session, tree)? {
        return Ok(());
    }
    let outcome = match &tree.upstream {
        Upstream::Git(pin) if is_abbreviation(&pin.commit) => revision::expand(session, tree, pin, &workspace.dir)
            .and_then(|commit| checkout::update(session, tree, &Pin { commit, ..pin.clone() }, &workspace.dir)),
        Upstream::Git(pin) => checkout::update(session, tree, pin, &workspace.dir),
        Upstream::Tarball(tarball) => tarball::update(session, tree, tarball, &workspace.dir),
    };
    session.report.done(&tree.name, outcome.as_deref().unwrap_or("failed"));
    outcome.map(drop)
}

fn unchanged_text(tree: &Tree) -> Result<&'static str> {
    let moved = matches!(tree.upstream, Upstream::Git(_)) && checkout::head_was_moved(&tree.dir)?;
    Ok(if moved { "left on your own branch or commit; `fetch --force` returns it to the pin" } else { "up to date" })
}
