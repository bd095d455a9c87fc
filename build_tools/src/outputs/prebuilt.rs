//! Stages a dependency from a store of artifacts, ours or TheRock's, instead of building it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::provenance;
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::tree::{Fingerprint, Folder, Rules, Transfer};
use crate::engine::{Outcome, Session};
use crate::model::plan::{Plan, PlannedBuild};
use crate::model::record::Record;
use crate::storage::artifact;
use crate::storage::artifact::Layout;
use crate::storage::catalog::{BareArchive, Catalog};
use crate::storage::store::{Store, Wanted};

const FORMAT: u32 = 1;

/// The archives of each component that is not built.
#[derive(Default)]
pub struct Prebuilt(BTreeMap<String, Archives>);

#[derive(Default)]
struct Archives {
    /// Each with its hash, if a record gives one.
    keys: Vec<(String, Option<String>)>,
    /// The same archives on this machine.
    files: Vec<PathBuf>,
    records: Vec<Record>,
    /// What they stand in for.
    builds: IndexMap<String, PlannedBuild>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Unpacked {
    archives: Vec<Option<Fingerprint>>,
    stage: Digest,
}

impl Archives {
    /// Takes one family's artifact out of what a store holds, and tells whether there is one.
    fn add(&mut self, records: &mut Vec<Record>, bare: &[BareArchive], name: &str, family: &str) -> bool {
        if let Some(index) = records.iter().position(|it| it.name == name && it.family == family) {
            let record = records.swap_remove(index);
            self.keys.extend(record.archives.iter().map(|it| (it.file.clone(), Some(it.sha256.clone()))));
            self.records.push(record);
            return true;
        }
        let mut by_part = BTreeMap::new();
        for archive in bare.iter().filter(|it| it.name == name && it.family == family) {
            // Of two codecs, zstd is the quicker.
            if archive.file.ends_with(".zst") || !by_part.contains_key(&archive.component) {
                by_part.insert(&archive.component, &archive.file);
            }
        }
        self.keys.extend(by_part.values().map(|&file| (file.clone(), None)));
        !by_part.is_empty()
    }
}

impl Prebuilt {
    /// Gets from `store` every component that `plan` has only as a dependency, and takes their builds out of the plan.
    pub fn take(plan: &mut Plan, store: &Store, report: &dyn Report) -> Result<Prebuilt> {
        let mut prebuilt = Prebuilt::choose(plan, store, report)?;
        prebuilt.fetch(store, report).map(|()| prebuilt)
    }

    /// The same, but the archives are still to be fetched.
    pub(crate) fn choose(plan: &mut Plan, store: &Store, report: &dyn Report) -> Result<Prebuilt> {
        let mut prebuilt = Prebuilt::default();
        // For the first job of a run there is no store yet.
        if plan.components.values().all(|component| component.wanted) {
            return Ok(prebuilt);
        }
        plan.drop_build_deps_of_dependencies();
        let Catalog { mut records, bare, .. } = Catalog::read(store, report)?;
        records.retain(|record| record.platform == plan.platform);
        let mut missing = Vec::new();
        for (name, component) in plan.components.iter_mut().filter(|(_, component)| !component.wanted) {
            let mut archives = Archives::default();
            let mut has_generic = archives.add(&mut records, &bare, name, "generic");
            let is_theirs = has_generic && component.builds.is_empty();
            let mut theirs = Vec::from_iter(component.counterparts.iter().filter(|_| is_theirs));
            if !has_generic {
                // The first holds its files, and the others what those need.
                for counterpart in &component.counterparts {
                    let is_found = archives.add(&mut Vec::new(), &bare, &counterpart.0, "generic");
                    if !is_found && theirs.is_empty() {
                        break;
                    }
                    theirs.extend(is_found.then_some(counterpart));
                }
                has_generic = !theirs.is_empty();
                let names = Vec::from_iter(theirs.iter().map(|it| it.0.as_str())).join(", ");
                has_generic.then(|| report.note(&format!("{name}: taking TheRock's {names} in its place")));
            }
            missing.extend((!has_generic && component.families.is_empty()).then(|| name.clone()));
            for family in component.families.iter().map(|family| &family.name) {
                // TheRock keeps some target-specific components wholly in `generic`.
                let is_found =
                    archives.add(&mut records, &bare, name, family) || (has_generic && archives.records.is_empty());
                missing.extend((!is_found).then(|| format!("{name} for {family}")));
            }
            archives.builds = std::mem::take(&mut component.builds);
            component.prebuilt = match theirs.is_empty() {
                true => archives.builds.values().map(|build| build.recipe.clone()).collect(),
                false => theirs.iter().map(|it| it.1.build()).collect(),
            };
            component.is_supplied = true;
            component.prebuilt_families = std::mem::take(&mut component.families);
            prebuilt.0.insert(name.clone(), archives);
        }
        ensure!(
            missing.is_empty(),
            "{store} has no artifact of {}; push or copy it there, or name it to build it too",
            missing.join(", ")
        );
        prebuilt.check_they_belong_together()?;
        Ok(prebuilt)
    }

