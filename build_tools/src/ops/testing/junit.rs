//! The results as JUnit XML: a test suite per run. The format has no expected failure, so that counts as skipped.

use super::{Case, Counts, Outcome, Results, Run};

pub(super) fn document(results: &Results) -> String {
    let suites: String = results.runs.iter().map(suite).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n{suites}</testsuites>\n",
        totals(&results.counts)
    )
}

fn totals(counts: &Counts) -> String {
    let skipped = counts.skipped + counts.expected_failures;
    let tests = counts.passed + counts.failed + skipped;
    format!("tests=\"{tests}\" failures=\"{}\" errors=\"0\" skipped=\"{skipped}\"", counts.failed)
}

fn suite(run: &Run) -> String {
    let title = escape(&run.title());
    let cases: String = run.cases.iter().map(|it| case(run, &title, it)).collect();
    let attempts = format!("<properties><property name=\"attempts\" value=\"{}\"/></properties>", run.attempts);
    let head = format!("<testsuite name=\"{title}\" {} time=\"{:.3}\">", totals(&run.counts), run.seconds);
    format!("  {head}\n    {attempts}\n{cases}  </testsuite>\n")
}

fn case(run: &Run, title: &str, case: &Case) -> String {
    let (name, detail) = (escape(if case.name.is_empty() { &run.name } else { &case.name }), escape(&case.detail));
    let log = run.log.as_ref().map(|log| format!("log: {}", escape(log))).unwrap_or_default();
    let body = match case.outcome {
        Outcome::Passed => String::new(),
        Outcome::Failed => format!("<failure message=\"{detail}\">{log}</failure>"),
        Outcome::ExpectedFailure => format!("<skipped message=\"expected failure: {detail}\"/>"),
        Outcome::Skipped => format!("<skipped message=\"{detail}\"/>"),
    };
    // DejaGnu times no single case.
    let seconds = run.seconds / run.cases.len() as f64;
    format!("    <testcase classname=\"{title}\" name=\"{name}\" time=\"{seconds:.3}\">{body}</testcase>\n")
}

/// XML 1.0 cannot hold most control characters, even as references.
fn escape(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}");
    crate::base::names::escape_markup(&text)
}
