//! Finds a compiler's diagnostics in a log, each with its context, source lines and notes, and chooses among a flood.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::failure::shown;

const MOST_SHOWN: usize = 20;
const MOST_LINES_SHOWN: usize = 400;
/// Of one diagnostic. A failed overload can have hundreds of notes.
const MOST_LINES: usize = 60;
const INCLUDED: [&str; 2] = ["In file included from ", "from "];
const OF_LINKER: [&str; 4] =
    ["undefined reference", "multiple definition", "cannot find -l", "error: undefined symbol"];

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    pub is_error: bool,
    /// The line that states it.
    pub head: String,
    pub lines: Vec<String>,
    /// The names in the source that it speaks of.
    pub files: Vec<String>,
}

#[derive(PartialEq, Clone, Copy)]
enum Line {
    Error,
    Warning,
    Note,
    /// Says where the next of those is.
    Context,
    /// Quotes the code of the last.
    Quote,
    Other,
}

/// Where in `line` the path stands that it is about.
pub fn location(line: &str) -> Option<Range<usize>> {
    let included = INCLUDED.iter().find_map(|lead| line.trim_start().strip_prefix(lead));
    let inlined = line.trim_start().strip_prefix("inlined from ").and_then(|rest| Some(rest.rsplit_once(" at ")?.1));
    let rest = included.or(inlined).or((!line.starts_with(' ')).then_some(line))?;
    // A drive letter has a colon too.
    let length = rest.match_indices(':').map(|(at, _)| at).find(|at| *at > 1)?;
    Some(line.len() - rest.len()).map(|start| start..start + length)
}

fn is_caret(line: &str) -> bool {
    line.contains('^') && line.chars().all(|c| " \t~^".contains(c))
}

fn classify(line: &str, next: &str) -> Line {
    let is_in_gutter = line.split_once('|').is_some_and(|(gutter, _)| {
        !gutter.is_empty() && gutter.chars().all(|c| c.is_ascii_digit() || " +.".contains(c))
    });
    // clang before 17 quotes code without a gutter.
    if is_in_gutter || is_caret(line) || is_caret(next) || line.starts_with(">>> ") {
        return Line::Quote;
    }
    let after = location(line).map_or("", |path| &line[path.end..]);
    let message = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
    let says = |starts: &[&str]| starts.iter().any(|start| message.starts_with(start));
    let has_position = after.len() > message.len() + 1 || line[..line.len() - after.len()].ends_with(')');
    match () {
        _ if line.starts_with("configure:") || line.starts_with("$ ") => Line::Other,
        _ if has_position && says(&[" error", " fatal error", " Error: "]) => Line::Error,
        _ if has_position && says(&[" warning"]) => Line::Warning,
        _ if says(&[" note: "]) => Line::Note,
        _ if line.starts_with("In ") || (line.starts_with(' ') && !after.is_empty()) => Line::Context,
        _ if says(&[" In ", " At ", "   "]) || line.contains(": in function ") => Line::Context,
        _ if !after.is_empty() && OF_LINKER.iter().any(|sign| line.contains(sign)) => Line::Error,
        _ => Line::Other,
    }
}

/// Each once, in the order of the log. `files` is still empty.
pub fn parse(log: impl Iterator<Item = String>) -> Vec<Diagnostic> {
    let (mut all, mut context, mut is_open) = (Vec::<Diagnostic>::new(), Vec::new(), false);
    let mut log = log.peekable();
    while let Some(line) = log.next() {
        match (classify(&line, log.peek().map_or("", String::as_str)), all.last_mut().filter(|_| is_open)) {
            (kind @ (Line::Error | Line::Warning), _) => {
                let lines = context.drain(..).chain([line.clone()]).collect();
                all.push(Diagnostic { is_error: kind == Line::Error, head: line, lines, files: Vec::new() });
                is_open = true;
            }
            (Line::Context, _) => context.push(line),
            (Line::Quote, _) if !context.is_empty() => context.push(line),
            (Line::Note | Line::Quote, Some(last)) => last.lines.extend(context.drain(..).chain([line])),
            (Line::Note | Line::Quote, None) => context.clear(),
            // Another job's line may come between two of the compiler's.
            (Line::Other, _) => context.truncate(if context.len() > MOST_LINES { 0 } else { context.len() }),
        }
    }
    let mut seen = HashSet::new();
    all.retain(|it| seen.insert(it.head.clone()));
    all
}

impl Diagnostic {
    fn text(&self) -> String {
        let shorten = |line: &String| match location(line).filter(|path| Path::new(&line[path.clone()]).is_absolute()) {
            Some(path) => [&line[..path.start], &shown(Path::new(&line[path.clone()])), &line[path.end..]].concat(),
            None => line.clone(),
        };
        let most = MOST_LINES + self.lines.iter().position(|line| *line == self.head).unwrap_or(0);
        let rest = (self.lines.len() > most).then(|| format!("  ({} more lines of notes)", self.lines.len() - most));
        Vec::from_iter(self.lines.iter().take(most).map(shorten).chain(rest)).join("\n")
    }
}

/// As many as a screen or two hold, and how many those are. Each file's first error is among them before any second.
pub fn excerpt(all: &[Diagnostic]) -> (String, usize) {
    let mut files = HashSet::new();
    let ranks =
        all.iter().enumerate().map(|(index, it)| (!it.is_error, !files.insert((it.is_error, it.files.first())), index));
    let (mut chosen, mut lines) = (BTreeSet::new(), 0);
    for (.., index) in BTreeSet::from_iter(ranks).into_iter().take(MOST_SHOWN) {
        if lines < MOST_LINES_SHOWN {
            lines += all[index].lines.len().min(MOST_LINES);
            chosen.insert(index);
        }
    }
    (Vec::from_iter(chosen.iter().map(|&index| all[index].text())).join("\n"), chosen.len())
}

/// "1 error", "2 errors".
pub fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}
