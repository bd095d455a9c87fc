//! The `.pyc` files that an embedded Python writes into a prefix. They are never anybody's work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::base::tree;

const FOLDER: &str = "__pycache__";

/// Also true of the temporary name under which Python writes one.
pub fn is_cache(name: &str) -> bool {
    let (folder, file) = tree::split(name);
    tree::split(folder).1 == FOLDER && (file.ends_with(".pyc") || file.contains(".pyc."))
}

/// Such a file or its folder, which Python and people rewrite and delete at will.
pub fn is_disposable(name: &str) -> bool {
    is_cache(name) || tree::split(name).1 == FOLDER
}

/// Whether the entry `name` of `root` is a folder with nothing but such files.
pub fn is_cache_folder(root: &Path, name: &str) -> bool {
    let is_one = |entry: fs::DirEntry| is_cache(&format!("{name}/{}", tree::name_of(&entry.file_name())));
    tree::split(name).1 == FOLDER && fs::read_dir(tree::join(root, name)).is_ok_and(|it| it.flatten().all(is_one))
}

/// Deletes, as far as we may, what was compiled from `sources`, but for the names that `is_shipped` claims.
/// Python would take it for current if the next source had the same size and second.
pub fn forget<'a>(root: &Path, sources: impl Iterator<Item = &'a str>, is_shipped: &dyn Fn(&str) -> bool) {
    let mut modules: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (folder, module) in sources.filter_map(|name| name.strip_suffix(".py")).map(tree::split) {
        modules.entry(folder).or_default().insert(module);
    }
    for (folder, modules) in modules {
        let cache = if folder.is_empty() { FOLDER.to_owned() } else { format!("{folder}/{FOLDER}") };
        let path = tree::join(root, &cache);
        for entry in fs::read_dir(&path).into_iter().flatten().flatten().filter(|_| !path.is_symlink()) {
            let file = tree::name_of(&entry.file_name());
            let name = format!("{cache}/{file}");
            if is_cache(&name) && !is_shipped(&name) && modules.contains(file.split('.').next().unwrap_or_default()) {
                let _ = fs::remove_file(entry.path());
            }
        }
        if !is_shipped(&cache) {
            let _ = fs::remove_dir(path);
        }
    }
}
