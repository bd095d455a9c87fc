//! Turns Ctrl-C and termination signals into an error that unwinds the work in progress.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::base::os;

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

static IMPATIENT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

#[derive(Debug)]
pub struct Interrupted {
    pub signal: i32,
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted; run the same command again to continue")
    }
}

impl std::error::Error for Interrupted {}

/// From now on a stop signal makes [`check_interrupt`] fail. A second signal ends the program at once.
pub fn catch_interrupts() -> Result<()> {
    let seen = Arc::clone(&IMPATIENT);
    for &signal in os::STOP_SIGNALS {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&seen))
            .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&seen)))
            .and_then(|_| signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize))
            .context("cannot install a signal handler")?;
    }
    Ok(())
}

/// Forgets the signals so far, so that the next does not count as a second one.
pub(super) fn forget_interrupts() {
    IMPATIENT.store(false, Ordering::Relaxed);
    RECEIVED.store(0, Ordering::Relaxed);
}

/// Long loops call this between pieces of work.
pub fn check_interrupt() -> Result<(), Interrupted> {
    match RECEIVED.load(Ordering::Relaxed) {
        0 => Ok(()),
        signal => Err(Interrupted { signal: signal as i32 }),
    }
}

/// A sleep that an interrupt ends early.
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        check_interrupt()?;
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    check_interrupt()
}
