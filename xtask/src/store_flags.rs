//! The options that say where artifacts come from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use build_tools::files;
use build_tools::project::topology::Platform;
use build_tools::report::Report;
use build_tools::store::Store;
use clap::Args;

use crate::global::Global;

#[derive(Args, Default)]
pub struct StoreFlags {
    /// The store to take artifacts from
    #[arg(long, value_name = "STORE")]
    from: Option<String>,
}

/// The same, and a flattened release tarball.
#[derive(Args, Default)]
pub struct SupplyFlags {
    #[command(flatten)]
    store: StoreFlags,
}

pub enum Supply {
    Artifacts(Store),
    /// A local file, downloaded if need be.
    Tarball(PathBuf),
}

impl StoreFlags {
    pub fn open(&self, _platform: Platform, global: &Global) -> Result<Option<Store>> {
        self.from.as_deref().map(|location| Store::open(location, global.offline)).transpose()
    }
}

impl SupplyFlags {
    pub fn open(
        &self,
        platform: Platform,
        _families: &[String],
        global: &Global,
        _: &dyn Report,
    ) -> Result<Option<Supply>> {
        let path = self.store.from.as_deref().map(|from| files::user_path(Path::new(from))).transpose()?;
        match path.filter(|path| path.is_file()) {
            Some(tarball) => Ok(Some(Supply::Tarball(tarball))),
            None => Ok(self.store.open(platform, global)?.map(Supply::Artifacts)),
        }
    }
}
