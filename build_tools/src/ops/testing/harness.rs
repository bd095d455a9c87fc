//! What all tests of a run share: the scratch folder, the logs, the variants, and how a command is run.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::abilities::Abilities;
use super::subject::Subject;
use super::variants::{self, Variant};
use super::{Case, Job, Options, Outcome, Run, Tree};
use crate::base::process::{Cmd, TimedOut};
use crate::base::report::Report;
use crate::base::{files, names, process};
use crate::host::environment;
use crate::ops::machine::Lack;

/// Of a log, no more than this is read or kept.
const LOG_LIMIT: u64 = 64 << 20;
/// These choose and set up a GPU, so they reach tests although they reach no build.
const GPU_VARIABLES: [&str; 6] = ["ROCM_PATH", "ROCR_", "HSA_", "HIP_", "HCC_", "GPU_"];

pub(super) struct Harness<'a> {
    pub root: &'a Path,
    pub options: &'a Options,
    pub report: &'a dyn Report,
    pub abilities: Abilities,
    variants: HashMap<&'a str, Vec<Variant>>,
    logs: PathBuf,
    scratch: TempDir,
}

impl<'a> Harness<'a> {
    pub fn new(tree: &'a Tree, subjects: &[&'a Subject], options: &'a Options, report: &'a dyn Report) -> Result<Self> {
        let mut variants = HashMap::new();
        for subject in subjects {
            if let Some(program) = &subject.tests.variants {
                let limit = options.timeout.unwrap_or(Duration::from_secs(30));
                variants.insert(subject.name.as_str(), variants::find(&tree.root, program, limit)?);
            }
        }
        names::check_known("variant", &options.variants, variants.values().flatten().map(|variant| &variant.name))?;
        for variant in variants.values().flatten().filter(|variant| options.variants.contains(&variant.name)) {
            if let Err(lack) = &variant.usable {
                anyhow::bail!("cannot test {}: {}\n  {}", variant.name, lack.reason, lack.remedy);
            }
        }
        let tests = subjects.iter().map(|subject| &subject.tests);
        let declared = tests
            .flat_map(|it| it.smoke.iter().flat_map(|it| &it.needs).chain(it.suite.iter().flat_map(|it| &it.needs)));
        let built_in = ["gpu", "ptrace", "python", "cc", "c++"].map(str::to_owned);
        names::check_known("need", &options.required, declared.chain(&built_in).collect::<BTreeSet<_>>())?;

        let logs = options.logs.clone().map_or_else(|| tree.logs(), Ok)?;
        files::create_dir(&logs).context("choose a place for the logs with --logs")?;
        let scratch = tempfile::Builder::new().prefix("rockwright-test-").disable_cleanup(options.keep).tempdir();
        let scratch = scratch.context("cannot create a temporary folder; check TMPDIR")?;
        if options.keep {
            report.note(&format!("the tests' files stay in {}", scratch.path().display()));
        }
        let abilities = Abilities::survey(subjects, options)?;
        Ok(Harness { root: &tree.root, options, report, abilities, variants, logs, scratch })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Those that the user chose, or else all.
    pub fn variants(&self, subject: &Subject) -> Result<Vec<&Variant>> {
        let all = self.variants.get(subject.name.as_str()).map_or(&[][..], Vec::as_slice);
        ensure!(!all.is_empty(), "the tree has no {}", subject.tests.variants.as_deref().unwrap_or("variants"));
        let chosen = &self.options.variants;
        Ok(all.iter().filter(|variant| chosen.is_empty() || chosen.contains(&variant.name)).collect())
    }

    /// A job that is not started: skipped, or failed if the user required what it lacks.
    pub fn withhold<'j>(&self, run: Run, Lack { need, reason, remedy, .. }: Lack) -> Job<'j> {
        match self.options.required.contains(&need) {
            true => decided(run, Outcome::Failed, format!("{need} is required, but {reason}; {remedy}")),
            false => decided(run, Outcome::Skipped, reason),
        }
    }

    pub fn limit(&self, of_recipe: Option<u64>, default: u64) -> Duration {
        self.options.timeout.unwrap_or(Duration::from_secs(of_recipe.unwrap_or(default)))
    }

    /// Runs `words` in `dir`, which is also its home, and gives its output. The inner error says why it did not end.
    pub fn execute(
        &self,
        words: &[String],
        dir: &Path,
        limit: Duration,
    ) -> Result<(Result<ExitStatus, String>, String)> {
        let (program, args) = words.split_first().context("no command is given")?;
        let for_gpu = std::env::vars_os()
            .filter(|(name, _)| name.to_str().is_some_and(|name| GPU_VARIABLES.iter().any(|it| name.starts_with(it))));
        let command = isolated(program).args(args).dir(dir).with(|it| it.envs(for_gpu));
        let command = command.env("HOME", dir).env("TMPDIR", self.scratch());
        let log = tempfile::NamedTempFile::new_in(self.scratch()).context("cannot create a log; check TMPDIR")?;
        let heading = format!("$ {}\n", command.line());
        let ending = command.timeout(limit).stop_descendants().log_to(log.path()).map_err(|error| {
            match error.is::<TimedOut>() {
                true => format!("timed out after {} s", limit.as_secs()),
                false => format!("{error:#}"),
            }
        });
        process::check_interrupt()?;
        let said = read_log(log.path());
        Ok((ending, said.strip_prefix(&heading).unwrap_or(&said).to_owned()))
    }

    /// Each attempt has files of its own, so that the failure of a flaky test can still be read.
    pub fn save_log(&self, run: &Run, attempt: u16, kind: &str, text: &str) -> Result<PathBuf> {
        let retry = if attempt > 1 { format!(".attempt-{attempt}") } else { String::new() };
        let file = self.logs.join(&run.component).join("tests").join(format!("{}{retry}.{kind}", run.stem()));
        files::write(&file, text).map(|()| file)
    }

    pub fn discard(&self, dir: &Path) {
        if !self.options.keep {
            // What stays goes with the scratch folder, or is held by a process that could not be killed.
            let _ = files::remove(dir);
        }
    }
}

/// A program that gets none of the user's settings, and whose Python writes nothing into the tree.
pub(super) fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Cmd<'static> {
    environment::clean(Cmd::new(program)).env("PYTHONDONTWRITEBYTECODE", "1")
}

pub(super) fn decided<'j>(mut run: Run, outcome: Outcome, detail: String) -> Job<'j> {
    run.set_cases(vec![Case::whole(outcome, detail)]);
    Job { run, uses_gpu: false, work: None }
}

/// Empty if it cannot be read.
pub(super) fn read_log(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(LOG_LIMIT).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
