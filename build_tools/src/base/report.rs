//! How the library tells its caller what is happening.

use std::time::Duration;

/// Receives progress from any thread. A task is one line of a live display, named by the caller.
pub trait Report: Sync {
    /// A fact that the user should know, such as a choice we made or a skip and its reason.
    fn note(&self, _message: &str) {}
    /// Shown even with `--quiet`.
    fn warn(&self, message: &str);
    /// Shown only with `--verbose`.
    fn detail(&self, _message: &str) {}
    /// A command that changes the machine, or may prompt, is about to run. Always shown.
    fn announce(&self, _command: &str) {}
    /// `task` begins `step`, and ends its previous one.
    fn step(&self, _task: &str, _step: &str) {}
    /// The latest sign of life from `task`; only a live display shows it.
    fn activity(&self, _task: &str, _text: &str) {}
    /// A step's log, for a CI system that keeps no build folder.
    fn log(&self, _title: &str, _text: &str) {}
    /// A compiler's errors or warnings, in its own words. Shown even with `--quiet`.
    fn diagnostics(&self, _text: &str) {}
    /// Whether [`Report::output`] is wanted.
    fn wants_output(&self) -> bool {
        false
    }
    /// Whole lines that a tool of `task` has written. `None` says that the tool has ended.
    fn output(&self, _task: &str, _lines: Option<&str>) {}
    /// `task` has ended; `outcome` is a few words.
    fn done(&self, _task: &str, _outcome: &str) {}
}

/// Discards everything.
pub struct Silent;

impl Report for Silent {
    fn warn(&self, _: &str) {}
}

pub fn duration_text(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{:.1} s", duration.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
