//! `<name>_<family>.json`: what an installer without a checkout must know about an artifact.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::project::tests::Tests;
use super::project::topology::Platform;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// `generic` for a target-neutral artifact.
    pub family: String,
    pub targets: Vec<String>,
    pub group: String,
    /// The build stages that hold its group.
    #[serde(default)]
    pub stages: Vec<String>,
    /// Whether another group stands on it, which is what `install --base-only` takes.
    #[serde(default)]
    pub base: bool,
    /// Others need it only to be built, so `install` takes it only by name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub build_only: bool,
    /// The artifacts whose place it takes in a prefix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    pub platform: Platform,
    pub channel: String,
    /// The digest of the stage's content, which names this build.
    pub build: String,
    /// For one family of a component, what it shares with the others, by which dependents name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<String>,
    /// Each direct dependency that it needs to run, with the build of it that this one was made against.
    pub dependencies: BTreeMap<String, String>,
    /// By the name of each of its builds.
    #[serde(default)]
    pub sources: BTreeMap<String, Provenance>,
    /// The `host` lists of its recipe.
    pub host: Vec<String>,
    /// Its recipe's, so that an installed prefix can be tested without a checkout.
    pub tests: Tests,
    pub archives: Vec<ArchiveRecord>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ArchiveRecord {
    pub component: String,
    pub file: String,
    pub sha256: String,
    pub size: u64,
    /// The shared libraries in it, by name in the tree; `None` if nobody looked.
    #[serde(default)]
    pub libraries: Option<Vec<String>>,
    /// The libraries that it must find on the machine.
    #[serde(default)]
    pub host_libraries: Vec<String>,
}

/// The source of one of a component's builds.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// A commit or a tarball's SHA-256; empty for a folder.
    pub pin: String,
    /// The name of the tarball, which tells a source's copies apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// A digest of the patches; empty for none.
    pub patches: String,
    /// A digest of the tree that was built, edits and overlay included.
    pub content: String,
}

impl Record {
    pub const FORMAT: u32 = 1;

    /// What a dependent's `dependencies` call this build.
    pub fn whole_build(&self) -> &str {
        self.part_of.as_deref().unwrap_or(&self.build)
    }

    /// Whether one of the two takes the other's place in a prefix.
    pub(crate) fn is_rival_of(&self, other: &Record) -> bool {
        self.replaces.contains(&other.name) || other.replaces.contains(&self.name)
    }

    pub fn file_name(name: &str, family: &str) -> String {
        format!("{name}_{family}.json")
    }
}
