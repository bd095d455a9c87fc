//! Makes up records for a store that has none.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::base::toml_file;
use crate::model::project::topology::Platform;
use crate::model::record::{ArchiveRecord, Record};
use crate::storage::catalog::BareArchive;

/// `therock.toml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    base: Vec<String>,
    artifacts: BTreeMap<String, Facts>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Facts {
    group: String,
    linux_only: bool,
    needs: Vec<String>,
    run_time: Vec<String>,
    only_tests: bool,
}

impl Table {
    pub fn load() -> Result<Table> {
        toml_file::parse(include_str!("therock.toml"), Path::new("therock.toml"))
    }

    pub fn is_run_time(&self, name: &str, component: &str) -> bool {
        self.artifacts.get(name).is_some_and(|facts| facts.run_time.iter().any(|it| it == component))
    }

    /// What a part counts as. TheRock also writes parts that are empty, and they are no reason to install an artifact.
    pub(crate) fn role<'a>(&self, name: &str, component: &'a str) -> &'a str {
        if self.artifacts.get(name).is_some_and(|facts| facts.only_tests) { "test" } else { component }
    }

    pub fn members<'a>(&'a self, group: &'a str, platform: Platform) -> impl Iterator<Item = &'a String> {
        let members = self.artifacts.iter().filter(move |(_, facts)| facts.group == group);
        members.map(|(name, _)| name).filter(move |name| self.supports(name, platform))
    }

    /// Of two archives of one part, the earlier counts.
    pub fn records(&self, archives: &[BareArchive], platform: Platform) -> Vec<Record> {
        let mut records: BTreeMap<(&str, &str), Record> = BTreeMap::new();
        let is_there = |name: &&String| archives.iter().any(|archive| archive.name == **name);
        for BareArchive { name, component, family, file } in archives {
            let record = records.entry((name, family)).or_insert_with(|| {
                let facts = self.artifacts.get(name);
                let needs: Vec<&String> =
                    facts.map_or_else(|| self.base.iter().filter(is_there).collect(), |it| it.needs.iter().collect());
                let needs = needs.into_iter().filter(|dep| self.supports(dep, platform));
                let group = facts.map(|facts| facts.group.clone()).unwrap_or_default();
                Record {
                    family: family.clone(),
                    stages: Vec::from_iter((!group.is_empty()).then(|| group.clone())),
                    group,
                    base: self.base.contains(name),
                    dependencies: needs.map(|dep| (dep.clone(), String::new())).collect(),
                    ..blank(name, if self.supports(name, platform) { platform } else { Platform::Linux })
                }
            });
            if record.archives.iter().all(|archive| archive.component != *component) {
                record.archives.push(unhashed(component, file));
            }
        }
        records.into_values().collect()
    }

    fn supports(&self, name: &str, platform: Platform) -> bool {
        platform == Platform::Linux || !self.artifacts.get(name).is_some_and(|facts| facts.linux_only)
    }
}

pub fn blank(name: &str, platform: Platform) -> Record {
    Record { name: name.to_owned(), family: "generic".to_owned(), platform, ..Record::default() }
}

pub fn unhashed(component: &str, file: &str) -> ArchiveRecord {
    ArchiveRecord { component: component.to_owned(), file: file.to_owned(), ..ArchiveRecord::default() }
}
