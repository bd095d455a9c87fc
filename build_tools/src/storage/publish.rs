//! Copies artifacts from one store to another, so that nobody sees half of one and nothing is replaced.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::catalog::{Catalog, MARK, MARK_FORMAT};
use super::store::{Store, WIDTH, Wanted};
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::{files, names, parallel, size};
use crate::model::record::{ArchiveRecord, Record};

/// What became of one artifact.
#[derive(Serialize)]
pub struct Published {
    pub name: String,
    pub family: String,
    /// False if the store had it all.
    pub added: bool,
    pub bytes: u64,
}

/// One file for the other store.
struct Upload {
    /// The position of its artifact.
    owner: usize,
    key: String,
    sha256: String,
    kind: Kind,
    /// An archive has none, since it is fetched only if it is needed.
    file: Option<PathBuf>,
}

/// In the order of sending: each file goes after those that it vouches for, which may fail or lose a race.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Archive,
    Sidecar,
    Record,
}

/// Copies the artifacts `wanted` in all their families; with none named, all.
pub fn publish(from: &Store, to: &Store, wanted: &[String], report: &dyn Report) -> Result<Vec<Published>> {
    to.check_writable()?;
    let catalog = Catalog::read(from, report)?;
    check_names(from, &catalog, wanted)?;
    let scratch = tempfile::Builder::new().prefix(files::TEMP_PREFIX).tempdir()?;
    let (mut published, mut uploads) = (Vec::new(), Vec::new());
    for (record, file) in catalog.records.iter().zip(&catalog.record_files) {
        if wanted.is_empty() || wanted.contains(&record.name) {
            uploads.extend(uploads_of(published.len(), record, file, scratch.path())?);
            let (name, family) = (record.name.clone(), record.family.clone());
            published.push(Published { name, family, added: false, bytes: 0 });
        }
    }
    // A clash is found before anything is written.
    let held = parallel::try_map(&uploads, WIDTH, |upload| to.holds(&upload.key, &upload.sha256, report))?;
    let mut missing: Vec<_> =
        uploads.iter().zip(held).filter(|(_, is_held)| !is_held).map(|(upload, _)| upload).collect();
    missing.sort_by_key(|upload| upload.kind);
    if !missing.is_empty() {
        let mark = scratch.path().join(MARK);
        files::write_record(&mark, MARK_FORMAT, &serde_json::Map::new())?;
        to.add(MARK, &mark, Digest::of_file(&mark)?, report)?;
    }
    for batch in missing.chunk_by(|a, b| a.kind == b.kind) {
        for (upload, bytes) in
            batch.iter().zip(parallel::try_map(batch, WIDTH, |upload| upload.send(from, to, report))?)
        {
            published[upload.owner].added = true;
            published[upload.owner].bytes += bytes;
        }
    }
    Ok(published)
}

fn check_names(from: &Store, catalog: &Catalog, wanted: &[String]) -> Result<()> {
    ensure!(
        catalog.bare.is_empty(),
        "{from} holds archives without records, which only `build` writes; install from it directly"
    );
    let known: BTreeSet<&String> = catalog.records.iter().map(|record| &record.name).collect();
    ensure!(!known.is_empty(), "{from} holds no finished artifact; `build` makes them, unless --no-pack is given");
    if let Some(name) = wanted.iter().find(|name| !known.contains(name)) {
        bail!("{from}: {}", names::unknown("artifact", name, known));
    }
    Ok(())
}

fn uploads_of(owner: usize, record: &Record, file: &Path, scratch: &Path) -> Result<Vec<Upload>> {
    let key = Record::file_name(&record.name, &record.family);
    let local = |kind, key, file: &Path| {
        Digest::of_file(file).map(|it| Upload { owner, key, sha256: it.to_string(), kind, file: Some(file.into()) })
    };
    let mut uploads = Vec::new();
    for (index, ArchiveRecord { file: name, sha256, .. }) in record.archives.iter().enumerate() {
        let is_own = name.starts_with(&format!("{}_", record.name)) && !name.contains(['/', '\\']);
        ensure!(is_own, "{key} names the file {name:?}, which is not its own; build it again");
        let sidecar = scratch.join(format!("{owner}-{index}"));
        files::write(&sidecar, format!("{sha256}\n"))?;
        uploads.push(Upload { owner, key: name.clone(), sha256: sha256.clone(), kind: Kind::Archive, file: None });
        uploads.push(local(Kind::Sidecar, format!("{name}.sha256sum"), &sidecar)?);
    }
    uploads.push(local(Kind::Record, key, file)?);
    Ok(uploads)
}

impl Upload {
    /// Gives its size.
    fn send(&self, from: &Store, to: &Store, report: &dyn Report) -> Result<u64> {
        let key = &self.key;
        let file = match &self.file {
            None => from.fetch(&[Wanted { key, sha256: Some(&self.sha256) }], report)?.remove(0),
            Some(file) => file.clone(),
        };
        let (digest, bytes) = (Digest::of_file(&file)?, file.metadata()?.len());
        ensure!(
            digest.to_string().eq_ignore_ascii_case(&self.sha256),
            "{key} in {from} does not have the SHA-256 checksum that its record states; build it again"
        );
        if self.kind != Kind::Archive {
            return to.add(key, &file, digest, report).map(|()| bytes);
        }
        report.step(key, "uploading");
        let added = to.add(key, &file, digest, report);
        report.done(key, &if added.is_ok() { format!("uploaded, {}", size::text(bytes)) } else { "failed".to_owned() });
        added.map(|()| bytes)
    }
}
