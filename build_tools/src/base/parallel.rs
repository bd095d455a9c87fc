//! The one way to run work that waits, on plain threads. Work that only computes goes to rayon instead.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use anyhow::{Context, Result};

use super::process;

/// Does `work` for up to `width` items at once, and begins no more after a failure.
pub fn try_map<I: Sync, T: Send>(items: &[I], width: usize, work: impl Fn(&I) -> Result<T> + Sync) -> Result<Vec<T>> {
    map_until(items, width, work, Result::is_err)?.into_iter().collect()
}

/// Does `work` for up to `width` items at once, whatever becomes of the others.
pub fn map<I: Sync, T: Send>(items: &[I], width: usize, work: impl Fn(&I) -> T + Sync) -> Result<Vec<T>> {
    map_until(items, width, work, |_| false)
}

/// Does `aside` on another thread while this one does `here`.
pub fn both<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let (thread, own) = (spawn(scope, aside)?, here());
        Ok((join(thread), own))
    })
}

/// The results are in the order of the items. The calling thread is one of the workers.
fn map_until<I: Sync, T: Send>(
    items: &[I],
    width: usize,
    work: impl Fn(&I) -> T + Sync,
    is_last: impl Fn(&T) -> bool + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let stop = || next.store(items.len(), Ordering::Relaxed);
    let worker = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index).filter(|_| process::check_interrupt().is_ok()) else { return results };
            let result = work(item);
            is_last(&result).then(stop);
            results.push((index, result));
        }
    };
    let mut results = std::thread::scope(|scope| -> Result<Vec<_>> {
        let threads = (1..width.min(items.len())).map(|_| spawn(scope, worker)).collect::<Result<Vec<_>>>();
        let (threads, own) = (threads.inspect_err(|_| stop())?, worker());
        Ok(threads.into_iter().flat_map(join).chain(own).collect())
    })?;
    process::check_interrupt()?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Frees something large while the caller goes on.
pub fn drop_aside(value: impl Send + 'static) {
    rayon::spawn(|| drop(value));
}

/// A thread that panics ends the run, so what it left behind may be read until then.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts rayon's threads, unless they run already. Left to itself it takes one for each processor, and panics if it cannot.
pub fn limit_computing_threads(most: usize) -> Result<()> {
    let count = std::thread::available_parallelism().map_or(1, usize::from).min(most);
    match rayon::ThreadPoolBuilder::new().num_threads(count).build_global() {
        Err(error) if std::error::Error::source(&error).is_some() => Err(error).context(NO_THREAD),
        _ => Ok(()),
    }
}

pub const NO_THREAD: &str = "cannot start a thread; lower -j, or raise this user's limit on processes or memory";

fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    Builder::new().spawn_scoped(scope, work).context(NO_THREAD)
}

fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
