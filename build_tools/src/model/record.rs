//! `<name>_<family>.json`: what an installer without a checkout must know about an artifact.

use std::collections::{BTreeMap, BTreeSet};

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
    #[serde(flatten)]
    pub(crate) making: Making,
    #[serde(flatten)]
    pub(crate) about: About,
    /// Why the user's keys do not vouch for it.
    #[serde(skip)]
    pub(crate) distrust: Option<String>,
}

/// What packages and bills of materials say of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    pub version: Option<String>,
    pub license: Option<String>,
    /// As the recipe names them in the source.
    pub license_files: Vec<String>,
    /// Where its own licence texts lie in the tree.
    pub license_texts: Vec<String>,
    pub summary: Option<String>,
    /// The text that it was given as `@stamp@`, if it uses one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    pub contains: Vec<Ingredient>,
}

/// Software that may be inside an artifact without being installed beside it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ingredient {
    pub name: String,
    /// `build dependency`, `toolchain` or `import`.
    pub role: String,
    /// The build string, if it is a conda package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conda_build: Option<String>,
    #[serde(flatten)]
    pub source: Provenance,
}

/// How the files came about. `None` is unknown, as in the records of the first release.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Making {
    pub architecture: Option<String>,
    /// A part of it was not built from an empty folder.
    pub incremental: Option<bool>,
    /// What a part of it read outside its folders is not fully known.
    pub unobserved: Option<bool>,
    /// Those that it was compiled or linked with.
    pub sanitizers: BTreeSet<String>,
    /// By the name of each of its builds.
    pub builds: BTreeMap<String, Settings>,
    /// A digest of the recipe's file.
    pub recipe: Option<String>,
    /// A digest of each file or folder that the recipe names through `@recipe_dir@`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub recipe_files: BTreeMap<String, String>,
    /// What the user's options gave it, by their names as settings.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, Vec<String>>,
    /// Like `dependencies`, for those that it needed only to be built.
    pub build_dependencies: BTreeMap<String, String>,
    /// Its files may hold a placeholder, over which the real prefix must be written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rewrite_prefix: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sealed: bool,
    /// It was built with `--in-place`, so it names a developer's files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
}

/// What one of a component's builds was run with.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub compilers: BTreeMap<String, String>,
    pub build_type: String,
    pub args: Vec<String>,
    pub variables: BTreeMap<String, String>,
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
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The source's name in the project; none for a folder of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) license: Option<String>,
    /// Its upstream's public address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    /// A commit or a tarball's SHA-256; empty for a folder.
    pub pin: String,
    /// The name of the tarball, which tells a source's copies apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// A digest of the patches that were applied; empty for none.
    pub patches: String,
    pub(crate) patch_files: Vec<String>,
    /// The HEAD of the checkout.
    pub(crate) commit: Option<String>,
    /// Whether the files differed from that commit, or from the patched tarball. `None` is unknown.
    pub(crate) dirty: Option<bool>,
    /// A digest of the tree that was built, edits and overlay included.
    pub content: String,
}

impl Record {
    /// The latest that we read.
    pub const FORMAT: u32 = 2;

    /// The earliest whose readers install it correctly.
    pub(crate) fn format(&self) -> u32 {
        if self.making.rewrite_prefix { 2 } else { 1 }
    }

    /// What a dependent's `dependencies` call this build.
    pub fn whole_build(&self) -> &str {
        self.part_of.as_deref().unwrap_or(&self.build)
    }

    /// Whether one of the two takes the other's place in a prefix.
    pub(crate) fn is_rival_of(&self, other: &Record) -> bool {
        self.replaces.contains(&other.name) || other.replaces.contains(&self.name)
    }

    /// Without the keys that only describe it. Records that agree in the rest stand for the same artifact.
    pub(crate) fn essence(&self) -> Record {
        Record { sources: BTreeMap::new(), making: Making::default(), about: About::default(), ..self.clone() }
    }

    pub(crate) fn check_trust(&self) -> anyhow::Result<()> {
        self.distrust.as_ref().map_or(Ok(()), |why| anyhow::bail!("{why}"))
    }

    pub(crate) fn label(&self) -> String {
        if self.family == "generic" { self.name.clone() } else { format!("{} ({})", self.name, self.family) }
    }

    /// Its architecture, if that is known to be another than this machine's.
    pub(crate) fn foreign_architecture(&self) -> Option<&str> {
        self.making.architecture.as_deref().filter(|it| *it != std::env::consts::ARCH)
    }

    pub fn file_name(name: &str, family: &str) -> String {
        format!("{name}_{family}.json")
    }
}
