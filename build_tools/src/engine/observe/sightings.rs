//! The outside files that a running build has used, each with the state that it had the first time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::inputs::{Input, Observations, State};
use super::machine::{self, Machine};
use crate::base::os;
use crate::base::process::trace::Use;
use crate::base::tree::Fingerprint;
use crate::engine::build_env::text;
use crate::engine::unit::Job;

#[derive(Default)]
pub struct Sightings {
    files: HashMap<OsString, Sighting>,
    /// Each folder's names, and the programs that listed it.
    listings: HashMap<PathBuf, (Vec<String>, HashSet<String>)>,
    others: BTreeMap<Input, State>,
    /// What the build has put into a scratch folder, and what it has only added to.
    made: HashSet<PathBuf>,
    changed: HashSet<PathBuf>,
    /// What it has made by adding to a file that was not there.
    begun: HashSet<PathBuf>,
    /// Of what it has made, what it reads and lists, and what it first looked for in vain.
    read_back: HashSet<PathBuf>,
    listed_back: HashSet<PathBuf>,
    missed: HashSet<PathBuf>,
    unsteady: Option<String>,
}

struct Sighting {
    fingerprint: Option<Fingerprint>,
    metadata: Option<Metadata>,
    uses: Vec<Use>,
    inputs: Vec<(Input, State)>,
}

impl Sighting {
    /// A file that was written and put back by another counts as changed, since the build may have read it in between.
    fn has_changed(&self, machine: &Machine, path: &Path, is_written_by_build: bool) -> bool {
        let was_read = self.inputs.iter().any(|(it, _)| matches!(it, Input::Read(_) | Input::Run(_)));
        // conda, ccache and perf make hardlinks, which change a fingerprint too.
        let is_only_linked = || {
            self.metadata.as_ref().zip(path.metadata().ok()).is_some_and(|(then, now)| {
                let facts = |it: &Metadata| (it.modified().ok(), os::file_id(it));
                facts(then) == facts(&now) && os::link_count(then) != os::link_count(&now)
            })
        };
        (was_read
            && !is_written_by_build
            && path.is_file()
            && Fingerprint::of_path(path) != self.fingerprint
            && !is_only_linked())
            || self.inputs.iter().any(|(input, state)| machine.state_of(input) != *state)
    }
}

impl Sightings {
    pub fn is_made(&self, path: &Path) -> bool {
        !self.made.is_empty() && path.ancestors().any(|it| self.made.contains(it))
    }

    pub fn was_read(&self, path: &Path) -> bool {
        self.files.get(path.as_os_str()).is_some_and(|it| it.uses.contains(&Use::Read) && it.fingerprint.is_some())
    }

    pub fn writes(&mut self, path: &Path, is_whole: bool) {
        if is_whole { &mut self.made } else { &mut self.changed }.insert(path.to_owned());
    }

    /// Under their new names, the files that were there before the build would pass for its own.
    pub fn moves_folder(&mut self, folder: &Path) {
        let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        if entries.any(|entry| !self.is_made(&entry.path())) {
            self.unsteady.get_or_insert_with(|| text(folder));
        }
    }

    pub fn begins(&mut self, path: &Path) {
        self.made.insert(path.to_owned());
        self.begun.insert(path.to_owned());
    }

    pub fn add(&mut self, machine: &Machine, input: Input) {
        self.others.entry(input).or_insert_with_key(|input| machine.state_of(input));
    }

    /// The quick way for most calls: tells whether this use is known, and then checks that the file is as it was.
    pub fn sees_again(&mut self, machine: &Machine, what: Use, path: &Path) -> bool {
        let Some(first) = self.files.get(path.as_os_str()).filter(|it| it.uses.contains(&what)) else { return false };
        if Fingerprint::of_path(path) == first.fingerprint {
            return true;
        }
        let is_made = self.is_made(path);
        if !is_made && !self.changed.contains(path) && first.has_changed(machine, path, false) {
            self.unsteady.get_or_insert_with(|| text(path));
        }
        !is_made
    }

