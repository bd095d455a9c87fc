//! A build's source by content.

pub mod copy;
pub mod ignored;
pub mod in_place;
mod view;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use self::ignored::Ignored;
use self::in_place::Placement;
pub use self::view::View;
use super::{Layout, Session};
use crate::base::hash::Digest;
use crate::base::parallel::locked;
use crate::base::tree::{Entry, FileEntry, Folder, Rules, Snapshot, Survey};
use crate::base::{files, tree};
use crate::model::glob::Glob;
use crate::model::project::Project;
use crate::model::project::recipe::Build;
use crate::sources::built::{self, Revision};

const FORMAT: u32 = 1;
pub const VIEW_DIR: &str = "source";
const SNAPSHOTS_KEPT: usize = 48;
const IGNORED: &str = "ignored";
/// The ends of the names of generators' inputs, and of the outputs that projects ship beside them.
const GENERATED: [(&[&str], &[&str]); 3] = [
    (&[".y", ".yy", ".l", ".ll", ".gperf", ".rl", ".re"], &[".c", ".cc", ".cpp", ".h"]),
    (&[".am"], &[".in"]),
    (&[".ac"], &[""]),
];
/// A checkout writes neighbouring files within less than this, in an order that means nothing.
const SAME_MOMENT: Duration = Duration::from_secs(2);

/// Names, each with the word for what happened to it.
type Changes = Vec<(String, &'static str)>;

pub struct Source {
    /// Without the files that git ignores, and with them.
    pub digest: Digest,
    pub whole: Digest,
    pub ignored: Ignored,
    pub placement: Placement,
    /// Generators' inputs that were edited after their output, which is all that counts of the files' time stamps.
    pub edited_inputs: Vec<String>,
    pub root: PathBuf,
    /// By a tool, in this run.
    pub is_view_written: AtomicBool,
    survey: Survey,
    overlay: Option<Folder>,
    /// Made only when it is needed, which a run with nothing to do is spared.
    snapshot: OnceLock<Snapshot>,
    /// By the digest of an earlier source, because one build asks many times.
    changes: Mutex<HashMap<String, Changes>>,
    view: PathBuf,
    /// The build's folder, which holds the view and the earlier snapshots.
    dir: PathBuf,
}

/// Where the digests of a folder that is not ours are remembered, for all build folders.
fn index_of(root: &Path) -> Result<PathBuf> {
    Ok(files::cache_dir()?.join("indexes").join(Digest::of(root.as_os_str().as_encoded_bytes()).to_string()))
}

fn survey(root: &Path, layout: &Layout) -> Result<Survey> {
    let cache = files::cache_dir()?;
    Survey::take(root, Rules::Source { skip: &[layout.root.clone(), dunce::canonicalize(&cache).unwrap_or(cache)] })
}

/// Reads a folder that is not ours.
pub fn scan(root: &Path, layout: &Layout) -> Result<Folder> {
    survey(root, layout)?.read(Some(&index_of(root)?))
}

/// Of a file or a folder that is not ours.
pub fn digest_of(path: &Path, layout: &Layout) -> Result<Digest> {
    if path.is_dir() {
        return Ok(scan(path, layout)?.snapshot.digest());
    }
    Ok(Digest::of(format!("{} {}", Digest::of_file(path)?, crate::base::os::is_executable(&path.metadata()?))))
}

impl Session<'_> {
    /// The tree at `root` as the build `name` of `component` sees it.
    pub(crate) fn read_source(&self, component: &str, name: &str, recipe: &Build, root: &Path) -> Result<Source> {
        Source::of_build(self.project, self.layout, (component, name), recipe, root)
    }

    /// The commit of `folder`, and whether it is dirty, given that the build `name` of `component` saw `content` there.
    pub(crate) fn revision(&self, component: &str, name: &str, folder: &Path, content: Digest) -> Result<Revision> {
        let recipe = &self.plan.components[component].builds[name].recipe;
        let now = || Ok(self.read_source(component, name, recipe, folder)?.digest);
        built::revision(folder, &format!("{component} {name}"), content, &self.layout.root, now)
    }
}

