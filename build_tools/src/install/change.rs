//! Takes a prefix from one state to another in one transaction, sparing what is not ours.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::content::Found;
use super::home::{CURRENT, Home, NEXT, PREVIOUS, SAVING, WORK};
use super::journal::Move;
use super::state::{Owned, State};
use super::{bytecode, content, journal};
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::tree::Entry;
use crate::base::tree::case::{self, Spellings};
use crate::base::{files, names, tree};

pub struct Change<'a> {
    pub home: &'a Home,
    pub old: &'a State,
    pub new: State,
    /// The name of a tree that holds entries of `new` and nothing else; what it lacks is left as it is.
    pub staged: &'a str,
    /// Save and replace what is in the way, instead of refusing.
    pub force: bool,
}

/// Counts of files and links.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tally {
    pub written: usize,
    pub removed: usize,
}

struct Planner<'a> {
    change: &'a Change<'a>,
    old: BTreeMap<&'a str, Owned<'a>>,
    new: BTreeMap<&'a str, Owned<'a>>,
    /// Files of the old state, kept for a rollback.
    retired: Vec<&'a str>,
    /// Somebody's work that is in the way, with the reason.
    saved: Vec<(&'a str, String)>,
    /// Folders of the old state, which go if they end up empty.
    folders: Vec<&'a str>,
    placed: Vec<&'a str>,
    /// Modified files that stay.
    spared: Vec<&'a str>,
    /// Files that were there before, equal to ours.
    equal: Vec<&'a str>,
    /// Whether those become ours: by force, or since a damaged record no longer says that they are.
    adopts: bool,
    /// Old names whose place, on Windows, goes to a new spelling.
    respelled: Vec<&'a str>,
    found: BTreeSet<String>,
    tally: Tally,
}

/// Where the old file `name` lies below [`PREVIOUS`]. No search for its name will find it there.
pub fn retired_name(name: &str) -> String {
    format!("retired/{}", Digest::of(name))
}

impl Change<'_> {
    pub fn apply(mut self, report: &dyn Report) -> Result<Tally> {
        let (home, next, saved_dir) = (self.home, format!("{WORK}/previous"), self.home.free_name("saved"));
        let mut plan = Planner::new(&self)?;
        plan.compare()?;
        plan.empty_folders();
        ensure!(
            self.force || plan.saved.is_empty(),
            "this would overwrite your files in {}:{}\n  move them away, or add --force, which saves them in {saved_dir}",
            home.root.display(),
            names::bullet_list(plan.saved.iter().map(|(name, reason)| format!("{name} {reason}")))
        );

        let mut moves = Vec::new();
        let mut add = |from: &str, to: String| moves.push(Move { from: from.to_owned(), to });
        plan.retired.iter().for_each(|name| add(name, format!("{next}/{}", retired_name(name))));
        for (name, _) in &plan.saved {
            files::create_parent(&home.path(&format!("{SAVING}/{name}")))?;
            add(name, format!("{SAVING}/{name}"));
        }
        plan.folders.iter().enumerate().for_each(|(index, name)| add(name, format!("{WORK}/folder-{index}")));
        plan.placed.iter().for_each(|&name| add(&format!("{}/{name}", self.staged), name.to_owned()));
        if !plan.saved.is_empty() {
            add(SAVING, saved_dir.clone());
        }
        let is_shipped = |name: &str| plan.old.contains_key(name) || plan.new.contains_key(name);
        bytecode::forget(&home.root, plan.retired.iter().copied().chain(plan.saved.iter().map(|it| it.0)), &is_shipped);
        let (spared, saved) = (names::bullet_list(&plan.spared), names::bullet_list(plan.saved.iter().map(|it| it.0)));
        let equal = names::bullet_list(&plan.equal);
        let Planner { tally, found, adopts, .. } = plan;

        self.new.found = found;
        let same_record = serde_json::to_vec(&self.new)? == serde_json::to_vec(self.old)?;
        if !moves.is_empty() || !self.new.same_content(self.old) || !same_record {
            files::create_dir(&home.path(&format!("{next}/retired")))?;
            moves.extend(self.swap_states(&next)?);
            journal::run(home, &moves)?;
        }
        if !equal.is_empty() {
            let fate = if adopts { "taken over" } else { "used but left yours" };
            report.note(&format!("{fate}, because they were there with the same content:{equal}"));
        }
        if !spared.is_empty() {
            report.warn(&format!("left as they are, because they were modified:{spared}"));
        }
        if !saved.is_empty() {
            report.warn(&format!("replaced, and saved in {}:{saved}", home.path(&saved_dir).display()));
        }
        Ok(tally)
    }

    /// `next` holds the retired files, and becomes the previous state if there is a difference to roll back.
    fn swap_states(&self, next: &str) -> Result<Vec<Move>> {
        let (home, mut moves) = (self.home, Vec::new());
        let mut add = |from: &str, to: &str| {
            moves.extend(home.path(from).exists().then(|| Move { from: from.to_owned(), to: to.to_owned() }))
        };
        add(CURRENT, &format!("{next}/state"));
        if !self.new.same_content(self.old) {
            add(PREVIOUS, &format!("{WORK}/older"));
            if !self.old.artifacts.is_empty() && !self.new.artifacts.is_empty() {
                add(next, PREVIOUS);
            }
        }
        if !self.new.artifacts.is_empty() {
            self.new.save(&home.path(NEXT))?;
            add(NEXT, CURRENT);
        }
        Ok(moves)
    }
}

