//! The private copy of a source that the tools work on. For a build in place it is the source itself, which we never touch.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, RwLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{FORMAT, Source, VIEW_DIR};
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::parallel::locked;
use crate::base::tree::{FileEntry, Folder, Rules, Snapshot, Times, Transfer};
use crate::engine::build_env::{BuildEnv, SOURCE_DATE_EPOCH, text};
use crate::engine::builders::staleness::is_code;
use crate::engine::observe::inputs::Observations;

const RECORD: &str = "source.json";
const MINUTE: Duration = Duration::from_secs(60);
const COMPILED: [&str; 6] = [".o", ".obj", ".lo", ".a", ".la", ".gch"];

#[derive(Serialize, Deserialize)]
struct Record {
    /// Changes whenever the view is made anew, with time stamps that mean nothing to an older build folder.
    epoch: String,
    source: String,
    /// The pin and patches, or the folder.
    origin: String,
    #[serde(default)]
    edited_inputs: Vec<String>,
    /// The digest of the view as the last build left it, with what that generated in it. Empty if that is not known
    /// because the run was interrupted.
    left: String,
}

pub struct View<'a> {
    pub source: &'a Source,
    record: Record,
    /// It holds the source and nothing else, with the time stamps of a new view.
    pub is_pristine: bool,
    /// What the generator that has run in it in this run read: outside, and of the source.
    generated: Mutex<Option<(Observations, BTreeSet<String>)>>,
    /// What the units that wrote in it have used outside.
    of_writers: Mutex<Observations>,
    in_use: RwLock<()>,
}

impl Source {
    fn view_record(&self) -> Result<Option<Record>> {
        files::read_record(&self.dir.join(RECORD), FORMAT)
    }

    pub fn epoch(&self) -> Result<Option<String>> {
        Ok(self.view_record()?.map(|view| view.epoch))
    }

    pub fn scan_view(&self) -> Result<Folder> {
        Folder::scan(self.view(), Rules::Exact, Some(&self.dir.join("source.index")))
    }

    /// In a new view all files have one time, so that make regenerates the same files in every checkout. What a
    /// compiler has left in the source is older, so that make does not take it for current.
    fn first_time_of(&self, name: &str, file: &FileEntry) -> SystemTime {
        match self.edited_inputs.iter().any(|it| it == name) {
            true => usual_time() + MINUTE,
            false if self.is_compiled(name, file) => usual_time() - MINUTE,
            false => usual_time(),
        }
    }

    fn is_compiled(&self, name: &str, file: &FileEntry) -> bool {
        let is_elf = || {
            let mut start = [0; 4];
            File::open(self.path(name)).and_then(|mut it| it.read_exact(&mut start)).is_ok() && start == *b"\x7fELF"
        };
        COMPILED.iter().any(|end| name.ends_with(end)) || (file.size > 0 && !is_code(name) && is_elf())
    }
}

fn usual_time() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(SOURCE_DATE_EPOCH)
}

impl<'a> View<'a> {
    /// Carries the source's changes over, each with a new time stamp, and leaves what builds have generated. Where that
    /// could keep something stale, the view is made anew.
    pub fn update(source: &'a Source, origin: String) -> Result<View<'a>> {
        let Some(mut record) = source.view_record()?.filter(|it| it.origin == origin && !source.is_in_place()) else {
            return View::renew(source, origin);
        };
        let mut view = source.scan_view()?;
        let has_generated = record.left != record.source;
        let changes = source.changes_since(&record.source).filter(|changes| {
            // An ignored file that a build has used empties its folder when it goes, and then this view too.
            let own = || source.changes_that_count(&record.source, |_| false).unwrap_or_default();
            let may_orphan = has_generated && own().iter().any(|(_, how)| *how == "removed");
            let (then, now) = (BTreeSet::from_iter(&record.edited_inputs), BTreeSet::from_iter(&source.edited_inputs));
            let only_times_differ = (&then ^ &now).iter().any(|name| changes.iter().all(|(it, _)| it != *name));
            !may_orphan
                && !only_times_differ
                && (record.left.is_empty() || view.snapshot.digest().to_string() == record.left)
        });
        let Some(changes) = changes else { return View::renew(source, origin) };
        let (mut wanted, snapshot) = (view.snapshot.clone(), checked_snapshot(source)?);
        for (name, _) in &changes {
            match snapshot.entries.get(name) {
                Some(entry) => wanted.insert(name, entry.clone()),
                None => drop(wanted.entries.remove(name)),
            }
        }
        wanted.regroup();
        view.sync(&wanted, &|name, _| source.path(name), Transfer::CheckedCopy(Times::All(SystemTime::now())))?;
        let has_first_time = |(name, file): (&String, &FileEntry)| {
            view.path(name)
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|it| it == source.first_time_of(name, file))
        };
        let is_pristine = changes.is_empty() && !has_generated && wanted.files().all(has_first_time);
        (record.source, record.left) = (source.whole.to_string(), wanted.digest().to_string());
        record.edited_inputs = source.edited_inputs.clone();
        View::save(source, record, is_pristine)
    }

