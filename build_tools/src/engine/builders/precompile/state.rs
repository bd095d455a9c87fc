//! What GCC does not check before it takes a precompiled header for the text that it was made from.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::base::tree::Fingerprint;

/// The variables by which GCC finds headers and its own parts.
pub const SEARCH_VARIABLES: [&str; 4] = ["CPATH", "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH"];

/// A moment at which all that has been written so far is [settled](Fingerprint::is_settled).
pub fn settled_time() -> SystemTime {
    std::thread::sleep(Duration::from_millis(25));
    SystemTime::now()
}

/// The files that went into a precompiled header, which a build may generate again or hide with new ones.
#[derive(Serialize, Deserialize)]
pub struct Headers {
    pub read: Vec<String>,
    /// The words that may ask for a header without reading it.
    sought: BTreeSet<String>,
    /// The build's own folders in which headers are sought.
    folders: BTreeSet<PathBuf>,
    state: Vec<(PathBuf, Fingerprint)>,
}

impl Headers {
    /// `None` if one of them was written after `start`. `flags` are the compiler's.
    pub fn note(read: Vec<String>, flags: &[&str], unit_dir: &Path, start: SystemTime) -> Option<Headers> {
        let options = ["-I", "-isystem", "-iquote", "-idirafter"];
        let values = flags.iter().map(|flag| options.iter().find_map(|it| flag.strip_prefix(it)).unwrap_or(flag));
        let variables = Vec::from_iter(SEARCH_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()));
        let flagged = values.filter(|it| !it.is_empty() && !it.starts_with('-'));
        let named = flagged.chain(variables.iter().flat_map(|it| it.split(':'))).map(Path::new);
        let folders = named.chain(read.iter().filter_map(|name| Path::new(name).parent()));
        let folders = folders.filter_map(|it| std::path::absolute(Path::new(".").join(it)).ok());
        let is_own = |folder: &PathBuf| crate::engine::layout::resolve(folder).starts_with(unit_dir);
        let folders = BTreeSet::from_iter(folders).into_iter().filter(is_own).collect();
        let sought = sought_by(&read, flags);
        let mut headers = Headers { read, sought, folders, state: Vec::new() };
        headers.state = headers.state_now()?;
        headers.state.iter().all(|(_, it)| it.is_settled(start)).then_some(headers)
    }

    pub fn are_unchanged(&self) -> bool {
        self.state_now().is_some_and(|now| now == self.state)
    }

    /// Of the files that were read, and of their namesakes in the build's folders.
    fn state_now(&self) -> Option<Vec<(PathBuf, Fingerprint)>> {
        let parts =
            HashSet::<&OsStr>::from_iter(self.read.iter().chain(&self.sought).flat_map(|name| Path::new(name).iter()));
        let namesakes = self.folders.iter().flat_map(|folder| {
            let walk = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
            let alike = walk.filter_entry(|it| it.depth() == 0 || parts.contains(it.file_name())).flatten();
            alike.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path)
        });
        let all = BTreeSet::from_iter(self.read.iter().map(PathBuf::from).chain(namesakes));
        all.into_iter().map(|path| Fingerprint::of_path(&path).map(|it| (path, it))).collect()
    }
}

fn sought_by(headers: &[String], flags: &[&str]) -> BTreeSet<String> {
    let text = |name| String::from_utf8_lossy(&std::fs::read(name).unwrap_or_default()).replace("\\\n", "");
    let texts = Vec::from_iter(headers.iter().map(text));
    // The name may come from a macro.
    let may_name =
        |line: &&str| line.contains("__has_include") || line.trim_start_matches(['#', ' ', '\t']).starts_with("define");
    let lines = texts.iter().flat_map(|text| text.lines().filter(may_name)).chain(flags.iter().copied());
    let names = lines
        .flat_map(|line| line.split_inclusive(['"', '<', '>']).skip(1))
        .filter_map(|it| it.strip_suffix(['"', '>']));
    names.map(str::to_owned).collect()
}
