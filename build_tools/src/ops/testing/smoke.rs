//! Smoke tests: one command each, judged by its exit status and its output.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;

use super::abilities::HIPCC;
use super::harness::{Harness, decided};
use super::subject::Subject;
use super::variants::{Variant, WITHOUT_PYTHON};
use super::{Case, Job, Outcome, Run};
use crate::base::process::shell_line;
use crate::base::{files, process};
use crate::host::hip;
use crate::model::placeholders::fill;
use crate::model::project::families::Family;
use crate::model::project::tests::Smoke;
use crate::ops::machine::Lack;

const DEFAULT_SECONDS: u64 = 60;
/// Automake's status for a test that cannot run here.
const SKIP_STATUS: i32 = 77;

/// A test, for one variant and one family where it names those.
#[derive(Clone, Copy)]
struct Instance<'a> {
    harness: &'a Harness<'a>,
    smoke: &'a Smoke,
    sanitizers: &'a BTreeSet<String>,
    variant: Option<&'a Variant>,
    family: Option<&'a Family>,
}

pub(super) fn jobs<'a>(harness: &'a Harness<'a>, subject: &'a Subject) -> Vec<Job<'a>> {
    let (mut jobs, sanitizers) = (Vec::new(), &subject.sanitizers);
    for smoke in &subject.tests.smoke {
        let plain = Run::new(&subject.name, &smoke.name, None, None);
        let mut variants = match smoke.uses("@variant@").then(|| harness.variants(subject)) {
            None => vec![None],
            Some(Ok(variants)) => variants.into_iter().map(Some).collect(),
            Some(Err(error)) => {
                jobs.push(decided(plain, Outcome::Failed, error.to_string()));
                continue;
            }
        };
        variants.retain(|variant| !smoke.python_only || variant.is_some_and(|it| it.name != WITHOUT_PYTHON));
        let families = if smoke.uses("@family@") { subject.families.iter().map(Some).collect() } else { vec![None] };
        if variants.is_empty() && smoke.python_only {
            let lack = Lack::new("python", "no variant under test has Python", "build one with --python");
            jobs.push(harness.withhold(plain, lack));
        } else if variants.is_empty() {
            jobs.push(decided(plain, Outcome::Skipped, "it has none of the chosen variants".to_owned()));
        } else if families.is_empty() {
            jobs.push(harness.withhold(plain, Lack::new("gpu", "no record names a GPU family for it", "install one")));
        }
        for variant in variants {
            jobs.extend(
                families.iter().map(|&family| Instance { harness, smoke, sanitizers, variant, family }.job(subject)),
            );
        }
    }
    jobs
}

