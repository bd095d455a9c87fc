//! Time limits, also for work that cannot be stopped.

use std::fmt;
use std::sync::mpsc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::{TICK, check_interrupt};

#[derive(Debug)]
pub struct TimedOut {
    pub what: String,
    pub limit: Duration,
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} gave no answer within {} s", self.what, self.limit.as_secs())
    }
}

impl std::error::Error for TimedOut {}

/// Work on a thread of its own, which is left behind if it is late. A driver or a mount can block a mere read.
pub struct Pending<T> {
    answer: Receiver<Result<T>>,
    start: Instant,
}

impl<T: Send + 'static> Pending<T> {
    pub fn start(work: impl FnOnce() -> Result<T> + Send + 'static) -> Pending<T> {
        let (sender, answer) = mpsc::channel();
        let failure = sender.clone();
        if let Err(error) = std::thread::Builder::new().spawn(move || drop(sender.send(work()))) {
            let _ = failure.send(Err(anyhow::Error::from(error).context(crate::base::parallel::NO_THREAD)));
        }
        Pending { answer, start: Instant::now() }
    }

    /// `limit` counts from the start of the work.
    pub fn finish(self, what: &str, limit: Duration) -> Result<T> {
        loop {
            check_interrupt()?;
            match self.answer.recv_timeout(limit.saturating_sub(self.start.elapsed()).min(TICK)) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => bail!("{what} ended without an answer"),
                Err(_) if self.start.elapsed() >= limit => bail!(TimedOut { what: what.to_owned(), limit }),
                Err(_) => {}
            }
        }
    }
}
