//! What GCC does not check before it takes a precompiled header for the text that it was made from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::base::tree::Fingerprint;

/// These change no object, or GCC keeps them.
const HARMLESS_PRAGMAS: [&str; 4] = ["once", "GCC system_header", "GCC poison", "GCC diagnostic ignored"];

/// What must follow the `preprocessed` header, precompiled through `stub`, for it to mean the same: GCC forgets pragmas
/// that are still in force at its end. `None` for those that we cannot repeat, and if `__BASE_FILE__` has named the stub.
pub fn sequel(preprocessed: &str, stub: &str) -> Option<String> {
    let (mut pushed, mut sequel) = (BTreeMap::<&str, i32>::new(), String::new());
    for line in preprocessed.lines().filter(|line| !line.starts_with("# ")) {
        let Some(pragma) = line.trim_start().strip_prefix("#pragma ") else {
            if line.contains(stub) { return None } else { continue }
        };
        let mut words = pragma.split(|c: char| !c.is_alphanumeric()).filter(|it| !["", "GCC"].contains(it));
        let (first, second) = (words.next().unwrap_or_default(), words.next());
        let (subject, verb) = match first {
            "push" | "pop" => ("options", Some(first)),
            "target" | "optimize" => ("options", None),
            _ => (first, second),
        };
        let depth = pushed.entry(subject).or_default();
        match verb {
            Some("push") => *depth += 1,
            Some("pop") => *depth -= 1,
            _ if *depth > 0 || HARMLESS_PRAGMAS.iter().any(|it| pragma.starts_with(it)) => {}
            _ if first == "optimize" => sequel.extend([line, "\n"]),
            _ => return None,
        }
    }
    pushed.values().all(|depth| *depth == 0).then_some(sequel)
}

/// A moment at which all that has been written so far is [settled](Fingerprint::is_settled).
pub fn settled_time() -> SystemTime {
    std::thread::sleep(Duration::from_millis(25));
    SystemTime::now()
}

/// The files that went into a precompiled header, which a build may generate again or hide with new ones.
#[derive(Serialize, Deserialize)]
pub struct Headers {
    pub read: Vec<String>,
    /// The build's own folders in which headers are sought.
    folders: BTreeSet<PathBuf>,
    state: Vec<(PathBuf, Fingerprint)>,
}

impl Headers {
    /// `None` if one of them was written after `start`. `flags` are the compiler's.
    pub fn note(read: Vec<String>, flags: &[&str], unit_dir: &Path, start: SystemTime) -> Option<Headers> {
        let options = ["-I", "-isystem", "-iquote", "-idirafter"];
        let values = flags.iter().map(|flag| options.iter().find_map(|it| flag.strip_prefix(it)).unwrap_or(flag));
        let named = values.filter(|it| !it.is_empty() && !it.starts_with('-')).map(Path::new);
        let folders = named.chain(read.iter().filter_map(|name| Path::new(name).parent()));
        let folders = folders.filter_map(|it| std::path::absolute(Path::new(".").join(it)).ok());
        let is_own = |folder: &PathBuf| crate::engine::layout::resolve(folder).starts_with(unit_dir);
        let folders = BTreeSet::from_iter(folders).into_iter().filter(is_own).collect();
        let mut headers = Headers { read, folders, state: Vec::new() };
        headers.state = headers.state_now()?;
        headers.state.iter().all(|(_, it)| it.is_settled(start)).then_some(headers)
    }

    pub fn are_unchanged(&self) -> bool {
        self.state_now().is_some_and(|now| now == self.state)
    }

    /// Of the files that were read, and of their namesakes in the build's folders.
    fn state_now(&self) -> Option<Vec<(PathBuf, Fingerprint)>> {
        let parts = HashSet::<&OsStr>::from_iter(self.read.iter().flat_map(|name| Path::new(name).iter()));
        let namesakes = self.folders.iter().flat_map(|folder| {
            let walk = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
            let alike = walk.filter_entry(|it| it.depth() == 0 || parts.contains(it.file_name())).flatten();
            alike.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path)
        });
        let all = BTreeSet::from_iter(self.read.iter().map(PathBuf::from).chain(namesakes));
        all.into_iter().map(|path| Fingerprint::of_path(&path).map(|it| (path, it))).collect()
    }
}