    pub fn renew(source: &'a Source, origin: String) -> Result<View<'a>> {
        files::remove(&source.dir.join(RECORD))?;
        files::remove(&source.dir.join(VIEW_DIR))?;
        if source.is_in_place() {
            let (epoch, none) = (Digest::of(&origin).short(), String::new());
            let record = Record { epoch, source: none.clone(), origin, edited_inputs: Vec::new(), left: none };
            return Ok(View::of(source, record, true));
        }
        let (mut view, times) = (source.scan_view()?, Times::All(usual_time()));
        view.sync(checked_snapshot(source)?, &|name, _| source.path(name), Transfer::CheckedCopy(times))?;
        let times = source.snapshot()?.files().map(|(name, file)| (name, source.first_time_of(name, file)));
        for (name, time) in times.filter(|(_, time)| *time != usual_time()) {
            File::options().write(true).open(view.path(name))?.set_modified(time)?;
        }
        let epoch = format!("{:032x}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let (digest, edited_inputs) = (source.whole.to_string(), source.edited_inputs.clone());
        View::save(source, Record { epoch, source: digest.clone(), origin, edited_inputs, left: digest }, true)
    }

    fn save(source: &'a Source, record: Record, is_pristine: bool) -> Result<View<'a>> {
        files::write_record(&source.dir.join(RECORD), FORMAT, &record)?;
        Ok(View::of(source, record, is_pristine))
    }

    fn of(source: &'a Source, record: Record, is_pristine: bool) -> View<'a> {
        let (generated, of_writers, in_use) = Default::default();
        View { source, record, is_pristine, generated, of_writers, in_use }
    }

    pub fn epoch(&self) -> &str {
        &self.record.epoch
    }

    /// Accepts what builds have written into it. After a kill that has not happened, and the view is made anew.
    pub fn close(mut self) -> Result<()> {
        if self.source.is_in_place() {
            return Ok(());
        }
        self.record.left = self.source.scan_view().map(|view| view.snapshot.digest().to_string()).unwrap_or_default();
        View::save(self.source, self.record, false).map(drop)
    }

    /// Runs one unit's tools. It may take a file that another has generated here, so their inputs count for it too.
    pub fn share<T>(&self, env: &BuildEnv, work: impl FnOnce() -> T) -> T {
        let (in_use, result) = (self.in_use.read(), work());
        if env.observer.has_written_view() {
            locked(&self.of_writers).add(&env.observations());
        }
        drop(in_use);
        if self.source.is_view_written.load(Ordering::Relaxed) {
            drop(self.in_use.write());
            env.observer.inherit(&locked(&self.of_writers));
        }
        result
    }

    /// Runs `generate` unless another unit has, whose inputs then count for this one too.
    pub fn generate_once(&self, env: &BuildEnv, generate: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut generated = locked(&self.generated);
        if generated.is_none() {
            let mut names = BTreeSet::new();
            env.observer.noting_source_reads(&mut names, generate)?;
            *generated = Some((env.observations(), names));
        }
        if let Some((observations, names)) = &*generated {
            env.observer.inherit(observations);
            env.observer.inherit_source_reads(names);
        }
        Ok(())
    }

    /// Copies the files that were added or changed since the view held `before` to `dest`, and gives their names.
    pub fn save_edits(&self, before: &Snapshot, dest: &Path) -> Result<Vec<String>> {
        let view = self.source.scan_view()?;
        let edited = view.snapshot.subset(|name| !before.holds(name, &view.snapshot.entries[name]));
        let names: Vec<String> = edited.files().map(|(name, _)| name.clone()).collect();
        if !names.is_empty() {
            let mut saved = Folder::scan(dest, Rules::Exact, None)?;
            saved.sync(&edited, &|name, _| view.path(name), Transfer::Copy(Times::Any))?;
        }
        Ok(names)
    }
}

fn checked_snapshot(source: &Source) -> Result<&Snapshot> {
    let (snapshot, root) = (source.snapshot()?, text(&source.root));
    ensure!(snapshot.digest() == source.whole, "{root} changed while it was being read; run the command again");
    Ok(snapshot)
}
