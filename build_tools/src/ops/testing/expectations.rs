//! Lists of tests that may fail.

use std::path::PathBuf;

use anyhow::Result;

use super::{Case, Outcome, Run};
use crate::base::{files, toml_file};
use crate::model::glob;
use crate::model::project::tests::ExpectedFailure;

#[derive(Clone, Default)]
pub struct Expectations(Vec<ExpectedFailure>);

impl Expectations {
    /// A line is a pattern, a comment, or a line copied from a `.sum` file.
    pub fn load(lists: &[PathBuf]) -> Result<Expectations> {
        let mut entries = Vec::new();
        for list in lists {
            let text = toml_file::read_text(&files::user_path(list)?)?;
            let reason = format!("listed in {}", list.display());
            for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
                let test = ["FAIL: ", "UNRESOLVED: "].iter().find_map(|start| line.strip_prefix(start)).unwrap_or(line);
                entries.push(ExpectedFailure { test: test.to_owned(), reason: reason.clone() });
            }
        }
        Ok(Expectations(entries))
    }

    pub(super) fn add(&mut self, entries: &[ExpectedFailure]) {
        self.0.extend_from_slice(entries);
    }

    /// `run` is the name of a smoke test or an `.exp` file.
    pub(super) fn excuse(&self, run: &str, cases: &mut [Case]) {
        for case in cases.iter_mut().filter(|case| case.outcome == Outcome::Failed) {
            if let Some(entry) = self.0.iter().find(|entry| covers(entry, run, case)) {
                case.outcome = Outcome::ExpectedFailure;
                case.detail = format!("{}; expected: {}", case.detail, entry.reason);
            }
        }
    }

    /// The entries whose tests ran, and all passed.
    pub(super) fn unused(&self, runs: &[Run]) -> Vec<&str> {
        let is_unused = |entry: &&ExpectedFailure| {
            let cases = runs.iter().flat_map(|run| run.cases.iter().filter(|case| covers(entry, &run.name, case)));
            let mut outcomes = cases.map(|case| case.outcome).filter(|it| *it != Outcome::Skipped).peekable();
            outcomes.peek().is_some() && outcomes.all(|outcome| outcome == Outcome::Passed)
        };
        self.0.iter().filter(is_unused).map(|entry| entry.test.as_str()).collect()
    }
}

fn covers(entry: &ExpectedFailure, run: &str, case: &Case) -> bool {
    wildcard(&entry.test, run) || (!case.name.is_empty() && wildcard(&entry.test, &format!("{run}: {}", case.name)))
}

/// Whether all of `text` matches. Only `*` is special, since the names of tests hold every other character.
pub(super) fn wildcard(pattern: &str, text: &str) -> bool {
    glob::wildcard(pattern.as_bytes(), text.bytes(), |byte| *byte == b'*', |a, b| a == b)
}

#[cfg(test)]
mod tests {
    use super::wildcard;

    #[test]
    fn a_star_is_any_text_and_no_character_is_matched_twice() {
        for (pattern, text) in [("a", "a"), ("*", ""), ("a*", "a/b"), ("*b*d", "abcbd"), ("p [*]?", "p [1]?")] {
            assert!(wildcard(pattern, text), "{pattern} on {text}");
        }
        for (pattern, text) in [("a", "ab"), ("a*a", "a"), ("*ab*b", "ab"), ("a?", "ab"), ("", "a")] {
            assert!(!wildcard(pattern, text), "{pattern} on {text}");
        }
    }
}
