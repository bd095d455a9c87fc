//! `install`: a first one, an addition and an upgrade are the same thing.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Serialize;

use super::change::{Change, Tally};
use super::checks::glibc::Glibc;
use super::checks::linking::{self, Shadows, Unresolved};
use super::checks::preflight::Preflight;
use super::checks::records;
use super::home::{CURRENT, Home, WORK};
use super::selection::choose::{self, Choice, Request};
use super::selection::inventory::{Inventory, Source};
use super::state::{Installed, Kind, Owned, Part, State};
use super::{Options, bytecode, home, rewritten, trust, unpack};
use crate::base::report::Report;
use crate::base::tree::{self, Entry};
use crate::model::project::topology::Platform;
use crate::model::record::{ArchiveRecord, Record};

#[derive(Serialize)]
pub struct Installation {
    pub prefix: PathBuf,
    pub artifacts: Vec<Step>,
    /// Not known after a dry run.
    pub files: Option<Tally>,
    pub glibc: Option<Glibc>,
}

/// What becomes of one artifact.
#[derive(Serialize)]
pub struct Step {
    pub name: String,
    pub family: String,
    /// `install`, `upgrade`, `keep` or `remove`.
    pub action: &'static str,
    pub build: String,
    pub archives: Vec<String>,
}

/// An archive that is still to be unpacked.
pub(super) struct Pending<'a> {
    pub archive: &'a ArchiveRecord,
    pub record: &'a Record,
}

pub fn install(
    prefix: &Path,
    source: &Source,
    request: &Request,
    dry_run: bool,
    options: Options,
    report: &dyn Report,
) -> Result<Installation> {
    install_with(prefix, source, request, dry_run, false, options, report)
}

