//! Installed prefixes: filling, changing and checking them, with no checkout.

mod bytecode;
mod home;
mod journal;
mod state;

use std::path::Path;

use anyhow::Result;

use crate::package::Record;
use crate::report::Silent;

/// The record of each artifact in `prefix`, with only the archives that are installed. Fails if there is none.
pub fn installed_records(prefix: &Path) -> Result<Vec<Record>> {
    let state = home::Home::to_read(prefix, &Silent)?.state()?;
    let narrowed = |state::Installed { mut record, parts, .. }| {
        record.archives.retain(|archive| parts.iter().any(|part| part.file == archive.file));
        record
    };
    Ok(state.artifacts.into_iter().map(narrowed).collect())
}

/// Whether something was installed into `dir`, even if only by a command that was killed.
pub fn is_prefix(dir: &Path) -> bool {
    [home::CURRENT, home::WORK].iter().any(|name| dir.join(name).is_dir())
}