    pub(crate) fn fetch(&mut self, store: &Store, report: &dyn Report) -> Result<()> {
        // One of TheRock's archives may serve several components.
        let keys = BTreeMap::from_iter(self.0.values().flat_map(|archives| archives.keys.clone()));
        let wanted: Vec<Wanted> = keys.iter().map(|(key, sha256)| Wanted { key, sha256: sha256.as_deref() }).collect();
        let paths = BTreeMap::from_iter(keys.keys().zip(store.fetch(&wanted, report)?));
        self.0.values_mut().for_each(|it| it.files = it.keys.iter().map(|(key, _)| paths[key].clone()).collect());
        Ok(())
    }

    /// The name of the build that a prebuilt component's records give. Its stage here may have another digest,
    /// since a descriptor need not ship every file.
    pub(super) fn build_of(&self, name: &str) -> Option<String> {
        Some(self.record_of(name)?.whole_build().to_owned())
    }

    pub(super) fn records_of(&self, name: &str) -> &[Record] {
        self.0.get(name).map_or(&[], |archives| &archives.records)
    }

    pub(super) fn record_of(&self, name: &str) -> Option<&Record> {
        self.records_of(name).first()
    }

    fn check_they_belong_together(&self) -> Result<()> {
        for record in self.0.values().flat_map(|archives| &archives.records) {
            record.check_trust()?;
            let name = &record.name;
            if let Some(other) = record.foreign_architecture() {
                anyhow::bail!("the prebuilt {name} is for {other}; name another store, or name {name} to build it too");
            }
            ensure!(
                self.build_of(name).as_deref() == Some(record.whole_build()),
                "the GPU families of the prebuilt {name} come from different builds; take all from one run, or name \
                 {name} to build it too"
            );
            for (dep, build) in &record.dependencies {
                let fits = self.build_of(dep).is_none_or(|other| other == *build);
                ensure!(
                    fits,
                    "the prebuilt {name} was made against another build of {dep}; take both from one run, or name {name} to build it too"
                );
            }
        }
        Ok(())
    }

    pub(super) fn files_of(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        self.0.get(name).into_iter().flat_map(|archives| &archives.files)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Makes `stage` hold the component's archives for `family`.
    pub(super) fn unpack(
        &self,
        session: &Session,
        name: &str,
        family: Option<&str>,
        stage: &mut Folder,
    ) -> Result<Outcome> {
        let Archives { keys, files, records, builds } = &self.0[name];
        ensure!(
            session.host.sealed.is_none() || records.iter().all(|record| record.making.sealed),
            "the prebuilt {name} was not built with --sealed; take another store, or name {name} to build it too"
        );
        let is_own = |key: &str| family.into_iter().chain(["generic"]).any(|it| key.contains(&format!("_{it}.tar")));
        let own = files.iter().cloned().zip(keys).filter(|(_, (key, _))| is_own(key));
        let (paths, keys): (Vec<_>, Vec<_>) = own.unzip();
        if let Some(record) = records.first().filter(|it| family.is_none_or(|family| it.family == family))
            && let Some(other) = provenance::difference(session, name, builds, &record.sources)?
        {
            session.report.warn(&format!("the prebuilt {name} was made from {other}; name {name} to build it too"));
        }
        let dir = session.layout.work_of(name).join("_prebuilt").join(family.unwrap_or_default());
        let fingerprints = paths.iter().map(|file| Fingerprint::of_path(file)).collect();
        let mut state = Unpacked { archives: fingerprints, stage: stage.snapshot.digest() };
        if files::read_packed(&dir.join("state"), FORMAT)?.as_ref() == Some(&state) {
            return Ok(Outcome::Fresh);
        }
        for (file, (_, sha256)) in paths.iter().zip(keys) {
            let is_intact = sha256.is_none() || Some(Digest::of_file(file)?.to_string()) == *sha256;
            ensure!(is_intact, "{} does not have the hash that its record gives; copy it again", file.display());
        }
        files::reset_dir(&dir)?;
        artifact::populate(&paths, &dir.join("tree"), Layout::Flatten, session.report)?;
        let unpacked = Folder::scan(&dir.join("tree"), Rules::Exact, None)?;
        stage.sync(&unpacked.snapshot, &|name, _| unpacked.path(name), Transfer::Move)?;
        files::remove(&unpacked.root)?;
        state.stage = stage.snapshot.digest();
        files::write_packed(&dir.join("state"), FORMAT, &state)?;
        session.report.done(name, "taken from prebuilt artifacts");
        Ok(Outcome::Restored)
    }
}
