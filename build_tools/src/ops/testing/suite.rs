//! DejaGnu suites. We write `site.exp` and start one `runtest` per file, so neither `configure` nor make is needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::expectations::wildcard;
use super::harness::{Harness, read_log};
use super::subject::Subject;
use super::{Case, Job, Outcome, Run, sum_file};
use crate::base::names::usage;
use crate::base::tree::{Folder, Rules, Times, Transfer};
use crate::base::{files, names, os, tree};
use crate::model::placeholders::fill;
use crate::model::project::tests::Suite;
use crate::ops::machine::Lack;

const DEFAULT_SECONDS: u64 = 900;
/// These hold DejaGnu's own support files.
const NOT_TESTS: [&str; 3] = ["boards", "config", "lib"];

/// A suite, set up for one variant.
struct Setup<'a> {
    harness: &'a Harness<'a>,
    suite: &'a Suite,
    srcdir: PathBuf,
    site: String,
}

pub(super) fn jobs<'a>(harness: &'a Harness<'a>, subjects: &[&'a Subject]) -> Result<Vec<Job<'a>>> {
    let mut suites = Vec::new();
    for (subject, suite) in subjects.iter().filter_map(|subject| Some((*subject, subject.tests.suite.as_ref()?))) {
        let all = list_files(&harness.root.join(&suite.dir));
        let (name, root) = (&subject.name, harness.root.display());
        ensure!(!all.is_empty(), "the suite of {name} is not in {root}; install it with --tests");
        suites.push((subject, suite, all));
    }
    ensure!(!suites.is_empty(), "none of these components has a suite; leave out --suite and --exp");
    for pattern in &harness.options.files {
        let all = suites.iter().flat_map(|(_, _, all)| all);
        if !all.clone().any(|file| selects(pattern, file)) {
            let names: Vec<&str> = all.flat_map(|file| [tree::split(file).0, file]).collect();
            let hint = names::nearest(pattern, &names).map(|(name, _)| format!("; the nearest is `{name}`"));
            bail!(usage(format!("--exp {pattern} matches no file of the suite{}", hint.unwrap_or_default())));
        }
    }
    ensure!(which::which("runtest").is_ok(), "a suite needs DejaGnu's `runtest`; install the package `dejagnu`");
    let prefix = plain_prefix(harness, &Vec::from_iter(suites.iter().map(|(_, suite, _)| suite.dir.as_str())))?;

    let mut jobs = Vec::new();
    for (subject, suite, mut files) in suites {
        let name = &subject.name;
        let patterns = if harness.options.files.is_empty() { &suite.default } else { &harness.options.files };
        files.retain(|file| patterns.is_empty() || patterns.iter().any(|pattern| selects(pattern, file)));
        ensure!(!files.is_empty() || patterns != &suite.default, "{name}: `tests.suite.default` matches no file");
        let refusal = |Lack { reason, remedy, .. }| anyhow!("cannot run the suite of {name}: {reason}\n  {remedy}");
        harness.abilities.check(&suite.needs, |placeholder| suite.uses(placeholder)).map_err(refusal)?;
        for variant in variants(harness, subject, suite)? {
            let site = site_file(harness, suite, &prefix, variant.unwrap_or_default());
            let setup = Arc::new(Setup { harness, suite, srcdir: prefix.join(&suite.dir), site });
            jobs.extend(files.iter().map(|file| Arc::clone(&setup).job(Run::new(name, file, variant, None))));
        }
    }
    Ok(jobs)
}

/// Those that the user chose, or else the first that can start.
fn variants<'a>(harness: &'a Harness, subject: &Subject, suite: &Suite) -> Result<Vec<Option<&'a str>>> {
    if !suite.uses("@variant@") {
        return Ok(vec![None]);
    }
    let usable = harness.variants(subject)?.into_iter().filter(|variant| variant.usable.is_ok());
    let names: Vec<&str> = usable.take(harness.options.variants.len().max(1)).map(|it| it.name.as_str()).collect();
    ensure!(!names.is_empty(), "no variant of {} has its Python on this machine; install one", subject.name);
    harness.report.note(&format!("the suite of {} runs on {}", subject.name, names.join(" and ")));
    Ok(names.into_iter().map(Some).collect())
}

fn list_files(dir: &Path) -> Vec<String> {
    let is_support =
        |entry: &walkdir::DirEntry| entry.depth() == 1 && NOT_TESTS.iter().any(|it| entry.file_name() == *it);
    let entries =
        walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().filter_entry(|it| !is_support(it)).flatten();
    let tests = entries.filter(|entry| entry.depth() > 1 && entry.path().extension().is_some_and(|kind| kind == "exp"));
    tests.filter_map(|entry| Some(tree::name_of(entry.path().strip_prefix(dir).ok()?.as_os_str()))).collect()
}

/// A pattern may name a file by its path or its name alone, or a folder above it.
fn selects(pattern: &str, file: &str) -> bool {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    tree::parents(file).chain([file, tree::split(file).1]).any(|name| wildcard(pattern, name))
}

