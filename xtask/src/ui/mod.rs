//! Output: a live display on a terminal, plain lines elsewhere. Only results go to standard output.

mod diagnostics;
mod streams;

use std::collections::HashMap;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use build_tools::ops::Report;
use build_tools::ops::ci::{actions, summary};
use build_tools::ops::frontend::duration_text;
use clap::ColorChoice;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use self::streams::Streams;
use crate::flags::Global;

const RED: u8 = 31;
const GREEN: u8 = 32;
const YELLOW: u8 = 33;

pub struct Ui {
    quiet: bool,
    verbose: bool,
    color: bool,
    /// GitHub Actions reads what we print.
    on_actions: bool,
    live: Option<MultiProgress>,
    tasks: Mutex<HashMap<String, Task>>,
    streams: Mutex<Streams>,
}

struct Task {
    start: Instant,
    bar: Option<ProgressBar>,
}

fn painted(text: &str, color: u8) -> String {
    format!("\x1b[1;{color}m{text}\x1b[0m")
}

impl Ui {
    pub fn new(global: &Global) -> Ui {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let terminal = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let color = match global.color {
            ColorChoice::Auto => terminal && !is_set("NO_COLOR"),
            choice => choice == ColorChoice::Always,
        };
        let live = (terminal && !global.quiet && !is_set("CI")).then(MultiProgress::new);
        let live = live.filter(|display| !display.is_hidden());
        let on_actions = actions::is_running();
        let (tasks, streams) = Default::default();
        Ui { quiet: global.quiet, verbose: global.verbose > 0, color, on_actions, live, tasks, streams }
    }

    pub fn error(&self, message: &str) {
        let tasks = std::mem::take(&mut *self.tasks.lock().unwrap_or_else(PoisonError::into_inner));
        tasks.into_values().filter_map(|task| task.bar).for_each(|bar| bar.finish_and_clear());
        self.alert("error", RED, message);
        self.summary(&summary::of_failure(message));
    }

    /// Adds to the step's summary on GitHub Actions. The command's own result does not depend on that.
    pub fn summary(&self, markdown: &str) {
        if let Err(error) = actions::add_summary(markdown) {
            self.warn(&format!("{error:#}"));
        }
    }

    /// Prints a command's result. A reader that has left is not an error.
    pub fn result(&self, text: &str) -> Result<()> {
        match writeln!(std::io::stdout(), "{text}") {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    pub fn json(&self, value: &impl serde::Serialize) -> Result<()> {
        self.result(&serde_json::to_string_pretty(&serde_json::to_value(value)?)?)
    }

    fn paint(&self, text: &str, color: u8) -> String {
        if self.color { painted(text, color) } else { text.to_owned() }
    }

    fn alert(&self, kind: &str, color: u8, message: &str) {
        match self.on_actions {
            true => self.print(&actions::command(kind, message)),
            false => self.print(&format!("{} {message}", self.paint(&format!("{kind}:"), color))),
        }
    }

    fn line(&self, text: &str) {
        if self.on_actions { self.print(&actions::inert(text)) } else { self.print(text) }
    }

    fn print(&self, text: &str) {
        let print = || drop(writeln!(std::io::stderr(), "{text}"));
        match &self.live {
            Some(display) => display.suspend(print),
            None => print(),
        }
    }

    fn new_bar(&self) -> Option<ProgressBar> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}  {wide_msg}").ok()?;
        let bar = self.live.as_ref()?.add(ProgressBar::new_spinner().with_style(style));
        bar.enable_steady_tick(Duration::from_millis(120));
        Some(bar)
    }
}

impl Report for Ui {
    fn note(&self, message: &str) {
        if !self.quiet {
            self.line(message);
        }
    }

    fn warn(&self, message: &str) {
        self.alert("warning", YELLOW, message);
    }

    fn detail(&self, message: &str) {
        if self.verbose {
            self.line(message);
        }
    }

    fn diagnostics(&self, text: &str) {
        self.line(&if self.color {
            Vec::from_iter(text.lines().map(diagnostics::painted_line)).join("\n")
        } else {
            text.to_owned()
        });
    }

    fn wants_output(&self) -> bool {
        self.verbose
    }

    fn output(&self, task: &str, lines: Option<&str>) {
        let mut streams = self.streams.lock().unwrap_or_else(PoisonError::into_inner);
        streams.take(task, lines).iter().for_each(|text| self.diagnostics(text));
    }

    fn announce(&self, command: &str) {
        self.line(&format!("$ {command}"));
    }

    /// Shows `text` folded under `title`, as only GitHub Actions can.
    fn log(&self, title: &str, text: &str) {
        if self.on_actions && !self.quiet {
            self.print(&[&actions::command("group", title), &actions::inert(text), actions::END_GROUP].join("\n"));
        }
    }

    fn step(&self, task: &str, step: &str) {
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = tasks.entry(task.to_owned()).or_insert_with(|| Task { start: Instant::now(), bar: self.new_bar() });
        match &entry.bar {
            Some(bar) => {
                bar.set_prefix(format!("{task}: {step}"));
                bar.set_message("");
            }
            None => self.note(&format!("{task}: {step}")),
        }
    }

    fn activity(&self, task: &str, text: &str) {
        let tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bar) = tasks.get(task).and_then(|task| task.bar.as_ref()) {
            bar.set_message(text.replace(char::is_control, " "));
        }
    }

    fn done(&self, task: &str, outcome: &str) {
        let ended = self.tasks.lock().unwrap_or_else(PoisonError::into_inner).remove(task);
        let mut line = format!("{} {outcome}", self.paint(&format!("{task}:"), GREEN));
        if let Some(Task { start, bar }) = ended {
            bar.inspect(ProgressBar::finish_and_clear);
            line += &format!(" ({})", duration_text(start.elapsed()));
        }
        self.note(&line);
    }
}
