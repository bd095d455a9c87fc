//! `build --check`: runs a project's own tests in its build folder, and reads their outcomes from what they print.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::script;
use crate::base::parallel::locked;
use crate::base::process::Cmd;
use crate::base::{files, os};
use crate::engine::Failed;
use crate::engine::build_env::BuildEnv;
use crate::engine::logs::failure::{StepFailed, shown};
use crate::engine::unit::Unit;
use crate::model::case::{Case, Outcome};

pub const STEP: &str = "check";
const NO_TESTS: &str = "the project has no tests";

/// The tests of one unit.
pub(crate) struct Check {
    pub component: String,
    pub label: String,
    pub cases: Vec<Case>,
    /// `None` if nothing was run this time.
    pub log: Option<PathBuf>,
    pub seconds: f64,
}

/// Adds to what the run will report.
pub fn note(unit: &Unit, cases: Vec<Case>, log: Option<PathBuf>, seconds: f64) {
    let check = Check { component: unit.job.component.to_owned(), label: unit.label.clone(), cases, log, seconds };
    if let Some(checks) = &unit.job.session.checks {
        locked(checks).push(check);
    }
}

/// What to report, if the recipe alone shows that there is nothing to run.
pub fn idle(unit: &Unit) -> Option<Vec<Case>> {
    let why = match unit.job.recipe.check.as_ref().or(unit.job.recipe.make_check.as_ref()) {
        _ if unit.job.source.is_none() => NO_TESTS,
        Some(words) if words.is_empty() => "its recipe switches the tests off",
        None if !unit.job.builder.finds_tests() => "its recipe has no `check`",
        _ => return None,
    };
    Some(vec![Case::whole(Outcome::Skipped, why.to_owned())])
}

/// Fails if a test does. `threads` is for a runner that takes no part in the job pool.
pub fn run(env: &BuildEnv, threads: usize) -> Result<Vec<Case>> {
    let (unit, start) = (env.unit, Instant::now());
    env.begin(STEP)?;
    files::remove(&destination(env))?;
    let ran = match &unit.job.recipe.check {
        Some(words) => env.run(STEP, script::command(env, words, &destination(env))?).map(|()| true),
        None => unit.job.builder.check(env, threads),
    };
    let ran = match ran {
        Err(error) if !error.is::<StepFailed>() => return Err(error),
        ran => ran,
    };
    let mut cases = cases_in(&log(env), ran.is_err());
    let has_failure = cases.iter().any(|case| case.outcome == Outcome::Failed);
    cases.extend(match ran {
        Err(_) if !has_failure => {
            Some(Case::whole(Outcome::Failed, "the command that runs the tests failed".to_owned()))
        }
        Ok(true) if cases.is_empty() => Some(Case::whole(Outcome::Passed, String::new())),
        Ok(false) if cases.is_empty() => Some(Case::whole(Outcome::Skipped, NO_TESTS.to_owned())),
        _ => None,
    });
    note(unit, cases.clone(), Some(env.log(STEP)), start.elapsed().as_secs_f64());
    // DejaGnu's `make check` ends well whatever its tests did.
    if ran.is_ok() && has_failure {
        bail!(Failed(format!("{}: check failed\n  log:   {}", unit.task(), shown(&env.log(STEP)))));
    }
    ran.map(|_| cases)
}

/// The tests' `DESTDIR`. One that installs must not change the result.
pub fn destination(env: &BuildEnv) -> PathBuf {
    env.unit.dir.join("check-install")
}

pub fn log(env: &BuildEnv) -> String {
    String::from_utf8_lossy(&std::fs::read(env.log(STEP)).unwrap_or_default()).into_owned()
}

/// Runs the recipe's `make_check`, or else the first of the usual targets that does anything, and tells whether one did.
/// `folder` is where make will work.
pub fn with_make<'a>(env: &BuildEnv<'a>, folder: &Path, make: impl Fn() -> Result<Cmd<'a>>) -> Result<bool> {
    if let Some(args) = &env.unit.job.recipe.make_check {
        return env.run(STEP, make()?.args(env.fill_all(args)?)).map(|()| !is_idle_make(&log(env)));
    }
    let mut was_silent = false;
    for target in ["check", "test"] {
        let start = log(env).len();
        let ran = env.run(STEP, make()?.arg(target));
        let log = log(env);
        let said = log.get(start..).unwrap_or_default();
        let lacks_it = |line: &str| {
            line.split_once(": *** No rule to make target ").is_some_and(|(program, rest)| {
                !program.ends_with(']') && rest.get(1..).is_some_and(|it| it.starts_with(&format!("{target}'.")))
            })
        };
        match ran {
            Err(error) if !error.is::<StepFailed>() || !said.lines().any(lacks_it) => return Err(error),
            Err(_) => {}
            Ok(()) if is_idle_make(said) || only_compiles(&folder.join(target), said) => {}
            // It may be a quiet test, or a rule that swallows every target.
            Ok(()) if said.lines().all(is_of_make) => was_silent = true,
            Ok(()) => return Ok(true),
        }
    }
    Ok(was_silent)
}

