//! `<name>_<family>.json`: what an installer without a checkout must know about an artifact.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::project::tests::Tests;
use crate::project::topology::Platform;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// `generic` for a target-neutral artifact.
    pub family: String,
    pub targets: Vec<String>,
    pub group: String,
    pub platform: Platform,
    pub channel: String,
    /// The digest of the stage's content, which names this build.
    pub build: String,
    /// Each direct dependency, with the build of it that this one was made against.
    pub dependencies: BTreeMap<String, String>,
    /// The `host` lists of its recipe.
    pub host: Vec<String>,
    /// Its recipe's, so that an installed prefix can be tested without a checkout.
    pub tests: Tests,
    pub archives: Vec<ArchiveRecord>,
}

#[derive(Serialize, Deserialize)]
pub struct ArchiveRecord {
    pub component: String,
    pub file: String,
    pub sha256: String,
    pub size: u64,
}

impl Record {
    pub const FORMAT: u32 = 1;

    pub fn file_name(name: &str, family: &str) -> String {
        format!("{name}_{family}.json")
    }
}
