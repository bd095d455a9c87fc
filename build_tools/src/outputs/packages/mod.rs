//! Native packages of artifacts. All are written in a work folder, and appear only once every one is whole.

mod apt;
mod contents;
mod deb;
mod debian_needs;
mod inputs;
mod manylinux;
mod naming;
mod rpm;
pub mod source;
mod split;
mod wheel;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use self::apt::Entries;
use self::contents::Contents;
pub use self::naming::Naming;
use self::split::Package;
use super::release;
use crate::base::archive::{Name, PackOptions};
use crate::base::files::{self, durable};
use crate::base::hash::Digest;
use crate::base::parallel;
use crate::base::report::Report;
use crate::model::project::topology::{Platform, is_valid_name};
use crate::model::record::Record;
use crate::storage::artifact::Staging;
use crate::storage::store::Store;

/// The folder among the scratch files that holds the artifacts' content.
const UNPACKED: &str = "tree";

#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub enum Format {
    Deb,
    Rpm,
    Wheel,
    /// One tarball with the project and the sources, as they were built.
    Source,
}

/// One run of `package`.
pub struct Shipment<'a> {
    pub format: Format,
    pub naming: Naming,
    pub maintainer: String,
    pub pack: PackOptions,
    pub store: &'a Store,
    pub records: Vec<&'a Record>,
    pub report: &'a dyn Report,
}

impl Shipment<'_> {
    /// `fill` gets a folder for the results and one for its scratch files. Gives the results' paths in `dir`.
    pub fn deliver(&self, dir: &Path, fill: impl FnOnce(&Path, &Path) -> Result<Entries>) -> Result<Vec<PathBuf>> {
        self.check()?;
        ensure!(dir.is_dir() || !dir.exists(), "{} is no folder; name the folder for the packages", dir.display());
        let staging = Staging::begin_inside(dir, self.report)?;
        let (out, scratch) = (staging.root(), staging.scratch());
        [&out, &scratch].into_iter().try_for_each(|folder| files::create_dir(folder))?;
        let entries = fill(&out, &scratch)?;
        let unpacked = scratch.join(UNPACKED);
        parallel::both(|| files::remove_in_parallel(&unpacked), || self.publish(&staging, &entries, dir))?.1
    }

    fn publish(&self, staging: &Staging, entries: &Entries, dir: &Path) -> Result<Vec<PathBuf>> {
        let out = staging.root();
        if self.format == Format::Deb {
            apt::write_index(&out, entries, dir, &staging.scratch(), self.report)?;
        }
        let mut names = Vec::from_iter(out.read_dir()?.flatten().map(|entry| entry.file_name()));
        let is_index = |name: &OsString| Path::new(name).extension().is_none();
        names.sort_by_key(|name| (is_index(name), name.clone()));
        let new = |file: PathBuf| entries.get(&file).map(|it| it.sha256).or_else(|| Digest::of_file(&file).ok());
        let differs =
            |name: &&OsString| Digest::of_file(&dir.join(name)).is_ok_and(|old| new(out.join(name)) != Some(old));
        let replaced = names.iter().filter(|name| !is_index(name)).filter(differs);
        let replaced = crate::base::names::bullet_list(replaced.map(|name| name.display()));
        if !replaced.is_empty() {
            self.report
                .warn(&format!("these replace other files of the same version, which users may have:{replaced}"));
        }
        durable::sync_all(&Vec::from_iter(names.iter().map(|name| out.join(name))))?;
        // An index must not name a package that is not there.
        let indexes = names.iter().filter(|name| is_index(name)).map(|name| Name::default().child(name));
        staging.commit(&BTreeSet::new(), &indexes.collect())?;
        Ok(names.iter().map(|name| dir.join(name)).collect())
    }

    /// For the formats that hold what was built.
    pub fn write_binaries(&self, out: &Path, scratch: &Path) -> Result<Entries> {
        ensure!(cfg!(unix), "deb, rpm and wheel packages are made only on Linux; use `build --release` here");
        for record in &self.records {
            ensure!(record.platform == Platform::Linux, "these formats are for Linux, and {} is not", record.name);
            if let Some(other) = record.foreign_architecture() {
                bail!("{} is for {other}; package it on such a machine", record.name);
            }
        }
        let root = scratch.join(UNPACKED);
        if self.format == Format::Wheel {
            let version = self.naming.for_python()?;
            let contents = inputs::read_checked(self, |inputs| Contents::unpack(self, inputs, &root))?;
            return wheel::write(self, &version, contents, out).map(|_| Entries::new());
        }
        let packages = inputs::read_checked(self, |inputs| {
            split::packages(self, Contents::unpack(self, inputs, &root.join(self.naming.folder()))?, &root)
        })?;
        if self.format == Format::Deb {
            return deb::write_all(self, &packages, &root, out);
        }
        packages.iter().try_for_each(|it| self.announced(it, || rpm::write(self, it, &root, out)).map(drop))?;
        Ok(Entries::new())
    }

    fn announced(&self, package: &Package, write: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
        self.report.step(&package.name, "pack");
        let file = write()?;
        self.report.done(&package.name, &format!("packed, {}", crate::base::size::text(files::length(&file))));
        Ok(file)
    }

    fn check(&self) -> Result<()> {
        let version = &self.naming.version;
        for Record { name, about, .. } in &self.records {
            ensure!(is_valid_name(name), "{name:?} is no component's name; build it again");
            if let Some(stamp) = about.stamp.as_ref().filter(|it| !format!("-{it}").ends_with(&format!("-{version}"))) {
                self.report
                    .warn(&format!("{name} calls itself {stamp}; `build --release {version}` gives it this version"));
            }
        }
        release::warn_of_missing_licences(&self.records, self.report);
        Ok(())
    }
}

/// A user's text for a field that ends with its line.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())).join(" ")
}
