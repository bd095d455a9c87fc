//! Names the files in `patches/` that no source takes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::locate::Tree;
use super::patches;
use super::session::Session;
use crate::base::names;

/// `trees` are those that this command fetches.
pub fn warn(session: &Session, trees: &[Tree]) -> Result<()> {
    let Session { project, channel, options, report } = session;
    let top = project.root.join("patches");
    if !options.apply_patches || !top.is_dir() {
        return Ok(());
    }
    let mut read: HashSet<PathBuf> = trees.iter().flat_map(|tree| patches::folders(session, &tree.name)).collect();
    for other in project.channels.all()? {
        let folders = other.sources.keys().flat_map(|name| other.patch_folders(None, other.holder_of(name)));
        read.extend(folders.map(|folder| top.join(folder)));
    }
    let tags: HashSet<&Path> = read.iter().filter_map(|dir| dir.parent()).collect();
    // One of TheRock's many submodules, or a set for --patch-tag. A source that is left unpatched suggests a typo.
    let is_for_another_run = |dir: &Path| {
        let is_unpatched = trees.iter().any(|tree| dir.ends_with(&tree.name) && tree.patches.0.is_empty());
        let is_known = channel.sources.keys().any(|name| dir.ends_with(channel.holder_of(name)));
        let has_other_tag = dir.parent().is_some_and(|tag| tag.parent() == Some(&top) && !tags.contains(tag));
        !is_unpatched && (project.is_therock() || is_known && has_other_tag)
    };
    let walk = walkdir::WalkDir::new(&top).follow_links(true).sort_by_file_name().into_iter();
    let files = walk.filter_entry(|entry| !is_aside(&entry.file_name().to_string_lossy())).flatten();
    let unused = files.filter(|entry| !entry.file_type().is_dir()).filter_map(|entry| {
        let dir = entry.path().parent()?;
        let why = match patches::is_patch(entry.path()) {
            false => "its name does not end in .patch".to_owned(),
            true if read.contains(dir) || is_for_another_run(dir) => return None,
            true => right_place(session, entry.path().strip_prefix(&top).ok()?),
        };
        Some(format!("{}: {why}", session.shown(entry.path())))
    });
    let unused = Vec::from_iter(unused);
    if !unused.is_empty() {
        report
            .warn(&format!("these files are not applied; rename, move or remove them:{}", names::bullet_list(unused)));
    }
    Ok(())
}

/// Nobody expects these to be applied.
fn is_aside(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [".", "readme", "license"].iter().any(|start| name.starts_with(start))
        || ["~", ".md"].iter().any(|end| name.ends_with(end))
}

/// Where the patches of the source that `path` seems to mean are looked for.
fn right_place(session: &Session, path: &Path) -> String {
    let known = Vec::from_iter(session.channel.sources.keys().map(String::as_str));
    let guesses = path.iter().filter_map(|part| names::nearest(&part.to_string_lossy(), &known));
    match guesses.filter(|guess| guess.1 > 0.8).max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((name, _)) => {
            let folder = patches::folders(session, session.channel.holder_of(name)).swap_remove(0);
            format!("the patches of {name} belong in {}", session.shown(&folder))
        }
        None => "its folder is named after no source of features/sources.toml".to_owned(),
    }
}
