//! The one tree in which a build finds all its dependencies.
//!
//! Copying the closure for each component would cost the square of a long chain. So a finished component hands its tree
//! on, and the next changes only what differs. There are about as many trees as components that build at once.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};

use crate::base::parallel::locked;
use crate::base::process::trace;
use crate::base::tree::rewriting::Copies;
use crate::base::tree::{self, Folder, Rules, Snapshot, Times, Transfer};
use crate::base::{files, os};
use crate::engine::build_env::seal::as_seen;
use crate::engine::builders::staleness;
use crate::engine::{Session, Stages};

const NAME: &str = "_deps";

/// The trees that no build uses. `None` until those of earlier runs have been looked for.
#[derive(Default)]
pub struct SpareTrees(Mutex<Option<Vec<Spare>>>);

struct Spare {
    root: PathBuf,
    /// Unknown for a tree of an earlier run, or one that a build may have changed.
    content: Option<Folder>,
}

pub struct DepsTree<'a> {
    session: &'a Session<'a>,
    folder: Option<Folder>,
    /// All that the component stands on, dependencies first.
    pub components: Vec<&'a str>,
    /// The files that its users will not have, because it needs them only to be built.
    build_only: Vec<String>,
}

impl SpareTrees {
    fn lock(&self) -> MutexGuard<'_, Option<Vec<Spare>>> {
        locked(&self.0)
    }
}

fn left_by_earlier_runs(session: &Session) -> Vec<Spare> {
    let entries = walkdir::WalkDir::new(&session.layout.work).min_depth(2).max_depth(2).into_iter().flatten();
    let trees = entries.filter(|it| it.file_type().is_dir() && it.file_name().to_string_lossy().starts_with(NAME));
    trees.map(|entry| Spare { root: entry.into_path(), content: None }).collect()
}

impl<'a> DepsTree<'a> {
    pub fn lay(session: &'a Session, component: &str, family: Option<&str>, staged: &Stages) -> Result<DepsTree<'a>> {
        let (plan, components) = (session.plan, session.plan.all_deps(component));
        let stages = components.iter().map(|name| staged(name)).collect::<Result<Vec<_>>>()?;
        let layers: Vec<_> = components.iter().zip(&stages).map(|(name, it)| (*name, it.part(family).1)).collect();
        let mut merged = Snapshot::merge(&layers).context("its dependencies clash")?;
        let root = session.layout.work_of(component).join(family.map_or(NAME.to_owned(), |it| format!("{NAME}-{it}")));
        let mut folder = match take_spare(session, component, &root)? {
            Some(known) => known,
            None => {
                // The folder's number follows it from place to place.
                let id = os::file_id(&root.metadata()?).map_or(component.to_owned(), |(_, id)| id.to_string());
                Folder::scan(&root, Rules::Exact, Some(&session.layout.shared("deps").join(id)))?
            }
        };
        folder.root = root;
        let layer_of = |name: &str| Snapshot::origin_in(&layers, name).unwrap_or(0);
        let in_stage = |name: &str| tree::join(stages[layer_of(name)].part(family).0, name);
        let prefix = &as_seen(session, &folder.root);
        let scratch = session.layout.work_of(component).join(format!("_rewritten-{}", family.unwrap_or_default()));
        let mut copies = Copies::new(scratch, prefix);
        copies.is_padded = staleness::is_header;
        let rewrites = Vec::from_iter(components.iter().map(|name| plan.components[*name].rewrites_prefix()));
        if rewrites.contains(&true) {
            copies.rewrite(&mut merged, &|name| rewrites[layer_of(name)].then(|| in_stage(name)))?;
        }
        let origin = |name: &str, _: &_| copies.path(name).unwrap_or_else(|| in_stage(name));
        // With a new time stamp, a header that has only come back would be taken for changed.
        folder.sync(&merged, &origin, Transfer::Copy(Times::Original))?;
        let mut build_only = Vec::new();
        if plan.components[component].run_deps().count() < plan.components[component].deps.len() {
            let installed = plan.all_run_deps(component);
            let installed = Vec::from_iter(layers.iter().copied().filter(|(name, _)| installed.contains(name)));
            build_only.extend(merged.entries.into_keys().filter(|it| Snapshot::origin_in(&installed, it).is_none()));
        }
        Ok(DepsTree { session, folder: Some(folder), components, build_only })
    }

    /// What will lie beside the component's files, if that is not all.
    pub fn as_installed(&self) -> Option<Folder> {
        (!self.build_only.is_empty()).then(|| self.folder().without(&self.build_only))
    }

    pub fn folder(&self) -> &Folder {
        self.folder.as_ref().expect("only `drop` takes it")
    }
}

/// Puts a folder at `root`, and gives its content if that is known.
fn take_spare(session: &Session, component: &str, root: &Path) -> Result<Option<Folder>> {
    let mut spares = session.spare_trees.lock();
    let spares = spares.get_or_insert_with(|| left_by_earlier_runs(session));
    if let Some(own) = spares.iter().position(|spare| spare.root == *root) {
        return Ok(spares.remove(own).content);
    }
    files::remove(root)?;
    let deps = &session.plan.components[component].deps;
    let is_of_dep = |spare: &Spare| deps.iter().any(|dep| spare.root.starts_with(session.layout.work_of(dep)));
    // The developer runs make by hand where a build is in place.
    let is_free = |spare: &Spare| session.in_place.iter().all(|it| !spare.root.starts_with(session.layout.work_of(it)));
    let best = spares.iter().rposition(|it| is_of_dep(it) && is_free(it)).or(spares.iter().rposition(is_free));
    let Some(best) = best.filter(|_| !deps.is_empty()) else {
        return files::create_dir(root).map(|()| None);
    };
    let spare = spares.remove(best);
    files::rename(&spare.root, root)?;
    // Only editors follow this, from the compile commands.
    let _ = os::symlink(&session.layout.dist(session.project), &spare.root);
    Ok(spare.content)
}

impl Drop for DepsTree<'_> {
    fn drop(&mut self) {
        let Some(folder) = self.folder.take().filter(|folder| !folder.snapshot.entries.is_empty()) else { return };
        let (root, content) =
            (folder.root.clone(), Some(folder).filter(|_| trace::obstacle().is_none() && self.session.is_sound()));
        self.session.spare_trees.lock().get_or_insert_default().push(Spare { root, content });
    }
}