impl Source {
    pub fn of_build(
        project: &Project,
        layout: &Layout,
        (component, name): (&str, &str),
        recipe: &Build,
        root: &Path,
    ) -> Result<Source> {
        let recipe_dir = &project.recipe(component)?.folder;
        let overlay = recipe.overlay.as_ref().map(|overlay| recipe_dir.join(overlay));
        Source::read(root, overlay.as_deref(), &layout.work_of(component).join(name), layout)
    }

    fn read(root: &Path, overlay: Option<&Path>, dir: &Path, layout: &Layout) -> Result<Source> {
        for folder in overlay.into_iter().chain([root]) {
            ensure!(folder.is_dir(), "{} is no folder; correct the recipe or --source", folder.display());
        }
        let (survey, overlay) = (survey(root, layout)?, overlay.map(|overlay| scan(overlay, layout)).transpose()?);
        let stamp = survey.stamp().map(|stamp| (stamp, overlay.as_ref().map(|overlay| overlay.snapshot.digest())));
        let (digest, edited_inputs, ignored, snapshot, is_view_written) =
            (Digest::of(""), vec![], Ignored::default(), OnceLock::new(), false.into());
        let (root, view, stamp_file) = (files::user_path(root)?, dir.join(VIEW_DIR), dir.join("source.stamp"));
        let (whole, placement, dir) = (digest, Placement::Copy, dir.to_owned());
        let mut source = Source {
            digest,
            whole,
            ignored,
            placement,
            edited_inputs,
            root,
            is_view_written,
            survey,
            overlay,
            snapshot,
            changes: Mutex::default(),
            view,
            dir,
        };
        (source.digest, source.whole, source.ignored, source.edited_inputs) =
            match files::read_packed(&stamp_file, FORMAT)? {
                Some((seen, facts)) if Some(seen) == stamp => facts,
                _ => {
                    let (snapshot, overlay) = (source.snapshot()?, source.overlay.as_ref().map(|it| &it.snapshot));
                    let (whole, ignored) = (snapshot.digest(), Ignored::find(&source.root, snapshot, overlay));
                    let digest =
                        if ignored.is_empty() { whole } else { snapshot.subset(|it| !ignored.has(it)).digest() };
                    let facts = (digest, whole, ignored, source.find_edited_inputs()?);
                    stamp.map(|stamp| files::write_packed(&stamp_file, FORMAT, &(stamp, &facts))).transpose()?;
                    facts
                }
            };
        Ok(source)
    }

    pub fn place(&mut self, placement: Placement) {
        self.placement = placement;
        if self.is_in_place() {
            self.view = super::layout::resolve(&self.root);
        }
    }

    pub fn is_in_place(&self) -> bool {
        self.placement == Placement::InPlace
    }

    pub fn time_of_reading(&self) -> SystemTime {
        self.survey.start()
    }

    fn find_edited_inputs(&self) -> Result<Vec<String>> {
        let snapshot = self.snapshot()?;
        let time =
            |name: &str| snapshot.entries.get(name).and_then(|_| self.path(name).metadata().ok()?.modified().ok());
        let is_edited = |name: &&String| {
            GENERATED.iter().any(|(inputs, outputs)| {
                let stems = inputs.iter().filter_map(|end| name.strip_suffix(end));
                let mut outputs = stems.flat_map(|stem| outputs.iter().map(move |end| format!("{stem}{end}")));
                outputs.any(|output| time(&output).is_some_and(|made| time(name) > Some(made + SAME_MOMENT)))
            })
        };
        Ok(snapshot.files().map(|(name, _)| name).filter(is_edited).cloned().collect())
    }

    /// Where the original of `name` lies.
    pub fn path(&self, name: &str) -> PathBuf {
        let overlay = self.overlay.as_ref().filter(|overlay| overlay.snapshot.entries.contains_key(name));
        tree::join(overlay.map_or(&self.root, |overlay| &overlay.root), name)
    }

