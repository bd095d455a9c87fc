//! The build folder of a project that builds inside its source. Each unit has a copy of the view to itself.

use std::path::Path;

use anyhow::{Context, Result};

use super::Source;
use crate::base::hash::Digest;
use crate::base::tree::{self, Entry, Folder, Rules, Times, Transfer};

/// Fills the empty `folder`.
pub fn lay(source: &Source, folder: &Path) -> Result<()> {
    let (view, mut copy) = (source.view(), Folder::scan(folder, Rules::Exact, None)?);
    copy.sync(source.snapshot()?, &|name, _| tree::join(&view, name), Transfer::Copy(Times::Original))
}

/// The first of `names` that a build has rewritten since it was copied from the source `earlier`.
pub fn rewritten<'n>(source: &Source, earlier: Digest, folder: &Path, names: &'n [String]) -> Option<&'n String> {
    let earlier = names.first().and_then(|_| source.remembered(&earlier.to_string()));
    names.iter().find(|name| match earlier.as_ref().and_then(|it| it.entries.get(*name)) {
        Some(Entry::File(file)) => Digest::of_file(&tree::join(folder, name)).ok() != Some(file.digest),
        _ => true,
    })
}

/// Gives the files `names` their new content, and a new time stamp.
pub fn update(source: &Source, folder: &Path, names: &[String]) -> Result<()> {
    names.iter().try_for_each(|name| {
        let to = tree::join(folder, name);
        crate::base::files::remove(&to)?;
        let copied = std::fs::copy(tree::join(&source.view(), name), &to);
        copied.map(drop).with_context(|| format!("cannot write {}", to.display()))
    })
}
