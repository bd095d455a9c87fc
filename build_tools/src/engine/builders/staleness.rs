//! Which changes a project's own make rules can be trusted to follow, and which need more.

use std::path::Path;

use anyhow::Result;

use super::Builder;
use crate::base::hash::{Digest, Hasher};
use crate::base::tree::{Entry, Folder, Snapshot};
use crate::base::{elf, tree};
use crate::engine::source::Source;
use crate::host::probes::Probes;

const HEADERS: [&str; 7] = ["h", "hh", "hpp", "hxx", "inc", "def", "tcc"];
const UNITS: [&str; 7] = ["c", "cc", "cpp", "cxx", "S", "s", "hip"];

/// What a build folder needs, from least to most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Compile,
    Configure,
    /// Also delete what the last configuration generated.
    Regenerate,
    Reset(String),
}

pub fn extension(name: &str) -> &str {
    tree::split(name).1.rsplit_once('.').map_or("", |(_, kind)| kind)
}

pub fn is_header(name: &str) -> bool {
    HEADERS.contains(&extension(name))
}

pub fn is_code(name: &str) -> bool {
    is_header(name) || UNITS.contains(&extension(name))
}

/// What it needs that the source file `name` was `how`: added, changed or removed.
pub fn need(
    builder: &dyn Builder,
    source: &Source,
    build_dir: &Path,
    name: &str,
    how: &str,
    is_configured_from: bool,
) -> Need {
    // make sees only the time of a link's target.
    let is_link =
        |snapshot: &Snapshot| how == "changed" && matches!(snapshot.entries.get(name), Some(Entry::Symlink(_)));
    let is_followed = source.snapshot().is_ok_and(|snapshot| !is_link(snapshot));
    let need = is_followed.then(|| builder.need_after(source, build_dir, name, how)).flatten();
    let need = if is_configured_from { need.zip(builder.need_to_reconfigure()).map(|(a, b)| a.max(b)) } else { need };
    need.unwrap_or_else(|| Need::Reset(format!("{name} was {how}")))
}

/// All of the dependencies that can reach a build's result. The code in a shared library cannot, unless the build
/// may run a program that loads it.
pub fn interface(deps: &Folder, probes: &Probes) -> Result<Digest> {
    let has_programs = deps.snapshot.files().any(|(name, _)| name.starts_with("bin/") || name.starts_with("libexec/"));
    let mut hasher = Hasher::default();
    for (name, entry) in deps.snapshot.entries.iter().filter(|(name, _)| !name.starts_with("share/doc/")) {
        hasher.field(name);
        match entry {
            Entry::File(file) if !has_programs && name.contains(".so") => {
                let exports = probes.ask(&("exports", file.digest), |watched| {
                    watched.push(deps.path(name));
                    elf::interface(&deps.path(name))
                })?;
                hasher.field(exports.unwrap_or(file.digest).as_bytes());
            }
            Entry::File(file) => hasher.field(file.digest.as_bytes()),
            Entry::Symlink(target) => hasher.field(target),
            Entry::Folder => {}
        }
    }
    Ok(hasher.finish())
}
