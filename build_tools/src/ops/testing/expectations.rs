//! Lists of tests that may fail.

use std::path::PathBuf;

use anyhow::Result;

use super::{Case, Outcome, Run};
use crate::base::{files, toml_file};
use crate::model::project::tests::ExpectedFailure;

#[derive(Clone, Default)]
pub struct Expectations(Vec<ExpectedFailure>);

impl Expectations {
    /// A line is a pattern, a comment, or a line copied from a `.sum` file.
    pub fn load(lists: &[PathBuf]) -> Result<Expectations> {
        let mut entries = Vec::new();
        for list in lists {
            let text = toml_file::read_text(&files::user_path(list)?)?;
            for line in
                text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
            {
                let test = ["FAIL: ", "UNRESOLVED: "].iter().find_map(|start| line.strip_prefix(start)).unwrap_or(line);
                entries
                    .push(ExpectedFailure { test: test.to_owned(), reason: format!("listed in {}", list.display()) });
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
    let mut pieces = pattern.split('*');
    let Some(rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).is_some_and(|rest| rest.ends_with(last))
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
