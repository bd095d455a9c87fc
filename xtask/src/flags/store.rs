//! The options that say where artifacts come from.

use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::prefix::Source;
use build_tools::ops::store::Keys;
use build_tools::ops::{Platform, Report, StoreChoice};
use clap::Args;

use super::Global;
use crate::ui::Ui;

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
    /// Take only what this OpenSSH public key has signed, from a store or a remote cache; repeat for more keys
    #[arg(long, value_name = "FILE")]
    pub trust_key: Vec<PathBuf>,
}

/// The same, and a flattened release tarball.
#[derive(Args, Default)]
pub struct SupplyFlags {
    #[command(flatten)]
    pub store: StoreFlags,
    /// Take this release's tarball; without --from, from AMD's sites
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["run_id", "latest_release"])]
    release: Option<String>,
    /// Take the latest release's tarball; without --from, TheRock's nightly one
    #[arg(long, conflicts_with = "run_id")]
    latest_release: bool,
}

impl StoreFlags {
    /// For a run that reads no store. The key may be a setting for all commands, so this is no error.
    pub fn warn_of_idle_keys(&self, ui: &Ui) {
        if !self.trust_key.is_empty() {
            ui.warn("no signature is checked, because only a store has any and none is read");
        }
    }

    pub fn choice(&self) -> Result<StoreChoice> {
        let mut choice = StoreChoice::default();
        (choice.location, choice.run_id) = (self.from.clone(), self.run_id.clone());
        choice.run_repository = self.run_github_repo.clone();
        choice.keys = Keys::load(None, &self.trust_key)?;
        Ok(choice)
    }
}

impl SupplyFlags {
    pub fn open(&self, platform: Platform, families: &[String], global: &Global, ui: &Ui) -> Result<Option<Source>> {
        let choice = self.store.choice()?;
        match self.release.is_some() || self.latest_release {
            true => choice.release(self.release.as_deref(), platform, families, global.offline, ui).map(Some),
            false => choice.source(platform, global.offline, ui),
        }
    }
}