/// With `require_clean`, an artifact that is dirty, incremental or unobserved is an error instead of a warning.
pub fn install_with(
    prefix: &Path,
    source: &Source,
    request: &Request,
    dry_run: bool,
    require_clean: bool,
    options: Options,
    report: &dyn Report,
) -> Result<Installation> {
    let prefix = home::fillable(prefix)?;
    let given_keys = source.keys();
    let source = source.guarded_by(&trust::keys_in_force(&prefix, &given_keys)?)?;
    let inventory = Inventory::read(&source, request.platform(), report)?;
    let home = match dry_run {
        true => super::is_prefix(&prefix).then(|| Home::to_read(&prefix, report)).transpose()?,
        false => Some(Home::to_fill(&prefix, report)?),
    };
    let old = home.as_ref().map_or(Ok(State::default()), |home| old_state(home, report))?;
    if let Some(other) = old.artifacts.iter().map(|it| it.record.platform).find(|it| *it != request.platform()) {
        bail!("{} holds artifacts for {other}; give each platform its own prefix", prefix.display());
    }
    let choices = choose::choose(&inventory, request, &old, report)?;
    let (mut new, pending) = merge(&prefix, &inventory, &old, &choices);
    let preflight = Preflight { force: options.force, report };
    records::check(&preflight, &inventory, request, &choices, require_clean)?;
    let (known, is_for_here) = (old.mixes(), request.platform() == Platform::HOST);
    let mixes: Vec<_> = new.mixes().into_iter().filter(|mix| !known.contains(mix)).map(|mix| mix.text).collect();
    let remedy = "select these too, from a store that has them all, or uninstall them";
    preflight.raise("builds that do not belong together", mixes, remedy)?;
    if is_for_here && !options.force {
        preflight.check_host(&pending)?;
    }
    let Some(home) = home.filter(|_| !dry_run) else {
        return Ok(Installation { artifacts: steps(&old, &new, true), prefix, files: None, glibc: None });
    };

    let inputs = inventory.inputs(&pending.iter().map(|it| it.archive).collect::<Vec<_>>(), report)?;
    let unpacked = unpack::unpack(&home, &format!("{WORK}/new"), &inputs, options.threads, report)?;
    unpacked.check_copies(&Vec::from_iter(pending.iter().map(|it| it.record.name.as_str())))?;
    let staged: Vec<Arc<_>> = unpacked.entries.into_iter().map(Arc::new).collect();
    for (Pending { archive, record }, entries) in pending.iter().zip(&staged) {
        let is_it = |it: &&mut Installed| it.record.name == record.name && it.record.family == record.family;
        let part =
            new.artifacts.iter_mut().filter(is_it).flat_map(|it| &mut it.parts).filter(|it| it.file == archive.file);
        // Without a record, only the content tells.
        let may_hold = record.making.rewrite_prefix || inventory.kind != Kind::Recorded;
        let holders = if may_hold { rewritten::find(&home.path(&unpacked.root), entries)? } else { Default::default() };
        part.for_each(|part| (part.entries, part.rewritten) = (Arc::clone(entries), holders.clone()));
    }
    rewritten::stage(&home, &mut new, &unpacked.root, &rewritten::place(&home, &old), report)?;
    if is_for_here && pending.iter().all(|it| it.record.making.architecture.is_none()) {
        records::check_programs(&preflight, &home.path(&unpacked.root), &staged)?;
    }
    let owned = new.owned()?;
    let is_staged = |name: &str| staged.iter().any(|entries| entries.contains_key(name));
    let locate = |name: &str| match follow(&owned, name) {
        name if is_staged(&name) => home.path(&format!("{}/{name}", unpacked.root)),
        // A file that is about to go must not count.
        name if !owned.contains_key(&*name) && old.parts().any(|it| it.1.entries.contains_key(&name)) => PathBuf::new(),
        name => home.path(&name),
    };
    let mut linking = linking::check(&owned, &home.root, &locate, Shadows::Ignored)?;
    linking.unresolved.retain(|_| is_for_here);
    // A file that stays counts only if it is this change that takes its library away.
    if linking.unresolved.iter().any(|it| !is_staged(&it.file)) {
        let before = linking::check(&old.owned()?, &home.root, &|name| home.path(name), Shadows::Ignored)?.unresolved;
        let before: HashSet<_> = before.iter().map(Unresolved::key).collect();
        linking.unresolved.retain(|it| is_staged(&it.file) || !before.contains(&it.key()));
    }
    // Nothing can be left out of a tarball, and TheRock's hold programs for MPI, Fortran and more.
    let preflight = Preflight { force: options.force || inventory.kind == Kind::Tarball, report };
    preflight.check_links(&linking.unresolved, &home.path(&unpacked.root), &prefix)?;

    let unchecked = new.artifacts.iter().filter(|it| choices.iter().all(|choice| choice.record.label() != it.label()));
    let unchecked = Vec::from_iter(unchecked.map(Installed::label));
    let artifacts = steps(&old, &new, false);
    let files = Change { home: &home, old: &old, new, staged: &unpacked.root, force: options.force }.apply(report)?;
    trust::remember(&home, &given_keys, &unchecked, report)?;
    Ok(Installation { prefix, artifacts, files: Some(files), glibc: linking.glibc })
}

fn old_state(home: &Home, report: &dyn Report) -> Result<State> {
    if home.path(CURRENT).exists() {
        match State::load(&home.path(CURRENT))? {
            Ok(state) => return Ok(state),
            Err(why) => report.warn(&format!("{}; files that match are taken over", home.damaged(CURRENT, &why))),
        }
    }
    Ok(State { found: home.made.is_empty().then(String::new).into_iter().collect(), ..State::default() })
}

