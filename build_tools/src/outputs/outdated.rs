//! Takes the artifacts of earlier runs out of the build folder once a run has made them outdated.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::archives;
use crate::base::parallel::locked;
use crate::base::{files, names, tree};
use crate::engine::Session;
use crate::model::record::Record;

/// The name of the build of each component that this run has staged, and whether it has packed that too.
#[derive(Default)]
pub(super) struct Current(Mutex<HashMap<String, (String, bool)>>);

impl Current {
    pub fn add(&self, name: &str, build: String, is_packed: bool) {
        locked(&self.0).insert(name.to_owned(), (build, is_packed));
    }

    /// Withdraws other builds of these components, and all that was made against those.
    pub fn withdraw_outdated(self, session: &Session) -> Result<()> {
        let (current, layout) = (self.0.into_inner().unwrap_or_else(PoisonError::into_inner), session.layout);
        let mut records: Vec<Record> = Vec::new();
        for entry in std::fs::read_dir(layout.artifacts()).into_iter().flatten().flatten() {
            let file = tree::name_of(&entry.file_name());
            let Some((name, _)) = file.strip_suffix(".json").and_then(|stem| stem.split_once('_')) else { continue };
            if session.project.topology.artifacts.contains_key(name) && !current.get(name).is_some_and(|it| it.1) {
                let record = files::read_record::<Record>(&entry.path(), Record::FORMAT)?;
                records.extend(record.filter(|record| record.name == name));
            }
        }
        let (mut gone, mut labels) = (HashSet::new(), Vec::new());
        while let Some(index) = records.iter().position(|record| {
            let is_old = |name: &String, build: &str| current.get(name).map_or(gone.contains(name), |it| it.0 != build);
            let mut deps = record.dependencies.iter().chain(&record.making.build_dependencies);
            is_old(&record.name, record.whole_build()) || deps.any(|(dep, build)| is_old(dep, build))
        }) {
            let record = records.swap_remove(index);
            if archives::withdraw_unless(layout, &record.name, |family, _| Ok(family != record.family))? {
                labels.push(record.label());
            }
            gone.insert(record.name);
        }
        labels.sort();
        note(session, labels);
        Ok(())
    }
}

pub(super) fn note(session: &Session, labels: Vec<String>) {
    if !labels.is_empty() {
        session
            .report
            .note(&format!("outdated archives are removed; `build` makes them anew:{}", names::bullet_list(labels)));
    }
}
