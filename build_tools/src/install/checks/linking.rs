//! Follows the dynamic loader through a tree without running anything, to find what it would miss.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::glibc::{self, Glibc};
use crate::base::elf::Needs;
use crate::base::{elf, libraries, tree};
use crate::install::state::{Kind, Owned};

pub struct Unresolved {
    pub file: String,
    pub artifact: String,
    pub library: String,
    /// With the library that was found and lacks it.
    pub version: Option<(String, PathBuf)>,
    /// The tree works without this file.
    pub has_fallback: bool,
}

pub struct Linking {
    pub unresolved: Vec<Unresolved>,
    /// Libraries on `LD_LIBRARY_PATH` that are loaded instead of the tree's.
    pub shadows: BTreeSet<PathBuf>,
    pub glibc: Option<Glibc>,
}

/// Whether `LD_LIBRARY_PATH` wins over a RUNPATH, as it does for the loader. It is no reason to refuse an install.
#[derive(Clone, Copy, PartialEq)]
pub enum Shadows {
    Counted,
    Ignored,
}

/// Where the machine keeps libraries.
pub struct Machine {
    /// `LD_LIBRARY_PATH`.
    asked: Vec<PathBuf>,
    usual: Vec<PathBuf>,
    /// The versions that each candidate defines; `None` if it is no library for this processor.
    seen: HashMap<PathBuf, Option<Vec<String>>>,
}

impl Unresolved {
    /// What is lacking, wherever the files lie.
    pub fn key(&self) -> (&str, &str, Option<&str>) {
        (&self.file, &self.library, self.version.as_ref().map(|(version, _)| version.as_str()))
    }
}

impl std::fmt::Display for Unresolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.version {
            Some((version, found)) => write!(f, "needs {version} of {}, which {} lacks", self.library, found.display()),
            None => write!(f, "needs {}, which is neither within its reach nor on this machine", self.library),
        }
    }
}

impl Machine {
    pub fn new() -> Machine {
        let variable = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let asked = std::env::split_paths(&variable).filter(|dir| dir.is_absolute()).collect();
        let mut usual = Vec::new();
        configured_dirs(Path::new("/etc/ld.so.conf"), 0, &mut usual);
        usual.extend(["/", "/usr"].into_iter().flat_map(|top| crate::base::libraries::library_dirs(Path::new(top))));
        Machine { asked, usual, seen: HashMap::new() }
    }

    pub fn has(&mut self, library: &str) -> bool {
        let candidates = self.asked.iter().chain(&self.usual).map(|dir| dir.join(library)).collect();
        self.find(candidates).is_some()
    }

    /// The first of `candidates` that can be loaded, with the versions that it defines.
    fn find(&mut self, candidates: Vec<PathBuf>) -> Option<(PathBuf, Vec<String>)> {
        candidates.into_iter().find_map(|path| {
            let read =
                || Some(elf::needs(path.is_file().then_some(&path)?).ok()?.filter(Needs::is_native)?.dynamic.versions);
            let versions = self.seen.entry(path.clone()).or_insert_with(read).clone()?;
            Some((path, versions))
        })
    }
}

fn configured_dirs(file: &Path, depth: usize, dirs: &mut Vec<PathBuf>) {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    for line in text.lines().filter_map(|line| line.split('#').next()).map(str::trim).filter(|_| depth < 4) {
        let Some(pattern) = line.strip_prefix("include") else {
            dirs.extend(line.starts_with('/').then(|| line.into()));
            continue;
        };
        let pattern = file.with_file_name("").join(pattern.trim());
        let name = pattern.file_name().unwrap_or_default().to_string_lossy();
        let Some((start, end)) = name.split_once('*') else {
            configured_dirs(&pattern, depth + 1, dirs);
            continue;
        };
        let entries = std::fs::read_dir(pattern.with_file_name("")).into_iter().flatten().flatten();
        let fits = |name: &str| name.starts_with(start) && name.ends_with(end);
        let mut files: Vec<_> =
            entries.filter(|it| fits(&it.file_name().to_string_lossy())).map(|it| it.path()).collect();
        files.sort();
        files.iter().for_each(|file| configured_dirs(file, depth + 1, dirs));
    }
}

