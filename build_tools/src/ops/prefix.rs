//! The commands on an installed prefix, which need no project.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Platform, Report, StoreChoice};
use crate::base::names::usage;
use crate::install;
pub use crate::install::{
    Fault, Installation, Options, Owner, Request, Source, Tally, Verdict, install_with as install, relocate, repair,
    repair_with, rollback, rollback_with, uninstall, verify,
};
pub use crate::model::project::families::Families;
use crate::storage::store;
use crate::storage::store::therock::Release;

impl StoreChoice {
    /// The store, or the one tarball that `location` names, which is downloaded if need be.
    pub fn source(&self, platform: Platform, offline: bool, report: &dyn Report) -> Result<Option<Source>> {
        if let Some(from) = &self.location
            && let Some(tarball) = store::single_file(from, offline, report)?
        {
            ensure!(self.run_id.is_none(), usage(format!("{from} is one tarball, with no runs; drop --run-id")));
            return Source::Tarball(tarball).guarded_by(&self.keys).map(Some);
        }
        Ok(self.open(platform, offline)?.map(|store| Source::Store(store.into())))
    }

    /// The tarball of a release, by default the latest: from this store, or else from AMD's sites.
    pub fn release(
        &self,
        version: Option<&str>,
        platform: Platform,
        families: &[String],
        offline: bool,
        report: &dyn Report,
    ) -> Result<Source> {
        let release = Release { version, platform: &platform.to_string(), families };
        Source::Tarball(release.fetch(self.open(platform, offline)?, offline, report)?).guarded_by(&self.keys)
    }
}

/// The artifacts that hold `file`, in `source` or else in a prefix; and the place that was asked, for a message.
pub fn owns(
    file: &Path,
    prefix: Option<&Path>,
    source: Option<&Source>,
    threads: usize,
    report: &dyn Report,
) -> Result<(Vec<Owner>, String)> {
    if let Some(source) = source {
        return Ok((install::owners_in_store(file, source, threads, report)?, source.location()));
    }
    let (owners, prefix) = install::owners_in_prefix(file, prefix, report)?;
    Ok((owners, format!("{}; --from STORE looks among those that are not installed", prefix.display())))
}
