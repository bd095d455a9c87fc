//! Installed prefixes: filling, changing and checking them, with no checkout.
//!
//! Every command that changes a prefix makes a new `State` and a tree with the files that it lacks, and gives both to
//! `change`, which turns the difference into renames for the `journal`.

mod bytecode;
mod change;
mod checks;
mod content;
mod fill;
mod home;
mod journal;
mod owns;
mod relocate;
mod remove;
mod restore;
mod rewritten;
mod rocm_base;
mod selection;
mod state;
mod trust;
mod unpack;
mod verify;

use std::path::Path;

use anyhow::Result;

pub use self::change::Tally;
pub(crate) use self::checks::glibc::highest as highest_glibc;
pub use self::checks::glibc::{Glibc, lowest_glibc};
pub(crate) use self::checks::host_packages::debian_package;
pub use self::fill::{Installation, install, install_with};
pub use self::owns::{Owner, owners_in_prefix, owners_in_store};
pub use self::relocate::relocate;
pub use self::remove::{rollback, rollback_with, uninstall};
pub use self::rocm_base::unpack_base;
pub use self::selection::choose::Request;
pub use self::selection::inventory::Source;
pub(crate) use self::selection::shipping::records_to_ship;
pub use self::verify::{Fault, Verdict, repair, repair_with, verify};
use crate::base::report::Silent;
use crate::model::record::Record;

/// What every command that changes a prefix takes.
#[derive(Clone, Copy)]
pub struct Options {
    /// Go ahead despite mixed builds, missing libraries or files in the way, which are saved.
    pub force: bool,
    pub offline: bool,
    pub threads: usize,
}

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
