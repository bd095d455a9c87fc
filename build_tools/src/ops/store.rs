//! The commands that write to a store, and to the cache.

use anyhow::{Result, ensure};

use super::{Platform, Report, Setup};
pub use crate::storage::cache::{Cache, Remote};
pub use crate::storage::publish::{Published, publish_with as copy};
pub use crate::storage::signing::Keys;
pub use crate::storage::store::Store;
use crate::storage::store::therock;

/// The store at `location`, or one run in it.
pub fn open(location: &str, run_id: Option<&str>, platform: Platform, offline: bool) -> Result<Store> {
    therock::run(Store::open(location, offline)?, run_id, &platform.to_string())
}

/// Publishes the artifacts `names` of the build folder, or with none named all.
pub fn push(
    setup: &Setup,
    to: &Store,
    names: &[String],
    require_clean: bool,
    report: &dyn Report,
) -> Result<Vec<Published>> {
    let layout = setup.layout()?;
    let dir = layout.artifacts();
    ensure!(dir.is_dir(), "there is nothing to push in {}; run `build` first", dir.display());
    let _lock = layout.lock(&setup.project, report)?;
    copy(&Store::in_folder(dir), to, names, require_clean, report)
}

/// Drops the entries used longest ago, until the cache fits `max_size` or else its own limit.
pub fn cache_gc(cache: &Cache, max_size: Option<u64>) -> Result<()> {
    cache.collect(max_size.unwrap_or(cache.limit)).map(drop)
}
