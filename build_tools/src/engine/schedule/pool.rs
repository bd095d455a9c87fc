//! One pool of job slots, shared with every nested make through a jobserver.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use jobserver::{Acquired, Client, FromEnvErrorKind, HelperThread};

use crate::base::archive::Workers;
use crate::base::os;
use crate::base::parallel::locked;
use crate::base::report::Report;
use crate::host::resources;

/// A pipe is only sure to hold this many tokens.
const MOST_JOBS: usize = 4096;

pub struct Pool {
    pub jobs: usize,
    client: Client,
    /// A parent's named pipe, opened for children, and the MAKEFLAGS that announce it.
    reopened: Option<(File, String)>,
    fetcher: HelperThread,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The first slot in use is this process's own; each further one has a token.
    in_use: usize,
    tokens: Vec<Acquired>,
    /// By priority, then by arrival.
    waiting: BTreeSet<(Reverse<u64>, u64)>,
    arrivals: u64,
}

pub struct Slot<'a>(&'a Pool);

/// The jobserver of the make that started us. The error says why one that is announced cannot be used.
pub fn inherited() -> Result<Option<Client>, String> {
    // SAFETY: the crate first checks that the announced descriptors are open pipes, and we close none of them.
    #[allow(unsafe_code)]
    match unsafe { Client::from_env_ext(true) }.client {
        Ok(client) => Ok(Some(client)),
        Err(error) if matches!(error.kind(), FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

/// make 4.4 announces a named pipe, at which make 4.3 stops; both understand an open one.
fn reopen_named_pipe() -> Option<(File, String)> {
    let flags = ["CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS"].into_iter().find_map(|name| std::env::var(name).ok())?;
    let path = flags.rsplit_once("--jobserver-auth=")?.1.strip_prefix("fifo:")?.split(' ').next()?;
    let pipe = File::options().read(true).write(true).open(path).ok()?;
    let number = os::share_with_children(&pipe)?;
    Some((pipe, format!("-j --jobserver-auth={number},{number}")))
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// Gives back the tokens that nobody here holds or waits for.
    fn settle(&self, mut state: MutexGuard<State>) {
        let wanted = (state.in_use + state.waiting.len()).saturating_sub(1);
        state.tokens.truncate(wanted);
        self.changed.notify_all();
    }
}

impl Pool {
    pub fn new(asked: Option<usize>, launcher: &[String], report: &dyn Report) -> Result<Pool> {
        let distributed = if asked.is_some() { None } else { resources::distributed_jobs(launcher)? };
        distributed.inspect(|jobs| report.note(&format!("distcc's hosts take {jobs} jobs at once")));
        let jobs = asked.or(distributed).unwrap_or_else(resources::default_jobs).clamp(1, MOST_JOBS);
        let parents = if asked.is_some() { Ok(None) } else { inherited() };
        let parents = parents.unwrap_or_else(|why| {
            report.warn(&format!("the jobserver in MAKEFLAGS cannot be used ({why}), so {jobs} jobs run at once"));
            None
        });
        let reopened = parents.as_ref().and_then(|_| reopen_named_pipe());
        let client = parents.map_or_else(|| Client::new(jobs - 1), Ok).context("cannot create a jobserver")?;
        let shared = Arc::new(Shared::default());
        let for_fetcher = Arc::clone(&shared);
        let fetcher = client.clone().into_helper_thread(move |token| {
            let mut state = for_fetcher.lock();
            state.tokens.extend(token);
            for_fetcher.settle(state);
        })?;
        Ok(Pool { jobs, client, reopened, fetcher, shared })
    }

    /// Waits for a slot; a higher `priority` is served first. An error of `may_continue` ends the wait.
    pub fn slot(&self, priority: u64, may_continue: impl Fn() -> Result<()>) -> Result<Slot<'_>> {
        let mut state = self.shared.lock();
        state.arrivals += 1;
        let ticket = (Reverse(priority), state.arrivals);
        state.waiting.insert(ticket);
        if state.in_use + state.waiting.len() > 1 {
            self.fetcher.request_token();
        }
        let outcome = loop {
            let outcome = may_continue();
            if outcome.is_err() || (state.waiting.first() == Some(&ticket) && state.tokens.len() >= state.in_use) {
                break outcome;
            }
            let woken = self.shared.changed.wait_timeout(state, Duration::from_millis(100));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        };
        state.waiting.remove(&ticket);
        state.in_use += usize::from(outcome.is_ok());
        self.shared.settle(state);
        outcome.map(|()| Slot(self))
    }

    /// Lets a make that `command` starts take further slots.
    pub fn share_with(&self, command: &mut Command) {
        self.client.configure_make(command);
        let names = ["MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS"];
        command.envs(self.reopened.iter().flat_map(|(_, flags)| names.map(|name| (name, flags))));
    }
}

impl Slot<'_> {
    /// How many threads its holder may use: all the jobs that fit this machine, if nothing else runs or waits.
    pub fn threads(&self) -> usize {
        let state = self.0.shared.lock();
        if state.in_use + state.waiting.len() == 1 { self.0.jobs.min(Workers::available()) } else { 1 }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.0.shared.lock();
        state.in_use -= 1;
        self.0.shared.settle(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_slot_goes_to_the_highest_priority() {
        let pool = Pool::new(Some(1), &[], &crate::base::report::Silent).unwrap();
        let served = Mutex::new(Vec::new());
        std::thread::scope(|scope| {
            let _held = pool.slot(0, || Ok(())).unwrap();
            for priority in [1, 9, 5] {
                let (pool, served) = (&pool, &served);
                scope.spawn(move || pool.slot(priority, || Ok(())).map(|_slot| served.lock().unwrap().push(priority)));
            }
            while pool.shared.lock().waiting.len() < 3 {
                std::thread::yield_now();
            }
        });
        assert_eq!(served.into_inner().unwrap(), [9, 5, 1]);
    }
}
