//! A pool of threads for compression and file writes, whose results are collected in order.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};

use super::spares::Spares;

/// Each thread keeps a few blocks in memory, and beyond this many the one that reads the files cannot feed them.
const MOST_THREADS: usize = 32;

#[derive(Clone)]
pub struct Workers {
    pool: Arc<rayon::ThreadPool>,
    /// For all the archives that they decode.
    pub(super) spares: Spares,
}

/// The result of a job that may still be running.
pub(super) struct Pending<T>(Receiver<Result<T>>);

impl Workers {
    /// The number of usable processors.
    pub fn available() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    pub fn new(threads: usize) -> Result<Workers> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.clamp(1, MOST_THREADS)).build();
        let pool = Arc::new(pool.context("cannot start threads; try a lower --jobs")?);
        Ok(Workers { pool, spares: Spares::default() })
    }

    pub(super) fn count(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// A job must not wait for another.
    pub(super) fn start<T: Send + 'static>(&self, job: impl FnOnce() -> Result<T> + Send + 'static) -> Pending<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.pool.spawn(move || drop(sender.send(job())));
        Pending(receiver)
    }
}

impl<T> Pending<T> {
    pub fn ready(result: Result<T>) -> Pending<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let _ = sender.send(result);
        Pending(receiver)
    }

    pub fn wait(self) -> Result<T> {
        self.0.recv().context("a worker thread ended without a result")?
    }
}
