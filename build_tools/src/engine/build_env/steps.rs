//! Runs a unit's tools, each step with its log.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::BuildEnv;
use crate::base::files;
use crate::base::process::Cmd;
use crate::engine::Cancelled;
use crate::engine::logs::failure;
use crate::engine::logs::stream::Stream;
use crate::engine::schedule::durations;

impl<'a> BuildEnv<'a> {
    pub fn log(&self, step: &str) -> PathBuf {
        let name = format!("{}-{step}.log", self.unit.label);
        self.unit.job.session.layout.logs(self.unit.job.component).join(name.trim_start_matches('-'))
    }

    /// Announces `step` and empties its log.
    pub fn begin(&self, step: &str) -> Result<()> {
        self.unit.job.session.report.step(&self.unit.task(), step);
        files::remove(&self.log(step))
    }

    pub fn run(&self, step: &str, command: Cmd<'a>) -> Result<()> {
        self.run_expecting(step, command, None, None)
    }

    /// Cancels the command after `limit`, as soon as that spoils nothing.
    pub fn run_at_most(&self, step: &str, command: Cmd<'a>, limit: Duration) -> Result<()> {
        self.run_expecting(step, command, None, Some(limit))
    }

    /// Begins and runs a step. From an empty build folder it takes about as long each time, so that is remembered.
    pub fn run_timed(&self, step: &str, command: Cmd<'a>, from_empty: bool) -> Result<()> {
        let (job, task, start) = (self.unit.job, self.unit.task(), Instant::now());
        let expected = job.session.durations.expected(job.component, &task).filter(|_| from_empty);
        let left = expected.and_then(|expected| durations::time_left(expected, Duration::ZERO));
        job.session.report.step(&task, &left.map_or(step.to_owned(), |left| format!("{step} ({left})")));
        files::remove(&self.log(step))?;
        self.run_expecting(step, command, expected, None)?;
        if from_empty {
            job.session.durations.record(job.component, &task, start.elapsed());
        }
        Ok(())
    }

    fn run_expecting(
        &self,
        step: &str,
        command: Cmd<'a>,
        expected: Option<Duration>,
        limit: Option<Duration>,
    ) -> Result<()> {
        let (session, task, start) = (self.unit.job.session, self.unit.task(), Instant::now());
        session.may_continue()?;
        if !session.report.wants_output() {
            session.report.detail(&format!("{task}: $ {}", command.line()));
        }
        let stream = Stream::follow(self, step);
        let watched = command.watch(|line| {
            stream.pass_on();
            let left = expected.and_then(|expected| durations::time_left(expected, start.elapsed()));
            session.report.activity(&task, &left.map_or(line.to_owned(), |left| format!("[{left}] {line}")));
            ensure!(limit.is_none_or(|it| start.elapsed() < it) || !self.observer.stopped_cleanly(), Cancelled);
            session.may_continue()
        });
        let status = watched.trace(&self.observer).log_to(&self.log(step));
        stream.end();
        failure::judge(self, step, status?)
    }
}
