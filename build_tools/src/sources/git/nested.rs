//! What a move of a checkout means for the checkouts of its own submodules.

use std::path::Path;

use anyhow::{Result, ensure};

use super::record::Record;
use super::{Git, short};
use crate::sources::edits::Edits;
use crate::sources::locate;
use crate::sources::locate::Tree;
use crate::sources::patches::Series;
use crate::sources::session::Session;

/// Fails, before anything has moved, if going from `head` to `target` would move or drop a submodule that holds work.
/// Gives the checkouts that `target` drops, which git would leave behind as untracked folders.
pub fn check_move(session: &Session, tree: &Tree, head: &str, target: &str, scratch: &Path) -> Result<Vec<Tree>> {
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
