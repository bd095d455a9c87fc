//! Which libraries a tree holds, and which it leaves to the machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tree::{Entry, Snapshot};
use super::{elf, tree};

/// The folders of `prefix` in which libraries may lie.
pub fn library_dirs(prefix: &Path) -> [PathBuf; 3] {
    [prefix.join(format!("lib/{}-linux-gnu", std::env::consts::ARCH)), prefix.join("lib64"), prefix.join("lib")]
}

pub fn is_library(name: &str) -> bool {
    let file = tree::split(name).1;
    file.ends_with(".so") || file.contains(".so.") || file.ends_with(".dll")
}

/// Whether the loader may be given this entry, which saves opening all the others.
pub fn is_loadable(name: &str, entry: &Entry) -> bool {
    matches!(entry, Entry::File(file) if file.executable || is_library(name))
}

/// The folder of the tree that `dir`, from the RUNPATH of the file `name`, stands for.
pub fn runpath_folder(name: &str, dir: &str) -> Option<String> {
    let rest = dir.strip_prefix("$ORIGIN").or(dir.strip_prefix("${ORIGIN}"))?;
    tree::normalize(&[tree::split(name).0, rest].concat())
}

/// Whether the tree can do without `library` for its file `name`: it is the libpython of a Python variant, and the
/// variant `pynone` of the same file is there to fall back on.
pub fn has_fallback(name: &str, library: &str, holds: &dyn Fn(&str) -> bool) -> bool {
    let Some((variant, _)) = library.strip_prefix("libpython").and_then(|rest| rest.split_once(".so")) else {
        return false;
    };
    let twin = name.replace(&format!("py{variant}"), "pynone");
    twin != name && holds(&twin)
}

/// What the files `names` of a stage need and do not reach in the tree, whose names `holds` knows.
pub(crate) fn needed_from_host(
    root: &Path,
    stage: &Snapshot,
    names: &[String],
    holds: &dyn Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let mut needed = BTreeSet::new();
    for name in names.iter().filter(|name| stage.entries.get(*name).is_some_and(|it| is_loadable(name, it))) {
        let Some(needs) = elf::needs(&tree::join(root, name))?.filter(elf::Needs::is_native) else { continue };
        let folders: Vec<String> = needs.dynamic.runpath.iter().filter_map(|dir| runpath_folder(name, dir)).collect();
        let is_reached = |library: &str| folders.iter().any(|dir| holds(format!("{dir}/{library}").trim_matches('/')));
        let libraries = needs.dynamic.needed.into_iter();
        needed.extend(libraries.filter(|library| !is_reached(library) && !has_fallback(name, library, holds)));
    }
    Ok(needed.into_iter().collect())
}
