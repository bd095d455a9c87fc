//! `doctor`: all that stands between this machine and building or debugging, each with its remedy.

mod rocm;
mod sealed;
mod system;
mod tools;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use crate::base::names::UsageError;
use crate::base::process::{self, Pending, TimedOut};
use crate::base::report::Report;
use crate::engine::Layout;
use crate::host::Request;
use crate::model::plan::Plan;
use crate::model::project::{NoProject, Project};
use crate::sources;

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// A limit that many users never meet.
    Note,
    /// Some things will not work, or not well.
    Warning,
    /// The selected build will fail, or a check did.
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    /// `system`, `disk`, `gpu`, `tool`, `python` and so on.
    pub topic: &'static str,
    pub name: String,
    pub level: Level,
    pub message: String,
    /// Absent only when all is well.
    pub remedy: Option<String>,
}

// A check makes one without a topic and a name, which `Checks` knows.
impl Finding {
    fn ok(message: impl Into<String>) -> Finding {
        Finding { topic: "", name: String::new(), level: Level::Ok, message: message.into(), remedy: None }
    }

    fn new(level: Level, message: impl Into<String>, remedy: impl Into<String>) -> Finding {
        Finding { level, remedy: Some(remedy.into()), ..Finding::ok(message) }
    }

    /// For a project that cannot be loaded or planned, which must not keep the other findings from the user.
    pub fn broken_project(error: anyhow::Error) -> Finding {
        Finding { topic: "project", name: "project".to_owned(), ..failed_check(error) }
    }
}

/// The build that the machine is measured against.
pub struct Intent {
    pub project: Project,
    pub plan: Plan,
    pub layout: Layout,
}

pub struct Question {
    /// `None` outside a project.
    pub intent: Option<Intent>,
    pub request: Request,
    pub jobs: Option<usize>,
    /// For each check.
    pub timeout: Duration,
}

impl Question {
    /// Where optional settings are looked for.
    fn root(&self) -> &Path {
        self.intent.as_ref().map_or(Path::new("."), |intent| &intent.project.root)
    }
}

/// Checks that run side by side, so that any number of them can hang for the price of one.
struct Checks {
    question: Arc<Question>,
    pending: Vec<(&'static str, String, Pending<Finding>)>,
    findings: Vec<Finding>,
}

impl Checks {
    fn start(
        &mut self,
        topic: &'static str,
        name: &str,
        check: impl FnOnce(&Question) -> Result<Finding> + Send + 'static,
    ) {
        let question = Arc::clone(&self.question);
        self.pending.push((topic, name.to_owned(), Pending::start(move || check(&question))));
    }

    fn finish(&mut self) -> Result<()> {
        for (topic, name, pending) in self.pending.drain(..) {
            let found = pending.finish("the check", self.question.timeout).unwrap_or_else(failed_check);
            self.findings.push(Finding { topic, name, ..found });
        }
        Ok(process::check_interrupt()?)
    }

    fn is_ok(&self, name: &str) -> bool {
        self.findings.iter().any(|finding| finding.name == name && finding.level == Level::Ok)
    }
}

fn failed_check(error: anyhow::Error) -> Finding {
    let remedy = match error.is::<TimedOut>() {
        true => "look for a stuck driver, mount or wrapper script (`dmesg` may tell), or allow more with --timeout",
        false => "mend that, and run `doctor` again",
    };
    Finding::new(Level::Problem, format!("{error:#}"), remedy)
}

/// Checks only the machine, since `error` kept the project from being opened or planned.
pub fn without_project(error: anyhow::Error, question: Question, report: &dyn Report) -> Result<Vec<Finding>> {
    if error.is::<UsageError>() {
        return Err(error);
    }
    if error.downcast_ref::<NoProject>().is_some_and(|it| !it.was_named) {
        report.note("this is no project, so only the machine is checked; name one with --root to check for its build");
        return examine(question);
    }
    Ok([Finding::broken_project(error)].into_iter().chain(examine(question)?).collect())
}

pub fn examine(question: Question) -> Result<Vec<Finding>> {
    examine_for(question, None)
}

/// A sealed build comes with the lock of a project that has none.
pub(super) fn examine_for(mut question: Question, sealed: Option<&'static str>) -> Result<Vec<Finding>> {
    question.request.needs_git = question.intent.as_ref().is_some_and(|intent| sources::needs_git(&intent.plan));
    let mut checks = Checks { question: Arc::new(question), pending: Vec::new(), findings: Vec::new() };
    system::start(&mut checks);
    if let Some(default_lock) = sealed {
        sealed::start(&mut checks, default_lock);
        return checks.finish().map(|()| checks.findings);
    }
    rocm::start(&mut checks);
    tools::start_compilers(&mut checks);
    checks.finish()?;
    // These use the compiler, so they wait until it is known to answer.
    tools::start_the_rest(&mut checks);
    checks.finish()?;
    Ok(checks.findings)
}
