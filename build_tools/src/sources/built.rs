//! What a source's folder really holds, whatever its pin says.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::git::checkout;
use super::git::record::Record;
use super::locate::{Tree, Upstream};
use super::{Git, tarball};
use crate::base::hash::{Digest, Hasher};
use crate::base::tree::Fingerprint;
use crate::base::{files, tree};

const FORMAT: u32 = 1;

/// The commit, and whether the files differ from it or from the unpacked tarball. `None` where nothing tells.
pub(crate) type Revision = (Option<String>, Option<bool>);

/// The digest of the patches that the last fetch applied, if there was one. Empty if HEAD has left them behind.
pub(super) fn applied_patches(tree: &Tree) -> Result<Option<String>> {
    match tree.upstream {
        Upstream::Git(_) if checkout::lacks_patches(&tree.dir)? => Ok(Some(String::new())),
        Upstream::Git(_) => Ok(Record::read(&Git::at(&tree.dir))?.map(|record| record.patches)),
        Upstream::Tarball(_) => tarball::applied_patches(tree),
    }
}

/// An unpacked tarball belongs to none, even if it lies in one.
fn checkout_around(folder: &Path) -> Option<Git> {
    let is_tarball = tarball::is_unpacked(folder) && !Git::at(folder).exists();
    folder.ancestors().map(Git::at).find(Git::exists).filter(|_| !is_tarball)
}

/// Whether `folder` lies in a checkout that we fetched, and that is on another commit or branch now.
pub(crate) fn has_moved(folder: &Path) -> Result<bool> {
    checkout_around(folder).map_or(Ok(false), |git| checkout::head_was_moved(&git.dir))
}

/// The names below `folder` of the files and whole folders that git ignores. None where git cannot tell.
pub(crate) fn ignored(folder: &Path) -> Vec<String> {
    listed(folder, &["--others", "--ignored", "--exclude-standard", "--directory"])
}

/// The same for the files that git tracks.
pub(crate) fn tracked(folder: &Path) -> Vec<String> {
    listed(folder, &["--cached", "--recurse-submodules"])
}

fn listed(folder: &Path, which: &[&str]) -> Vec<String> {
    let ask = || {
        let folder = dunce::canonicalize(folder).ok()?;
        let git = checkout_around(&folder)?;
        git.ask(&[&["-C", folder.to_str()?, "ls-files", "-z"], which].concat()).ok()?
    };
    let listing = ask().unwrap_or_default();
    listing.split('\0').filter_map(tree::normalize).filter(|name| !name.is_empty()).collect()
}

/// Finding it out reads every file, so the answer for `build` is kept while the `content` and HEAD stay the same.
/// What lies in `build_dir` is no edit.
pub(crate) fn revision(
    folder: &Path,
    build: &str,
    content: Digest,
    build_dir: &Path,
    content_now: impl Fn() -> Result<Digest>,
) -> Result<Revision> {
    let folder = &dunce::canonicalize(folder)?;
    let git = checkout_around(folder);
    if git.is_none() && !tarball::is_unpacked(folder) {
        return Ok((None, None));
    }
    let memo = &files::cache_dir()?.join("revisions").join(Digest::of(format!("{build} {}", folder.display())).short());
    let mut key = Hasher::default();
    key.update(content.as_bytes());
    key.field(git.as_ref().map_or_else(|| tarball::stamp_text(folder), signs_of_head));
    let key = key.finish();
    if let Some((_, known)) = files::read_packed::<(Digest, Revision)>(memo, FORMAT)?.filter(|it| it.0 == key) {
        return Ok(known);
    }
    let found = match &git {
        // Git may be absent, or distrust the folder's owner.
        Some(git) => of_checkout(git, folder, build_dir).ok(),
        None => tarball::is_edited(folder).ok().map(|dirty| (None, Some(dirty))),
    };
    if found.is_some() && content_now().ok() != Some(content) {
        // The answer is about other files than were built.
        return Ok(found.map(|(commit, dirty)| (commit, dirty.map(|_| true))).unwrap_or_default());
    }
    // A cache may be only for reading.
    found.iter().for_each(|found| drop(files::write_packed(memo, FORMAT, &(key, found))));
    Ok(found.unwrap_or_default())
}

/// Changes whenever HEAD does, and needs no child process.
fn signs_of_head(git: &Git) -> Vec<u8> {
    let text = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let (head, common) = (text(&git.admin_dir().join("HEAD")), git.common_dir());
    let branch = head.trim().strip_prefix("ref: ").map(|name| text(&common.join(name)));
    let tables = [common.join("packed-refs"), common.join("reftable"), git.admin_dir().join("reftable")];
    serde_json::to_vec(&(head, branch, tables.map(|path| Fingerprint::of_path(&path)))).unwrap_or_default()
}

fn of_checkout(git: &Git, folder: &Path, build_dir: &Path) -> Result<Revision> {
    let spec = |magic: &str, path: &Path| {
        path.strip_prefix(&git.dir).map(|below| format!(":({magic}){}", Path::new(".").join(below).display()))
    };
    let inside = spec("literal", folder)?;
    let is_tracked = !git.read(&["ls-files", "--", &inside])?.is_empty();
    let Some(commit) = git.commit_of("HEAD")?.filter(|_| is_tracked) else { return Ok((None, None)) };
    let outside = spec("literal,exclude", build_dir).ok().filter(|_| build_dir.starts_with(folder));
    let mut status =
        vec!["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none", "--", &inside];
    status.extend(outside.as_deref());
    Ok((Some(commit), Some(!git.env("GIT_OPTIONAL_LOCKS", "0").read(&status)?.is_empty())))
}