impl<'a> Instance<'a> {
    fn job(self, subject: &Subject) -> Job<'a> {
        let (variant, family) = (self.variant.map(|it| it.name.as_str()), self.family.map(|it| it.name.as_str()));
        let run = Run::new(&subject.name, &self.smoke.name, variant, family);
        let uses_gpu = self.smoke.needs.iter().any(|need| need == "gpu");
        if let Err(lack) = self.check_needs(subject, uses_gpu) {
            return self.harness.withhold(run, lack);
        }
        let only_if = self.smoke.only_if.as_deref().map(|path| self.text(path));
        if let Some(path) = only_if.filter(|path| !self.harness.root.join(path).exists()) {
            return decided(run, Outcome::Skipped, format!("{path} is not installed"));
        }
        Job { run: run.clone(), uses_gpu, work: Some(Box::new(move |attempt| self.attempt(&run, attempt))) }
    }

    fn check_needs(&self, subject: &Subject, uses_gpu: bool) -> Result<(), Lack> {
        let abilities = &self.harness.abilities;
        if uses_gpu {
            abilities.check_families(self.family.map_or(&[], |_| &subject.families))?;
            abilities.check_gpu(self.family.map_or(&[], |family| &family.targets))?;
        }
        self.variant.map_or(Ok(()), |variant| variant.usable.clone())?;
        let mut needs = self.smoke.needs.clone();
        needs.retain(|need| need != HIPCC || self.hipcc_substitute().is_none());
        abilities.check(&needs, |placeholder| self.smoke.uses(placeholder))
    }

    fn hipcc_substitute(&self) -> Option<Vec<String>> {
        self.smoke.needs.iter().find(|need| *need == HIPCC)?;
        self.harness.abilities.hipcc_substitute(self.harness.root)
    }

    fn words(&self, placeholder: &str) -> Vec<String> {
        // A program must link the sanitizers of the libraries that it loads.
        let sanitize = self.sanitizers.iter().map(|name| format!("-fsanitize={name}"));
        match placeholder {
            "cc" => self.harness.abilities.cc.iter().cloned().chain(sanitize).collect(),
            "cxx" => self.harness.abilities.cxx.iter().cloned().chain(sanitize).collect(),
            "variant" => self.variant.iter().map(|variant| variant.name.clone()).collect(),
            "family" => self.family.iter().map(|family| family.name.clone()).collect(),
            _ => vec![self.harness.root.display().to_string()],
        }
    }

    fn text(&self, template: &str) -> String {
        fill(template, |name| self.words(name).join(" "))
    }

    fn command(&self) -> Vec<String> {
        if let Some(script) = &self.smoke.script {
            return vec!["sh".to_owned(), "-ec".to_owned(), fill(script, |name| shell_line(self.words(name)))];
        }
        let expand = |word: &String| match word.as_str() {
            "@cc@" | "@cxx@" => self.words(word.trim_matches('@')),
            _ => vec![self.text(word)],
        };
        self.smoke.run.iter().flat_map(expand).collect()
    }

    fn attempt(&self, run: &Run, attempt: u16) -> Result<(Vec<Case>, PathBuf)> {
        let dir = self.harness.scratch().join(&run.component).join(format!("smoke-{attempt}")).join(run.stem());
        files::create_dir(&dir)?;
        self.smoke.files.iter().try_for_each(|(name, content)| files::write(&dir.join(name), content))?;
        let mut command = self.command();
        if let Some(substitute) = self.hipcc_substitute() {
            hip::write_wrapper(&dir.join(".bin").join(HIPCC), substitute)?;
            let path = format!("PATH={}:{}", dir.join(".bin").display(), std::env::var("PATH").unwrap_or_default());
            command.splice(..0, ["env".to_owned(), path]);
        }
        if self.sanitizers.contains("address") {
            // The host's programs load our libraries late, and the search for leaks fails under a debugger.
            let (leaks, users) = (self.sanitizers.contains("leak"), std::env::var("ASAN_OPTIONS").unwrap_or_default());
            let options = format!("ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks={leaks}:{users}");
            command.splice(..0, ["env".to_owned(), options]);
        }
        let (ending, said) =
            self.harness.execute(&command, &dir, self.harness.limit(self.smoke.timeout, DEFAULT_SECONDS))?;
        self.harness.discard(&dir);
        let log = self.harness.save_log(run, attempt, "log", &format!("$ {}\n{said}", shell_line(&command)))?;
        Ok((vec![self.judge(ending, &said)], log))
    }

    fn judge(&self, ending: Result<ExitStatus, String>, said: &str) -> Case {
        let last_line = said.lines().map(str::trim).rfind(|line| !line.is_empty());
        let last_line: Option<String> = last_line.map(|line| line.chars().take(200).collect());
        let fault = match ending {
            Ok(status) if status.code() == Some(SKIP_STATUS) => {
                return Case::whole(Outcome::Skipped, last_line.unwrap_or("it exited with 77".to_owned()));
            }
            Ok(status) if status.success() => {
                let absent = self.smoke.says.iter().map(|text| self.text(text)).find(|text| !said.contains(text));
                let present = self.smoke.never_says.iter().map(|text| self.text(text)).find(|text| said.contains(text));
                match (absent, present) {
                    (Some(text), _) => format!("it did not say {text:?}"),
                    (_, Some(text)) => format!("it said {text:?}"),
                    (None, None) => return Case::whole(Outcome::Passed, String::new()),
                }
            }
            Ok(status) => process::describe(status),
            Err(why) => why,
        };
        Case::whole(Outcome::Failed, fault + &last_line.map(|line| format!("; last line: {line}")).unwrap_or_default())
    }
}