/// The state to reach, in which the parts that are still to be unpacked have no entries.
fn merge<'a>(prefix: &Path, inventory: &Inventory, old: &State, choices: &[Choice<'a>]) -> (State, Vec<Pending<'a>>) {
    let (mut new, mut pending) = (old.clone(), Vec::new());
    // An installed family that the store no longer has cannot stay beside another build of the rest.
    new.artifacts.retain(|Installed { record, .. }| {
        let mut rivals = choices.iter().map(|choice| choice.record).filter(|chosen| chosen.name == record.name);
        rivals.all(|chosen| chosen.family != record.family && chosen.whole_build() == record.whole_build())
    });
    new.artifacts.retain(|it| !choices.iter().any(|choice| choice.record.is_rival_of(&it.record)));
    for Choice { record, wanted, archives } in choices {
        let mut parts = Vec::new();
        let sha256_of = |archive: &ArchiveRecord| Some(archive.sha256.clone()).filter(|it| !it.is_empty());
        let installed = |archive: &ArchiveRecord| {
            // What lies beyond a link in a folder's place would be gone once the folder is back.
            let is_there = |(name, entry): (&String, &Entry)| {
                let found = tree::join(prefix, name).symlink_metadata();
                bytecode::is_disposable(name) || found.is_ok_and(|it| it.is_dir() || *entry != Entry::Folder)
            };
            let sha256 = sha256_of(archive);
            let is_whole =
                |part: &&Part| sha256.is_some() && part.sha256 == sha256 && part.entries.iter().all(is_there);
            old.find(record)?.parts.iter().find(is_whole)
        };
        // On Windows, a link in one part may be a copy of a file in another.
        let may_keep = cfg!(unix) || archives.iter().all(|archive| installed(archive).is_some());
        for &archive in archives {
            let (sha256, kept) = (sha256_of(archive), installed(archive).filter(|_| may_keep));
            pending.extend(kept.is_none().then_some(Pending { archive, record }));
            let (component, file) = (archive.component.clone(), archive.file.clone());
            let (entries, rewritten) = kept.map(|it| (it.entries.clone(), it.rewritten.clone())).unwrap_or_default();
            parts.push(Part { component, file, sha256, entries, rewritten });
        }
        let wanted = *wanted || old.named(&record.name).any(|it| it.wanted);
        let (record, source) = ((*record).clone(), inventory.source.location());
        new.artifacts.push(Installed { record, kind: inventory.kind, source, wanted, parts });
    }
    new.artifacts.sort_by_key(Installed::label);
    new.drop_orphans();
    (new, pending)
}

/// Without a record or its files, a dry run must take an installed artifact for an older one.
fn steps(old: &State, new: &State, dry_run: bool) -> Vec<Step> {
    let step = |artifact: &Installed, action| Step {
        name: artifact.record.name.clone(),
        family: artifact.record.family.clone(),
        action,
        build: artifact.record.build.clone(),
        archives: artifact.parts.iter().map(|part| part.file.clone()).collect(),
    };
    let present = new.artifacts.iter().map(|artifact| {
        let Some(before) = old.find(&artifact.record) else { return step(artifact, "install") };
        let stays = |part: &Part| artifact.parts.iter().any(|it| it.same_files(part));
        let is_recorded = dry_run && artifact.kind == Kind::Recorded;
        match before.record.build == artifact.record.build && (is_recorded || before.parts.iter().all(stays)) {
            true if before.parts.len() == artifact.parts.len() => step(artifact, "keep"),
            true => step(artifact, "install"),
            false => step(artifact, "upgrade"),
        }
    });
    let gone = old.artifacts.iter().filter(|it| new.find(&it.record).is_none()).map(|it| step(it, "remove"));
    present.chain(gone).collect()
}

/// `name` with the tree's own symlinks resolved, since a link and its target may still lie in different places.
fn follow(owned: &BTreeMap<&str, Owned>, name: &str) -> String {
    const MOST_LINKS: usize = 40;
    let mut name = name.to_owned();
    for _ in 0..MOST_LINKS {
        let through = |link: &str| match owned.get(link)?.entry {
            Entry::Symlink(target) if !target.starts_with('/') => {
                tree::normalize(&format!("{}/{target}{}", tree::split(link).0, &name[link.len()..]))
            }
            _ => None,
        };
        let Some(next) = tree::parents(&name).chain([name.as_str()]).find_map(through) else { break };
        name = next;
    }
    name
}
