//! What is installed in a prefix. It needs no path of the prefix to be read, so the prefix can be moved.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::home::HOME;
use crate::base::tree::Entry;
use crate::base::tree::rewriting::Holders;
use crate::base::{files, tree};
use crate::model::record::Record;

const FORMAT: u32 = 1;
/// Of a summary with rewritten files, which a reader of the first would restore wrongly.
const REWRITTEN_FORMAT: u32 = 2;
const SUMMARY: &str = "installed.json";
/// The entries of each part, by its [`list_key`].
const LISTS: &str = "files";

/// By name below the prefix, with every folder. A file's digest is the one that `content` defines.
pub type Entries = BTreeMap<String, Entry>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub artifacts: Vec<Installed>,
    /// Folders and files that we use but did not make, and so never remove; the prefix itself is the empty name.
    pub found: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Installed {
    pub record: Record,
    pub kind: Kind,
    /// The location of its store, or the path of its tarball.
    pub source: String,
    /// Asked for, rather than only needed by another.
    pub wanted: bool,
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Recorded,
    /// From a store without records; ours is made up and names no builds.
    Bare,
    Tarball,
}

/// One archive of an artifact.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub component: String,
    pub file: String,
    pub sha256: Option<String>,
    #[serde(skip)]
    pub entries: Arc<Entries>,
    /// Those of its files that hold the prefix's path.
    #[serde(default, skip_serializing_if = "Holders::is_empty")]
    pub rewritten: Holders,
}

impl Part {
    /// Whether both hold the same files, whichever prefix is written into them.
    pub fn same_files(&self, other: &Part) -> bool {
        let same = |((name, ours), (other_name, theirs)): ((&String, &Entry), (&String, &Entry))| {
            let [a, b] = [self, other].map(|part| part.rewritten.get(name).map(|it| &it.original));
            name == other_name && (ours == theirs || (a.is_some() && a == b))
        };
        self.entries.len() == other.entries.len() && self.entries.iter().zip(other.entries.iter()).all(same)
    }
}

#[derive(Clone, Copy)]
pub struct Owned<'a> {
    pub entry: &'a Entry,
    pub artifact: &'a Installed,
    pub part: &'a Part,
}

/// An artifact beside another build of a dependency than it was made against, or beside none.
#[derive(PartialEq)]
pub struct Mix {
    pub artifact: String,
    pub text: String,
}

impl Installed {
    pub fn label(&self) -> String {
        self.record.label()
    }
}

fn short(build: &str) -> &str {
    if build.is_empty() { "unknown" } else { build.get(..12).unwrap_or(build) }
}

/// Ties a list to its part, so that an edited summary cannot give files to another owner.
fn list_key(record: &Record, part: &Part) -> String {
    format!("{} {} {}", record.label(), record.build, part.file)
}

/// Whether `name` lies in the prefix, outside our folder, and is reached through folders alone.
fn is_safe(name: &str, entries: &Entries) -> bool {
    let (folder, file) = tree::split(name);
    let is_plain = !matches!(file, "" | ".") && files::is_inner_path(&tree::path_of(name));
    is_plain && !name.eq_ignore_ascii_case(HOME) && (folder.is_empty() || entries.get(folder) == Some(&Entry::Folder))
}

