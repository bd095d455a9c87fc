//! Copies artifacts from one store to another, so that nobody sees half of one and nothing is replaced.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::catalog::{Catalog, MARK, MARK_FORMAT};
use super::store::{IfTaken, Store, WIDTH, Wanted};
use super::{belonging, cleanliness, signing};
use crate::base::hash::Digest;
use crate::base::net::FailureKind;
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
    /// For a record: a new signature, or the one that it comes with.
    signature: Option<PathBuf>,
    /// That signature is ours or was checked, so it may take the place of another.
    is_vouched_for: bool,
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
    publish_with(from, to, wanted, false, report)
}

/// With `require_clean`, an artifact that is dirty, incremental or unobserved is an error instead of a warning.
pub fn publish_with(
    from: &Store,
    to: &Store,
    wanted: &[String],
    require_clean: bool,
    report: &dyn Report,
) -> Result<Vec<Published>> {
    to.check_writable()?;
    let catalog = Catalog::of_keys(from, from.list()?, report)?;
    let is_wanted = |name: &String| wanted.is_empty() || wanted.contains(name);
    for gap in catalog.gaps.iter().filter(|gap| is_wanted(&gap.name)) {
        ensure!(!gap.is_damaged, "{}", gap.text);
        report.warn(&gap.text);
    }
    check_names(from, &catalog, wanted)?;
    let scratch = tempfile::Builder::new().prefix(files::TEMP_PREFIX).tempdir()?;
    let (mut published, mut uploads) = (Vec::new(), Vec::new());
    for (record, file) in catalog.records.iter().zip(&catalog.record_files) {
        if is_wanted(&record.name) {
            record.check_trust()?;
            let key = Record::file_name(&record.name, &record.family);
            let own = scratch.path().join(format!("{}.sig", published.len()));
            let signature = match to.keys.sign(signing::RECORDS, file)? {
                Some(text) => files::write(&own, text).map(|()| Some(own))?,
                None => catalog.signature_of(&key, from, report)?,
            };
            uploads.extend(uploads_of(published.len(), record, (file, signature), scratch.path())?);
            let (name, family) = (record.name.clone(), record.family.clone());
            published.push(Published { name, family, added: false, bytes: 0 });
        }
    }
    let is_vouched_for = to.keys.can_sign() || from.keys.is_wary();
    uploads.iter_mut().for_each(|upload| upload.is_vouched_for = is_vouched_for);
    let records = Vec::from_iter(catalog.records.iter().filter(|record| is_wanted(&record.name)));
    cleanliness::check(&records, require_clean, report)?;
    // A clash is found before anything is written.
    let held = parallel::try_map(&uploads, WIDTH, |upload| upload.is_in(to, report))?;
    belonging::check(&records, to, report)?;
    let mut missing: Vec<_> =
        uploads.iter().zip(held).filter(|(_, is_held)| !is_held).map(|(upload, _)| upload).collect();
    missing.sort_by_key(|upload| (upload.kind, &upload.key));
    if !missing.is_empty() {
        let mark = scratch.path().join(MARK);
        files::write_record(&mark, MARK_FORMAT, &serde_json::Map::new())?;
        to.add(MARK, &mark, Digest::of_file(&mark)?, report)?;
    }
    for batch in missing.chunk_by(|a, b| a.kind == b.kind) {
        let files = parallel::try_map(batch, WIDTH, |upload| upload.fetch(from, report))?;
        // All jobs write in one order, so that of two rivals the first to lose a key has taken none from the other.
        let width = if batch[0].kind == Kind::Sidecar { WIDTH } else { 1 };
        let sends = Vec::from_iter(batch.iter().zip(files));
        let sizes =
            parallel::try_map(&sends, width, |(upload, (file, digest))| upload.send(file, *digest, to, report))?;
        for (upload, bytes) in batch.iter().zip(sizes) {
            published[upload.owner].added = true;
            published[upload.owner].bytes += bytes;
        }
    }
    for (upload, bytes) in uploads.iter().zip(parallel::try_map(&uploads, WIDTH, |it| it.send_signature(to, report))?) {
        published[upload.owner].added |= bytes > 0;
        published[upload.owner].bytes += bytes;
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

fn uploads_of(
    owner: usize,
    record: &Record,
    (file, signature): (&Path, Option<PathBuf>),
    scratch: &Path,
) -> Result<Vec<Upload>> {
    let key = Record::file_name(&record.name, &record.family);
    let local = |kind, key, file: &Path| {
        let sha256 = Digest::of_file(file)?.to_string();
        anyhow::Ok(Upload { owner, key, sha256, kind, file: Some(file.into()), signature: None, is_vouched_for: false })
    };
    let mut uploads = Vec::new();
    for (index, ArchiveRecord { file: name, sha256, .. }) in record.archives.iter().enumerate() {
        let is_own = name.starts_with(&format!("{}_", record.name)) && !name.contains(['/', '\\']);
        ensure!(is_own, "{key} names the file {name:?}, which is not its own; build it again");
        let sidecar = scratch.join(format!("{owner}-{index}"));
        files::write(&sidecar, format!("{sha256}\n"))?;
        let (key, sha256) = (name.clone(), sha256.clone());
        uploads.push(Upload {
            owner,
            key,
            sha256,
            kind: Kind::Archive,
            file: None,
            signature: None,
            is_vouched_for: false,
        });
        uploads.push(local(Kind::Sidecar, format!("{name}.sha256sum"), &sidecar)?);
    }
    uploads.push(Upload { signature, ..local(Kind::Record, key, file)? });
    Ok(uploads)
}

impl Upload {
    fn is_in(&self, to: &Store, report: &dyn Report) -> Result<bool> {
        let held = to.holds(&self.key, &self.sha256, report);
        held.or_else(|error| self.improves_on_twin(to, report).map(|improves| !improves).ok_or(error))
    }

    /// `None` unless `to` has a record that differs from this one only in its description. Ours takes its place if it
    /// is of a clean build and that one is not, if it corrects a version or licence, or if it can be signed, since a
    /// signature holds only for the very record. A signed one gives way only to another such.
    fn improves_on_twin(&self, to: &Store, report: &dyn Report) -> Option<bool> {
        let read = |file: &Path| files::read_record::<Record>(file, Record::FORMAT).ok()?;
        let ours = read(self.file.as_ref().filter(|_| self.kind == Kind::Record)?)?;
        let scratch = tempfile::tempdir().ok()?;
        let theirs = read(&to.get(&self.key, scratch.path(), report).ok()??)?;
        let is_clean = ours.making.incremental.is_some() && cleanliness::flaws(&ours).is_empty();
        let is_twin = serde_json::to_vec(&ours.essence()).ok()? == serde_json::to_vec(&theirs.essence()).ok()?;
        let is_theirs_clean = cleanliness::flaws(&theirs).is_empty();
        let facts = |it: &Record| (it.about.version.clone(), it.about.license.clone(), it.about.summary.clone());
        let corrects = [&ours, &theirs].iter().all(|it| it.making.recipe.is_some()) && facts(&ours) != facts(&theirs);
        let is_signed = to.has(&signing::name_beside(&self.key), report).ok()?;
        let improves = match (self.is_vouched_for, is_signed) {
            (true, true) => is_clean || !is_theirs_clean || corrects,
            (true, false) => true,
            (false, true) if corrects => return None,
            (false, true) => false,
            (false, false) => corrects || (is_clean && !is_theirs_clean),
        };
        is_twin.then_some(improves)
    }

    /// Replacing another signature is how a store gets a new key. Gives its size if it was written.
    fn send_signature(&self, to: &Store, report: &dyn Report) -> Result<u64> {
        let Some(file) = &self.signature else { return Ok(0) };
        let (key, digest) = (signing::name_beside(&self.key), Digest::of_file(file)?);
        // Other content is an error there, and so is a store that is down.
        let holds = |key: &str, sha256: &str| match to.holds(key, sha256, report) {
            Err(error) if FailureKind::of(&error).is_some() => Err(error),
            found => Ok(found.unwrap_or(false)),
        };
        if holds(&key, &digest.to_string())? || !holds(&self.key, &self.sha256)? {
            return Ok(0);
        }
        let taken = if self.is_vouched_for { IfTaken::Replace } else { IfTaken::Keep };
        Ok(if to.write(&key, file, digest, taken, report)? { files::length(file) } else { 0 })
    }

    fn fetch(&self, from: &Store, report: &dyn Report) -> Result<(PathBuf, Digest)> {
        let key = &self.key;
        let file = match &self.file {
            None => from.fetch(&[Wanted { key, sha256: Some(&self.sha256) }], report)?.remove(0),
            Some(file) => file.clone(),
        };
        let digest = Digest::of_file(&file)?;
        ensure!(
            digest.to_string().eq_ignore_ascii_case(&self.sha256),
            "{key} in {from} does not have the SHA-256 checksum that its record states; build it again"
        );
        Ok((file, digest))
    }

    /// Gives its size.
    fn send(&self, file: &Path, digest: Digest, to: &Store, report: &dyn Report) -> Result<u64> {
        let (key, bytes) = (&self.key, file.metadata()?.len());
        if self.kind != Kind::Archive {
            return to.add(key, file, digest, report).map(|()| bytes).or_else(|error| {
                match self.improves_on_twin(to, report) {
                    Some(true) => to.write(key, file, digest, IfTaken::Replace, report).map(|_| bytes),
                    Some(false) => Ok(0),
                    None => Err(error),
                }
            });
        }
        report.step(key, "uploading");
        let added = to.add(key, file, digest, report);
        report.done(key, &if added.is_ok() { format!("uploaded, {}", size::text(bytes)) } else { "failed".to_owned() });
        added.map(|()| bytes)
    }
}