    pub fn see(&mut self, machine: &Machine, what: Use, path: &Path, program: &str) {
        let reads = matches!(what, Use::Read | Use::Run);
        if self.is_made(path) {
            self.missed.extend((!path.exists()).then(|| path.to_owned()));
            self.listed_back.extend((what == Use::List).then(|| path.to_owned()));
            return self.read_back.extend(reads.then(|| path.to_owned()));
        }
        if reads && self.changed.contains(path) {
            self.unsteady.get_or_insert_with(|| text(path));
        }
        if what == Use::List {
            let names = || (machine::names_in(path).unwrap_or_default(), HashSet::new());
            self.listings.entry(path.to_owned()).or_insert_with(names).1.insert(program.to_owned());
            return;
        }
        let (name, fingerprint) = (machine.name_of(path), Fingerprint::of_path(path));
        let input = match what {
            Use::LookAtLink if path.is_symlink() => Input::Link(name),
            _ if fingerprint.is_none() => Input::Look(name),
            Use::Run => Input::Run(name),
            Use::Read => Input::Read(name),
            _ => Input::Look(name),
        };
        let first = || Sighting { fingerprint, metadata: path.metadata().ok(), uses: Vec::new(), inputs: Vec::new() };
        let sighting = self.files.entry(path.into()).or_insert_with(first);
        sighting.uses.push(what);
        if sighting.inputs.iter().all(|(known, _)| *known != input) {
            let state = machine.state_of(&input);
            sighting.inputs.push((input, state));
        }
        // A search begins in the first folder, whereas a program that is named by its path is not searched for.
        let folder = path.parent().filter(|folder| machine.search_path.iter().any(|dir| dir == folder));
        if folder
            .is_some_and(|folder| machine.search_path.iter().find(|dir| dir.is_dir()).is_some_and(|it| it == folder))
        {
            self.add(machine, Input::Search(text(Path::new(path.file_name().unwrap_or_default()))));
        }
    }

    pub fn conclude(&self, job: &Job, narrow: &dyn Fn(&str, &Path) -> Option<Vec<String>>) -> Observations {
        let machine = &job.session.machine;
        let (mut found, mut unsteady) = (Vec::new(), self.unsteady.clone());
        for (path, first) in self.files.iter().map(|(path, first)| (Path::new(path), first)) {
            let was_read = first.inputs.iter().any(|(it, _)| matches!(it, Input::Read(_) | Input::Run(_)));
            let is_written = self.is_made(path) || self.changed.contains(path);
            if was_read || !is_written {
                unsteady = unsteady.or_else(|| first.has_changed(machine, path, is_written).then(|| text(path)));
                found.extend(first.inputs.iter().cloned());
            }
        }
        // The next build would add to such a file, and read more.
        unsteady =
            unsteady.or_else(|| self.begun.intersection(&self.read_back).find(|it| it.exists()).map(|it| text(it)));
        // The build keeps a cache of its own there, which the next one would read.
        let was_sought = |path: &&PathBuf| self.missed.contains(*path) || self.files.contains_key(path.as_os_str());
        for path in self.read_back.iter().filter(was_sought).filter(|path| path.is_file()) {
            let input = Input::Read(machine.name_of(path));
            found.push((input.clone(), machine.state_of(&input)));
        }
        // Others may fill a folder that the build has made, such as `~/.config`, before the next build looks into it.
        let missed_earlier = self.files.iter().filter(|(_, it)| it.fingerprint.is_none()).map(|it| Path::new(it.0));
        let missed = missed_earlier.filter(|path| self.is_made(path)).chain(self.missed.iter().map(PathBuf::as_path));
        for path in missed.filter(|path| !self.made.contains(*path) && !path.exists()) {
            found.push((Input::Look(machine.name_of(path)), None));
        }
        // Files that it has left there would tie the result to this machine's temporary folders.
        let listed = self.listed_back.iter().map(|it| Input::Listing(machine.name_of(it), vec!["*".to_owned()]));
        found.extend(listed.filter(|input| machine.state_of(input).is_none()).map(|input| (input, None)));
        for (folder, (names, programs)) in &self.listings {
            for program in programs {
                let patterns = narrow(program, folder).unwrap_or_else(|| vec!["*".to_owned()]);
                let state = machine::state_of_names(names, &patterns);
                let input = Input::Listing(machine.name_of(folder), patterns);
                unsteady = unsteady.or_else(|| (machine.state_of(&input) != state).then(|| input.subject()));
                found.push((input, state));
            }
        }
        let mut all = self.others.clone();
        let recipe_dir = job.moves_with_its_recipe().then_some(&job.recipe_dir);
        for (input, state) in found {
            let path = machine.path_of(input.path().unwrap_or_default());
            // Another checkout has its own copy. Unless we gave the path, it may also mean this checkout's.
            if let Ok(rest) = path.strip_prefix(&machine.project) {
                all.insert(input.with_path(format!("@/{}", text(rest))), state);
                if recipe_dir.is_some_and(|dir| path.starts_with(dir)) {
                    continue;
                }
            }
            all.insert(input, state);
        }
        Observations { inputs: all.into_iter().collect(), unsteady, ..Observations::default() }
    }
}
