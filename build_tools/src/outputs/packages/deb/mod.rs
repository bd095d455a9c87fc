//! Writes the debs of a release, with the steps of several side by side.

mod compressors;
mod control;
mod format;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result};

use self::compressors::Compressors;
use self::format::Deb;
use super::Shipment;
use super::apt::{Entries, Entry};
use super::debian_needs::Packages;
use super::split::Package;
use crate::base::files::durable;
use crate::base::hash::Digest;
use crate::base::{parallel, tree};

/// Writes a deb of each package into `out`. Their files come from below `root`.
pub fn write_all(shipment: &Shipment, packages: &[Package], root: &Path, out: &Path) -> Result<Entries> {
    let hosts = Packages::of(packages.iter().flat_map(|it| it.needs.required.keys()), shipment.report)?;
    let compressors = Compressors::new(shipment.pack)?;
    let (sender, written) = mpsc::channel();
    let write_one = move |package: &Package| {
        let deb = Deb::new(shipment, package, &hosts, root)?;
        let turn = compressors.wait_for_turn();
        let file = shipment.announced(package, || deb.write(out, turn))?;
        sender.send((file, deb.control)).context("an earlier deb has failed")
    };
    let conclude = |(file, control): (PathBuf, String)| {
        let (synced, sha256) = parallel::both(|| durable::sync(&file), || Digest::of_file(&file))?;
        synced.and(sha256).map(|sha256| (file, Entry { control, sha256 }))
    };
    let aside = move || {
        remove_unused_folders(packages, root);
        written.into_iter().map(conclude).collect::<Result<Entries>>()
    };
    // One deb begins while another ends. Each further one would hold its own buffers.
    let lanes = shipment.pack.threads.min(2);
    let (entries, compressed) = parallel::both(aside, || parallel::try_map(packages, lanes, write_one))?;
    let entries = entries?;
    compressed.map(|_| entries)
}

/// Those that were made for deferred files alone. Hundreds would hold up the end of the run.
fn remove_unused_folders(packages: &[Package], root: &Path) {
    let deferred = packages.iter().flat_map(|package| package.deferred.keys());
    let folders = BTreeSet::from_iter(deferred.flat_map(|name| tree::parents(name)));
    let unnamed = folders.into_iter().rev().filter(|folder| packages.iter().all(|it| !it.names.contains(*folder)));
    unnamed.for_each(|folder| drop(std::fs::remove_dir(tree::join(root, folder))));
}
