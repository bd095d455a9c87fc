//! The state that an observed input has on this machine now.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock, RwLockWriteGuard};
use std::time::SystemTime;

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::inputs::{Input, Observations, State, UNOBSERVABLE};
use crate::base::hash::Digest;
use crate::base::parallel::{self, locked};
use crate::base::process::trace;
use crate::base::tree::{self, Fingerprint};
use crate::base::{files, os};
use crate::engine::build_env::text;
use crate::model::glob;

const FORMAT: u32 = 1;
const MOST_DIGESTS: usize = 20_000;
const INPUTS_AT_ONCE: usize = 128;

type Digests = FxHashMap<String, (Fingerprint, Digest)>;

pub struct Machine {
    pub home: Option<PathBuf>,
    pub project: PathBuf,
    /// The user's PATH.
    pub search_path: Vec<PathBuf>,
    /// Those of earlier runs, which may be lost at any time.
    known: LazyLock<Digests>,
    hashed: Mutex<Digests>,
    /// Units share most inputs, so a run checks each once.
    checked: RwLock<FxHashMap<Input, State>>,
}

fn digests_file() -> Option<PathBuf> {
    Some(files::cache_dir().ok()?.join("indexes/host"))
}

fn stored_digests() -> Digests {
    digests_file().and_then(|file| files::read_packed(&file, FORMAT).ok()?).unwrap_or_default()
}

pub fn variable_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os(name).map(PathBuf::from);
    path.filter(|path| path.is_absolute() && path.parent().is_some()).map(|path| path.components().collect())
}

/// The names in a folder in no order, less the one that a run of Python adds.
pub fn names_in(folder: &Path) -> Option<Vec<String>> {
    let names = fs::read_dir(folder).ok()?.flatten().map(|entry| tree::name_of(&entry.file_name()));
    Some(names.filter(|name| name != "__pycache__").collect())
}

pub fn state_of_names(names: &[String], patterns: &[String]) -> State {
    let fits = |pattern: &str, name: &str| {
        glob::wildcard(pattern.as_bytes(), name.bytes(), |it| *it == b'*', u8::eq_ignore_ascii_case)
    };
    let matches = |name: &&String| patterns.iter().any(|pattern| fits(pattern, name));
    let mut names = Vec::from_iter(names.iter().filter(matches).map(String::as_str));
    names.sort_unstable();
    (!names.is_empty()).then(|| Digest::of(names.join("/")))
}

impl Machine {
    pub fn new(project: &Path) -> Machine {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let search_path = std::env::split_paths(&search_path).filter(|dir| dir.is_absolute());
        Machine {
            home: variable_path("HOME"),
            project: project.to_owned(),
            search_path: search_path.map(|dir| dir.components().collect()).collect(),
            known: LazyLock::new(stored_digests),
            hashed: Mutex::default(),
            checked: RwLock::default(),
        }
    }

    /// `path` as an [`Input`] spells it.
    pub fn name_of(&self, path: &Path) -> String {
        let below_home = self.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        below_home.map_or_else(|| text(path), |rest| format!("~/{}", text(rest)))
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        match name.split_at_checked(2) {
            Some(("~/", rest)) => tree::join(self.home.as_deref().unwrap_or(Path::new("/nonexistent")), rest),
            Some(("@/", rest)) => tree::join(&self.project, rest),
            _ => tree::path_of(name),
        }
    }

    /// A sentence for each way in which this machine is not as `observations` say.
    pub fn changes<'a>(&'a self, observations: &'a Observations) -> impl Iterator<Item = String> + 'a {
        let unsteady = observations.unsteady.iter().map(|what| format!("{what} changed while it was being built"));
        let was_blind = observations.gap.as_deref() == Some(UNOBSERVABLE) && trace::obstacle().is_none();
        let changed = observations.inputs.par_chunks(INPUTS_AT_ONCE).flat_map_iter(|some| self.changes_among(some));
        let changed = std::iter::once_with(|| changed.collect::<Vec<_>>()).flatten();
        unsteady.chain(was_blind.then(|| "its last build was not observed".to_owned())).chain(changed)
    }

    fn changes_among(&self, inputs: &[(Input, State)]) -> Vec<String> {
        // What was checked before a build ran may have changed since, so a difference is checked again.
        let checked = self.checked.read().unwrap_or_else(PoisonError::into_inner);
        let open = Vec::from_iter(inputs.iter().filter(|(input, then)| checked.get(input) != Some(then)));
        drop(checked);
        // Neighbours share their folder, and a compiler seeks most of its headers in folders that do not exist.
        let (mut last_folder, mut states) = (("", false), Vec::with_capacity(open.len()));
        let changed = Vec::from_iter(open.into_iter().filter_map(|(input, then)| {
            let folder = input.path().filter(|_| then.is_none()).map_or("", |name| tree::split(name).0);
            if folder != last_folder.0 {
                last_folder = (folder, !folder.is_empty() && !self.path_of(&format!("{folder}/")).exists());
            }
            let now = if last_folder.1 { None } else { self.state_of(input) };
            states.push((input.clone(), now));
            let how = match (then, &now) {
                _ if *then == now => return None,
                _ if matches!(input, Input::Listing(..)) => "changed",
                (None, _) => "is new",
                (_, None) => "is gone",
                _ => "changed",
            };
            let path = input.path().map(|name| crate::engine::shown(&self.path_of(name))).unwrap_or_default();
            Some(format!("{} {how}", input.with_path(path).subject()))
        }));
        if !states.is_empty() {
            self.checked().extend(states);
        }
        changed
    }

