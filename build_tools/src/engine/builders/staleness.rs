//! Which changes a project's own make rules can be trusted to follow, and which need more.

use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::Result;

use super::Builder;
use crate::base::hash::{Digest, Hasher};
use crate::base::tree::{Entry, Folder, Snapshot};
use crate::base::{elf, files, tree};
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

pub fn is_compiled(name: &str) -> bool {
    UNITS.contains(&extension(name))
}

pub fn is_code(name: &str) -> bool {
    is_header(name) || is_compiled(name)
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

/// For [`Need::Regenerate`]. Ninja's records stay, without which it would compile everything.
pub fn remove_generated(build_dir: &Path, is_kept: impl Fn(&Path) -> bool) -> Result<()> {
    let is_ninjas = |path: &Path| path.ends_with(".ninja_log") || path.ends_with(".ninja_deps");
    let entries = walkdir::WalkDir::new(build_dir).into_iter();
    let generated = entries.filter_entry(|it| !is_kept(it.path()) && !is_ninjas(it.path())).flatten();
    generated.filter(|it| !it.file_type().is_dir()).try_for_each(|it| files::remove(it.path()))
}

/// Whether one of the source's files that `is_searched` holds `text`.
pub fn is_named_in(source: &Source, is_searched: impl Fn(&str) -> bool, text: &str) -> bool {
    let (Ok(search), Ok(snapshot)) = (AhoCorasick::new([text]), source.snapshot()) else { return true };
    let mut searched = snapshot.files().filter(|(name, _)| is_searched(name));
    searched.any(|(name, _)| std::fs::read(tree::join(source.view(), name)).is_ok_and(|bytes| search.is_match(&bytes)))
}

/// Whether the code in `name` may be included by files of which make does not know it.
pub fn is_included_unseen(source: &Source, build_dir: &Path, name: &str) -> bool {
    let is_depfile = |path: &Path| path.extension().is_some_and(|kind| ["d", "Po", "Plo"].iter().any(|it| kind == *it));
    let mut files = walkdir::WalkDir::new(build_dir).into_iter().flatten().filter(|it| it.file_type().is_file());
    // A copy of the source may come with such names.
    let is_made = |path: &Path| path.strip_prefix(build_dir).is_ok_and(|name| !source.has(name));
    !files.any(|it| is_depfile(it.path()) && is_made(it.path()))
        && (is_header(name) || is_named_in(source, is_code, &format!("{}\"", tree::split(name).1)))
}

/// All of the dependencies that can reach a build's result. The code in a shared library cannot, unless the build
/// may run a program that loads it.
pub fn interface(deps: &Folder, probes: &Probes) -> Result<Digest> {
    let has_programs = deps.snapshot.files().any(|(name, _)| name.split('/').any(|it| it == "bin" || it == "libexec"));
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
