//! Gives each ELF file a RUNPATH that reaches its libraries from `$ORIGIN`, and finds those that nothing provides.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::{PREFIX, Tree};
use crate::base::elf::Dynamic;
use crate::base::tree::Entry;
use crate::base::{elf, tree};

const OF_GLIBC: [&str; 9] =
    ["libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libutil", "libresolv", "libanl"];
const OF_COMPILERS: [&str; 10] = [
    "libstdc++",
    "libgcc_s",
    "libatomic",
    "libgomp",
    "libc++",
    "libc++abi",
    "libasan",
    "libubsan",
    "libtsan",
    "liblsan",
];

fn stem(soname: &str) -> &str {
    soname.split(".so").next().unwrap_or(soname)
}

pub(crate) fn is_of_glibc(soname: &str) -> bool {
    OF_GLIBC.contains(&stem(soname)) || soname.starts_with("ld-linux") || stem(soname) == "ld64"
}

/// Whether every host has the library `soname`, so that no recipe need declare it.
pub fn is_system_library(soname: &str) -> bool {
    is_of_glibc(soname) || OF_COMPILERS.contains(&stem(soname))
}

pub(super) fn set_runpaths(tree: &mut Tree) -> Result<()> {
    let snapshot = tree.snapshot.clone();
    let mut names_by_file: IndexMap<&String, Vec<&str>> = IndexMap::new();
    for (name, file) in snapshot.files() {
        names_by_file.entry(file.first_name.as_ref().unwrap_or(name)).or_default().push(name);
    }
    let mut homes: HashMap<&str, &str> = HashMap::new();
    for (name, entry) in snapshot.entries.iter().chain(&tree.around.deps.snapshot.entries) {
        let (folder, file_name) = tree::split(name);
        if *entry != Entry::Folder && file_name.contains(".so") {
            homes.entry(file_name).or_insert(folder);
        }
    }
    for (first, names) in names_by_file {
        let path = tree.path(first);
        let Some(dynamic) = elf::read(&path)? else { continue };
        let mut dirs = library_dirs(tree, first, &dynamic, &homes);
        if dirs.is_empty() && dynamic.runpath.is_empty() {
            continue;
        }
        let folders: IndexSet<&str> = names.iter().map(|name| tree::split(name).0).collect();
        let mut runpath = ways(&folders, &dirs);
        // A program may load more of the tree's libraries while it runs. That alone is no reason to need patchelf.
        if !tree::split(first).1.contains(".so") && folders.len() == 1 {
            dirs.insert("lib".to_owned());
            if dynamic.has_room_for(&ways(&folders, &dirs)) || !dynamic.has_room_for(&runpath) {
                runpath = ways(&folders, &dirs);
            }
        }
        super::make_writable(&path)?;
        elf::set_runpath_with(&path, &dynamic, &runpath, tree.build.patchelf)?;
    }
    Ok(())
}

/// A RUNPATH that reaches each of `dirs` from each of `folders`.
fn ways(folders: &IndexSet<&str>, dirs: &IndexSet<String>) -> Vec<String> {
    let pairs = dirs.iter().flat_map(|dir| folders.iter().map(move |folder| tree::relative(folder, dir)));
    let mut runpath: IndexSet<String> =
        pairs.map(|way| format!("$ORIGIN/{way}").trim_end_matches('/').to_owned()).collect();
    runpath.extend(runpath.is_empty().then(|| "$ORIGIN".to_owned()));
    Vec::from_iter(runpath)
}

/// The folders of the finished tree in which `name` must look for libraries.
fn library_dirs(tree: &mut Tree, name: &str, dynamic: &Dynamic, homes: &HashMap<&str, &str>) -> IndexSet<String> {
    let around = tree.around;
    let holds =
        |path: &str| tree.snapshot.entries.contains_key(path) || around.deps.snapshot.entries.contains_key(path);
    let mut asked_for = Vec::new();
    for dir in &dynamic.runpath {
        let own = dir.strip_prefix("$ORIGIN").or(dir.strip_prefix("${ORIGIN}"));
        let meant =
            own.map_or_else(|| tree.name_meant_by(dir), |rest| tree::normalize(&[tree::split(name).0, rest].concat()));
        let is_ours = dir.starts_with(&format!("{PREFIX}/____")) || tree::path_of(dir).starts_with(tree.build.work);
        // Another component may fill a folder that is not there yet, as with plugins.
        let may_come = !is_ours && tree.build.recipe.import.is_none();
        match meant {
            Some(meant) if may_come || holds(&meant) => asked_for.push(meant),
            _ if is_ours => {}
            _ => {
                tree.warnings.push(format!("{name}: {dir} is dropped from its RUNPATH, because it is outside the tree"))
            }
        }
    }
    let mut dirs = IndexSet::new();
    for needed in &dynamic.needed {
        let mut searched = around.library_dirs.iter().chain(&asked_for);
        if let Some(dir) = searched.find(|dir| holds(&format!("{dir}/{needed}"))) {
            dirs.insert(dir.clone());
        } else if !is_system_library(needed) && !around.host_libraries.contains(needed) {
            match homes.get(needed.as_str()) {
                Some(dir) => drop(dirs.insert((*dir).to_owned())),
                None => tree.faults.push(format!(
                    "{name} needs {needed}, which neither the tree nor a declared host library provides; add its \
                     component to `artifact_deps`, or \"{}\" to the recipe's `host`",
                    crate::host::requirements::name_for(needed)
                )),
            }
        }
    }
    dirs.extend(asked_for);
    dirs
}