/// Suites split paths at spaces and put them into regular expressions, so they reach any other tree through links.
/// GDB's resolves the links in its own path, so the suites' `dirs` are copied.
fn plain_prefix(harness: &Harness, dirs: &[&str]) -> Result<PathBuf> {
    let is_plain = |path: &Path| {
        path.to_str().is_some_and(|text| text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)))
    };
    let scratch = harness.scratch();
    ensure!(is_plain(scratch), "DejaGnu cannot work in {}; set TMPDIR to a plainer path", scratch.display());
    if is_plain(harness.root) {
        return Ok(harness.root.to_owned());
    }
    let stand_in = scratch.join("_prefix");
    for dir in dirs {
        let original = Folder::scan(&harness.root.join(dir), Rules::Exact, None)?;
        let mut copy = Folder::scan(&stand_in.join(dir), Rules::Exact, None)?;
        copy.sync(&original.snapshot, &|name, _| original.path(name), Transfer::Copy(Times::Original))?;
    }
    for parent in dirs.iter().flat_map(|dir| Path::new(dir).ancestors().skip(1)) {
        for entry in harness.root.join(parent).read_dir()?.flatten() {
            let link = stand_in.join(parent).join(entry.file_name());
            if link.symlink_metadata().is_err() {
                os::symlink(&entry.path(), &link).with_context(|| format!("cannot create {}", link.display()))?;
            }
        }
    }
    Ok(stand_in)
}

fn site_file(harness: &Harness, suite: &Suite, prefix: &Path, variant: &str) -> String {
    let value = |name: &str| match name {
        "cc" => harness.abilities.cc.join(" "),
        "cxx" => harness.abilities.cxx.join(" "),
        "variant" => variant.to_owned(),
        _ => prefix.display().to_string(),
    };
    let mut variables: BTreeMap<&str, String> =
        suite.variables.iter().map(|(name, template)| (name.as_str(), fill(template, value))).collect();
    variables.extend([("srcdir", prefix.join(&suite.dir).display().to_string()), ("tool", suite.tool.clone())]);
    let set = |name: &str, value: &str| format!("set {} {}\n", tcl_word(name), tcl_word(value));
    let of_recipe: String = variables.iter().map(|(name, value)| set(name, value)).collect();
    let of_user: String = harness.options.variables.iter().map(|(name, value)| set(name, value)).collect();
    format!("{of_recipe}{}\n{of_user}", suite.site)
}

fn tcl_word(text: &str) -> String {
    let escape = |c: char| if "\\\"$[]".contains(c) { format!("\\{c}") } else { c.to_string() };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

impl<'a> Setup<'a> {
    fn job(self: Arc<Self>, run: Run) -> Job<'a> {
        let uses_gpu = self.suite.gpu.iter().any(|pattern| selects(pattern, &run.name));
        if uses_gpu && let Err(lack) = self.harness.abilities.check_gpu(&[]) {
            return self.harness.withhold(run, lack);
        }
        Job { run: run.clone(), uses_gpu, work: Some(Box::new(move |attempt| self.attempt(&run, attempt))) }
    }

    fn attempt(&self, run: &Run, attempt: u16) -> Result<(Vec<Case>, PathBuf)> {
        let Setup { harness, suite, .. } = self;
        // The files of one round share a folder, where a suite may remember what it found out about the machine.
        let round = format!("suite-{attempt}-{}", run.variant.as_deref().unwrap_or("only"));
        let dir = harness.scratch().join(&run.component).join(round);
        let outdir = format!("outputs/{}", run.name.trim_end_matches(".exp"));
        files::create_dir(&dir.join(&outdir))?;
        files::write(&dir.join("site.exp"), &self.site)?;
        let srcdir = self.srcdir.display().to_string();
        let words = ["runtest", "--tool", &suite.tool, "--srcdir", &srcdir, "--outdir", &outdir, &run.name];
        let (ending, said) =
            harness.execute(&words.map(str::to_owned), &dir, harness.limit(suite.timeout, DEFAULT_SECONDS))?;

        let [sum, log] = ["sum", "log"].map(|kind| read_log(&dir.join(&outdir).join(format!("{}.{kind}", suite.tool))));
        harness.discard(&dir.join(&outdir));
        let cases = sum_file::cases(&run.name, &sum, ending);
        harness.save_log(run, attempt, "sum", &sum)?;
        Ok((cases, harness.save_log(run, attempt, "log", &format!("{log}\nWhat runtest printed:\n{said}"))?))
    }
}

/// A suite reports a compiler that does not work as tests that it did not try, which must not pass a gate.
pub(super) fn reject_if_idle(runs: &mut [Run]) {
    let mut started: Vec<&mut Run> =
        runs.iter_mut().filter(|run| run.attempts > 0 && run.name.ends_with(".exp")).collect();
    let is_idle = started.iter().flat_map(|run| &run.cases).all(|case| case.outcome == Outcome::Skipped);
    if let Some(first) = started.first_mut().filter(|_| is_idle) {
        let why = "the suite skipped every test that was asked for; the log says why";
        first.set_cases([first.cases.clone(), vec![Case::whole(Outcome::Failed, why.to_owned())]].concat());
    }
}