impl<'a> Planner<'a> {
    fn new(change: &'a Change) -> Result<Planner<'a>> {
        let (old, new) = (change.old.owned()?, change.new.owned()?);
        let found = change.old.found.iter().filter(|it| it.is_empty() || new.contains_key(it.as_str()));
        let found = found.cloned().collect();
        let adopts = change.force || (change.old.artifacts.is_empty() && change.home.path(CURRENT).exists());
        let (retired, saved, folders, placed, spared, equal, respelled, tally) = Default::default();
        Ok(Planner {
            change,
            old,
            new,
            retired,
            saved,
            folders,
            placed,
            spared,
            equal,
            adopts,
            respelled,
            found,
            tally,
        })
    }

    fn compare(&mut self) -> Result<()> {
        let Change { home, staged, .. } = self.change;
        let names: BTreeSet<&str> = self.old.keys().chain(self.new.keys()).copied().collect();
        // Names that are no folder on disk, so that nothing beneath them is ours to look at; true if one is put there.
        let mut closed: BTreeMap<&str, bool> = BTreeMap::new();
        let mut spellings = Spellings::default();
        self.old.keys().filter(|_| cfg!(windows)).for_each(|name| _ = spellings.add(name));
        for name in names {
            let [old, new] = [&self.old, &self.new].map(|side| side.get(name).map(|owned| owned.entry));
            let is_folder = [old, new].contains(&Some(&Entry::Folder));
            if let Some(&is_placed) = closed.get(tree::split(name).0) {
                closed.extend(is_folder.then_some((name, is_placed)));
                if is_placed {
                    self.found.remove(name);
                }
                self.tally.written += usize::from(is_placed && new.is_some_and(|entry| *entry != Entry::Folder));
                continue;
            }
            let is_staged = new.is_some() && home.path(&format!("{staged}/{name}")).symlink_metadata().is_ok();
            if old == new && !is_staged && !is_folder {
                continue;
            }
            let mut found = content::read(&home.path(name))?;
            // What we see there is the old name's.
            if cfg!(windows)
                && old.is_none()
                && let Some(other) = spellings.other_than(name).filter(|_| !matches!(found, Found::Nothing))
            {
                ensure!(!self.new.contains_key(other), case::clash(other, name));
                self.respelled.push(other);
                found = Found::Nothing;
            }
            if is_folder && !found.is(&Entry::Folder) {
                closed.insert(name, is_staged);
            }
            self.decide(name, old, new, is_staged, &found);
        }
        Ok(())
    }

    fn decide(&mut self, name: &'a str, old: Option<&Entry>, new: Option<&Entry>, is_staged: bool, found: &Found) {
        if new.is_some_and(|new| found.is(new)) {
            let is_folder = new == Some(&Entry::Folder);
            if old.is_none_or(|old| !found.is(old)) && (is_folder || (old.is_none() && !self.adopts)) {
                self.found.insert(name.to_owned());
            }
            self.equal.extend((old.is_none() && !is_folder).then_some(name));
            return;
        }
        let is_theirs = old.is_none() || (old != Some(&Entry::Folder) && self.change.old.found.contains(name));
        let is_old = (!is_theirs && old.is_some_and(|old| found.is(old)))
            || (bytecode::is_cache(name) && !found.is(&Entry::Folder));
        match found {
            Found::Nothing => {}
            Found::Entry(Entry::Folder) if is_old => self.folders.push(name),
            _ if is_old => {
                self.retired.push(name);
                self.tally.removed += usize::from(!is_staged);
            }
            _ if is_theirs && new.is_none() => return,
            _ if !is_staged || (old == new && !self.change.force && old != Some(&Entry::Folder)) => {
                return self.spared.push(name);
            }
            _ if is_theirs => self.saved.push((name, "was not installed by us".to_owned())),
            _ => self.saved.push((name, format!("of {} was modified", self.old[name].artifact.label()))),
        }
        if is_staged {
            self.placed.push(name);
            self.found.remove(name);
            self.tally.written += usize::from(new != Some(&Entry::Folder));
        }
    }

    /// Keeps, deepest first, the folders that nothing will be left in.
    fn empty_folders(&mut self) {
        let Change { home, old, .. } = self.change;
        let mut leaving: HashSet<&str> = self.retired.iter().copied().collect();
        for name in std::mem::take(&mut self.folders).into_iter().rev() {
            let goes = |entry: fs::DirEntry| {
                let child = format!("{name}/{}", tree::name_of(&entry.file_name()));
                leaving.contains(&*child) || bytecode::is_cache(&child) || bytecode::is_cache_folder(&home.root, &child)
            };
            let is_needed = self.placed.binary_search(&name).is_ok();
            let may_go = is_needed || !old.found.contains(name);
            if may_go && fs::read_dir(home.path(name)).is_ok_and(|entries| entries.flatten().all(goes)) {
                self.folders.push(name);
                leaving.insert(name);
            } else if is_needed {
                self.saved.push((name, "must become a file, but is a folder with files of yours".to_owned()));
            }
        }
        for &name in self.respelled.iter().filter(|name| !self.retired.contains(name) && !self.folders.contains(name)) {
            self.spared.retain(|it| *it != name && !tree::parents(it).any(|parent| parent == name));
            self.saved.push((name, "holds your work, and is spelled in another case now".to_owned()));
        }
        // A folder that is saved takes along what is left in it.
        let is_saved = |parent: &str| self.saved.iter().any(|(name, _)| *name == parent);
        self.folders.retain(|name| !tree::parents(name).any(is_saved));
    }
}