/// Given a `test.c`, `make test` makes the `program` and does not run it.
fn only_compiles(program: &Path, log: &str) -> bool {
    let (words, call) =
        (Vec::from_iter(log.split_whitespace()), Path::new(".").join(program.file_name().unwrap_or_default()));
    let is_called = words.windows(2).any(|pair| pair[0] != "-o" && call == Path::new(pair[1]));
    program.metadata().is_ok_and(|it| it.is_file() && os::is_executable(&it)) && !is_called
}

fn is_of_make(line: &str) -> bool {
    let program = line.split([' ', ':', '[']).next().unwrap_or_default();
    ["$", "Making"].contains(&program) || program.ends_with("make")
}

/// Automake gives every project a `check`, which may only walk through the folders.
fn is_idle_make(log: &str) -> bool {
    log.lines().all(is_of_make) && (log.contains("Nothing to be done") || log.contains("is up to date"))
}

/// The lines of ctest, Meson, and Automake's and DejaGnu's drivers. A recipe's own command may start any of them.
fn cases_in(log: &str, has_failed: bool) -> Vec<Case> {
    let mut cases = IndexMap::new();
    for (index, line) in log.lines().enumerate() {
        // Meson prints a failure twice, with the same number.
        let numbered = of_numbered(line).map(|(number, name, word)| (number.to_owned(), name, word));
        let plain = line.split_once(": ").filter(|(word, _)| word.bytes().all(|it| it.is_ascii_uppercase()));
        // A test that passes may print this word.
        let plain = plain.filter(|(word, _)| *word != "ERROR" || has_failed);
        let Some((id, name, word)) = numbered.or(plain.map(|(word, name)| (index.to_string(), name, word))) else {
            continue;
        };
        let outcome = match word {
            "OK" if plain.is_some() => continue,
            "Passed" | "OK" | "PASS" => Outcome::Passed,
            "XPASS" | "KPASS" if !has_failed => Outcome::Passed,
            "EXPECTEDFAIL" | "XFAIL" | "KFAIL" => Outcome::ExpectedFailure,
            "Skipped" | "Not Run (Disabled)" | "SKIP" | "IGNORED" | "UNSUPPORTED" | "UNTESTED" => Outcome::Skipped,
            "FAIL" | "ERROR" | "XPASS" | "UNRESOLVED" => Outcome::Failed,
            _ if plain.is_some() => continue,
            _ => Outcome::Failed,
        };
        cases.insert((id, name), Case { name: name.to_owned(), outcome, detail: word.to_owned() });
    }
    cases.into_values().collect()
}

/// The number, name and verdict in `1/9 Test #1: NAME ....***Failed  0.01 sec`, or in `1/9 NAME  FAIL  0.01s`.
fn of_numbered(line: &str) -> Option<(&str, &str, &str)> {
    const OF_MESON: [&str; 9] =
        ["OK", "FAIL", "SKIP", "IGNORED", "ERROR", "TIMEOUT", "INTERRUPT", "EXPECTEDFAIL", "UNEXPECTEDPASS"];
    let (number, rest) = line.trim_start().split_once(' ')?;
    number.split_once('/').filter(|(a, b)| a.parse::<u32>().is_ok() && b.parse::<u32>().is_ok())?;
    if let Some(rest) = rest.strip_prefix("Test ").and_then(|it| it.strip_suffix(" sec")) {
        let (name, verdict) = rest.split_once(": ")?.1.rsplit_once(' ')?.0.rsplit_once(" .")?;
        return Some((number, name, verdict.trim_start_matches(['.', '*']).trim()));
    }
    let is_time = |word: &str| word.strip_suffix('s').is_some_and(|it| it.parse::<f32>().is_ok());
    OF_MESON.into_iter().find_map(|word| {
        let (name, after) = rest.rsplit_once(&format!(" {word} "))?;
        after.split_whitespace().next().is_some_and(is_time).then_some((number, name.trim(), word))
    })
}
