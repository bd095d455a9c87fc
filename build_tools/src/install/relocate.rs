//! `relocate`: writes a tree's present path into the files that hold its prefix.

use std::path::Path;

use anyhow::{Result, ensure};

use super::change::Change;
use super::content::{self, Found};
use super::home::Home;
use super::{restore, rewritten};
use crate::base::report::Report;
use crate::base::tree::rewriting::{self, Holder, LIST_FORMAT, LISTS, List};
use crate::base::tree::{self, Entry};
use crate::base::{files, names};

/// For an installed prefix, a `dist` that was moved or copied, or unpacked archives. Gives the number of files written.
pub fn relocate(dir: &Path, report: &dyn Report) -> Result<usize> {
    let root = files::user_path(dir)?;
    ensure!(root.is_dir(), "{} is no folder; name the top of the tree at its new place", root.display());
    let place = tree::name_of(root.as_os_str());
    if !super::is_prefix(&root) {
        return in_plain_tree(&root, &place, report);
    }
    let home = Home::to_change(&root, report)?;
    let old = home.state()?;
    let mut new = old.clone();
    let is_whole = rewritten::stage(&home, &mut new, restore::STAGED, &place, report)?;
    let tally = Change { home: &home, old: &old, new, staged: restore::STAGED, force: false }.apply(report)?;
    ensure!(is_whole, "some files still name the old prefix; `verify --repair` saves and replaces them");
    Ok(tally.written)
}

/// Each file is replaced by a rename, and a second run completes one that was killed.
fn in_plain_tree(root: &Path, place: &str, report: &dyn Report) -> Result<usize> {
    let dir = root.join(LISTS);
    if !dir.exists() {
        let files = placeholders(root)?;
        if files.is_empty() {
            return Ok(0);
        }
        let is_top = ["bin", "sbin", "lib", "lib64", "libexec", "share", "include", "etc"]
            .iter()
            .any(|it| root.join(it).is_dir());
        ensure!(is_top, "{place} is not the top of a tree; name the folder that holds bin, lib or share");
        files::write_record(&dir.join("_unpacked.json"), LIST_FORMAT, &List { files })?;
    }
    let (mut lists, mut changes, mut modified) = (Vec::new(), Vec::new(), Vec::new());
    let paths = std::fs::read_dir(&dir)?.flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "json")) {
        let mut list: List =
            files::read_vital_record(&path, LIST_FORMAT, "copy or unpack the tree again")?.unwrap_or_default();
        for (name, holder) in &mut list.files {
            let is_inside = files::is_inner_path(&tree::path_of(name))
                && !tree::parents(name).any(|folder| tree::join(root, folder).is_symlink());
            ensure!(
                is_inside,
                "{} names {name:?}, which is outside the tree; copy or unpack the tree again",
                path.display()
            );
            let Found::Entry(Entry::File(file)) = content::read(&tree::join(root, name))? else { continue };
            let before = files::read(&tree::join(root, name))?;
            match holder.rewrite(name, &before, place)? {
                Some(after) => {
                    changes.extend((after != before).then(|| (tree::join(root, name), after, file.executable)))
                }
                None => modified.push(name.clone()),
            }
        }
        rewriting::unquoted(place, &list.files).inspect(|warning| report.warn(warning));
        lists.push((path, list));
    }
    changes.iter().try_for_each(|(path, bytes, executable)| rewriting::replace(path, bytes, *executable))?;
    lists.iter().try_for_each(|(path, list)| files::write_record(path, LIST_FORMAT, list))?;
    let list = names::bullet_list(&modified);
    ensure!(modified.is_empty(), "these files were modified, so correct the prefix in them yourself:{list}");
    Ok(changes.len())
}

fn placeholders(root: &Path) -> Result<rewriting::Holders> {
    let mut holders = rewriting::Holders::new();
    for entry in walkdir::WalkDir::new(root) {
        let entry = entry?;
        if entry.file_type().is_file()
            && let Some((holder, _)) = Holder::find(entry.path())?
        {
            holders.insert(tree::name_of(entry.path().strip_prefix(root)?.as_os_str()), holder);
        }
    }
    Ok(holders)
}
