//! Watches a unit's tools: notes what they use outside their folders, and keeps them from writing there.

pub mod inputs;
pub mod leaks;
pub mod machine;
mod programs;
mod sealed;
mod sightings;
mod source_uses;
mod tracer;
mod writes;
pub mod zones;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexSet;

use self::inputs::{Input, Observations};
use self::sightings::Sightings;
use self::source_uses::Reach;
use self::zones::{Zone, Zones};
use super::build_env::seal::Seal;
use super::build_env::text;
use super::builders::compile_commands::CompileCommand;
use super::layout;
use super::unit::Job;
use crate::base::parallel::locked;
use crate::base::process::trace::{self, Process, Use};
use crate::host::compiler::LAUNCHERS;

/// Longer than a child gets between being asked to stop and being killed.
const STOPPING_TIME: Duration = Duration::from_secs(3);

pub struct Observer<'a> {
    job: &'a Job<'a>,
    deps: &'a Path,
    view: PathBuf,
    zones: Zones,
    seal: Option<Arc<Seal<'a>>>,
    /// The file names of the programs whose own files are no inputs.
    launchers: Vec<String>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Where each path leads that has been used since the last link was made: to a last link, and through it.
    places: [HashMap<OsString, (Arc<Path>, Zone)>; 2],
    /// The same for the folders above them.
    folders: HashMap<OsString, PathBuf>,
    outside: Sightings,
    inherited: Observations,
    refused: IndexSet<PathBuf>,
    /// While it is `Some`, the names of the source that are read.
    source_reads: Option<BTreeSet<String>>,
    source_uses: source_uses::Noted,
    is_installing: bool,
    /// By the name of their file in the source.
    compilations: BTreeMap<String, CompileCommand>,
    /// The programs whose interpreters are noted.
    programs: BTreeSet<PathBuf>,
    /// For each make, the folder of the header that it last looked at.
    last_look: HashMap<u32, PathBuf>,
    last_sign_of_configure: Option<Instant>,
    configuring: BTreeSet<u32>,
    was_killed: bool,
    has_written_view: bool,
    /// The outside files to which the build has made hardlinks.
    linked: HashMap<(u64, u64), PathBuf>,
    /// The processes that only try something for a configure script, and the outside files that others have read.
    trying: BTreeSet<u32>,
    used: HashSet<OsString>,
    /// Those of `trying` that have listed a folder above the build's.
    climbing: BTreeSet<u32>,
    missed: sealed::Missed,
}

