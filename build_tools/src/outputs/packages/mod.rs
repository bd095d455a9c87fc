//! Native packages of artifacts. All are written in a work folder, and appear only once every one is whole.

mod apt;
mod contents;
mod deb;
mod debian_needs;
mod manylinux;
mod naming;
mod rpm;
pub mod source;
mod split;
mod wheel;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};

use self::contents::Contents;
use self::debian_needs::Packages;
pub use self::naming::Naming;
use self::split::Package;
use super::release;
use crate::base::archive::PackOptions;
use crate::base::files::{self, durable};
use crate::base::hash::Digest;
use crate::base::parallel;
use crate::base::report::Report;
use crate::model::project::topology::{Platform, is_valid_name};
use crate::model::record::Record;
use crate::storage::artifact::work_dir::{self, WorkDir};
use crate::storage::store::Store;

/// The folder among the scratch files that holds the artifacts' content.
const UNPACKED: &str = "tree";

/// Those of new files that are known already.
pub type Digests = HashMap<PathBuf, Digest>;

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
    pub fn deliver(&self, dir: &Path, fill: impl FnOnce(&Path, &Path) -> Result<Digests>) -> Result<Vec<PathBuf>> {
        self.check()?;
        ensure!(dir.is_dir() || !dir.exists(), "{} is no folder; name the folder for the packages", dir.display());
        let work = WorkDir::acquire(work_dir::inside(dir), self.report)?;
        work.clear()?;
        let (out, scratch) = (work.new_path(), work.scratch_path());
        [&out, &scratch].into_iter().try_for_each(|folder| files::create_dir(folder))?;
        let digests = fill(&out, &scratch)?;
        let unpacked = scratch.join(UNPACKED);
        parallel::both(|| files::remove_in_parallel(&unpacked), || self.publish(&out, &digests, dir, &scratch))?.1
    }

    fn publish(&self, out: &Path, digests: &Digests, dir: &Path, scratch: &Path) -> Result<Vec<PathBuf>> {
        if self.format == Format::Deb {
            apt::write_index(out, digests, dir, scratch, self.report)?;
        }
        let mut names = Vec::from_iter(out.read_dir()?.flatten().map(|entry| entry.file_name()));
        // An index must not name a package that is not there yet.
        names.sort_by_key(|name| (Path::new(name).extension().is_none(), name.clone()));
        if let Some(folder) = names.iter().map(|name| dir.join(name)).find(|path| path.is_dir()) {
            bail!("{} is a folder; move it away", folder.display());
        }
        let differs = |name: &&OsString| {
            Digest::of_file(&dir.join(name)).is_ok_and(|old| Digest::of_file(&out.join(name)).ok() != Some(old))
        };
        let replaced = names.iter().filter(|name| Path::new(name).extension().is_some()).filter(differs);
        let replaced = crate::base::names::bullet_list(replaced.map(|name| name.display()));
        if !replaced.is_empty() {
            self.report
                .warn(&format!("these replace other files of the same version, which users may have:{replaced}"));
        }
        durable::sync_all(&Vec::from_iter(names.iter().map(|name| out.join(name))))?;
        names.iter().map(|name| files::rename(&out.join(name), &dir.join(name)).map(|()| dir.join(name))).collect()
    }

    /// For the formats that hold what was built.
    pub fn write_binaries(&self, out: &Path, scratch: &Path) -> Result<Digests> {
        ensure!(cfg!(unix), "deb, rpm and wheel packages are made only on Linux; use `build --release` here");
        for record in &self.records {
            ensure!(record.platform == Platform::Linux, "these formats are for Linux, and {} is not", record.name);
            if let Some(other) = record.foreign_architecture() {
                bail!("{} is for {other}; package it on such a machine", record.name);
            }
        }
        if self.format == Format::Wheel {
            let version = self.naming.for_python()?;
            wheel::write(self, &version, Contents::unpack(self, &scratch.join(UNPACKED))?, out)?;
            return Ok(Digests::new());
        }
        let root = scratch.join(UNPACKED);
        let contents = Contents::unpack(self, &root.join(self.naming.folder()))?;
        let packages = split::packages(self, contents, &root)?;
        let announced = |package: &Package, write: &dyn Fn() -> Result<PathBuf>| {
            self.report.step(&package.name, "pack");
            let file = write()?;
            self.report.done(&package.name, &format!("packed, {}", crate::base::size::text(files::length(&file))));
            anyhow::Ok(file)
        };
        if self.format == Format::Rpm {
            packages.iter().try_for_each(|it| announced(it, &|| rpm::write(self, it, &root, out)).map(drop))?;
            return Ok(Digests::new());
        }
        let hosts = Packages::of(packages.iter().flat_map(|it| it.needs.required.keys()), self.report)?;
        // One deb is hashed and synced while the next is compressed. To compress two would double the memory.
        let compressor = Mutex::new(());
        let write = |package: &Package| {
            let turn = parallel::locked(&compressor);
            let file = announced(package, &|| deb::write(self, package, &hosts, &root, out))?;
            drop(turn);
            durable::sync(&file)?;
            Digest::of_file(&file).map(|digest| (file, digest))
        };
        parallel::try_map(&packages, self.pack.threads.min(2), write).map(Digests::from_iter)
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