/// `locate` gives the place on disk of a name in the tree, which is or will be at `root`.
pub fn check(
    owned: &BTreeMap<&str, Owned>,
    root: &Path,
    locate: &(dyn Fn(&str) -> PathBuf + Sync),
    shadowing: Shadows,
) -> Result<Linking> {
    let loadable: Vec<_> = owned.iter().filter(|(name, it)| libraries::is_loadable(name, it.entry)).collect();
    let read = |(name, owned): (&&str, &Owned)| {
        let path = locate(name);
        // What cannot be read is for the check of contents to report.
        let needs = elf::needs(path.is_file().then_some(&path)?).ok()?.filter(Needs::is_native)?;
        Some(((*name).to_owned(), owned.artifact.label(), owned.artifact.kind, needs))
    };
    let files: Vec<_> = loadable.into_par_iter().filter_map(read).collect();
    let anywhere: HashMap<&str, &str> =
        owned.keys().filter(|name| libraries::is_library(name)).map(|name| (tree::split(name).1, *name)).collect();

    // The machine may look into the prefix itself, where a library is about to come or go.
    let place = |dir: &Path, library: &str| {
        let path = dir.join(library);
        path.strip_prefix(root).map(|name| locate(&tree::name_of(name.as_os_str()))).unwrap_or(path)
    };

    let (mut machine, mut unresolved, mut shadows) = (Machine::new(), Vec::new(), BTreeSet::new());
    for (file, artifact, kind, needs) in &files {
        crate::base::process::check_interrupt()?;
        for library in &needs.dynamic.needed {
            let in_dir = |dir: &String| match libraries::runpath_folder(file, dir) {
                Some(folder) => Some(locate(format!("{folder}/{library}").trim_start_matches('/'))),
                None => dir.starts_with('/').then(|| place(Path::new(dir), library)),
            };
            let mut candidates: Vec<PathBuf> = needs.dynamic.runpath.iter().filter_map(in_dir).collect();
            // Other people's libraries may count on the program to have loaded theirs.
            let is_lenient = *kind != Kind::Recorded && libraries::is_library(file);
            candidates.extend(anywhere.get(library.as_str()).filter(|_| is_lenient).map(|name| locate(name)));
            let has_fallback = libraries::has_fallback(file, library, &|name| owned.contains_key(name));
            let mut add = |version| {
                let (file, artifact, library) = (file.clone(), artifact.clone(), library.clone());
                unresolved.push(Unresolved { file, artifact, library, version, has_fallback });
            };
            let [asked, usual] =
                [&machine.asked, &machine.usual].map(|dirs| dirs.iter().map(|dir| place(dir, library)).collect());
            let (mut own, asked) = (machine.find(candidates), machine.find(asked));
            if let (Some((ours, _)), Some((other, _))) = (&own, &asked)
                && shadowing == Shadows::Counted
                && !needs.dynamic.is_rpath()
                && ours.canonicalize().ok() != other.canonicalize().ok()
            {
                shadows.insert(other.clone());
                own = None;
            }
            let Some((found, defined)) = own.or(asked).or_else(|| machine.find(usual)) else {
                add(None);
                continue;
            };
            // The loader lets a library with no versions at all pass.
            let defined: HashSet<&String> = defined.iter().collect();
            let wanted = needs.versions.iter().filter(|(from, _)| from == library && !defined.is_empty());
            wanted.filter(|(_, it)| !defined.contains(it)).for_each(|(_, it)| add(Some((it.clone(), found.clone()))));
        }
    }
    let glibc = glibc::highest(files.iter().map(|(file, _, _, needs)| (file.as_str(), needs)));
    Ok(Linking { unresolved, shadows, glibc })
}
