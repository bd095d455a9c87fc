//! `verify`: compares a prefix with its record, and restores what differs.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::change::Change;
use super::checks::glibc::Glibc;
use super::checks::linking::{Shadows, Unresolved};
use super::checks::{host_packages, linking};
use super::content::Found;
use super::home::Home;
use super::selection::inventory::Source;
use super::state::{Mix, Owned, State};
use super::{Options, bytecode, content, restore, rewritten};
use crate::base::report::Report;
use crate::base::tree::{self, Entry};
use crate::model::project::topology::Platform;
use crate::storage::signing::Keys;

#[derive(Serialize)]
pub struct Verdict {
    pub artifacts: usize,
    pub files: usize,
    pub faults: Vec<Fault>,
    pub repaired: Vec<Fault>,
    /// What is amiss, but no fault.
    pub notes: Vec<String>,
    pub remedies: Vec<String>,
    pub glibc: Option<Glibc>,
}

#[derive(Serialize)]
pub struct Fault {
    /// `missing`, `changed`, `wrong-link`, `unresolved-library`, `unresolved-version`, `mixed` or `moved`.
    pub kind: &'static str,
    pub path: Option<String>,
    pub artifact: String,
    /// The archive that the file came in.
    pub archive: Option<String>,
    pub detail: String,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Fault { kind, path, artifact, detail, .. } = self;
        match path {
            Some(path) => write!(f, "{kind}: {} of {artifact} {detail}", crate::base::archive::show(path.as_bytes())),
            None => write!(f, "{kind}: {detail}"),
        }
    }
}

pub fn verify(prefix: &Path, report: &dyn Report) -> Result<Verdict> {
    let home = Home::to_read(prefix, report)?;
    let state = home.state()?;
    judge(&home, &state, damage(&home, &state.owned()?)?)
}

/// Restores from `source`, or else from where each artifact came, and judges the result.
pub fn repair(prefix: &Path, source: Option<&Source>, options: Options, report: &dyn Report) -> Result<Verdict> {
    repair_with(prefix, source, &source.map_or_else(Keys::default, Source::keys), options, report)
}

/// If `keys` has trusted ones, they count for this run in place of those that the prefix remembers.
pub fn repair_with(
    prefix: &Path,
    source: Option<&Source>,
    keys: &Keys,
    options: Options,
    report: &dyn Report,
) -> Result<Verdict> {
    let home = Home::to_change(prefix, report)?;
    let state = home.state()?;
    let owned = state.owned()?;
    let mut repaired = damage(&home, &owned)?;
    repaired.extend(moved(&home, &state));
    if repaired.is_empty() {
        return judge(&home, &state, repaired);
    }
    let broken: HashSet<&str> = repaired.iter().filter_map(|fault| fault.path.as_deref()).collect();
    let is_broken = |name: &str| tree::parents(name).chain([name]).any(|it| broken.contains(it));
    let wanted = owned.iter().filter(|(name, _)| is_broken(name)).map(|(name, it)| (*name, *it)).collect();
    restore::from_sources(&home, restore::from_copies(&home, wanted, &|_| None)?, source, keys, options, report)?;
    let mut new = state.clone();
    rewritten::stage(&home, &mut new, restore::STAGED, &rewritten::place(&home, &state), report)?;
    Change { home: &home, old: &state, new: new.clone(), staged: restore::STAGED, force: true }.apply(report)?;
    Ok(Verdict { repaired, ..judge(&home, &new, damage(&home, &new.owned()?)?)? })
}

fn moved(home: &Home, state: &State) -> Vec<Fault> {
    let fault = |(artifact, place)| {
        let detail = format!("files of {artifact} are written for the prefix {place}");
        Fault { kind: "moved", path: None, artifact, archive: None, detail }
    };
    rewritten::moved(home, state).into_iter().map(fault).collect()
}

pub(super) fn fallback_note(it: &Unresolved) -> String {
    format!("{} cannot start without {}; the variant without Python stands in", it.file, it.library)
}