impl<'a> Observer<'a> {
    pub fn new(
        job: &'a Job<'a>,
        deps: &'a Path,
        seal: Option<Arc<Seal<'a>>>,
        writable: Vec<PathBuf>,
    ) -> Result<Observer<'a>> {
        let named = job.session.options.launcher_of(&job.session.host.c).first();
        let named = named.and_then(|it| Some(text(Path::new(Path::new(it).file_name()?))));
        let launchers = LAUNCHERS.map(str::to_owned).into_iter().chain(named).collect();
        let view = job.source.as_ref().map_or(job.dir.clone(), |source| source.view().to_owned());
        let zones = Zones::of(job, deps, seal.as_deref(), writable)?;
        Ok(Observer { job, deps, view, zones, seal, launchers, seen: Mutex::default() })
    }

    /// For a file or folder that we read ourselves on the build's behalf.
    pub fn reads(&self, path: &Path) {
        let seen = &mut *locked(&self.seen);
        let (path, zone) = self.place(seen, path, true);
        self.note(seen, None, if path.is_dir() { Use::List } else { Use::Read }, &path, zone);
    }

    /// For work that is taken over from another run or unit.
    pub fn inherit(&self, observations: &Observations) {
        locked(&self.seen).inherited.add(observations);
    }

    /// Runs `work`, and adds the files of the source that it reads to `names`.
    pub fn noting_source_reads<T>(&self, names: &mut BTreeSet<String>, work: impl FnOnce() -> T) -> T {
        let outer = locked(&self.seen).source_reads.replace(BTreeSet::new());
        let result = work();
        names.extend(std::mem::replace(&mut locked(&self.seen).source_reads, outer).unwrap_or_default());
        result
    }

    /// For work in another unit that read these files of the source.
    pub fn inherit_source_reads(&self, names: &BTreeSet<String>) {
        locked(&self.seen).source_reads.iter_mut().for_each(|own| own.extend(names.iter().cloned()));
    }

    /// The commands that have compiled files of the source, as the tools spelled them.
    pub fn compilations(&self) -> BTreeMap<String, CompileCommand> {
        locked(&self.seen).compilations.clone()
    }

    /// The folders in which compilers ran, first those where one was given `file`.
    pub fn compilers_folders(&self, file: &str) -> Vec<String> {
        let seen = locked(&self.seen);
        let folders = BTreeSet::from_iter(seen.compilations.values().map(|it| (it.file != file, &it.directory)));
        folders.into_iter().map(|(_, folder)| folder.clone()).collect()
    }

    /// From now on, a folder of the source that is listed may be copied whole.
    pub fn begin_install(&self) {
        locked(&self.seen).is_installing = true;
    }

    pub fn has_written_view(&self) -> bool {
        locked(&self.seen).has_written_view
    }

    /// For what a tool has used without a trace of it in its calls.
    pub fn add(&self, input: Input) {
        locked(&self.seen).outside.add(&self.job.session.machine, input);
    }

    /// Whether more than a test of the configuration has read this outside file.
    pub fn has_used(&self, path: &Path) -> bool {
        locked(&self.seen).used.contains(path.as_os_str())
    }

    /// The paths that tools were kept from writing since the last call.
    pub fn take_refused(&self) -> Vec<PathBuf> {
        Vec::from_iter(std::mem::take(&mut locked(&self.seen).refused))
    }

    /// After a stop: whether every tool ended by itself, and none was a configure script, which would keep the wrong
    /// answer of the test that was cut short.
    pub fn stopped_cleanly(&self) -> bool {
        let seen = locked(&self.seen);
        let was_configuring = seen.last_sign_of_configure.is_some_and(|time| time.elapsed() < STOPPING_TIME);
        trace::obstacle().is_none() && !seen.was_killed && !was_configuring && seen.configuring.is_empty()
    }

    /// All that was seen or inherited so far. `narrow` is [`Builder::names_sought`](super::builders::Builder::names_sought).
    pub fn observations(&self, narrow: &dyn Fn(&str, &Path) -> Option<Vec<String>>) -> Observations {
        let (seen, job) = (locked(&self.seen), self.job);
        let mut all = seen.outside.conclude(job, narrow);
        all.source_uses = seen.source_uses.conclude();
        if job.import.is_none() {
            all.gap = trace::obstacle().map(|_| inputs::UNOBSERVABLE.to_owned()).or(all.gap);
        }
        self.seal.iter().for_each(|seal| self.keep_project_inputs(seal, &mut all));
        all.add(&seen.inherited);
        all
    }

    fn place(&self, seen: &mut Seen, spelled: &Path, follows: bool) -> (Arc<Path>, Zone) {
        if let Some(known) = seen.places[usize::from(follows)].get(spelled.as_os_str()) {
            return known.clone();
        }
        let path = self.resolve(seen, spelled, follows);
        let climbs = path.iter().any(|part| part == "..");
        let zone = self.zones.zone(&if climbs { layout::resolve(&path) } else { path.clone() });
        seen.places[usize::from(follows)].entry(spelled.into()).or_insert((path.into(), zone)).clone()
    }

    fn resolve(&self, seen: &mut Seen, spelled: &Path, follows: bool) -> PathBuf {
        let (start, rest) = match spelled.parent().zip(spelled.file_name()).filter(|(folder, _)| folder.has_root()) {
            Some((folder, name)) => (self.resolve_folder(seen, folder), Path::new(name)),
            None => (PathBuf::new(), spelled),
        };
        let outside =
            |target: PathBuf| self.seal.as_ref().and_then(|seal| seal.outside_path(&target)).unwrap_or(target);
        Zones::resolve_in(&self.job.session.layout.work, |it| seen.outside.is_made(it), start, rest, follows, outside)
    }

    /// A compiler seeks thousands of names in a few folders. One that is absent may be about to become a link.
    fn resolve_folder(&self, seen: &mut Seen, spelled: &Path) -> PathBuf {
        if let Some(known) = seen.folders.get(spelled.as_os_str()) {
            return known.clone();
        }
        let folder = self.resolve(seen, spelled, true);
        let is_own = zones::is_in(&folder, &self.job.session.layout.work) || seen.outside.is_made(&folder);
        if !is_own || folder.is_dir() {
            seen.folders.insert(spelled.into(), folder.clone());
        }
        folder
    }

    /// In place, the tools can read folders that are no part of the source, such as a cache. Those are like the host's.
    fn is_unsurveyed(&self, name: &str, path: &Path) -> bool {
        let Some(source) = self.job.source.as_ref().filter(|it| it.is_in_place() && !it.holds(name)) else {
            return false;
        };
        let is_passed_over = name.split('/').any(|part| part == ".git" || part == "__pycache__");
        !is_passed_over
            && path.is_file()
            && !self.job.name_in_source(&layout::resolve(path)).is_some_and(|it| source.holds(&it))
    }

    fn has_own_root(&self) -> bool {
        self.seal.as_ref().is_some_and(|seal| seal.bubblewrap().is_some())
    }

    fn is_launcher(&self, process: &Process) -> bool {
        self.seal.is_none() && self.launchers.iter().any(|name| process.is(name))
    }

    fn note(&self, seen: &mut Seen, process: Option<&Process>, what: Use, path: &Path, zone: Zone) {
        let machine = &self.job.session.machine;
        if what == Use::Run && !seen.programs.contains(path) && path.is_file() {
            seen.programs.insert(path.to_owned());
            let is_launcher = self.launchers.iter().any(|name| path.ends_with(name));
            let program = programs::Program::read(path).filter(|_| !is_launcher).unwrap_or_default();
            program.variables.into_iter().for_each(|name| seen.outside.add(machine, Input::Variable(name.to_owned())));
            if let Some(interpreter) = program.interpreter {
                let (interpreter, zone) = self.place(seen, &interpreter, true);
                self.note(seen, None, Use::Run, &interpreter, zone);
            }
        }
        let name = matches!(zone, Zone::Own | Zone::Given).then(|| self.job.name_in_source(path));
        if let Some(name) =
            name.filter(|name| what != Use::Read || !name.as_ref().is_some_and(|it| self.is_unsurveyed(it, path)))
        {
            let Some(name) = name else { return };
            seen.source_uses.add(&name, what, Reach::of(process, seen.is_installing));
            if let Some(names) = seen.source_reads.as_mut().filter(|_| matches!(what, Use::Read | Use::Run)) {
                names.insert(name);
            }
            return;
        }
        if what == Use::Read
            && !seen.used.contains(path.as_os_str())
            && process.is_some_and(|it| !seen.trying.contains(&it.id))
        {
            seen.used.insert(path.into());
        }
        if seen.outside.sees_again(machine, what, path) {
            return;
        }
        if what != Use::List && self.zones.leads_to_landmark(path) {
            return;
        }
        let only_looks = matches!(what, Use::Look | Use::LookAtLink);
        let folder = path.parent().unwrap_or(path);
        let is_search = machine.search_path.iter().any(|dir| dir == folder);
        let is_launchers = self.launchers.iter().any(|name| path.ends_with(name))
            || process.is_some_and(|it| what != Use::Run && !(only_looks && is_search) && self.is_launcher(it));
        let is_on_path = machine.search_path.iter().any(|dir| dir == path);
        // Python's cache stands for a source file, which it then only looks at.
        let is_bytecode = path.iter().any(|part| part == "__pycache__");
        if is_launchers || is_bytecode || (what != Use::List && is_on_path) {
            return;
        }
        let lister = process.and_then(|it| it.program().file_name()).unwrap_or_default();
        seen.outside.see(machine, what, path, &text(Path::new(lister)));
    }
}
