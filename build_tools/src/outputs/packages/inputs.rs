//! The archives that packages are made of, and the proof that they are those of their records.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Shipment;
use crate::base::hash::Digest;
use crate::base::parallel;
use crate::base::tree::Fingerprint;
use crate::model::record::{ArchiveRecord, Record};
use crate::storage::store::Wanted;

pub struct Inputs<'a>(pub Vec<Input<'a>>);

pub struct Input<'a> {
    pub record: &'a Record,
    pub archive: &'a ArchiveRecord,
    pub file: PathBuf,
    /// From before anything read it.
    fingerprint: Option<Fingerprint>,
}

impl<'a> Inputs<'a> {
    pub fn fetch(shipment: &Shipment<'a>) -> Result<Inputs<'a>> {
        let archives = shipment.records.iter().flat_map(|&it| it.archives.iter().map(move |archive| (it, archive)));
        let wanted = Vec::from_iter(archives.clone().map(|(_, it)| Wanted { key: &it.file, sha256: Some(&it.sha256) }));
        let files = shipment.store.fetch(&wanted, shipment.report)?;
        let input = |((record, archive), file): (_, PathBuf)| Input {
            record,
            archive,
            fingerprint: Fingerprint::of_path(&file),
            file,
        };
        Ok(Inputs(archives.zip(files).map(input).collect()))
    }

    /// Call this once the files are read or held open. A wrong one is the error, since it explains any that `work` has.
    pub fn check_beside<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (checked, result) = parallel::both(|| self.0.iter().try_for_each(Input::check), work)?;
        checked.and(result)
    }
}

impl Input<'_> {
    fn check(&self) -> Result<()> {
        let (file, checked) = (self.file.display(), Digest::check_file(&self.file, &self.archive.sha256));
        ensure!(Fingerprint::of_path(&self.file) == self.fingerprint, "{file} changed while it was read; try again");
        checked.with_context(|| format!("cannot use {file}; build it again"))
    }
}
