//! A developer's work in a source: finding it, refusing to overwrite it, and saving it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::git::{Git, ROBOT, short};
use super::locate::Tree;
use super::record::Record;
use super::session::Session;
use super::transfer::PIN_REFS;
use crate::{names, process};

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
        if let Some(target) = record.interrupted_move() {
            // A file that is gone, still empty or already the target's is our own half-done work.
            let from_target = differences(&git.with_index_of(target, scratch)?)?.into_iter();
            let foreign: HashSet<String> =
                from_target.filter(|(code, _)| !code.ends_with(' ')).map(|(_, path)| path).collect();
            let has_content = |path: &str| fs::symlink_metadata(git.dir.join(path)).is_ok_and(|file| file.len() > 0);
            paths.retain(|(_, path)| foreign.contains(path) && has_content(path));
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

/// Git's two-letter status and the path of everything that differs from HEAD.
fn differences(git: &Git) -> Result<Vec<(String, String)>> {
    let status = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"];
    let listing = git.env("GIT_OPTIONAL_LOCKS", "0").read(&status)?;
    let entries =
        listing.split('\0').filter_map(|entry| Some((entry.get(..2)?.to_owned(), entry.get(3..)?.to_owned())));
    Ok(entries.collect())
}

/// The commits up to HEAD that came neither from a remote nor from a patch.
pub fn local_commits(git: &Git, record: &Record, pin: &str) -> Result<Vec<String>> {
    let pins = format!("--glob={PIN_REFS}");
    let mut args = vec!["log", "--ignore-missing", "--format=%ce %H %s", "HEAD", "--not", "--remotes", &pins, pin];
    // The edge of a shallow history was fetched, even if no reference says so.
    let shallow = fs::read_to_string(git.common_dir().join("shallow")).unwrap_or_default();
    args.extend(
        [record.pin.as_str(), &record.head].into_iter().chain(shallow.lines().take(200)).filter(|id| !id.is_empty()),
    );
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
    stage_all(git)?;
    let files = git.read(&["write-tree", "--missing-ok"])?;
    let mut saved = (head.to_owned(), git.read(&["rev-parse", &format!("{head}^{{tree}}")])?);
    for (state, message) in staged.into_iter().map(|id| (id, "Staged changes\n")).chain([(files, "Uncommitted work\n")])
    {
        if state != saved.1 {
            // Not as the robot, whose commits `local_commits` overlooks.
            let identity =
                git.setting("user.name=Rockwright".to_owned()).setting("user.email=saved@invalid".to_owned());
            saved = (identity.read(&["commit-tree", "--no-gpg-sign", "-p", &saved.0, "-m", message, &state])?, state);
        }
    }
    let branch = format!("rockwright-saved-{}", short(&saved.0));
    git.read(&["update-ref", &format!("refs/heads/{branch}"), &saved.0])?;
    let restore = process::shell_line(["git", "-C", &git.dir.to_string_lossy(), "checkout", &branch]);
    session
        .report
        .warn(&format!("{}: your work is saved on the branch {branch}\n  to get it back: {restore}", tree.name));
    Ok(())
}

pub fn stage_all(git: &Git) -> Result<()> {
    let is_sparse = git.admin_dir().join("info/sparse-checkout").exists();
    let git = git.setting("core.safecrlf=false".to_owned());
    git.read(if is_sparse { &["add", "--all", "--sparse"] } else { &["add", "--all"] }).map(drop)
}
