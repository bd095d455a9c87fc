//! Makes an installed tree work wherever it is put, or says why it cannot.

mod binary;
mod cmake;
pub(super) mod debug_info;
pub(super) mod leftovers;
mod libraries;
pub(super) mod sealed;
mod shell;
mod text;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

pub(crate) use self::libraries::is_of_glibc;
pub use self::libraries::is_system_library;
use self::text::Kind;
use crate::base::tree::rewriting::{self, PLACEHOLDER};
use crate::base::tree::{Entry, Folder, Rules, Snapshot, Survey};
use crate::base::{elf, files, names, os, tree};
use crate::model::project::recipe::Build;

/// Builds are configured for this prefix, or for a placeholder below it. It exists on no machine.
pub const PREFIX: &str = "/nonexistent/rockwright";

/// Indexes that every project adds itself to, so that no two could be merged.
const SHARED_INDEXES: [&str; 3] = ["/share/info/dir", "/share/info/dir.old", "/perllocal.pod"];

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

/// What we know of the build that installed a tree. The paths are those that it saw, which may be in its files.
pub(super) struct Maker<'a> {
    pub root: &'a Path,
    pub deps: &'a Path,
    pub work: &'a Path,
    pub recipe: &'a Build,
    pub patchelf: &'a elf::Patchelf<'a>,
}

/// A tree being relocated.
struct Tree<'a> {
    root: &'a Path,
    snapshot: Snapshot,
    around: &'a Surroundings<'a>,
    build: &'a Maker<'a>,
    under: String,
    /// Absolute paths, longest first, each with the folder of the finished tree that it means.
    tops: Vec<(String, String)>,
    suspects: AhoCorasick,
    faults: Vec<String>,
    warnings: Vec<String>,
}

/// Edits the tree at `root` in place. Gives it as it is afterwards, with any warnings.
pub fn relocate(root: &Path, around: &Surroundings) -> Result<(Folder, Vec<String>)> {
    let (deps, work, recipe) = (&*around.deps.root, around.work, &Build::default());
    let (folder, warnings) = mend(root, around, &Maker { root, deps, work, recipe, patchelf: &elf::hosts_patchelf })?;
    let left = leftovers::find(&folder, work, recipe, false)?;
    Ok((folder, [warnings, left.warnings].concat()))
}

/// The same, without the search for [`leftovers`].
pub(super) fn mend(root: &Path, around: &Surroundings, build: &Maker) -> Result<(Folder, Vec<String>)> {
    let under = tree::normalize(around.under).unwrap_or_default();
    ensure!(under.len() < rewriting::LENGTH - rewriting::SHORTEST, "`install_under` is too long; shorten it");
    let tops = [(build.root, ""), (build.deps, ""), (Path::new(&*PLACEHOLDER), &under), (Path::new(PREFIX), &under)];
    let tops = tops.map(|(path, folder)| (tree::name_of(path.as_os_str()), folder.to_owned())).to_vec();
    let outline = Survey::take(root, Rules::Exact)?.outline();
    let (snapshot, suspects) = (outline.clone(), leftovers::suspects(build.work));
    let (faults, warnings) = Default::default();
    let mut tree = Tree { root, snapshot, around, build, under, tops, suspects, faults, warnings };
    for (name, entry) in &outline.entries {
        if let Entry::Symlink(target) = entry
            && target.starts_with('/')
        {
            tree.mend_symlink(name, target)?;
        }
    }
    tree.settle_names()?;
    let (settled, of_binaries) = (tree.snapshot.clone(), tree.sought_in_binaries());
    let all = Vec::from_iter(settled.files());
    let suspects = &tree.suspects;
    let may_change = all.par_iter().map(|(name, _)| {
        let path = crate::base::tree::join(root, name);
        let is_binary = files::read_start(&path, 64)?.contains(&0);
        rewriting::holds(&path, if is_binary { &of_binaries } else { suspects })
    });
    let may_change = may_change.collect::<Result<Vec<_>>>()?;
    for ((name, file), _) in all.iter().zip(may_change).filter(|(_, may)| *may) {
        tree.mend_file(name, file.executable)?;
    }
    libraries::set_runpaths(&mut tree)?;
    ensure!(tree.faults.is_empty(), "the installed tree would not work elsewhere:{}", names::bullet_list(&tree.faults));
    Ok((Folder::scan(root, Rules::Exact, None)?, tree.warnings))
}

