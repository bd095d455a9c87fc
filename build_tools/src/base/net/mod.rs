//! What all transfers share: kinds of failure, retries, noticing silence, one HTTP client and one downloader.

pub(crate) mod download;
pub mod http;

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{names, process};

/// A failed transfer.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    pub kind: FailureKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// Worth another attempt.
    Passing,
    /// The server works, but does not serve this request.
    Refused,
    Login,
    Final,
}

impl FailureKind {
    pub fn error(self, text: impl ToString) -> anyhow::Error {
        Failure { kind: self, text: text.to_string() }.into()
    }

    pub fn of(error: &anyhow::Error) -> Option<FailureKind> {
        error.downcast_ref::<Failure>().map(|failure| failure.kind)
    }
}

/// How long we bear with a bad connection.
#[derive(Clone, Copy)]
pub struct RetryPolicy {
    /// Further attempts after a passing failure.
    pub retries: u32,
    /// How long a transfer may show no sign of life.
    pub stall: Duration,
    /// What the user sets to change `stall`.
    pub setting: &'static str,
}

impl RetryPolicy {
    pub const USUAL: RetryPolicy =
        RetryPolicy { retries: 3, stall: Duration::from_secs(120), setting: "ROCKWRIGHT_STALL_TIMEOUT" };

    /// With what `ROCKWRIGHT_RETRIES` and `ROCKWRIGHT_STALL_TIMEOUT` say instead.
    pub fn or_as_set(self) -> Result<RetryPolicy> {
        let number = |name: &str, least: u32| {
            let text = std::env::var(name).ok().filter(|text| !text.trim().is_empty());
            let wrong = |text: &str| names::usage(format!("{name}={text}: give a whole number from {least} on"));
            text.map(|text| text.trim().parse().ok().filter(|it| *it >= least).ok_or_else(|| wrong(&text))).transpose()
        };
        let retries = number("ROCKWRIGHT_RETRIES", 0)?.unwrap_or(self.retries);
        let stall = number(RetryPolicy::USUAL.setting, 1)?.map_or(self.stall, |it: u32| Duration::from_secs(it.into()));
        Ok(RetryPolicy { retries, stall, ..self })
    }

    /// Repeats `attempt` while it fails in passing, with growing pauses, and tells of each repeat.
    pub fn retry<T>(self, tell: impl Fn(&str), mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        for retry in 1..=self.retries {
            match attempt() {
                Err(error) if FailureKind::of(&error) == Some(FailureKind::Passing) => {
                    let cause = error.to_string();
                    let cause = cause.lines().next().unwrap_or_default();
                    tell(&format!("{cause}; trying again ({retry} of {})", self.retries));
                    process::sleep(Duration::from_millis(250 << retry.min(7)))?;
                }
                result => return result,
            }
        }
        attempt()
    }
}

/// Fails once a sign of life has stayed the same for too long.
pub struct StallWatch<T> {
    retry_policy: RetryPolicy,
    last: Option<T>,
    since: Instant,
}

impl<T: PartialEq> StallWatch<T> {
    pub fn new(retry_policy: RetryPolicy) -> Self {
        StallWatch { retry_policy, last: None, since: Instant::now() }
    }

    pub fn see(&mut self, sign: T) -> Result<()> {
        if self.last.as_ref() != Some(&sign) {
            (self.last, self.since) = (Some(sign), Instant::now());
        } else if self.since.elapsed() > self.retry_policy.stall {
            let (seconds, setting) = (self.retry_policy.stall.as_secs(), self.retry_policy.setting);
            return Err(FailureKind::Passing.error(format!("stalled: no data for {seconds} s ({setting})")));
        }
        Ok(())
    }
}
