//! Which libraries a tree holds, and which it leaves to the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::tree::Entry;
use super::version::Version;
use super::{elf, tree};

/// Version names that stand for a feature, with the release that brought it.
const GLIBC_FEATURES: [(&str, &str); 1] = [("ABI_DT_RELR", "2.36")];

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

/// What some files of a tree leave to the machine.
#[derive(Default)]
pub(crate) struct HostNeeds {
    /// Each library, with the symbol versions that it must define.
    pub required: BTreeMap<String, BTreeSet<String>>,
    /// Those that only a Python variant needs.
    pub optional: BTreeSet<String>,
}

impl HostNeeds {
    /// Of the loadable files `names`, which `read` opens, in a tree whose names `holds` knows.
    pub fn of<'a>(
        names: impl Iterator<Item = &'a String>,
        read: &mut dyn FnMut(&str) -> Result<Option<elf::Needs>>,
        holds: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut all = HostNeeds::default();
        for name in names {
            let Some(needs) = read(name)?.filter(elf::Needs::is_native) else { continue };
            let folders = Vec::from_iter(needs.dynamic.runpath.iter().filter_map(|dir| runpath_folder(name, dir)));
            let is_reached =
                |library: &str| folders.iter().any(|dir| holds(format!("{dir}/{library}").trim_matches('/')));
            for library in needs.dynamic.needed.iter().filter(|library| !is_reached(library)) {
                if has_fallback(name, library, holds) {
                    all.optional.insert(library.clone());
                } else {
                    let versions = needs.versions.iter().filter(|it| it.0 == *library).map(|it| it.1.clone());
                    all.required.entry(library.clone()).or_default().extend(versions);
                }
            }
        }
        Ok(all)
    }

    /// The highest version of a `family` such as `GLIBCXX`.
    pub fn highest(&self, family: &str) -> Option<Version> {
        let versions = self.required.values().flatten().filter_map(|name| symbol_version(name, family));
        versions.max_by(|a, b| a.parts().cmp(b.parts()))
    }
}

/// The number in a symbol version of `family`, such as `GLIBC_2.34`.
pub(crate) fn symbol_version(name: &str, family: &str) -> Option<Version> {
    let number = name.strip_prefix(family)?.strip_prefix('_')?;
    Version::parse(GLIBC_FEATURES.iter().find(|(feature, _)| *feature == number).map_or(number, |(_, release)| release))
}
