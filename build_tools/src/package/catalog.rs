//! What a store holds: our records, and archives that have none, as in TheRock's stores.

use anyhow::Result;

use super::Record;
use crate::files;
use crate::report::Report;
use crate::store::{Store, Wanted};

pub struct Catalog {
    pub records: Vec<Record>,
    /// Empty in a store with records, where an archive without one is an unfinished push.
    pub bare: Vec<BareArchive>,
}

/// `<name>_<component>_<family>.tar.*`
pub struct BareArchive {
    pub name: String,
    pub component: String,
    pub family: String,
    pub file: String,
}

impl Catalog {
    pub fn read(store: &Store, report: &dyn Report) -> Result<Catalog> {
        let keys = store.list()?;
        let is_record = |key: &&String| key.strip_suffix(".json").is_some_and(|stem| stem.split('_').count() == 2);
        let wanted: Vec<Wanted> = keys.iter().filter(is_record).map(|key| Wanted { key, sha256: None }).collect();
        let mut records = Vec::new();
        for file in store.fetch(&wanted, report)? {
            records.extend(files::read_record::<Record>(&file, Record::FORMAT)?);
        }
        let bare = keys.iter().filter(|_| records.is_empty()).filter_map(|key| BareArchive::parse(key)).collect();
        Ok(Catalog { records, bare })
    }
}

impl BareArchive {
    fn parse(file: &str) -> Option<BareArchive> {
        let stem = file.strip_suffix(".tar.zst").or(file.strip_suffix(".tar.xz"))?;
        let [name, component, family] = stem.split('_').map(str::to_owned).collect::<Vec<_>>().try_into().ok()?;
        Some(BareArchive { name, component, family, file: file.to_owned() })
    }
}
