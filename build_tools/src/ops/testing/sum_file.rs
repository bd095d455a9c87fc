//! Reads DejaGnu's `.sum` file.

use std::process::ExitStatus;

use super::{Case, Outcome};
use crate::base::process;

fn outcome_of(verdict: &str) -> Option<Outcome> {
    Some(match verdict {
        "PASS" | "XPASS" | "KPASS" => Outcome::Passed,
        "FAIL" | "UNRESOLVED" => Outcome::Failed,
        "XFAIL" | "KFAIL" => Outcome::ExpectedFailure,
        "UNSUPPORTED" | "UNTESTED" => Outcome::Skipped,
        _ => return None,
    })
}

/// The results of `file`, whose `runtest` ended as `ending` says. Never empty.
pub(super) fn cases(file: &str, sum: &str, ending: Result<ExitStatus, String>) -> Vec<Case> {
    let mut cases = Vec::new();
    // DejaGnu charges an error to the next result, but there may be none.
    let mut loose_error = None;
    let mut is_complete = false;
    for line in sum.lines() {
        if line.trim().starts_with("=== ") && line.trim().ends_with(" Summary ===") {
            is_complete = true;
            break;
        }
        let Some((verdict, rest)) = line.split_once(": ") else { continue };
        if verdict == "ERROR" {
            loose_error.get_or_insert(line);
        } else if let Some(outcome) = outcome_of(verdict) {
            let name = rest.strip_prefix(file).and_then(|rest| rest.strip_prefix(": ")).unwrap_or(rest).trim();
            let detail = match loose_error.take().filter(|_| outcome == Outcome::Failed) {
                Some(error) => format!("{verdict}, after {error}"),
                None => verdict.to_owned(),
            };
            cases.push(Case { name: name.to_owned(), outcome, detail });
        }
    }
    let fault = match ending {
        Err(why) => Some(why),
        Ok(status) if !is_complete => {
            let cause = loose_error.map(|error| format!(": {error}")).unwrap_or_default();
            Some(format!("runtest ended early ({}){cause}", process::describe(status)))
        }
        Ok(_) => loose_error.map(str::to_owned),
    };
    cases.extend(fault.map(|fault| Case::whole(Outcome::Failed, fault)));
    if cases.is_empty() {
        cases.push(Case::whole(Outcome::Skipped, "it gave no results".to_owned()));
    }
    cases
}
