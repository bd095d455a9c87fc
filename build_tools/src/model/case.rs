//! The outcome of one test.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    ExpectedFailure,
    Skipped,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    /// Empty where the case stands for its whole run.
    pub name: String,
    pub outcome: Outcome,
    /// The reason for the outcome, or the test runner's word for it.
    pub detail: String,
}

impl Case {
    pub(crate) fn whole(outcome: Outcome, detail: String) -> Case {
        Case { name: String::new(), outcome, detail }
    }

    pub(crate) fn text(&self) -> String {
        let text = if self.name.is_empty() { self.detail.clone() } else { format!("{} ({})", self.name, self.detail) };
        text.replace(char::is_control, " ")
    }
}
