//! Which names of its source a build has used or sought, so that a file which git ignores can be judged later.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::base::process::trace::{Process, Use};
use crate::base::tree;
use crate::engine::builders::staleness::{extension, is_code};

/// Checksums of names and of patterns, sorted. Two that collide only make a file count.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SourceUses(Vec<u32>);

/// The same while a build runs.
#[derive(Default)]
pub(super) struct Noted(FxHashSet<u32>);

/// What a program may take from a folder that it lists.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Reach {
    /// Files that lie in it and are like those that it uses.
    Folder,
    /// Also the code in any folder below.
    Code,
    All,
}

impl Reach {
    /// make lists every folder in which it looks for a prerequisite. With no `process`, we copy the folder ourselves.
    pub fn of(process: Option<&Process>, is_installing: bool) -> Reach {
        match process.map(|it| tree::split(&it.args[0]).1) {
            Some("make" | "gmake") => Reach::Folder,
            Some(program) if !is_installing && !["cp", "tar", "rsync", "zip"].contains(&program) => Reach::Code,
            _ => Reach::All,
        }
    }
}

const LISTED: &str = "/*";
const SEARCHED: &str = "/**";
const COPIED: &str = "/***";
const READ_KIND: &str = "/*.";

fn checksum(parts: &[&str]) -> u32 {
    let mut sum = flate2::Crc::new();
    parts.iter().for_each(|part| sum.update(part.as_bytes()));
    sum.sum()
}

impl Noted {
    pub fn add(&mut self, name: &str, what: Use, reach: Reach) {
        self.0.insert(checksum(&[name]));
        match what {
            Use::List => {
                let marks = [(LISTED, Reach::Folder), (SEARCHED, Reach::Code), (COPIED, Reach::All)];
                self.0
                    .extend(marks.iter().filter(|(_, least)| reach >= *least).map(|(mark, _)| checksum(&[name, mark])));
            }
            Use::Read => self.0.extend([checksum(&[tree::split(name).0, READ_KIND, extension(name)])]),
            _ => {}
        }
    }

    pub fn conclude(&self) -> SourceUses {
        let mut uses = SourceUses::default();
        uses.add(self.0.iter());
        uses
    }
}

impl SourceUses {
    fn add<'a>(&mut self, sums: impl Iterator<Item = &'a u32>) {
        self.0.extend(sums);
        self.0.sort();
        self.0.dedup();
    }

    pub fn merge(&mut self, other: &SourceUses) {
        self.add(other.0.iter());
    }

    fn holds(&self, parts: &[&str]) -> bool {
        self.0.binary_search(&checksum(parts)).is_ok()
    }

    pub fn has(&self, name: &str) -> bool {
        self.holds(&[name])
    }

    /// Whether it has used `name`, or a wildcard might have found it: it lies in a folder that was listed, and is code or
    /// has the ending of a file that was read there, or the folder was copied whole.
    pub fn may_include(&self, name: &str) -> bool {
        let (folder, kind) = (tree::split(name).0, extension(name));
        let is_like_others = || !kind.is_empty() && self.holds(&[folder, READ_KIND, kind]);
        self.has(name)
            || (self.holds(&[folder, LISTED]) && (is_code(name) || is_like_others()))
            || tree::parents(name)
                .chain([""])
                .any(|it| self.holds(&[it, if is_code(name) { SEARCHED } else { COPIED }]))
    }
}
