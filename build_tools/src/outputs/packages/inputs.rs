//! The archives that packages are made of, and the proof that they are those of their records.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Shipment;
use crate::base::hash::Digest;
use crate::base::parallel;
use crate::base::tree::Fingerprint;
use crate::model::record::{ArchiveRecord, Record};
use crate::storage::store::Wanted;

pub struct Input<'a> {
    pub record: &'a Record,
    pub archive: &'a ArchiveRecord,
    pub file: PathBuf,
}

/// Fetches the archives, and checks them while `read` runs. That must keep open any file that it reads later.
pub fn read_checked<'a, T>(shipment: &Shipment<'a>, read: impl FnOnce(&[Input<'a>]) -> Result<T>) -> Result<T> {
    let archives = shipment.records.iter().flat_map(|&it| it.archives.iter().map(move |archive| (it, archive)));
    let wanted = Vec::from_iter(archives.clone().map(|(_, it)| Wanted { key: &it.file, sha256: Some(&it.sha256) }));
    let files = shipment.store.fetch(&wanted, shipment.report)?;
    let inputs = Vec::from_iter(archives.zip(files).map(|((record, archive), file)| Input { record, archive, file }));
    let before = Vec::from_iter(inputs.iter().map(|input| Fingerprint::of_path(&input.file)));
    let check = |Input { archive, file, .. }: &Input| {
        Digest::check_file(file, &archive.sha256)
            .with_context(|| format!("cannot use {}; build it again", file.display()))
    };
    let (checked, result) = parallel::both(|| inputs.iter().try_for_each(check), || read(&inputs))?;
    for (Input { file, .. }, before) in inputs.iter().zip(before) {
        ensure!(Fingerprint::of_path(file) == before, "{} changed while it was read; try again", file.display());
    }
    checked.and(result)
}
