//! A store that machines share their cache through. Whatever goes wrong with it costs one warning, and time.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Cache, LAYOUT, bundle};
use crate::base::hash::Digest;
use crate::base::net::{FailureKind, RetryPolicy};
use crate::base::report::Report;
use crate::base::tree::Snapshot;
use crate::base::{files, process, size};
use crate::storage::store::{IfTaken, Store};

/// Less than usual, since we can do without it.
const RETRY_POLICY: RetryPolicy = RetryPolicy { retries: 2, stall: Duration::from_secs(15), ..RetryPolicy::USUAL };

/// Holds `stages-v1/<key>.zst` for each entry.
pub struct Remote {
    top: Store,
    entries: Store,
    may_write: AtomicBool,
    is_down: AtomicBool,
    has_warned: AtomicBool,
    /// Entries that a good result may replace.
    damaged: Mutex<HashSet<Digest>>,
}

/// Turns the warnings about each retry into details.
struct Hushed<'a>(&'a dyn Report);

impl Report for Hushed<'_> {
    fn warn(&self, message: &str) {
        self.0.detail(message);
    }
}

impl Remote {
    pub fn open(location: &str, may_write: bool, offline: bool) -> Result<Remote> {
        let top = Store::open(location, offline)?.with_patience(RETRY_POLICY)?;
        if may_write {
            top.check_writable()?;
        }
        let (entries, may_write, is_down, has_warned) =
            (top.below(LAYOUT), may_write.into(), false.into(), false.into());
        Ok(Remote { top, entries, may_write, is_down, has_warned, damaged: Mutex::default() })
    }

    pub fn takes_entries(&self) -> bool {
        self.may_write.load(Ordering::Relaxed) && !self.is_down.load(Ordering::Relaxed)
    }

    /// Copies the entry `key` into `cache`, if there is an intact one.
    pub fn pull(&self, key: Digest, cache: &Cache, report: &dyn Report) -> Result<bool> {
        let pull = || -> Result<bool> {
            let is_there = self.top.folder().is_none_or(Path::is_dir) || self.takes_entries();
            ensure!(is_there, "there is no such folder");
            let _lock = cache.share()?;
            let scratch = cache.scratch()?;
            let Some(file) = self.entries.get(&name(key), scratch.path(), &Hushed(report))? else { return Ok(false) };
            let snapshot = bundle::read(&file, key, |digest| cache.object(digest));
            let snapshot = snapshot.inspect_err(|_| _ = self.damaged().insert(key));
            cache.add_entry(key, &snapshot.with_context(|| format!("its entry {} is damaged", key.short()))?)?;
            Ok(true)
        };
        if self.is_down.load(Ordering::Relaxed) {
            return Ok(false);
        }
        pull().or_else(|error| self.bear(&error, "building here what it cannot give", report).map(|()| false))
    }

    /// Adds `snapshot`, whose files are in `root`, unless the entry `key` is there.
    pub fn offer(
        &self,
        key: Digest,
        root: &Path,
        snapshot: &Snapshot,
        cache: &Cache,
        task: &str,
        report: &dyn Report,
    ) -> Result<()> {
        let (name, hushed) = (name(key), Hushed(report));
        let offer = || -> Result<()> {
            let taken = if self.damaged().remove(&key) { IfTaken::Replace } else { IfTaken::Keep };
            if taken == IfTaken::Keep && self.entries.has(&name, &hushed)? {
                return Ok(());
            }
            let _lock = cache.share()?;
            let scratch = cache.scratch()?;
            let file = files::temp_beside(&scratch.path().join(&name))?;
            bundle::write(file.as_file(), key, root, snapshot)?;
            // A machine that was faster with this key has as good a result.
            if self.entries.write(&name, file.path(), Digest::of_file(file.path())?, taken, &hushed)? {
                let size = size::text(file.as_file().metadata()?.len());
                report.note(&format!("{task}: added to the remote cache, {size}"));
            }
            Ok(())
        };
        offer().or_else(|error| {
            self.may_write.store(false, Ordering::Relaxed);
            self.bear(&error, "adding nothing more to it", report)
        })
    }

    fn damaged(&self) -> std::sync::MutexGuard<'_, HashSet<Digest>> {
        self.damaged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn bear(&self, error: &anyhow::Error, consequence: &str, report: &dyn Report) -> Result<()> {
        process::check_interrupt()?;
        // Each further request would wait through its retries again.
        if FailureKind::of(error) == Some(FailureKind::Passing) {
            self.is_down.store(true, Ordering::Relaxed);
        }
        let message = format!("the remote cache {} failed; {consequence}\n  {error:#}", self.top);
        if self.has_warned.swap(true, Ordering::Relaxed) {
            report.detail(&message)
        } else {
            report.warn(&message)
        }
        Ok(())
    }
}

fn name(key: Digest) -> String {
    format!("{key}.zst")
}
