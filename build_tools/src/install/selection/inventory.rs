//! What a store or a release tarball offers, as records.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::therock::{self, Table};
use crate::base::report::Report;
use crate::base::{files, toml_file, tree};
use crate::install::state::Kind;
use crate::install::unpack::Input;
use crate::model::project::topology::Platform;
use crate::model::record::{ArchiveRecord, Record};
use crate::storage::artifact::Manifest;
use crate::storage::catalog::{BareArchive, Catalog, Gap};
use crate::storage::store::{Store, Wanted};

/// Every tarball installs under this name, so that the next one replaces it.
const RELEASE: &str = "release";

pub enum Source {
    Store(Box<Store>),
    /// A flattened tree.
    Tarball(PathBuf),
}

pub struct Inventory<'a> {
    pub source: &'a Source,
    pub kind: Kind,
    pub records: Vec<Record>,
    /// Empty unless the records are made up from it.
    pub table: Table,
    pub gaps: Vec<Gap>,
    keys: BTreeSet<String>,
}

impl Source {
    /// The opposite of [`Source::location`].
    pub(crate) fn open(location: &str, is_tarball: bool, offline: bool) -> Result<Source> {
        Ok(if is_tarball {
            Source::Tarball(location.into())
        } else {
            Source::Store(Store::open(location, offline)?.into())
        })
    }

    pub fn location(&self) -> String {
        match self {
            Source::Store(store) => store.location(),
            Source::Tarball(path) => path.display().to_string(),
        }
    }
}

impl<'a> Inventory<'a> {
    pub fn read(source: &'a Source, platform: Platform, report: &dyn Report) -> Result<Inventory<'a>> {
        let store = match source {
            Source::Store(store) => store,
            Source::Tarball(path) => {
                ensure!(path.is_file(), "there is no tarball at {}; name it with --from", path.display());
                let file = tree::name_of(path.file_name().unwrap_or_default());
                let archives = vec![therock::unhashed("all", &file)];
                let records = vec![Record { archives, base: true, ..therock::blank(RELEASE, platform) }];
                let (table, keys) = (Table::default(), [file].into());
                return Ok(Inventory { source, kind: Kind::Tarball, records, table, gaps: Vec::new(), keys });
            }
        };
        let Catalog { records, mut bare, keys, gaps, .. } = Catalog::read(store, report)?;
        let mut keys: BTreeSet<String> = keys.into_iter().collect();
        if !records.is_empty() {
            for record in &records {
                let (name, mut seen) = (Record::file_name(&record.name, &record.family), BTreeSet::new());
                for ArchiveRecord { file, .. } in &record.archives {
                    let is_plain = !file.contains(['/', '\\']) && files::is_inner_path(Path::new(file));
                    ensure!(is_plain, "{name} names a file outside its store; push it again");
                    ensure!(seen.insert(file), "{name} lists {file} twice; push it again");
                }
            }
            return Ok(Inventory { source, kind: Kind::Recorded, records, table: Table::default(), gaps, keys });
        }
        ensure!(!store.keys.is_wary(), "{store} has no records, so nothing in it is signed; name a signed store");
        // zstd unpacks fastest.
        bare.sort_by_key(|archive| !archive.file.ends_with(".zst"));
        let entries = store.folder().and_then(|dir| dir.read_dir().ok()).into_iter().flatten().flatten();
        bare.extend(entries.filter_map(|entry| artifact_folder(&entry.path())));
        keys.extend(bare.iter().map(|archive| archive.file.clone()));
        ensure!(
            !bare.is_empty(),
            "{} holds no artifacts; name a folder such as <build>/artifacts or a release tarball, or a run with --run-id",
            store.location()
        );
        let table = Table::load()?;
        Ok(Inventory { source, kind: Kind::Bare, records: table.records(&bare, platform), table, gaps, keys })
    }

    pub fn holds(&self, archive: &ArchiveRecord) -> bool {
        self.keys.contains(&archive.file)
    }

    /// Downloads what is not local.
    pub fn inputs(&self, archives: &[&ArchiveRecord], report: &dyn Report) -> Result<Vec<Input>> {
        let store = match self.source {
            Source::Store(store) => store,
            Source::Tarball(path) => {
                let whole = |_| Input { path: path.clone(), sha256: None, is_flat: true };
                return Ok(archives.iter().map(whole).collect());
            }
        };
        let hashes = archives.iter().map(|archive| self.hash_of(store, archive, report)).collect::<Result<Vec<_>>>()?;
        let wanted = archives.iter().zip(&hashes).map(|(it, hash)| Wanted { key: &it.file, sha256: hash.as_deref() });
        let paths = store.fetch(&wanted.collect::<Vec<_>>(), report)?;
        Ok(paths.into_iter().zip(hashes).map(|(path, sha256)| Input { path, sha256, is_flat: false }).collect())
    }

    /// A local archive's checksum file lies beside it and is read there; a remote one's must be fetched.
    fn hash_of(&self, store: &Store, archive: &ArchiveRecord, report: &dyn Report) -> Result<Option<String>> {
        let key = format!("{}.sha256sum", archive.file);
        if !archive.sha256.is_empty() || store.folder().is_some() || !self.keys.contains(&key) {
            return Ok(Some(archive.sha256.clone()).filter(|it| !it.is_empty()));
        }
        let text = toml_file::read_text(&store.fetch(&[Wanted { key: &key, sha256: None }], report)?[0])?;
        let stated = crate::base::hash::stated_in(&text);
        ensure!(stated.is_some(), "{key} in {store} holds no SHA-256 checksum; push it again");
        Ok(stated)
    }
}

/// TheRock's build leaves its artifacts as folders.
fn artifact_folder(dir: &Path) -> Option<BareArchive> {
    let key = dir.file_name()?.to_str()?;
    let [name, component, family] = key.split('_').map(str::to_owned).collect::<Vec<_>>().try_into().ok()?;
    let is_one = dir.join(Manifest::name().path()).is_file();
    is_one.then(|| BareArchive { name, component, family, file: key.to_owned() })
}