impl State {
    /// The inner error says how it is damaged. One that we may not read is not.
    pub fn load(dir: &Path) -> Result<Result<State, String>> {
        for name in [SUMMARY, LISTS] {
            match File::open(dir.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Err(format!("`{name}` is gone"))),
                opened => opened.with_context(|| format!("cannot read {}", dir.join(name).display()))?,
            };
        }
        let mut state = match files::parse_record::<State>(&dir.join(SUMMARY), REWRITTEN_FORMAT)? {
            Ok(state) => state,
            Err(error) => return Ok(Err(format!("`{SUMMARY}`: {error}"))),
        };
        let Some(mut lists) = files::read_packed::<BTreeMap<String, Entries>>(&dir.join(LISTS), FORMAT)? else {
            return Ok(Err(format!("`{LISTS}` is corrupt")));
        };
        if let Some(name) = lists.values().find_map(|list| list.keys().find(|name| !is_safe(name, list))) {
            return Ok(Err(format!("`{LISTS}` names {name:?}, which is no place for an installed file")));
        }
        let disagreement = format!("`{SUMMARY}` and `{LISTS}` list different archives");
        for Installed { record, parts, .. } in &mut state.artifacts {
            for part in parts {
                let Some(entries) = lists.remove(&list_key(record, part)) else { return Ok(Err(disagreement)) };
                part.entries = Arc::new(entries);
            }
        }
        Ok(if lists.is_empty() { Ok(state) } else { Err(disagreement) })
    }

    pub fn save(&self, dir: &Path) -> Result<()> {
        let lists = self.parts().map(|(artifact, part)| (list_key(&artifact.record, part), &*part.entries));
        files::write_packed(&dir.join(LISTS), FORMAT, &lists.collect::<BTreeMap<_, _>>())?;
        let is_plain = self.parts().all(|(_, part)| part.rewritten.is_empty());
        files::write_record(&dir.join(SUMMARY), if is_plain { FORMAT } else { REWRITTEN_FORMAT }, self)
    }

    pub fn parts(&self) -> impl Iterator<Item = (&Installed, &Part)> {
        self.artifacts.iter().flat_map(|artifact| artifact.parts.iter().map(move |part| (artifact, part)))
    }

    pub fn find(&self, record: &Record) -> Option<&Installed> {
        self.named(&record.name).find(|it| it.record.family == record.family)
    }

    pub fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Installed> {
        self.artifacts.iter().filter(move |it| it.record.name == name)
    }

    /// Every name with its first owner. Two artifacts may share a name only if they agree on its content.
    pub fn owned(&self) -> Result<BTreeMap<&str, Owned<'_>>> {
        let mut all = BTreeMap::new();
        for (artifact, part) in self.parts() {
            for (name, entry) in part.entries.iter() {
                let first = all.entry(name.as_str()).or_insert(Owned { entry, artifact, part });
                if !first.entry.same_content(entry) {
                    let (first, second) = (first.artifact.label(), artifact.label());
                    bail!("`{name}` differs between {first} and {second}; uninstall one, or give each its own prefix");
                }
            }
        }
        Ok(all)
    }

    /// Whether both hold the same builds and files, wherever they came from.
    pub fn same_content(&self, other: &State) -> bool {
        let same = |ours: &Installed| {
            other.find(&ours.record).is_some_and(|theirs| {
                let same_files = ours.parts.len() == theirs.parts.len()
                    && ours.parts.iter().zip(&theirs.parts).all(|(a, b)| a.same_files(b));
                ours.record.build == theirs.record.build && same_files
            })
        };
        self.artifacts.len() == other.artifacts.len() && self.artifacts.iter().all(same)
    }

    pub fn mixes(&self) -> Vec<Mix> {
        let mut mixes = Vec::new();
        for artifact in self.artifacts.iter().filter(|it| it.kind == Kind::Recorded && !it.parts.is_empty()) {
            for (dependency, build) in &artifact.record.dependencies {
                let beside = match self.named(dependency).find(|it| it.record.whole_build() != build) {
                    Some(other) => format!("sits beside build {}", short(other.record.whole_build())),
                    None if self.named(dependency).next().is_none() => format!("{dependency} is not installed"),
                    None => continue,
                };
                let text =
                    format!("{} was built against {dependency} {}, but {beside}", artifact.label(), short(build));
                mixes.push(Mix { artifact: artifact.label(), text });
            }
        }
        mixes
    }

    /// Drops what came only as a dependency and is one no longer.
    pub fn drop_orphans(&mut self) {
        let mut needed: BTreeSet<String> = BTreeSet::new();
        let mut pending: Vec<&String> =
            self.artifacts.iter().filter(|it| it.wanted).map(|it| &it.record.name).collect();
        while let Some(name) = pending.pop() {
            if needed.insert(name.clone()) {
                pending.extend(self.named(name).flat_map(|it| it.record.dependencies.keys()));
            }
        }
        self.artifacts.retain(|it| needed.contains(&it.record.name));
    }
}
