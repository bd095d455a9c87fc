//! What a store holds: our records, and archives that have none, as in TheRock's stores.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::de::IgnoredAny;

use super::signing::{self, Doubt};
use super::store::{Store, WIDTH, Wanted};
use crate::base::report::Report;
use crate::base::{files, parallel};
use crate::model::record::Record;

/// Pushed before all else, so that the archives of a first, unfinished push are not taken for a store of TheRock's.
pub(crate) const MARK: &str = "rockwright-store.json";
pub(crate) const MARK_FORMAT: u32 = 1;

pub struct Catalog {
    pub records: Vec<Record>,
    /// Empty in a store with records, where an archive without one is an unfinished push.
    pub bare: Vec<BareArchive>,
    /// All that the store lists.
    pub keys: Vec<String>,
    /// The local file of each of `records`.
    pub(crate) record_files: Vec<PathBuf>,
    pub(crate) gaps: Vec<Gap>,
}

/// An artifact whose archives are there without a record that can be read.
pub(crate) struct Gap {
    pub name: String,
    pub text: String,
    /// Otherwise the record is absent, as during a push.
    pub is_damaged: bool,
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
        let catalog = Catalog::of_keys(store, store.list()?, report)?;
        catalog.gaps.iter().filter(|gap| gap.is_damaged).for_each(|gap| report.warn(&gap.text));
        Ok(catalog)
    }

    /// Leaves it to the caller to tell of the gaps.
    pub(crate) fn of_keys(store: &Store, keys: Vec<String>, report: &dyn Report) -> Result<Catalog> {
        let is_record = |key: &str| key.strip_suffix(".json").is_some_and(|stem| stem.split('_').count() == 2);
        let described = keys.iter().filter(|key| *key == MARK || is_record(key));
        let wanted: Vec<Wanted> = described.map(|key| Wanted { key, sha256: None }).collect();
        let bare = keys.iter().filter_map(|key| BareArchive::parse(key)).collect();
        let (mut catalog, mut is_ours) = (
            Catalog { records: Vec::new(), bare, keys: keys.clone(), record_files: Vec::new(), gaps: Vec::new() },
            false,
        );
        for (Wanted { key, .. }, file) in wanted.iter().zip(store.fetch(&wanted, report)?) {
            if *key == MARK {
                let remedy = format!("remove {MARK} from {store}, and push again");
                files::read_vital_record::<IgnoredAny>(&file, MARK_FORMAT, &remedy)?;
                is_ours = true;
                continue;
            }
            let damage = match files::parse_record::<Record>(&file, Record::FORMAT)? {
                Ok(record) if Record::file_name(&record.name, &record.family) == *key => {
                    catalog.records.push(record);
                    catalog.record_files.push(file);
                    is_ours = true;
                    continue;
                }
                Ok(record) => format!("it describes {:?} for {:?}", record.name, record.family),
                Err(error) => error.to_string(),
            };
            // Without archives it is somebody else's file, such as `therock_manifest.json`.
            if let Some(archive) = catalog.bare.iter().find(|it| Record::file_name(&it.name, &it.family) == *key) {
                let text = format!("{key} in {store} is damaged: {damage}; build or push it again");
                catalog.gaps.push(Gap { name: archive.name.clone(), text, is_damaged: true });
                is_ours = true;
            }
        }
        let owners = catalog.bare.iter().map(|it| (Record::file_name(&it.name, &it.family), it.name.clone()));
        for (key, name) in BTreeMap::from_iter(owners).into_iter().filter(|(key, _)| is_ours && !keys.contains(key)) {
            let text = format!("{store} lists archives of {name} but not {key}; its push may be unfinished");
            catalog.gaps.push(Gap { name, text, is_damaged: false });
        }
        catalog.bare.retain(|_| !is_ours);
        if store.keys.is_wary() {
            catalog.check_signatures(store, report)?;
        }
        Ok(catalog)
    }

    /// A record that a trusted key has not signed is refused when it is chosen. Tampering condemns the whole store.
    fn check_signatures(&mut self, store: &Store, report: &dyn Report) -> Result<()> {
        ensure!(self.bare.is_empty(), "{store} has no records, so nothing in it is signed; name a signed store");
        if let Some(gap) = self.gaps.iter().find(|gap| gap.is_damaged) {
            bail!("no signature holds for a damaged record, and {}", gap.text);
        }
        let names = Vec::from_iter(self.records.iter().map(|it| Record::file_name(&it.name, &it.family)));
        let signatures = parallel::try_map(&names, WIDTH, |name| self.signature_of(name, store, report))?;
        for (index, (name, signature)) in names.iter().zip(signatures).enumerate() {
            let Some(doubt) = store.keys.doubt(signing::RECORDS, &self.record_files[index], signature.as_deref())?
            else {
                continue;
            };
            let text = format!("{name} in {store} {doubt}; have it pushed again with --sign-key and a trusted key");
            ensure!(!matches!(doubt, Doubt::Altered), text);
            report.warn(&format!("{name} in {store} {doubt}, so it cannot be used"));
            // What it says of itself must not keep it, or its component, from being chosen and then refused.
            (self.records[index].build_only, self.records[index].distrust) = (false, Some(text));
        }
        Ok(())
    }

    /// The local file of the signature of the record `name`.
    pub(crate) fn signature_of(&self, name: &str, store: &Store, report: &dyn Report) -> Result<Option<PathBuf>> {
        let key = &signing::name_beside(name);
        Ok(if self.keys.contains(key) { store.fetch(&[Wanted { key, sha256: None }], report)?.pop() } else { None })
    }
}

impl BareArchive {
    fn parse(file: &str) -> Option<BareArchive> {
        let stem = file.strip_suffix(".tar.zst").or(file.strip_suffix(".tar.xz"))?;
        let [name, component, family] = stem.split('_').map(str::to_owned).collect::<Vec<_>>().try_into().ok()?;
        Some(BareArchive { name, component, family, file: file.to_owned() })
    }
}