impl Tree<'_> {
    fn path(&self, name: &str) -> PathBuf {
        tree::join(self.root, name)
    }

    /// Whether the finished tree has `name`.
    fn holds(&self, name: &str) -> bool {
        self.snapshot.entries.contains_key(name) || self.around.deps.snapshot.entries.contains_key(name)
    }

    /// The name in the finished tree that the absolute `path` means.
    fn name_meant_by(&self, path: &str) -> Option<String> {
        self.tops.iter().find_map(|(top, folder)| {
            let rest = path.strip_prefix(top.as_str()).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            tree::normalize(&[folder.as_str(), rest].concat())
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

    /// Removes what cannot work elsewhere, with the links to it. A link to a file that will find the tree from its own
    /// place becomes a copy, if it would mislead it.
    fn settle_names(&mut self) -> Result<()> {
        let (real_root, mut verdicts) = (dunce::canonicalize(self.root)?, Vec::new());
        for (name, entry) in self.snapshot.entries.iter().filter(|(_, entry)| **entry != Entry::Folder) {
            let real = match entry {
                Entry::Symlink(_) => dunce::canonicalize(self.path(name)).ok(),
                _ => Some(tree::join(&real_root, name)),
            };
            let real = real.and_then(|real| Some(tree::name_of(real.strip_prefix(&real_root).ok()?.as_os_str())));
            let Some((real, file @ Entry::File(_))) = real.and_then(|it| self.snapshot.entries.get_key_value(&it))
            else {
                continue;
            };
            if self.is_unwanted(real)? {
                verdicts.push((name.clone(), None));
            } else if real != name
                && ["pc", "cmake", "so", "a"].contains(&name.rsplit('.').next().unwrap_or_default())
                && let Some(text) = rewriting::read_if_holding(&self.path(real), &self.suspects)?
                && !text.contains(&0)
                && (tree::split(name).0, Kind::of(name, &text)) != (tree::split(real).0, Kind::of(real, &text))
            {
                verdicts.push((name.clone(), Some((text, file.clone()))));
            }
        }
        for (name, copy) in verdicts {
            files::remove(&self.path(&name))?;
            self.snapshot.entries.remove(&name);
            if let Some((text, entry)) = copy {
                files::write(&self.path(&name), text)?;
                self.snapshot.entries.insert(name, entry);
            }
        }
        Ok(())
    }

    /// libtool's files take only absolute paths, and nothing needs them but a program that loads modules by them.
    fn is_unwanted(&self, name: &str) -> Result<bool> {
        if !name.ends_with(".la") {
            return Ok(SHARED_INDEXES.iter().any(|index| format!("/{name}").ends_with(index)));
        }
        let text = String::from_utf8_lossy(&files::read(&self.path(name))?).into_owned();
        let is_loaded = self.build.recipe.rewrite_prefix && text.contains("\nshouldnotlink=yes");
        Ok(text.contains("libtool library file") && !is_loaded)
    }

    fn mend_file(&mut self, name: &str, is_executable: bool) -> Result<()> {
        let path = self.path(name);
        let Some(before) = rewriting::read_if_holding(&path, &self.suspects)? else { return Ok(()) };
        if before.contains(&0) {
            let after = self.mended_binary(&before);
            if after != before {
                make_writable(&path)?;
                fs::write(&path, after).with_context(|| format!("cannot write {}", path.display()))?;
            }
        } else if !leftovers::finds_prefix(self.build.recipe, name) {
            let after = self.mended_text(name, &before, is_executable);
            let names_work = self.suspects.find_iter(&after).any(|found| found.pattern().as_usize() == 0);
            if names_work && matches!(Kind::of(name, &after), Kind::PkgConfig | Kind::Cmake) {
                self.faults
                    .push(format!("{name} names the build folder; patch the project, or edit the file in a step"));
            }
            // Each of a file's names has its own way to the top.
            if after != before {
                rewriting::replace(&path, &after, is_executable)?;
            }
        }
        Ok(())
    }
}

fn make_writable(path: &Path) -> Result<()> {
    Ok(os::set_executable(path, os::is_executable(&fs::metadata(path)?))?)
}
