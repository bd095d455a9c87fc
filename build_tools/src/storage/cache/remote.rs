//! A store that machines share their cache through. Whatever goes wrong with it costs one warning, and time.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Cache, Condition, LAYOUT, bundle, condition};
use crate::base::hash::Digest;
use crate::base::net::{FailureKind, RetryPolicy};
use crate::base::parallel::locked;
use crate::base::report::Report;
use crate::base::tree::Snapshot;
use crate::base::{files, process, size};
use crate::storage::signing::{self, Keys};
use crate::storage::store::{IfTaken, Store};

/// Less than usual, since we can do without it.
const RETRY_POLICY: RetryPolicy = RetryPolicy { retries: 2, stall: Duration::from_secs(15), ..RetryPolicy::USUAL };

/// How many kinds of machine can share one key.
const MOST_CONDITIONS: usize = 16;

/// Holds `stages-v1/<key>.zst` for each entry. The conditions of a key are `inputs-v1/<key>-0`, `-1` and so on, so that a
/// web server need not list them.
pub struct Remote {
    top: Store,
    entries: Store,
    may_write: AtomicBool,
    is_down: AtomicBool,
    has_warned: AtomicBool,
    /// The entries that a good result may replace, and the keys of which it may replace those that hold here.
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

    /// Takes only entries that a trusted key or the signer has signed, and signs those that it adds.
    pub fn with_keys(self, keys: Keys) -> Remote {
        Remote { entries: self.entries.with_keys(keys.trusting_the_signer()), ..self }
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
            if self.entries.keys.is_wary() {
                let signature = self.entries.get(&signing::name_beside(&name(key)), scratch.path(), &Hushed(report))?;
                if let Some(doubt) = self.entries.keys.doubt(signing::CACHE_ENTRIES, &file, signature.as_deref())? {
                    // What we would put in its place is of no use to others unless we can sign it.
                    self.damaged().extend(self.entries.keys.can_sign().then_some(key));
                    bail!("its entry {} {doubt}", key.short());
                }
            }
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
            let is_damaged = self.damaged().remove(&key);
            if !is_damaged && self.has_entry(key, &hushed)? {
                return Ok(());
            }
            let taken = if is_damaged || self.entries.keys.can_sign() { IfTaken::Replace } else { IfTaken::Keep };
            let _lock = cache.share()?;
            let scratch = cache.scratch()?;
            let file = files::temp_beside(&scratch.path().join(&name))?;
            bundle::write(file.as_file(), key, root, snapshot)?;
            // A machine that was faster with this key has as good a result.
            if self.entries.write(&name, file.path(), Digest::of_file(file.path())?, taken, &hushed)? {
                if let Some(text) = self.entries.keys.sign(signing::CACHE_ENTRIES, file.path())? {
                    let (name, file) = (signing::name_beside(&name), scratch.path().join("signature"));
                    files::write(&file, &text)?;
                    self.entries.write(&name, &file, Digest::of(text), IfTaken::Replace, &hushed)?;
                }
                let size = size::text(file.as_file().metadata()?.len());
                report.note(&format!("{task}: added to the remote cache, {size}"));
            }
            Ok(())
        };
        offer().or_else(|error| self.stop_writing(&error, report))
    }

    /// To one who can sign, an entry without a signature is as good as none.
    fn has_entry(&self, key: Digest, report: &dyn Report) -> Result<bool> {
        let is_signed = || self.entries.has(&signing::name_beside(&name(key)), report);
        Ok(self.entries.has(&name(key), report)? && (!self.entries.keys.can_sign() || is_signed()?))
    }

    /// Calls `is_last` on each condition of `key` with its file's name, and gives the first name that is free.
    fn each_condition(
        &self,
        key: Digest,
        cache: &Cache,
        report: &dyn Report,
        mut is_last: impl FnMut(String, Condition) -> Result<bool>,
    ) -> Result<Option<String>> {
        let is_there = self.top.folder().is_none_or(Path::is_dir) || self.takes_entries();
        ensure!(is_there, "there is no such folder");
        let _lock = cache.share()?;
        let (scratch, store) = (cache.scratch()?, self.top.below(condition::LAYOUT));
        for name in (0..MOST_CONDITIONS).map(|number| format!("{key}-{number}")) {
            let Some(file) = store.get(&name, scratch.path(), &Hushed(report))? else { return Ok(Some(name)) };
            if is_last(name, Condition { key, bytes: files::read(&file)? })? {
                break;
            }
        }
        Ok(None)
    }

    /// Copies an entry of `key` whose condition `holds` into `cache`, if there is an intact one.
    pub(crate) fn pull_where(
        &self,
        key: Digest,
        holds: &dyn Fn(&Condition) -> bool,
        cache: &Cache,
        report: &dyn Report,
    ) -> Result<Option<Condition>> {
        let (mut found, consequence) = (None, "building here what it cannot give");
        if self.is_down.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let searched = self.each_condition(key, cache, report, |name, condition| {
            if condition.unpacked().is_none() {
                self.bear(&anyhow!("its list of inputs {name} is damaged"), consequence, report)?;
            } else if holds(&condition) && self.pull(condition.entry(), cache, report)? {
                cache.add_condition(&condition)?;
                found = Some(condition);
            } else if self.damaged().remove(&condition.entry()) {
                self.condemn(key);
            }
            Ok(found.is_some())
        });
        searched.map(drop).or_else(|error| self.bear(&error, consequence, report)).map(|()| found)
    }

    /// Lets the next offer for `key` replace the entries whose conditions hold here.
    pub(crate) fn condemn(&self, key: Digest) {
        self.damaged().insert(key);
    }

    /// Adds `tree`, which is a folder and its files, unless an entry of the key is there whose condition `holds`.
    pub(crate) fn offer_under(
        &self,
        condition: &Condition,
        holds: &dyn Fn(&Condition) -> bool,
        tree: (&Path, &Snapshot),
        cache: &Cache,
        task: &str,
        report: &dyn Report,
    ) -> Result<()> {
        let (key, hushed) = (condition.key, Hushed(report));
        let is_condemned = self.damaged().remove(&key);
        let offer = || -> Result<bool> {
            let (mut useless, mut is_served) = (Vec::new(), false);
            let free = self.each_condition(key, cache, report, |file, other| {
                let fits = holds(&other);
                is_served = fits && !is_condemned && self.has_entry(other.entry(), &hushed)?;
                useless.extend((fits || other.unpacked().is_none()).then_some(file));
                Ok(is_served)
            })?;
            if is_served {
                return Ok(true);
            }
            is_condemned.then(|| self.condemn(condition.entry()));
            self.offer(condition.entry(), tree.0, tree.1, cache, task, report)?;
            let any = usize::from(condition.entry().as_bytes()[0]) % MOST_CONDITIONS;
            let (names, taken) = match free {
                _ if !useless.is_empty() => (useless, IfTaken::Replace),
                Some(free) => (vec![free], IfTaken::Keep),
                None => (vec![format!("{key}-{any}")], IfTaken::Replace),
            };
            let _lock = cache.share()?;
            let (scratch, store) = (cache.scratch()?, self.top.below(condition::LAYOUT));
            let file = scratch.path().join("condition");
            files::write(&file, &condition.bytes)?;
            let write = |name: &String| store.write(name, &file, condition.entry(), taken, &hushed);
            Ok(!self.takes_entries() || names.iter().map(write).collect::<Result<Vec<_>>>()?.contains(&true))
        };
        // Another machine may take the free name first.
        let offered = std::iter::repeat_with(offer).take(MOST_CONDITIONS).find(|it| !matches!(it, Ok(false)));
        offered.transpose().map(drop).or_else(|error| self.stop_writing(&error, report))
    }

    fn stop_writing(&self, error: &anyhow::Error, report: &dyn Report) -> Result<()> {
        self.may_write.store(false, Ordering::Relaxed);
        self.bear(error, "adding nothing more to it", report)
    }

    fn damaged(&self) -> std::sync::MutexGuard<'_, HashSet<Digest>> {
        locked(&self.damaged)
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
