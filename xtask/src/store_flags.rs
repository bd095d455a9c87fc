//! The options that say where artifacts come from.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::names::usage;
use build_tools::ops::StoreChoice;
use build_tools::project::topology::Platform;
use build_tools::report::Report;
use build_tools::store::therock::Release;
use build_tools::store::{self, Store};
use clap::Args;

use crate::global::Global;

#[derive(Args, Default, PartialEq)]
pub struct StoreFlags {
    /// The store to take artifacts from: a folder, https://… or s3://…
    #[arg(long, value_name = "STORE")]
    from: Option<String>,
    /// Take this run's artifacts, under <ID>-<platform>/; without --from, in TheRock's public buckets
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// The repository that the run belongs to, if it is not ROCm/TheRock
    #[arg(long, value_name = "OWNER/NAME", requires = "run_id", conflicts_with = "from")]
    run_github_repo: Option<String>,
}

/// The same, and a flattened release tarball.
#[derive(Args, Default)]
pub struct SupplyFlags {
    #[command(flatten)]
    store: StoreFlags,
    /// Take this release's tarball; without --from, from AMD's sites
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["run_id", "latest_release"])]
    release: Option<String>,
    /// Take the latest release's tarball; without --from, TheRock's nightly one
    #[arg(long, conflicts_with = "run_id")]
    latest_release: bool,
}

pub enum Supply {
    Artifacts(Store),
    /// A local file, downloaded if need be.
    Tarball(PathBuf),
}

impl StoreFlags {
    pub fn choice(&self) -> StoreChoice {
        let mut choice = StoreChoice::default();
        (choice.location, choice.run_id) = (self.from.clone(), self.run_id.clone());
        choice.run_repository = self.run_github_repo.clone();
        choice
    }
}

impl SupplyFlags {
    pub fn open(
        &self,
        platform: Platform,
        families: &[String],
        global: &Global,
        report: &dyn Report,
    ) -> Result<Option<Supply>> {
        if self.release.is_some() || self.latest_release {
            let release = Release { version: self.release.as_deref(), platform: &platform.to_string(), families };
            let tarball = release.fetch(self.store.choice().open(platform, global.offline)?, global.offline, report)?;
            return Ok(Some(Supply::Tarball(tarball)));
        }
        if let Some(from) = &self.store.from
            && let Some(tarball) = store::single_file(from, global.offline, report)?
        {
            ensure!(self.store.run_id.is_none(), usage(format!("{from} is one tarball, with no runs; drop --run-id")));
            return Ok(Some(Supply::Tarball(tarball)));
        }
        Ok(self.store.choice().open(platform, global.offline)?.map(Supply::Artifacts))
    }
}
