//! Records when each step of a run took place, finds the critical path, and writes both out.

mod html;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::json;

use crate::base::files;
use crate::base::parallel::locked;
use crate::base::report::Report;
use crate::model::plan::Plan;

/// Passes everything on to another report, and notes the times.
pub struct Recorder<'a> {
    inner: &'a dyn Report,
    start: Instant,
    spans: Mutex<Vec<Span>>,
}

#[derive(Clone)]
struct Span {
    task: String,
    step: String,
    start: Duration,
    end: Option<Duration>,
    is_critical: bool,
}

impl Span {
    /// A task is named `component`, `component (unit)` or `component_family`.
    fn component(&self) -> &str {
        self.task.split([' ', '_']).next().unwrap_or_default()
    }

    fn length(&self) -> Duration {
        self.end.unwrap_or(self.start) - self.start
    }
}

impl<'a> Recorder<'a> {
    pub fn new(inner: &'a dyn Report) -> Self {
        Recorder { inner, start: Instant::now(), spans: Mutex::default() }
    }

    fn advance(&self, task: &str, step: Option<&str>) {
        let mut spans = locked(&self.spans);
        let now = self.start.elapsed();
        spans.iter_mut().filter(|span| span.task == task && span.end.is_none()).for_each(|span| span.end = Some(now));
        let step = step.map(|step| step.split(" (").next().unwrap_or(step).to_owned());
        spans.extend(step.map(|step| Span { task: task.to_owned(), step, start: now, end: None, is_critical: false }));
    }

    /// Writes `timings.html` and `timings.json` (Chrome's trace format) into `dir`, and gives their paths.
    pub fn write(&self, plan: &Plan, dir: &Path) -> Result<[PathBuf; 2]> {
        let total = self.start.elapsed();
        let mut spans = locked(&self.spans).clone();
        spans.iter_mut().for_each(|span| span.end = span.end.or(Some(total)));
        mark_critical_path(&mut spans, plan);
        let tasks: IndexSet<&str> = spans.iter().map(|span| span.task.as_str()).collect();
        let lanes = tasks.iter().enumerate().map(
            |(lane, task)| json!({ "name": "thread_name", "ph": "M", "pid": 1, "tid": lane, "args": { "name": task } }),
        );
        let events = spans.iter().map(|span| {
            let (start, length, lane) =
                (span.start.as_micros(), span.length().as_micros(), tasks.get_index_of(span.task.as_str()));
            let args = json!({ "task": span.task, "critical": span.is_critical });
            json!({ "name": span.step, "ph": "X", "pid": 1, "tid": lane, "ts": start, "dur": length, "args": args })
        });
        let paths = [dir.join("timings.html"), dir.join("timings.json")];
        files::write(&paths[0], html::page(&spans, &tasks, total))?;
        files::write(&paths[1], json!({ "traceEvents": lanes.chain(events).collect::<Vec<_>>() }).to_string())?;
        Ok(paths)
    }
}

/// From the last step backwards, to the step that ended last among those it had to wait for.
fn mark_critical_path(spans: &mut [Span], plan: &Plan) {
    let mut current = (0..spans.len()).max_by_key(|&index| spans[index].end);
    while let Some(index) = current {
        spans[index].is_critical = true;
        let span = &spans[index];
        let is_known = plan.components.contains_key(span.component());
        let deps = if is_known { plan.all_deps(span.component()) } else { Vec::new() };
        let is_awaited = |other: &Span| {
            let is_dependency = other.step != "pack" && deps.contains(&other.component());
            other.end <= Some(span.start) && (is_dependency || other.component() == span.component())
        };
        let is_continued = |other: usize| spans[other].task == span.task && spans[other].end == Some(span.start);
        current = (0..index)
            .filter(|&other| is_awaited(&spans[other]))
            .max_by_key(|&other| (is_continued(other), spans[other].end));
    }
}

impl Report for Recorder<'_> {
    fn note(&self, message: &str) {
        self.inner.note(message);
    }

    fn warn(&self, message: &str) {
        self.inner.warn(message);
    }

    fn detail(&self, message: &str) {
        self.inner.detail(message);
    }

    fn announce(&self, command: &str) {
        self.inner.announce(command);
    }

    fn step(&self, task: &str, step: &str) {
        self.advance(task, Some(step));
        self.inner.step(task, step);
    }

    fn activity(&self, task: &str, text: &str) {
        self.inner.activity(task, text);
    }

    fn diagnostics(&self, text: &str) {
        self.inner.diagnostics(text);
    }

    fn wants_output(&self) -> bool {
        self.inner.wants_output()
    }

    fn output(&self, task: &str, lines: Option<&str>) {
        self.inner.output(task, lines);
    }

    fn done(&self, task: &str, outcome: &str) {
        self.advance(task, None);
        self.inner.done(task, outcome);
    }
}
