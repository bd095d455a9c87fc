//! Moves a finished tree into an output folder, wholly or not at all.
//!
//! A new output appears by one rename. An existing one takes several, which are journalled first and undone after a
//! failure, or by the next command after a kill.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Error, Result, bail, ensure};
use walkdir::WalkDir;

use self::Action::{Place, Retire};
use super::work_dir;
use super::work_dir::WorkDir;
use crate::base::archive::Name;
use crate::base::archive::disk::{Found, children};
use crate::base::journal::{Journal, is_there};
use crate::base::report::Report;
use crate::base::{files, names, process};

/// A journal is this line, then for each step `-` or `+`, its name, and a zero byte.
const JOURNAL_HEADER: &[u8] = b"rockwright journal 1\n";

type Step = (Action, Name);

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum Action {
    /// Moves an entry of the output aside.
    Retire = b'-',
    /// Moves an entry of the new tree into the output.
    Place = b'+',
}

pub(crate) struct Staging {
    out: PathBuf,
    work: WorkDir,
}

impl Staging {
    pub fn begin(out: &Path, report: &dyn Report) -> Result<Staging> {
        let out = files::user_path(out)?;
        ensure!(out.is_dir() || !is_there(&out), "{} is not a folder; choose another output", out.display());
        let beside = work_dir::beside(&out);
        let mut work = None;
        if !out.exists() || beside.exists() {
            // Another process may make the output while we wait.
            work = Some(WorkDir::acquire(beside, report)?).filter(|work| !out.exists() || work.journal_path().exists());
        }
        let work = work.map_or_else(|| WorkDir::acquire(work_dir::inside(&out), report), Ok)?;
        Staging::recover(out, work, report)
    }

    /// Like [`Staging::begin`], but writes nothing beside `out`, which therefore exists meanwhile.
    pub fn begin_inside(out: &Path, report: &dyn Report) -> Result<Staging> {
        Staging::recover(out.to_owned(), WorkDir::acquire(work_dir::inside(out), report)?, report)
    }

    fn recover(out: PathBuf, work: WorkDir, report: &dyn Report) -> Result<Staging> {
        let staging = Staging { out, work };
        if staging.work.journal_path().exists() {
            let steps = staging.read_journal()?;
            staging.check_untouched(&steps)?;
            let journal = staging.journal(&steps);
            journal.undo().and_then(|()| journal.end())?;
            report.warn(&format!("undid an unfinished change to {}", staging.out.display()));
        }
        staging.work.clear()?;
        Ok(staging)
    }

    /// Where the caller builds the new tree.
    pub fn root(&self) -> PathBuf {
        self.work.new_path()
    }

    /// For the caller's scratch files. Numbers are taken as names.
    pub fn scratch(&self) -> PathBuf {
        self.work.scratch_path()
    }

    /// Folders merge, but those in `replaced` lose their old content. Old `markers` go first and new ones come last.
    pub fn commit(&self, replaced: &BTreeSet<Name>, markers: &BTreeSet<Name>) -> Result<()> {
        process::check_interrupt()?;
        if !self.out.exists() {
            return files::rename(&self.root(), &self.out);
        }
        let mut steps = self.plan(replaced)?;
        steps.sort_by_key(|(action, name)| match action {
            Retire if markers.contains(name) => 0,
            Place if markers.contains(name) => 2,
            _ => 1,
        });
        files::create_dir(&self.work.scratch_path())?;
        let records = steps.iter().flat_map(|(action, name)| [&[*action as u8], name.bytes(), b"\0"].concat());
        files::write(&self.work.journal_path(), JOURNAL_HEADER.iter().copied().chain(records).collect::<Vec<_>>())?;
        let explain =
            |index: usize, error| Error::from(error).context(format!("cannot move `{}` into place", steps[index].1));
        self.journal(&steps).run(explain)
    }

