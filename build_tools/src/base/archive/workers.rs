//! A pool of threads for compression and file writes, whose results are collected in order.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, mpsc};

use anyhow::{Context, Result};

use crate::base::parallel::locked;

/// Each thread keeps a few blocks in memory, and beyond this many the one that reads the files cannot feed them.
const MOST_THREADS: usize = 32;

#[derive(Clone)]
pub struct Workers(Arc<rayon::ThreadPool>, Spares);

/// Buffers are used again, because faulting in fresh pages costs about as much as decompressing into them.
#[derive(Clone, Default)]
pub(super) struct Spares(Arc<Mutex<Vec<Vec<u8>>>>);

/// The result of a job that may still be running.
pub(super) struct Pending<T>(Receiver<Result<T>>);

impl Workers {
    /// The number of usable processors.
    pub fn available() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    pub fn new(threads: usize) -> Result<Workers> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.clamp(1, MOST_THREADS)).build();
        Ok(Workers(Arc::new(pool.context("cannot start threads; try a lower --jobs")?), Spares::default()))
    }

    pub(super) fn count(&self) -> usize {
        self.0.current_num_threads()
    }

    pub(super) fn spares(&self) -> Spares {
        self.1.clone()
    }

    /// A job must not wait for another.
    pub(super) fn start<T: Send + 'static>(&self, job: impl FnOnce() -> Result<T> + Send + 'static) -> Pending<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.0.spawn(move || drop(sender.send(job())));
        Pending(receiver)
    }
}

impl Spares {
    /// The smallest that has `room`, or else a new one in the place of the largest.
    pub fn take(&self, room: usize) -> Vec<u8> {
        let mut buffers = locked(&self.0);
        buffers.sort_by_key(Vec::len);
        match buffers.iter().position(|buffer| buffer.len() >= room) {
            Some(index) => buffers.remove(index),
            None => {
                buffers.pop();
                vec![0; room]
            }
        }
    }

    pub fn put(&self, buffer: Vec<u8>) {
        locked(&self.0).push(buffer);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spares_are_never_more_than_were_in_use_at_once() {
        let spares = Spares::default();
        for rooms in [[1, 2], [30, 3], [4, 50], [60, 70], [5, 6]] {
            let buffers = rooms.map(|room| spares.take(room));
            assert!(buffers.iter().zip(rooms).all(|(buffer, room)| buffer.len() >= room));
            buffers.into_iter().for_each(|buffer| spares.put(buffer));
        }
        assert_eq!(Vec::from_iter(locked(&spares.0).iter().map(Vec::len)), [60, 70]);
    }
}
