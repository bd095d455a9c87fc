//! Makes an installed tree work wherever it is put, or says why it cannot.

pub(super) mod debug_info;
mod libraries;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, ensure};

pub use self::libraries::is_system_library;
use crate::base::tree::{Entry, Folder, Rules, Snapshot};
use crate::base::{files, names, os, tree};

/// Every build is configured for this prefix, which exists on no machine.
pub const PREFIX: &str = "/nonexistent/rockwright";

pub struct Surroundings<'a> {
    /// The merged trees of the dependencies, which will lie beside the files.
    pub deps: &'a Folder,
    /// The folder of the tree into which what was installed has moved; empty for the top.
    pub under: &'a str,
    /// No file that others read to find paths may name this folder.
    pub work: &'a Path,
    /// Libraries that the host provides.
    pub host_libraries: &'a HashSet<String>,
    /// Folders of the tree whose libraries win over the host's, in this order.
    pub library_dirs: &'a [String],
    /// The one target outside the tree that a symlink may have.
    pub libpython: Option<&'a Path>,
}

/// A tree being relocated.
struct Tree<'a> {
    root: &'a Path,
    snapshot: Snapshot,
    around: &'a Surroundings<'a>,
    /// Absolute paths, longest first, each with the folder of the finished tree that it means.
    tops: Vec<(String, &'a str)>,
    faults: Vec<String>,
    warnings: Vec<String>,
}

/// Edits the tree at `root` in place. Gives it as it is afterwards, with any warnings.
pub fn relocate(root: &Path, around: &Surroundings) -> Result<(Folder, Vec<String>)> {
    let tops = [(root, ""), (&around.deps.root, ""), (Path::new(PREFIX), around.under)];
    let tops = tops.map(|(path, folder)| (tree::name_of(path.as_os_str()), folder)).to_vec();
    let folder = Folder::scan(root, Rules::Exact, None)?;
    let snapshot = folder.snapshot.clone();
    let mut tree = Tree { root, snapshot, around, tops, faults: Vec::new(), warnings: Vec::new() };
    for (name, entry) in &folder.snapshot.entries {
        match entry {
            Entry::Symlink(target) if target.starts_with('/') => tree.mend_symlink(name, target)?,
            Entry::File(_) => tree.mend_text(name)?,
            _ => {}
        }
    }
    libraries::set_runpaths(&mut tree)?;
    ensure!(tree.faults.is_empty(), "the installed tree would not work elsewhere:{}", names::bullet_list(&tree.faults));
    let folder = folder.rescan()?;
    let work = AhoCorasick::new([around.work.as_os_str().as_encoded_bytes()])?;
    for (name, _) in folder.snapshot.files() {
        let found = fs::File::open(folder.path(name)).and_then(|file| work.stream_find_iter(file).next().transpose());
        if found.with_context(|| format!("cannot read {name}"))?.is_some() {
            tree.warnings.push(format!("{name} holds the build folder's path; `remove` it or patch the project"));
        }
    }
    Ok((folder, tree.warnings))
}

impl Tree<'_> {
    fn path(&self, name: &str) -> PathBuf {
        tree::join(self.root, name)
    }

    /// The name in the finished tree that the absolute `path` means.
    fn name_meant_by(&self, path: &str) -> Option<String> {
        self.tops.iter().find_map(|(top, folder)| {
            let rest = path.strip_prefix(top.as_str()).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            tree::normalize(&[folder, rest].concat())
        })
    }

    fn mend_symlink(&mut self, name: &str, target: &str) -> Result<()> {
        if let Some(meant) = self.name_meant_by(target) {
            let relative = Some(tree::relative(tree::split(name).0, &meant)).filter(|it| !it.is_empty());
            files::remove(&self.path(name))?;
            os::symlink(&tree::path_of(relative.as_deref().unwrap_or(".")), &self.path(name))?;
        } else if self.around.libpython != Some(&tree::path_of(target)) {
            self.faults
                .push(format!("{name} is a symlink to {target}, outside the tree; `remove` it in the recipe's steps"));
        }
        Ok(())
    }

    /// pkg-config and CMake files learn to find the tree from their own place; libtool's cannot, and go.
    fn mend_text(&mut self, name: &str) -> Result<()> {
        let path = self.path(name);
        let own_folder = match name.rsplit('.').next() {
            Some("pc") => "${pcfiledir}",
            Some("cmake") => "${CMAKE_CURRENT_LIST_DIR}",
            Some("la") if String::from_utf8_lossy(&files::read(&path)?).contains("libtool library file") => {
                self.snapshot.entries.remove(name);
                return files::remove(&path);
            }
            _ => return Ok(()),
        };
        let Ok(before) = String::from_utf8(files::read(&path)?) else { return Ok(()) };
        // Link flags that a project copied from ours have no meaning elsewhere.
        let is_ours =
            |word: &str| word.starts_with("-ffile-prefix-map=") || word.starts_with(&format!("-Wl,-rpath,{PREFIX}"));
        let words = before
            .split_inclusive([' ', '\n'])
            .map(|word| if is_ours(word) { &word[word.trim_end().len()..] } else { word });
        let after = self.tops.iter().fold(words.collect::<String>(), |text, (old, folder)| {
            let way = tree::relative(tree::split(name).0, &tree::normalize(folder).unwrap_or_default());
            text.replace(old, format!("{own_folder}/{way}").trim_end_matches('/'))
        });
        if after.contains(&tree::name_of(self.around.work.as_os_str())) {
            self.faults.push(format!("{name} names the build folder; patch the project so that it does not"));
        }
        if after != before {
            make_writable(&path)?;
            fs::write(&path, after).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

fn make_writable(path: &Path) -> Result<()> {
    Ok(os::set_executable(path, os::is_executable(&fs::metadata(path)?))?)
}
