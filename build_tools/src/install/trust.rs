//! The keys that a prefix remembers. They lie beside its state, so that neither a rollback nor damage takes them away.

use std::path::Path;

use anyhow::{Result, ensure};

use super::home::{Home, TRUSTED_KEYS};
use super::selection::inventory::Source;
use crate::base::files::{self, durable};
use crate::base::report::Report;
use crate::base::tree;
use crate::storage::signing::Keys;

const HEADING: &str = "# Format 1. Only what one of these keys has signed is installed here.\n";

/// `given`, or if that is none the keys that `prefix` remembers.
pub fn keys_in_force(prefix: &Path, given: &Keys) -> Result<Keys> {
    let file = tree::join(prefix, TRUSTED_KEYS);
    if given.is_wary() || file.symlink_metadata().is_err() {
        return Ok(given.clone());
    }
    Keys::load(None, &[file])
}

impl Source {
    pub(super) fn keys(&self) -> Keys {
        if let Source::Store(store) = self { store.keys.clone() } else { Keys::default() }
    }

    /// The same source, from which only what `keys` vouch for is taken.
    pub(crate) fn guarded_by(&self, keys: &Keys) -> Result<Source> {
        match self {
            Source::Store(store) => Ok(Source::Store(store.clone().with_keys(keys.clone()).into())),
            Source::Tarball(path) => {
                ensure!(
                    !keys.is_wary(),
                    "{} is not signed, since only a store's records are; name a signed store\n  a prefix forgets its keys \
                     when its {TRUSTED_KEYS} is deleted",
                    path.display()
                );
                Ok(Source::Tarball(path.clone()))
            }
        }
    }
}

/// `unchecked` are the artifacts that stay from earlier installs.
pub fn remember(home: &Home, keys: &Keys, unchecked: &[String], report: &dyn Report) -> Result<()> {
    let (file, text) = (home.path(TRUSTED_KEYS), format!("{HEADING}{}", keys.trusted_lines()?));
    if keys.is_wary() && files::read(&file).ok().as_deref() != Some(text.as_bytes()) {
        durable::write(&file, text.as_bytes())?;
        if !unchecked.is_empty() {
            let list = crate::base::names::bullet_list(unchecked);
            report.warn(&format!(
                "these were installed before, and are not checked against the keys; select them too:{list}"
            ));
        }
        report.note(&format!(
            "from now on the prefix trusts only the keys that were given; they are in {}",
            file.display()
        ));
    }
    Ok(())
}