    fn plan(&self, replaced: &BTreeSet<Name>) -> Result<Vec<Step>> {
        let (top, root) = (Name::default(), self.root());
        if replaced.contains(&top) {
            let old = children(&self.out, &top)?.into_iter().filter(|entry| !work_dir::is_reserved(&entry.name));
            let new = children(&root, &top)?.into_iter().map(|entry| (Place, entry.name));
            return Ok(old.map(|entry| (Retire, entry.name)).chain(new).collect());
        }
        let mut steps = Vec::new();
        let mut merging = vec![top];
        while let Some(dir) = merging.pop() {
            for Found { name, is_dir } in children(&root, &dir)? {
                let path = self.out.join(name.path());
                let shown = path.display();
                match fs::symlink_metadata(&path) {
                    Err(error) if error.kind() == ErrorKind::NotFound => steps.push((Place, name)),
                    Err(error) => return Err(error).with_context(|| format!("cannot read {shown}")),
                    Ok(old) if replaced.contains(&name) || (!is_dir && !old.is_dir()) => {
                        steps.extend([(Retire, name.clone()), (Place, name)]);
                    }
                    Ok(old) if is_dir && old.is_dir() => merging.push(name),
                    Ok(old) if old.is_symlink() => {
                        bail!("{shown} is a symlink, and nothing is written through one; move it away")
                    }
                    Ok(_) if is_dir => bail!("{shown} is a file, where a folder must go; move it away"),
                    Ok(_) => bail!("{shown} is a folder, where a file must go; move it away"),
                }
            }
        }
        Ok(steps)
    }

    fn ends(&self, index: usize, (action, name): &Step) -> (PathBuf, PathBuf) {
        match action {
            Retire => (self.out.join(name.path()), self.work.scratch_path().join(index.to_string())),
            Place => (self.root().join(name.path()), self.out.join(name.path())),
        }
    }

    /// Fails if someone has written to what a killed run placed, which undoing it would delete.
    fn check_untouched(&self, steps: &[Step]) -> Result<()> {
        let journal = self.work.journal_path();
        let written = fs::metadata(&journal).and_then(|metadata| metadata.modified());
        let written = written.with_context(|| format!("cannot read {}", journal.display()))?;
        let mut touched = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let (from, to) = self.ends(index, step);
            if step.0 == Place && !is_there(&from) {
                // Ours are older than the journal, unless they kept a time stamp from the future.
                let is_later = |time| written < time && time <= SystemTime::now();
                let entries = WalkDir::new(to).follow_root_links(false).into_iter().flatten();
                let files = entries.filter(|entry| !entry.file_type().is_dir());
                let later =
                    files.filter(|file| file.metadata().is_ok_and(|found| found.modified().is_ok_and(is_later)));
                touched.extend(later.map(|file| file.path().display().to_string()));
            }
        }
        ensure!(
            touched.is_empty(),
            "an unfinished change to {} must be undone, which would delete files written since; move them away:{}",
            self.out.display(),
            names::bullet_list(&touched)
        );
        Ok(())
    }

    fn journal(&self, steps: &[Step]) -> Journal {
        let moves = steps.iter().enumerate().map(|(index, step)| self.ends(index, step)).collect();
        Journal { file: self.work.journal_path(), moves }
    }

    fn read_journal(&self) -> Result<Vec<Step>> {
        let path = self.work.journal_path();
        let text = files::read(&path)?;
        let step = |record: &[u8]| {
            let action = [Retire, Place].into_iter().find(|action| record.first() == Some(&(*action as u8)))?;
            Some((action, Name::parse(record[1..].strip_suffix(b"\0")?).ok()?))
        };
        let records = text.strip_prefix(JOURNAL_HEADER).map(|rest| rest.split_inclusive(|&byte| byte == 0));
        records.and_then(|records| records.map(step).collect()).with_context(|| {
            format!("{} is damaged or from a later release; upgrade Rockwright, or remove its folder", path.display())
        })
    }
}