    /// With the overlay laid over it.
    pub fn snapshot(&self) -> Result<&Snapshot> {
        if let Some(snapshot) = self.snapshot.get() {
            return Ok(snapshot);
        }
        let mut snapshot = self.survey.read(Some(&index_of(&self.root)?))?.snapshot;
        for (name, entry) in self.overlay.iter().flat_map(|overlay| &overlay.snapshot.entries) {
            snapshot.insert(name, entry.clone());
        }
        Ok(self.snapshot.get_or_init(|| snapshot))
    }

    /// The folder that the tools read.
    pub fn view(&self) -> &Path {
        &self.view
    }

    /// Whether the tree had `name` when it was read, leaving the overlay aside.
    pub fn holds(&self, name: &str) -> bool {
        self.survey.size_of(name).is_some()
    }

    /// Whether `path` is there. A file emptied to a line end, as Debian leaves GDB's manual, is not.
    pub fn has(&self, path: &Path) -> bool {
        let name = tree::normalize(&tree::name_of(path.as_os_str())).unwrap_or_default();
        match self.overlay.as_ref().and_then(|overlay| overlay.snapshot.entries.get(&name)) {
            Some(entry) => !matches!(entry, Entry::File(FileEntry { size: 0 | 1, .. })),
            None => self.survey.size_of(&name).is_some_and(|size| size > 1),
        }
    }

    /// The files whose names fit `pattern`, leaving the overlay aside.
    pub fn matching(&self, pattern: &str) -> Vec<String> {
        let (glob, start) = (Glob::new(pattern), pattern.split(['*', '?']).next().unwrap_or_default());
        let names = self.survey.files().map(|(name, _)| name);
        names.filter(|name| name.starts_with(start) && glob.matches(name.as_bytes())).cloned().collect()
    }

    /// Keeps the snapshot, so that a later run can tell which files changed.
    pub fn remember(&self) -> Result<()> {
        let dir = self.dir.join("snapshots");
        let (snapshot, file) = (self.snapshot()?, dir.join(self.whole.to_string()));
        files::write_packed(&file, FORMAT, snapshot)?;
        if !self.ignored.is_empty() {
            files::write_packed(&file.with_extension(IGNORED), FORMAT, &self.ignored)?;
            files::write_packed(
                &dir.join(self.digest.to_string()),
                FORMAT,
                &snapshot.subset(|it| !self.ignored.has(it)),
            )?;
        }
        let mut kept: Vec<_> = fs::read_dir(&dir)?.flatten().collect();
        kept.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        kept.iter().skip(SNAPSHOTS_KEPT).try_for_each(|file| files::remove(&file.path()))
    }

    /// What differs from the source that had the digest `earlier`, if that one is remembered.
    pub fn changes_since(&self, earlier: &str) -> Option<Changes> {
        if earlier == self.whole.to_string() {
            return Some(Vec::new());
        }
        if let Some(changes) = locked(&self.changes).get(earlier) {
            return Some(changes.clone());
        }
        let old: Snapshot = files::read_packed(&self.dir.join("snapshots").join(earlier), FORMAT).ok()??;
        let changes =
            Vec::from_iter(self.snapshot().ok()?.changes_since(&old).map(|(name, how)| (name.to_owned(), how)));
        locked(&self.changes).insert(earlier.to_owned(), changes.clone());
        Some(changes)
    }

    /// The same, but of the files that git ignores only those that are `used`.
    pub fn changes_that_count(&self, earlier: &str, is_used: impl Fn(&str) -> bool) -> Option<Changes> {
        let file = self.dir.join("snapshots").join(earlier).with_extension(IGNORED);
        let (then, mut changes): (Option<Ignored>, _) =
            (files::read_packed(&file, FORMAT).ok()?, self.changes_since(earlier)?);
        let is_ignored = |name: &str| self.ignored.has(name) || then.as_ref().is_some_and(|then| then.has(name));
        changes.retain(|(name, _)| !is_ignored(name) || is_used(name));
        Some(changes)
    }
}
