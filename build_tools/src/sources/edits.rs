//! A developer's work in a source: finding it, refusing to overwrite it, and saving it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;

use super::git::record::Record;
use super::git::transfer::PIN_REFS;
use super::git::{Git, ROBOT, short};
use super::locate::{self, Tree};
use super::patches::Series;
use super::session::Session;
use crate::base::{names, process};

#[derive(Default, Serialize)]
pub struct Edits {
    pub changed: Vec<String>,
    pub untracked: Vec<String>,
    /// Newest first, each as its short id and subject.
    pub commits: Vec<String>,
}

impl Edits {
    /// `pin` and what `record` names are not the developer's. Nested checkouts answer for themselves.
    pub(super) fn find(git: &Git, record: &Record, pin: &str, scratch: &Path) -> Result<Edits> {
        let mut paths = differences(git)?;
        let hidden = hidden_files(git)?;
        if !hidden.is_empty() {
            let unseen = |path: &String| hidden.contains(path) && paths.iter().all(|(_, seen)| seen != path);
            let mut found = differences(&git.with_index_of("HEAD", scratch)?)?;
            found.retain(|(_, path)| unseen(path));
            paths.extend(found);
        }
        if let Some(target) = record.interrupted_move() {
            // Of the files that the move changes, one that is gone, still empty or already the target's is our own
            // half-done work.
            let moved = git.read(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", "HEAD", target, "--"])?;
            let moved: HashSet<&str> = moved.split('\0').collect();
            let from_target = differences(&git.with_index_of(target, scratch)?)?.into_iter();
            let foreign: HashSet<String> =
                from_target.filter(|(code, _)| !code.ends_with(' ')).map(|(_, path)| path).collect();
            let has_content = |path: &str| fs::symlink_metadata(git.dir.join(path)).is_ok_and(|file| file.len() > 0);
            paths.retain(|(_, path)| !moved.contains(path.as_str()) || (foreign.contains(path) && has_content(path)));
        }
        let mut edits = Edits { commits: local_commits(git, record, pin)?, ..Edits::default() };
        for (code, path) in paths {
            if code == "??" { &mut edits.untracked } else { &mut edits.changed }.push(path);
        }
        Ok(edits)
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.untracked.is_empty() && self.commits.is_empty()
    }

    /// Indented lines, up to ten of each kind.
    pub fn listing(&self) -> String {
        let kinds = [("changed", &self.changed), ("untracked", &self.untracked), ("commit", &self.commits)];
        kinds.map(|(kind, items)| names::bullet_list(items.iter().map(|item| format!("{kind:9} {item}")))).concat()
    }

    pub(super) fn refusal(&self, session: &Session, tree: &Tree, goal: &str) -> anyhow::Error {
        let keep = if self.commits.is_empty() { "" } else { "`patches save` turns the commits into patches; " };
        anyhow!(
            "{} must move to {goal}{}, but holds work of yours:{}\n  {keep}--force, on `fetch` or `pin`, saves \
             a copy and moves on",
            session.shown(&tree.dir),
            tree.patches.suffix(),
            self.listing()
        )
    }
}

/// Fails, before anything has moved, if going from `head` to `target` would move or drop a submodule that holds work.
/// Gives the checkouts that `target` drops, which git would leave behind as untracked folders.
pub fn check_nested_move(
    session: &Session,
    tree: &Tree,
    head: &str,
    target: &str,
    scratch: &Path,
) -> Result<Vec<Tree>> {
    let compare = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", head, target, "--"];
    let listing = Git::at(&tree.dir).read(&compare)?;
    let records: Vec<&str> = listing.split('\0').collect();
    let mut dropped = Vec::new();
    for [fields, path] in records.as_chunks().0 {
        let [":160000", mode, old, new, _] = fields.split(' ').collect::<Vec<_>>()[..] else { continue };
        let (git, stays) = (Git::at(&tree.dir.join(path)), mode == "160000");
        // With the new pin already beneath its HEAD, the developer has rebased it.
        if !git.exists() || (stays && (!locate::wants_nested(session) || git.is_ancestor(new, "HEAD")?)) {
            continue;
        }
        let name = format!("{}/{path}", tree.name);
        let inner = Tree { name, dir: git.dir.clone(), patches: Series::default(), ..tree.clone() };
        if !session.options.force {
            let edits = Edits::find(&git, &Record::read(&git)?.unwrap_or_default(), old, scratch)?;
            ensure!(
                edits.is_empty(),
                "the submodule {} must {}, but holds work of yours:{}\n  --force, on `fetch` or `pin`, saves a copy \
                 and moves on",
                inner.name,
                if stays { format!("move to {}", short(new)) } else { "go".to_owned() },
                edits.listing()
            );
        }
        if !stays {
            dropped.push(inner);
        }
    }
    Ok(dropped)
}

/// Git's two-letter status and the path of everything that differs from HEAD.
fn differences(git: &Git) -> Result<Vec<(String, String)>> {
    let status = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"];
    let listing = git.env("GIT_OPTIONAL_LOCKS", "0").read(&status)?;
    let entries =
        listing.split('\0').filter_map(|entry| Some((entry.get(..2)?.to_owned(), entry.get(3..)?.to_owned())));
    Ok(entries.collect())
}

/// The files on disk that `git status` and `git add` overlook, being marked assume-unchanged or skip-worktree.
fn hidden_files(git: &Git) -> Result<Vec<String>> {
    let listing = git.read(&["ls-files", "-v", "-z"])?;
    let marked = listing.split('\0').filter_map(|entry| entry.strip_prefix(['h', 's', 'S'])?.strip_prefix(' '));
    let is_on_disk = |path: &&str| fs::symlink_metadata(git.dir.join(path)).is_ok_and(|file| !file.is_dir());
    Ok(marked.filter(is_on_disk).map(str::to_owned).collect())
}

/// The commits up to HEAD that came neither from a remote nor from a patch.
pub fn local_commits(git: &Git, record: &Record, pin: &str) -> Result<Vec<String>> {
    unpublished(git, "HEAD", &[pin, &record.pin, &record.head])
}

/// Puts a pin that is the developer's own commit on a branch, since the next move takes it for fetched and leaves it.
pub fn keep_own_pin(session: &Session, tree: &Tree, git: &Git, record: &Record, pin: &str) -> Result<()> {
    if record.pin == pin || unpublished(git, pin, &[])?.is_empty() {
        return Ok(());
    }
    let branch = keep_on_branch(git, pin)?;
    session.report.warn(&format!(
        "{}: no remote is known to have the pin {}; push it, or nobody else can fetch it\n  it is kept on the branch \
         {branch}",
        tree.name,
        short(pin)
    ));
    Ok(())
}

fn keep_on_branch(git: &Git, commit: &str) -> Result<String> {
    let branch = format!("rockwright-saved-{}", short(commit));
    git.read(&["update-ref", &format!("refs/heads/{branch}"), commit])?;
    Ok(branch)
}

/// The commits up to `tip` that were not fetched, are no patch, and lead to none of `known`.
fn unpublished(git: &Git, tip: &str, known: &[&str]) -> Result<Vec<String>> {
    let pins = format!("--glob={PIN_REFS}");
    let mut args = vec!["log", "--ignore-missing", "--format=%ce %H %s", tip, "--not", "--remotes", &pins];
    // The edge of a shallow history was fetched, even if no reference says so.
    let shallow = fs::read_to_string(git.common_dir().join("shallow")).unwrap_or_default();
    args.extend(known.iter().copied().chain(shallow.lines().take(200)).filter(|id| !id.is_empty()));
    args.push("--");
    let log = git.read(&args)?;
    let commits = log.lines().filter_map(|line| line.split_once(' ')).filter(|(committer, _)| *committer != ROBOT.1);
    let commits = commits.filter_map(|(_, rest)| rest.split_once(' '));
    Ok(commits.map(|(id, subject)| format!("{} {subject}", short(id))).collect())
}

/// Puts everything on a new branch: HEAD, then what is staged, then the files as they are. Afterwards the index holds
/// every file, so that a hard reset removes the untracked ones too.
pub fn save(session: &Session, tree: &Tree, git: &Git, head: &str) -> Result<()> {
    // An index in the middle of a merge has no tree; the files with their conflict markers are saved all the same.
    let staged = git.ask(&["write-tree", "--missing-ok"])?;
    for batch in hidden_files(git)?.chunks(100) {
        // Git takes one of these at a time.
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            let paths = batch.iter().map(String::as_str);
            git.read(&["update-index", flag, "--"].into_iter().chain(paths).collect::<Vec<_>>())?;
        }
    }
    stage_all(git)?;
    let files = git.read(&["write-tree", "--missing-ok"])?;
    let mut saved = (head.to_owned(), git.read(&["rev-parse", &format!("{head}^{{tree}}")])?);
    for (state, message) in staged.into_iter().map(|id| (id, "Staged changes\n")).chain([(files, "Uncommitted work\n")])
    {
        if state != saved.1 {
            // Not as the robot, whose commits `local_commits` overlooks.
            let identity = git.setting("user.name=Rockwright").setting("user.email=saved@invalid");
            saved = (identity.read(&["commit-tree", "--no-gpg-sign", "-p", &saved.0, "-m", message, &state])?, state);
        }
    }
    let branch = keep_on_branch(git, &saved.0)?;
    let restore = process::shell_line(["git", "-C", &git.dir.to_string_lossy(), "checkout", &branch]);
    session
        .report
        .warn(&format!("{}: your work is saved on the branch {branch}\n  to get it back: {restore}", tree.name));
    Ok(())
}

pub fn stage_all(git: &Git) -> Result<()> {
    let is_sparse = git.admin_dir().join("info/sparse-checkout").exists();
    let git = git.setting("core.safecrlf=false");
    git.read(if is_sparse { &["add", "--all", "--sparse"] } else { &["add", "--all"] }).map(drop)
}
