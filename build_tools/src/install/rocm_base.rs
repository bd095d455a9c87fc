//! Makes a ROCm base for a build out of a folder of artifacts or a release tarball.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::selection::inventory::{Inventory, Source};
use super::{Options, Request};
use crate::base::archive::Workers;
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::report::{Report, Silent};
use crate::base::tree::{Rules, Survey};
use crate::model::project::topology::Platform;

const STAMP_FORMAT: u32 = 1;

/// Installs the base with its headers into the cache, and gives that prefix. Any other folder is given back as it is.
pub fn unpack_base(path: &Path, report: &dyn Report) -> Result<PathBuf> {
    if !path.is_file() && (!path.is_dir() || path.join("include").is_dir()) {
        return Ok(path.to_owned());
    }
    let location = path.display().to_string();
    let source = Source::open(&location, path.is_file(), true)?;
    let Ok(inventory) = Inventory::read(&source, Platform::HOST, report) else { return Ok(path.to_owned()) };
    let prefix = files::cache_dir()?.join("bases").join(Digest::of(&location).short());
    let stamp_file = prefix.with_extension("stamp");
    let stamp = match path.is_file() {
        true => Some(Digest::of(format!("{:?}", crate::base::tree::Fingerprint::of_path(path)))),
        false => Survey::take(path, Rules::Exact)?.stamp(),
    };
    if stamp.is_some() && super::is_prefix(&prefix) && files::read_packed(&stamp_file, STAMP_FORMAT)? == stamp {
        return Ok(prefix);
    }
    report.note(&format!("unpacking the ROCm base {location}"));
    files::remove(&stamp_file)?;
    let base_only = path.is_dir() && inventory.records.iter().any(|record| record.base);
    let known_families = Default::default();
    let request = Request { selection: None, known_families, base_only, tests: false, dev: true, debug_info: false };
    // The build takes a few libraries, and says itself what those lack.
    let options = Options { force: true, offline: true, threads: Workers::available() };
    super::install(&prefix, &source, &request, false, options, &Silent)
        .with_context(|| format!("cannot use {location} as the ROCm base"))?;
    stamp.map(|stamp| files::write_packed(&stamp_file, STAMP_FORMAT, &stamp)).transpose()?;
    Ok(prefix)
}
