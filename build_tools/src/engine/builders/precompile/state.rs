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
    /// The words of the lines that may ask for a header without reading it.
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
        let sought = read.iter().flat_map(|name| sought_by(name)).collect();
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

fn sought_by(header: &str) -> Vec<String> {
    let text = String::from_utf8_lossy(&std::fs::read(header).unwrap_or_default()).replace("\\\n", "");
    // The name may come from a macro.
    let is_asking = text.contains("__has_include");
    let lines = text.lines().filter(|line| is_asking && (line.contains("__has_include") || line.contains("define")));
    lines.flat_map(|line| line.split(['"', '<', '>']).skip(1).step_by(2)).map(str::to_owned).collect()
}
