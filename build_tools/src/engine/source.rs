//! A build's source by content, and the private view of it that the tools work on.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::unit::Job;
use super::{Layout, Session};
use crate::base::hash::Digest;
use crate::base::tree::{Entry, FileEntry, Folder, Rules, Snapshot, Survey, Times, Transfer};
use crate::base::{files, tree};
use crate::model::project::recipe::Build;

const FORMAT: u32 = 1;
const GENERATED: &str = "source.generated";
const SNAPSHOTS_KEPT: usize = 24;

pub struct Source {
    pub digest: Digest,
    pub root: PathBuf,
    survey: Survey,
    overlay: Option<Folder>,
    /// Made only when it is needed, which a run with nothing to do is spared.
    snapshot: OnceLock<Snapshot>,
    /// The build's folder, which holds the view and the earlier snapshots.
    dir: PathBuf,
    generating: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct View {
    /// Changes whenever the view is made anew, with time stamps that mean nothing to an older build folder.
    epoch: String,
    source: String,
    #[serde(default)]
    autoreconf: bool,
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

impl Session<'_> {
    /// The tree at `root` as the build `name` of `component` sees it.
    pub(crate) fn read_source(&self, component: &str, name: &str, recipe: &Build, root: &Path) -> Result<Source> {
        let recipe_dir = self.project.root.join(&self.project.recipe(component)?.dir);
        let overlay = recipe.overlay.as_ref().map(|overlay| recipe_dir.join(overlay));
        Source::read(root, overlay.as_deref(), &self.layout.work_of(component).join(name), self.layout)
    }
}

impl Source {
    fn read(root: &Path, overlay: Option<&Path>, dir: &Path, layout: &Layout) -> Result<Source> {
        for folder in overlay.into_iter().chain([root]) {
            ensure!(folder.is_dir(), "{} is no folder; correct the recipe or --source", folder.display());
        }
        let (survey, overlay) = (survey(root, layout)?, overlay.map(|overlay| scan(overlay, layout)).transpose()?);
        let stamp = survey.stamp().map(|stamp| (stamp, overlay.as_ref().map(|overlay| overlay.snapshot.digest())));
        let (root, dir, stamp_file) = (root.to_owned(), dir.to_owned(), dir.join("source.stamp"));
        let (snapshot, generating) = Default::default();
        let mut source = Source { digest: Digest::of(""), root, survey, overlay, snapshot, dir, generating };
        match files::read_packed(&stamp_file, FORMAT)? {
            Some((seen, digest)) if Some(seen) == stamp => source.digest = digest,
            _ => {
                source.digest = source.snapshot()?.digest();
                stamp.map(|stamp| files::write_packed(&stamp_file, FORMAT, &(stamp, source.digest))).transpose()?;
            }
        }
        Ok(source)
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

    pub fn view(&self) -> PathBuf {
        self.dir.join("source")
    }

    /// Whether `path` is there. A file emptied to a line end, as Debian leaves GDB's manual, is not.
    pub fn has(&self, path: &Path) -> bool {
        let name = tree::normalize(&tree::name_of(path.as_os_str())).unwrap_or_default();
        match self.overlay.as_ref().and_then(|overlay| overlay.snapshot.entries.get(&name)) {
            Some(entry) => !matches!(entry, Entry::File(FileEntry { size: 0 | 1, .. })),
            None => self.survey.size_of(&name).is_some_and(|size| size > 1),
        }
    }

    fn view_record(&self) -> Result<Option<View>> {
        files::read_record(&self.dir.join("source.json"), FORMAT)
    }

    pub fn epoch(&self) -> Result<Option<String>> {
        Ok(self.view_record()?.map(|view| view.epoch))
    }

    /// Brings the view up to date, and gives its epoch. A changed file gets a new time stamp, whatever the original
    /// has. But some changes make the builder need the original order of times, and renew the view.
    pub fn update_view(&self, job: &Job, anew: bool) -> Result<String> {
        let recipe = job.recipe;
        let is_as_keyed = self.snapshot()?.digest() == self.digest;
        ensure!(is_as_keyed, "{} changed while it was being read; run the command again", self.root.display());
        let marker = self.dir.join("source.json");
        let keeps_order = |view: &View| {
            let changes = self.changes_since(&view.source).unwrap_or_default();
            !changes.iter().any(|(name, _)| job.builder.needs_original_times(name))
        };
        let generated = self.generated()?;
        let is_complete = |view: &View| -> Result<bool> {
            let holds = |generated| anyhow::Ok(self.scan_view()?.snapshot.holds_all(generated));
            Ok(view.autoreconf == recipe.autoreconf && generated.as_ref().map_or(Ok(!recipe.autoreconf), holds)?)
        };
        let known = match self.view_record()? {
            Some(view) if !anew && keeps_order(&view) && is_complete(&view)? => Some(view),
            _ => None,
        };
        let times = if known.is_some() { Times::All(SystemTime::now()) } else { Times::Original };
        if known.is_none() {
            files::remove(&marker)?;
            files::remove(&self.dir.join(GENERATED))?;
            files::remove(&self.view())?;
        }
        let origin = |name: &str, _: &FileEntry| match &self.overlay {
            Some(overlay) if overlay.snapshot.entries.contains_key(name) => overlay.path(name),
            _ => tree::join(&self.root, name),
        };
        self.scan_view()?.sync(&*self.whole_view()?, &origin, Transfer::CheckedCopy(times))?;
        let now = || format!("{:032x}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let epoch = known.map_or_else(now, |view| view.epoch);
        let view = View { epoch, source: self.digest.to_string(), autoreconf: recipe.autoreconf };
        files::write_record(&marker, FORMAT, &view)?;
        Ok(view.epoch)
    }

    /// Runs `generate` unless it has run in this view, which then keeps what it wrote.
    pub fn generate_once(&self, generate: impl FnOnce() -> Result<()>) -> Result<()> {
        let _turn = self.generating.lock().unwrap_or_else(PoisonError::into_inner);
        if self.generated()?.is_some() {
            return Ok(());
        }
        generate()?;
        let (view, original) = (self.scan_view()?.snapshot, self.snapshot()?);
        let generated = view.subset(|name| !original.holds(name, &view.entries[name]));
        files::write_packed(&self.dir.join(GENERATED), FORMAT, &generated)
    }

    fn generated(&self) -> Result<Option<Snapshot>> {
        files::read_packed(&self.dir.join(GENERATED), FORMAT)
    }

    fn scan_view(&self) -> Result<Folder> {
        Folder::scan(&self.view(), Rules::Exact, Some(&self.dir.join("source.index")))
    }

    /// What the view should hold.
    fn whole_view(&self) -> Result<Cow<'_, Snapshot>> {
        let mut whole = Cow::Borrowed(self.snapshot()?);
        for (name, entry) in self.generated()?.unwrap_or_default().entries {
            whole.to_mut().insert(&name, entry);
        }
        Ok(whole)
    }

    /// Copies the files that somebody added to the view or changed in it to `dest`, and gives their names.
    pub fn save_edits_of_view(&self, dest: &Path) -> Result<Vec<String>> {
        let (view, original) = (self.scan_view()?, self.whole_view()?);
        let edited = view.snapshot.subset(|name| !original.holds(name, &view.snapshot.entries[name]));
        let names: Vec<String> = edited.files().map(|(name, _)| name.clone()).collect();
        if !names.is_empty() {
            Folder::scan(dest, Rules::Exact, None)?.sync(
                &edited,
                &|name, _| view.path(name),
                Transfer::Copy(Times::Any),
            )?;
        }
        Ok(names)
    }

    /// Keeps the snapshot, so that a later run can tell which files changed.
    pub fn remember(&self) -> Result<()> {
        let dir = self.dir.join("snapshots");
        files::write_packed(&dir.join(self.digest.to_string()), FORMAT, self.snapshot()?)?;
        let mut kept: Vec<_> = fs::read_dir(&dir)?.flatten().collect();
        kept.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        kept.iter().skip(SNAPSHOTS_KEPT).try_for_each(|file| files::remove(&file.path()))
    }

    /// What differs from the source that had the digest `earlier`, if that one is remembered.
    pub fn changes_since(&self, earlier: &str) -> Option<Vec<(String, &'static str)>> {
        if earlier == self.digest.to_string() {
            return Some(Vec::new());
        }
        let old: Snapshot = files::read_packed(&self.dir.join("snapshots").join(earlier), FORMAT).ok()??;
        Some(self.snapshot().ok()?.changes_since(&old).map(|(name, how)| (name.to_owned(), how)).collect())
    }
}
