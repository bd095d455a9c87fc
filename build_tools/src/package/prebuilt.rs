//! Stages a dependency from a folder of artifacts, ours or TheRock's, instead of building it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Record;
use crate::artifact::{self, Layout};
use crate::build::{Outcome, Session};
use crate::files;
use crate::hash::Digest;
use crate::plan::Plan;
use crate::tree::{self, Fingerprint, Folder, Rules, Transfer};

const FORMAT: u32 = 1;

/// The archives of each component that is not built.
#[derive(Default)]
pub struct Prebuilt(BTreeMap<String, Archives>);

#[derive(Default)]
struct Archives {
    /// Each with its hash, if a record gives one.
    files: Vec<(PathBuf, Option<String>)>,
    records: Vec<Record>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Unpacked {
    archives: Vec<Option<Fingerprint>>,
    stage: Digest,
}

impl Prebuilt {
    /// Finds in `dir` every component that `plan` has only as a dependency, and takes their builds out of the plan.
    pub fn take(plan: &mut Plan, dir: &Path) -> Result<Prebuilt> {
        let Ok(listing) = std::fs::read_dir(dir) else { bail!("--from {}: no such folder", dir.display()) };
        let mut present: Vec<String> = listing.flatten().map(|entry| tree::name_of(&entry.file_name())).collect();
        present.sort();
        let mut prebuilt = Prebuilt::default();
        for (name, component) in plan.components.iter_mut().filter(|(_, component)| !component.wanted) {
            let mut archives = Archives::default();
            for family in component.families.iter().map(|family| family.name.as_str()).chain(["generic"]) {
                let Some(record) =
                    files::read_record::<Record>(&dir.join(Record::file_name(name, family)), Record::FORMAT)?
                else {
                    let is_its = |file: &&String| {
                        let stem = file.strip_suffix(".tar.zst").or(file.strip_suffix(".tar.xz"));
                        stem.is_some_and(|stem| {
                            stem.starts_with(&format!("{name}_")) && stem.ends_with(&format!("_{family}"))
                        })
                    };
                    archives.files.extend(present.iter().filter(is_its).map(|file| (dir.join(file), None)));
                    continue;
                };
                for archive in &record.archives {
                    ensure!(
                        present.contains(&archive.file),
                        "{} lacks {}, which its record lists; copy it there",
                        dir.display(),
                        archive.file
                    );
                    archives.files.push((dir.join(&archive.file), Some(archive.sha256.clone())));
                }
                archives.records.push(record);
            }
            ensure!(
                !archives.files.is_empty(),
                "{} has no artifact of {name}; add it, or name {name} to build it too",
                dir.display()
            );
            component.builds.clear();
            component.families.clear();
            prebuilt.0.insert(name.clone(), archives);
        }
        prebuilt.check_they_belong_together()?;
        Ok(prebuilt)
    }

    fn check_they_belong_together(&self) -> Result<()> {
        for record in self.0.values().flat_map(|archives| &archives.records) {
            for (dep, build) in &record.dependencies {
                let others = self.0.get(dep).into_iter().flat_map(|archives| &archives.records);
                let fits = others.filter(|other| other.family == "generic").all(|other| other.build == *build);
                let name = &record.name;
                ensure!(
                    fits,
                    "the prebuilt {name} was made against another build of {dep}; take both from one run, or name {name} to build it too"
                );
            }
        }
        Ok(())
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.values().flat_map(|archives| &archives.files).map(|(file, _)| file)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Makes `stage` hold the component's archives.
    pub(super) fn unpack(&self, session: &Session, name: &str, stage: &mut Folder) -> Result<Outcome> {
        let archives = &self.0[name].files;
        let dir = session.layout.work_of(name).join("_prebuilt");
        let fingerprints = archives.iter().map(|(file, _)| Fingerprint::of_path(file)).collect();
        let mut state = Unpacked { archives: fingerprints, stage: stage.snapshot.digest() };
        if files::read_packed(&dir.join("state"), FORMAT)?.as_ref() == Some(&state) {
            return Ok(Outcome::Fresh);
        }
        for (file, sha256) in archives {
            let is_intact = sha256.is_none() || Some(Digest::of_file(file)?.to_string()) == *sha256;
            ensure!(is_intact, "{} does not have the hash that its record gives; copy it again", file.display());
        }
        files::reset_dir(&dir)?;
        let paths: Vec<PathBuf> = archives.iter().map(|(file, _)| file.clone()).collect();
        artifact::populate(&paths, &dir.join("tree"), Layout::Flatten, session.report)?;
        let unpacked = Folder::scan(&dir.join("tree"), Rules::Exact, None)?;
        stage.sync(&unpacked.snapshot, &|name, _| unpacked.path(name), Transfer::Move)?;
        files::remove(&unpacked.root)?;
        state.stage = stage.snapshot.digest();
        files::write_packed(&dir.join("state"), FORMAT, &state)?;
        session.report.done(name, "taken from prebuilt artifacts; its sources are not read");
        Ok(Outcome::Restored)
    }
}