    fn checked(&self) -> RwLockWriteGuard<'_, FxHashMap<Input, State>> {
        self.checked.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn holds(&self, observations: &Observations) -> bool {
        self.changes(observations).next().is_none()
    }

    pub fn state_of(&self, input: &Input) -> State {
        let path = self.path_of(input.path().unwrap_or_default());
        Some(match input {
            Input::Read(_) => self.content(&path, &fs::metadata(&path).ok()?),
            Input::Run(_) => {
                Digest::of(format!("{} {}", self.content(&path, &fs::metadata(&path).ok()?), self.real(&path)))
            }
            Input::Look(_) => self.kind(&path, &fs::metadata(&path).ok()?),
            Input::Link(_) => Digest::of(self.name_of(&fs::read_link(&path).ok()?)),
            Input::Listing(_, patterns) => state_of_names(&names_in(&path)?, patterns)?,
            Input::Search(name) => {
                let is_program =
                    |path: &PathBuf| fs::metadata(path).is_ok_and(|it| it.is_file() && os::is_executable(&it));
                // CMake looks for headers there too.
                let mut found = self.search_path.iter().map(|dir| tree::join(dir, name)).filter(|path| path.is_file());
                let found = found.clone().find(is_program).or_else(|| found.next())?;
                // A virtual environment's Python is only a link, and goes by where that lies.
                let is_in_environment = found.with_file_name("../pyvenv.cfg").exists();
                let place = found.parent().filter(|_| is_in_environment).map(|dir| self.real(dir));
                Digest::of(self.real(&found) + &place.unwrap_or_default())
            }
            Input::AlongPath(folders, patterns) => {
                let folders = self.search_path.iter().flat_map(|dir| folders.iter().map(move |it| dir.join(it)));
                let folders = IndexSet::<PathBuf>::from_iter(folders.flat_map(dunce::canonicalize));
                let found = |dir: &PathBuf| {
                    Some(format!("{} {}", self.name_of(dir), state_of_names(&names_in(dir)?, patterns)?))
                };
                Digest::of(folders.iter().filter_map(found).collect::<String>())
            }
            Input::Variable(name) => Digest::of(self.name_of(Path::new(&std::env::var_os(name)?))),
            Input::Processor => {
                let facts = fs::read_to_string("/proc/cpuinfo").ok()?;
                let is_fixed = |line: &&str| {
                    ["model", "flags", "Features", "CPU ", "cache size"].iter().any(|it| line.starts_with(it))
                };
                Digest::of(facts.lines().take_while(|line| !line.is_empty()).filter(is_fixed).collect::<String>())
            }
        })
    }

    fn real(&self, path: &Path) -> String {
        let real = dunce::canonicalize(path).unwrap_or_default();
        real.strip_prefix(&self.project).map_or_else(|_| self.name_of(&real), text)
    }

    fn kind(&self, path: &Path, metadata: &Metadata) -> Digest {
        match metadata.is_dir() {
            // What is then read in the folder may be known to us only by its real path.
            true => Digest::of(format!("folder {}", self.real(path))),
            false if metadata.is_file() && metadata.len() == 0 => {
                Digest::of(format!("empty {}", os::is_executable(metadata)))
            }
            false => Digest::of(format!("{} {}", metadata.is_file(), os::is_executable(metadata))),
        }
    }

    fn content(&self, path: &Path, metadata: &Metadata) -> Digest {
        if !metadata.is_file() {
            return self.kind(path, metadata);
        }
        let (name, fingerprint, now) = (text(path), Fingerprint::at(path, metadata), SystemTime::now());
        let recall = |digests: &Digests| digests.get(&name).filter(|(seen, _)| *seen == fingerprint).map(|it| it.1);
        let recalled = recall(&self.known).or_else(|| recall(&locked(&self.hashed)));
        recalled.unwrap_or_else(|| {
            let Ok(digest) = Digest::of_file(path) else { return Digest::of("unreadable") };
            locked(&self.hashed).extend(fingerprint.is_settled(now).then_some((name, (fingerprint, digest))));
            digest
        })
    }

    /// Keeps the digests for the next run, which is only slower without them.
    pub fn save(&self) {
        parallel::drop_aside(std::mem::take(&mut *self.checked()));
        let mut digests = std::mem::take(&mut *locked(&self.hashed));
        let Some(file) = digests_file().filter(|_| !digests.is_empty()) else { return };
        for (name, known) in Some(stored_digests()).filter(|it| it.len() < MOST_DIGESTS).unwrap_or_default() {
            digests.entry(name).or_insert(known);
        }
        let _ = files::write_packed(&file, FORMAT, &digests);
    }
}