fn damage(home: &Home, owned: &BTreeMap<&str, Owned>) -> Result<Vec<Fault>> {
    let check = |(name, Owned { entry, artifact, part }): (&&str, &Owned)| {
        let found = content::read(&home.path(name)).map_err(|error| format!("cannot be read: {}", error.root_cause()));
        let (kind, detail) =
            found.map_or_else(|detail| Some(("changed", detail)), |found| difference(entry, &found))?;
        let (path, archive) = (Some((*name).to_owned()), Some(part.file.clone()));
        Some(Fault { kind, path, artifact: artifact.label(), archive, detail })
    };
    let entries: Vec<_> = owned.iter().filter(|(name, _)| !bytecode::is_disposable(name)).collect();
    let faults = entries.into_par_iter().with_max_len(16).filter_map(check).collect();
    crate::base::process::check_interrupt()?;
    Ok(faults)
}

fn difference(entry: &Entry, found: &Found) -> Option<(&'static str, String)> {
    let describe = |entry: &Entry| match entry {
        Entry::Folder => "a folder".to_owned(),
        Entry::File(_) => "a file".to_owned(),
        Entry::Symlink(target) => format!("a link to {}", crate::base::archive::show(target.as_bytes())),
    };
    let found = match found {
        _ if found.is(entry) => return None,
        Found::Nothing => return Some(("missing", "is gone".to_owned())),
        Found::Special => return Some(("changed", format!("is a special file instead of {}", describe(entry)))),
        Found::Entry(found) => found,
    };
    Some(match (entry, found) {
        (Entry::File(ours), Entry::File(found)) if ours.digest != found.digest => {
            ("changed", "has other content".into())
        }
        (Entry::File(ours), Entry::File(_)) if ours.executable => ("changed", "is no longer executable".into()),
        (Entry::File(_), Entry::File(_)) => ("changed", "has become executable".into()),
        _ => {
            let is_link = [entry, found].iter().any(|it| matches!(it, Entry::Symlink(_)));
            let detail = format!("is {} instead of {}", describe(found), describe(entry));
            (if is_link { "wrong-link" } else { "changed" }, detail)
        }
    })
}

fn judge(home: &Home, state: &State, mut faults: Vec<Fault>) -> Result<Verdict> {
    let owned = state.owned()?;
    let (mut notes, mut remedies) = (Vec::new(), Vec::new());
    let line = crate::base::process::shell_line([&home.root]);
    if !faults.is_empty() {
        remedies.push(format!("restore the files: rockwright verify {line} --repair"));
    }
    let mut linking = linking::check(&owned, &home.root, &|name| home.path(name), Shadows::Counted)?;
    let shadow = |path: &PathBuf| format!("LD_LIBRARY_PATH puts {} before the prefix's own", path.display());
    notes.extend(linking.shadows.iter().map(shadow));
    if state.artifacts.iter().any(|it| it.record.platform != Platform::HOST) {
        notes.push("libraries are not checked, because this prefix is for another platform".to_owned());
        linking.unresolved.clear();
    }
    // No package of the machine's would mend what the damage to our own files causes.
    let is_hosts = |it: &&Unresolved| faults.is_empty() && !it.has_fallback && it.version.is_none();
    let command = host_packages::command(linking.unresolved.iter().filter(is_hosts).map(|it| it.library.as_str()))?;
    remedies.extend(command.map(|command| format!("install the machine's libraries: {command}")));
    for it in &linking.unresolved {
        if it.has_fallback {
            notes.push(fallback_note(it));
            continue;
        }
        let kind = if it.version.is_some() { "unresolved-version" } else { "unresolved-library" };
        let (path, archive) = (Some(it.file.clone()), Some(owned[&*it.file].part.file.clone()));
        faults.push(Fault { kind, path, artifact: it.artifact.clone(), archive, detail: it.to_string() });
    }
    let moved = moved(home, state);
    remedies.extend((!moved.is_empty()).then(|| format!("write its new path into them: rockwright relocate {line}")));
    faults.extend(moved);
    let mixes = state.mixes();
    remedies.extend((!mixes.is_empty()).then(|| "install the mixed artifacts from one store".to_owned()));
    let mixed = |Mix { artifact, text }| Fault { kind: "mixed", path: None, artifact, archive: None, detail: text };
    faults.extend(mixes.into_iter().map(mixed));
    let files = owned.values().filter(|it| *it.entry != Entry::Folder).count();
    let (artifacts, repaired) = (state.artifacts.len(), Vec::new());
    Ok(Verdict { artifacts, files, faults, repaired, notes, remedies, glibc: linking.glibc })
}
