//! `test`: the smoke tests and DejaGnu suites that recipes describe, run on a finished tree.

mod abilities;
pub(super) mod checks;
mod expectations;
mod harness;
mod junit;
mod results;
mod smoke;
mod subject;
mod suite;
mod sum_file;
mod variants;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub use self::expectations::Expectations;
use self::harness::Harness;
pub use self::results::{Case, Counts, Outcome, Results, Run};
pub use self::subject::Tree;
use crate::base::parallel::locked;
use crate::base::report::Report;
use crate::base::{files, names, parallel};

pub struct Options {
    pub components: Vec<String>,
    pub variants: Vec<String>,
    /// Needs whose absence is a failure.
    pub required: Vec<String>,
    pub suite: bool,
    /// Patterns for the suite's files.
    pub files: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub expectations: Expectations,
    pub cc: Option<String>,
    pub cxx: Option<String>,
    pub jobs: usize,
    pub retries: u8,
    pub timeout: Option<Duration>,
    pub logs: Option<PathBuf>,
    pub junit: Option<PathBuf>,
    pub keep: bool,
}

/// A smoke test or an `.exp` file, for one variant.
struct Job<'a> {
    run: Run,
    uses_gpu: bool,
    /// `None` if `run` already holds the reason not to start it.
    work: Option<Work<'a>>,
}

/// Makes the attempt with this number, which counts from 1, and gives its cases and its log.
type Work<'a> = Box<dyn Fn(u16) -> Result<(Vec<Case>, PathBuf)> + Send + Sync + 'a>;

pub fn run(tree: &Tree, options: &Options, report: &dyn Report) -> Result<Results> {
    let subjects = tree.select(&options.components, report)?;
    // An earlier report must not pass for that of a run that ends early, and a bad path should show now.
    options.junit.iter().try_for_each(|file| files::write(file, ""))?;
    let harness = Harness::new(tree, &subjects, options, report)?;
    let mut expectations = options.expectations.clone();
    let mut jobs = Vec::new();
    for subject in &subjects {
        jobs.extend(smoke::jobs(&harness, subject));
        subject.tests.suite.iter().for_each(|suite| expectations.add(&suite.expected_failures));
    }
    if options.suite {
        jobs.extend(suite::jobs(&harness, &subjects)?);
    }

    let gpu = Mutex::new(());
    let attempt = |job: &mut Job| {
        let _turn = job.uses_gpu.then(|| locked(&gpu));
        job.attempt(&expectations, report)
    };
    let shared: Vec<Mutex<&mut Job>> = jobs.iter_mut().map(Mutex::new).collect();
    parallel::try_map(&shared, options.jobs, |job| attempt(&mut locked(job)))?;
    // One at a time, since load is the usual cause of a failure that goes away.
    for _ in 0..options.retries {
        jobs.iter_mut().filter(|job| job.run.counts.failed > 0).try_for_each(attempt)?;
    }

    let mut runs: Vec<Run> = jobs.into_iter().map(|job| job.run).collect();
    suite::reject_if_idle(&mut runs);
    let unused = options.expectations.unused(&runs);
    if !unused.is_empty() {
        report.warn(&format!("these were expected to fail, and did not:{}", names::bullet_list(unused)));
    }
    ensure!(!runs.is_empty(), "these components have no smoke tests; add --suite");
    let results = Results::new(&tree.root, runs);
    options.junit.iter().try_for_each(|file| files::write(file, junit::document(&results)))?;
    Ok(results)
}

impl Job<'_> {
    fn attempt(&mut self, expectations: &Expectations, report: &dyn Report) -> Result<()> {
        let Some(work) = &self.work else { return Ok(()) };
        let (run, start) = (&mut self.run, Instant::now());
        run.attempts += 1;
        let task = run.title();
        report.step(&task, if run.attempts == 1 { "test" } else { "retry" });
        let (mut cases, log) = work(run.attempts)?;
        expectations.excuse(&run.name, &mut cases);
        let earlier = (run.counts, std::mem::take(&mut run.cases));
        run.set_cases(cases);
        // A failure that turns into a skip has not gone away.
        if run.attempts > 1 && run.counts.skipped > earlier.0.skipped && run.counts.passed <= earlier.0.passed {
            report.done(&task, &format!("{}, so its failure stands", run.counts.text()));
            run.set_cases(earlier.1);
            return Ok(());
        }
        run.flaky = run.attempts > 1 && run.counts.failed == 0;
        (run.log, run.seconds) = (Some(log.display().to_string()), start.elapsed().as_secs_f64());
        report.done(&task, &run.counts.text());
        Ok(())
    }
}
