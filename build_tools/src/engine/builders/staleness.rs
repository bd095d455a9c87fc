//! Which changes a project's own make rules can be trusted to follow, and which need more.

use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::Result;

use crate::base::hash::{Digest, Hasher};
use crate::base::tree::{Entry, Folder};
use crate::base::{elf, tree};
use crate::engine::source::Source;
use crate::host::probes::Probes;
use crate::model::project::recipe::Builder;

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

fn extension(name: &str) -> &str {
    tree::split(name).1.rsplit_once('.').map_or("", |(_, kind)| kind)
}

pub fn is_header(name: &str) -> bool {
    HEADERS.contains(&extension(name))
}

fn is_code(name: &str) -> bool {
    is_header(name) || UNITS.contains(&extension(name))
}

/// Whether `name` is a part of an autotools project's build system.
pub fn shapes_makefiles(name: &str) -> bool {
    let file = tree::split(name).1;
    file.starts_with("configure") || file.starts_with("Makefile") || matches!(extension(name), "in" | "mk" | "m4")
}

/// What it needs that the source file `name` was `how`: added, changed or removed.
pub fn need(builder: Builder, source: &Source, build_dir: &Path, name: &str, how: &str) -> Need {
    let reset = Need::Reset(format!("{name} was {how}"));
    let Ok(snapshot) = source.snapshot() else { return reset };
    // make sees only the time of a link's target.
    if how == "changed" && matches!(snapshot.entries.get(name), Some(Entry::Symlink(_))) {
        return reset;
    }
    let file = tree::split(name).1;
    if builder == Builder::Cmake {
        // A list of files may come from a glob, and CMake does not follow the data files that it reads.
        return match (file == "CMakeLists.txt" || extension(name) == "cmake", how == "changed" && is_code(name)) {
            (true, _) => Need::Regenerate,
            (false, true) => Need::Compile,
            (false, false) => Need::Configure,
        };
    }
    let is_unfollowed = if is_code(name) {
        let is_included = || is_header(name) || is_named_in(source, is_code, &format!("{file}\""));
        how == "removed" || (!has_depfiles(build_dir) && is_included())
    } else {
        shapes_makefiles(name) || is_named_in(source, |it| tree::split(it).1 == "configure", &format!("/{file}"))
    };
    if is_unfollowed { reset } else { Need::Compile }
}

fn is_named_in(source: &Source, is_searched: impl Fn(&str) -> bool, text: &str) -> bool {
    let (Ok(search), Ok(snapshot)) = (AhoCorasick::new([text]), source.snapshot()) else { return true };
    let mut searched = snapshot.files().filter(|(name, _)| is_searched(name));
    searched.any(|(name, _)| std::fs::read(tree::join(&source.view(), name)).is_ok_and(|bytes| search.is_match(&bytes)))
}

fn has_depfiles(build_dir: &Path) -> bool {
    let is_depfile = |path: &Path| path.extension().is_some_and(|kind| ["d", "Po", "Plo"].iter().any(|it| kind == *it));
    walkdir::WalkDir::new(build_dir).into_iter().flatten().any(|entry| is_depfile(entry.path()))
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
