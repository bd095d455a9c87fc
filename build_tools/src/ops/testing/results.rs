//! The results of a run, as data and as text.

use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use crate::base::names;
use crate::engine::shown;
pub use crate::model::case::{Case, Outcome};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub expected_failures: usize,
    pub skipped: usize,
}

/// A smoke test, an `.exp` file or a project's own tests, with the cases of its last attempt.
#[derive(Clone, Default, Serialize)]
pub struct Run {
    pub component: String,
    pub name: String,
    pub variant: Option<String>,
    pub family: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub attempts: u16,
    /// It failed, and then passed.
    pub flaky: bool,
    pub seconds: f64,
    pub log: Option<String>,
    pub cases: Vec<Case>,
}

#[derive(Serialize)]
pub struct Results {
    pub tree: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub runs: Vec<Run>,
}

impl Counts {
    fn of<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> Counts {
        let count = |outcome| cases.clone().filter(|case| case.outcome == outcome).count();
        Counts {
            passed: count(Outcome::Passed),
            failed: count(Outcome::Failed),
            expected_failures: count(Outcome::ExpectedFailure),
            skipped: count(Outcome::Skipped),
        }
    }

    fn labelled(&self) -> [(usize, &str); 4] {
        let Counts { passed, failed, expected_failures, skipped } = *self;
        [(passed, "passed"), (failed, "failed"), (expected_failures, "failed as expected"), (skipped, "skipped")]
    }

    /// Leaves out what is zero.
    pub(super) fn text(&self) -> String {
        let parts = self.labelled().into_iter().filter(|(count, _)| *count > 0);
        parts.map(|(count, label)| format!("{count} {label}")).collect::<Vec<_>>().join(", ")
    }
}

impl Run {
    pub(super) fn new(component: &str, name: &str, variant: Option<&str>, family: Option<&str>) -> Run {
        let (variant, family) = (variant.map(str::to_owned), family.map(str::to_owned));
        Run { component: component.to_owned(), name: name.to_owned(), variant, family, ..Run::default() }
    }

    pub(super) fn set_cases(&mut self, cases: Vec<Case>) {
        (self.counts, self.cases) = (Counts::of(cases.iter()), cases);
    }

    /// `component/name [variant]`
    pub(super) fn title(&self) -> String {
        let tags: String = self.variant.iter().chain(&self.family).map(|tag| format!(" [{tag}]")).collect();
        format!("{}/{}{tags}", self.component, self.name)
    }

    /// A relative path that no other run of the component has.
    pub(super) fn stem(&self) -> String {
        let tags =
            self.variant.iter().chain(&self.family).map(|tag| format!(".{}", tag.replace(['/', '\\', ':'], "_")));
        self.name.clone() + &tags.collect::<String>()
    }
}

impl Results {
    pub(super) fn new(tree: &Path, runs: Vec<Run>) -> Results {
        Results { tree: tree.display().to_string(), counts: Counts::of(runs.iter().flat_map(|run| &run.cases)), runs }
    }

    /// What was not run and why, what was flaky, what failed, and the totals.
    pub fn text(&self) -> String {
        let mut skipped: IndexMap<String, Vec<String>> = IndexMap::new();
        for run in self.runs.iter().filter(|run| run.counts.skipped == run.cases.len()) {
            run.cases.iter().take(1).for_each(|case| skipped.entry(case.text()).or_default().push(run.title()));
        }
        let mut lines: Vec<String> =
            skipped.iter().map(|(reason, titles)| format!("skipped: {reason}{}", names::bullet_list(titles))).collect();
        let flaky = self.runs.iter().filter(|run| run.flaky);
        lines.extend(flaky.map(|run| format!("flaky: {} passed at attempt {}", run.title(), run.attempts)));
        for run in self.runs.iter().filter(|run| run.counts.failed > 0) {
            let failures = run.cases.iter().filter(|case| case.outcome == Outcome::Failed).map(Case::text);
            let log = run.log.as_ref().map(|log| format!("\n  log: {}", shown(Path::new(log)))).unwrap_or_default();
            lines.push(format!("FAILED: {}{}{log}", run.title(), names::bullet_list(failures)));
        }
        lines.push(self.counts.labelled().map(|(count, label)| format!("{count} {label}")).join(", "));
        lines.join("\n")
    }
}
