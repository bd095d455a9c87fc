//! The files of a prefix that hold its path. A state has their digests as they are on disk, and what undoes the rewriting.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::content::{self, Found};
use super::home::Home;
use super::state::{Entries, State};
use crate::base::report::Report;
use crate::base::tree::rewriting::{self, Holder, Holders};
use crate::base::tree::{self, Entry};
use crate::base::{archive, files, names, os};

/// Those of `entries`, which lie in `root`, that hold a placeholder.
pub fn find(root: &Path, entries: &Entries) -> Result<Holders> {
    let files = entries.par_iter().filter(|(_, entry)| matches!(entry, Entry::File(_)));
    let find = |name: &String| Ok(Holder::find(&tree::join(root, name))?.map(|(holder, _)| (name.clone(), holder)));
    files.filter_map(|(name, _)| find(name).transpose()).collect()
}

/// Each artifact with a path that its files are written for, and that does not lead to the prefix.
pub fn moved<'a>(home: &Home, state: &'a State) -> BTreeSet<(String, &'a str)> {
    let places = state.parts().flat_map(|(artifact, part)| {
        part.rewritten.values().filter_map(|it| Some((artifact.label(), it.written_for.as_deref()?)))
    });
    let mut places = BTreeSet::from_iter(places);
    places.retain(|(_, place)| !leads_to(place, home));
    places
}

fn leads_to(place: &str, home: &Home) -> bool {
    tree::path_of(place).canonicalize().is_ok_and(|real| home.root.canonicalize().is_ok_and(|root| root == real))
}

/// The path that the files of `state` are written for if it still leads to the prefix, and else the prefix's own.
pub fn place(home: &Home, state: &State) -> String {
    let mut places =
        state.parts().flat_map(|(_, part)| part.rewritten.values()).filter_map(|it| it.written_for.clone());
    places.next().filter(|place| leads_to(place, home)).unwrap_or_else(|| tree::name_of(home.root.as_os_str()))
}

/// Puts into the tree `staged` each file of `state` that is not written for `place`, rewritten from its copy there or
/// from the installed one. Tells whether none was left because it is modified or gone.
pub fn stage(home: &Home, state: &mut State, staged: &str, place: &str, report: &dyn Report) -> Result<bool> {
    let (mut left, mut written, mut first_names) = (BTreeSet::new(), Holders::new(), HashMap::new());
    for part in state.artifacts.iter_mut().flat_map(|it| &mut it.parts) {
        for (name, holder) in part.rewritten.iter_mut().filter(|(_, it)| it.written_for.as_deref() != Some(place)) {
            let Some(entry @ Entry::File(file)) = part.entries.get(name) else { continue };
            let target = home.path(&format!("{staged}/{name}"));
            let source = if target.is_file() { target.clone() } else { home.path(name) };
            let is_intact = source == target || content::read(&source)?.is(entry);
            let rewritten = if is_intact { holder.rewrite(name, &files::read(&source)?, place)? } else { None };
            let Some(bytes) = rewritten else {
                left.insert(name.clone());
                continue;
            };
            let id = os::file_id(&source.metadata()?).map(|id| (id, holder.original.clone()));
            rewriting::replace(&target, &bytes, file.executable)?;
            if let Some(first) =
                id.map(|id| first_names.entry(id).or_insert(target.clone())).filter(|it| **it != target)
            {
                files::remove(&target)?;
                content::link_or_copy(first, &target)?;
            }
            if let Found::Entry(entry) = content::read(&target)? {
                Arc::make_mut(&mut part.entries).insert(name.clone(), entry);
            }
            written.insert(name.clone(), holder.clone());
        }
    }
    rewriting::unquoted(place, &written).inspect(|warning| report.warn(warning));
    if !left.is_empty() {
        report.warn(&format!(
            "not rewritten for {place}, because they are modified or gone:{}",
            names::bullet_list(&left)
        ));
    }
    Ok(left.is_empty())
}

/// Makes the freshly unpacked file at `path` what `holder` describes, if it is the same file.
pub fn redo(name: &str, path: &Path, holder: &Holder) -> Result<()> {
    if let Some(place) = &holder.written_for
        && path.symlink_metadata().is_ok_and(|it| it.is_file())
        && let Some(bytes) = holder.clone().rewrite(name, &files::read(path)?, place)?
    {
        // Writing through the old name keeps its hardlinks.
        std::fs::write(path, bytes).map_err(|error| archive::write_error(format_args!("`{name}`"), error))?;
    }
    Ok(())
}

/// Lets `state` use each file of `present` that differs from its own only in the path that it is written for.
pub fn adopt(state: &mut State, present: &State) -> Result<()> {
    let owned = present.owned()?;
    for part in state.artifacts.iter_mut().flat_map(|it| &mut it.parts) {
        for (name, holder) in &mut part.rewritten {
            if let Some(now) = owned.get(name.as_str())
                && let Some(theirs) = now.part.rewritten.get(name).filter(|it| it.original == holder.original)
                && let (Some(Entry::File(ours)), Entry::File(file)) = (part.entries.get(name), now.entry)
                && ours.executable == file.executable
            {
                *holder = theirs.clone();
                Arc::make_mut(&mut part.entries).insert(name.clone(), now.entry.clone());
            }
        }
    }
    Ok(())
}
