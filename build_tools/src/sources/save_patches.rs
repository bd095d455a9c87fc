//! Turns the commits on top of a source's pin into that source's patches.

use anyhow::{Context, Result, ensure};

use super::edits::Edits;
use super::git::link::Link;
use super::git::record::Record;
use super::git::{Git, checkout, short};
use super::locate::Tree;
use super::patches::Series;
use super::session::Session;
use super::{FetchOptions, folder, locate, patches};
use crate::base::report::Report;
use crate::base::{files, names};
use crate::model::project::Project;
use crate::model::project::channels::Channel;

/// Without commit ids, counts or git's version, so that saving again changes only what has changed.
const FORMAT: [&str; 8] = [
    "format-patch",
    "--quiet",
    "--zero-commit",
    "--no-signature",
    "--no-numbered",
    "--no-cover-letter",
    "--suffix=.patch",
    "--abbrev=12",
];

/// Replaces the patches of the source `name`, and gives their paths from the project's root.
pub fn save_patches(
    project: &Project,
    channel: &Channel,
    name: &str,
    options: &FetchOptions,
    report: &dyn Report,
) -> Result<Vec<String>> {
    let session = Session { project, channel, options, report };
    let (tree, pin) = locate::checkout_named(&session, name)?;
    let (git, folder) = (Git::at(&tree.dir), patches::folder(&session, &tree.name));
    let workspace = folder::Workspace::acquire(&session, &tree)?;
    let head = if git.exists() { git.commit_of("HEAD")? } else { None };
    let head = head.with_context(|| format!("{name} has not been fetched; run `fetch`, then commit in its folder"))?;
    let mut record = Record::read(&git)?.unwrap_or_default();
    ensure!(
        record.patches == tree.patches.digest() || options.force,
        "the patches in {} are not the ones that were applied to {name}, so saving would lose changes to them\n  \
         pass --force to replace them all the same",
        session.shown(&folder)
    );

    // After a refused move the commits still stand on the earlier pin, unless the developer has rebased them.
    let rebased = git.is_ancestor(&pin.commit, &head)? && !git.is_ancestor(&pin.commit, &record.pin)?;
    let base = if rebased || record.pin.is_empty() { pin.commit.clone() } else { record.pin.clone() };
    let range = format!("{base}..{head}");
    let is_linear = git.is_ancestor(&base, &head)? && git.read(&["rev-list", "--merges", &range])?.is_empty();
    ensure!(
        is_linear,
        "HEAD of {name} is not a straight line of commits on its pin; `git rebase {}` there",
        short(&base)
    );

    if !options.force && !tree.patches.0.is_empty() {
        // `git submodule update` takes the patches' commits away without a word.
        let subjects = |range: &str| git.read(&["log", "--reverse", "--format=%s", range, "--"]);
        let (applied, kept) = (subjects(&format!("{}..{}", record.pin, record.head))?, subjects(&range)?);
        let lost: Vec<&str> = applied.lines().filter(|subject| kept.lines().all(|other| other != *subject)).collect();
        ensure!(
            lost.is_empty(),
            "saving would delete patches of {name} whose commits are no longer under its HEAD:{}\n  bring them back \
             with `git rebase {}` there, or pass --force if you dropped or renamed them",
            names::bullet_list(lost),
            short(&record.head)
        );
    }

    let written = workspace.dir.join("patches");
    let plain = git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    plain.read(&[&FORMAT[..], &["--output-directory", &written.to_string_lossy(), &range]].concat())?;
    let series = Series::in_folder(&session, &written)?;
    let link = Link { session: &session, task: name, git: git.env("GIT_ALLOW_PROTOCOL", "none"), partial: false };
    let replayed = series.commit_onto(&link, &base, &workspace.dir).context("the commits do not work as patches")?;
    let same = git.ask(&["diff-tree", "--quiet", &replayed, &head])?.is_some();
    ensure!(same, "as patches, the commits of {name} give other files; look for a diff inside a commit message");

    let mut paths = Vec::new();
    for patch in &series.0 {
        let path = folder.join(patch.path.rsplit('/').next().unwrap_or_default());
        files::write(&path, &patch.bytes)?;
        paths.push(session.shown(&path));
    }
    for old in tree.patches.0.iter().filter(|old| !paths.contains(&old.path)) {
        files::remove(&project.root.join(&old.path))?;
    }
    (record.pin, record.patches, record.head) = (base, series.digest(), head);
    record.write(&git)?;
    checkout::mark_patched(&session, &Tree { patches: series, ..tree }, &pin)?;
    let left = Edits::find(&git, &record, &pin.commit, &workspace.dir)?;
    if !left.is_empty() {
        report.warn(&format!("{name}: not committed, so in no patch:{}", left.listing()));
    }
    Ok(paths)
}
