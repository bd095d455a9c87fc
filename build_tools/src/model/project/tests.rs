//! A recipe's `tests` table. It travels in the artifact's record, so it names no file outside the installed tree.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::topology::is_valid_name;
use crate::base::{files, names};
pub use crate::model::placeholders::fill;

const PLACEHOLDERS: [&str; 5] = ["prefix", "variant", "family", "cc", "cxx"];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Tests {
    /// The program of each Python variant, with `@variant@` in its file name. The files that match are the variants.
    pub variants: Option<String>,
    /// Quick tests, which `test` runs by default.
    pub smoke: Vec<Smoke>,
    /// A DejaGnu suite in the tree, which `test --suite` runs.
    pub suite: Option<Suite>,
}

/// One command; exactly one of `run` and `script` is set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Smoke {
    /// The test's name, of lower-case letters, digits and `-`.
    pub name: String,
    /// A program and its arguments. Status 0 passes, and 77 skips the test, with the last line of output as the reason.
    pub run: Vec<String>,
    /// A script for `sh -e`, instead of `run`.
    pub script: Option<String>,
    /// Files to write, by name, into the empty folder where the test runs.
    pub files: BTreeMap<String, String>,
    /// Texts that its output must hold.
    pub says: Vec<String>,
    /// Texts that its output must not hold.
    pub never_says: Vec<String>,
    /// `gpu`, `ptrace`, or programs on the `PATH`, without which it is skipped. If `hipcc` is needed and absent, the
    /// test gets one that runs the tree's HIP compiler, or the `amdclang++` on the `PATH`, for this machine's GPUs.
    pub needs: Vec<String>,
    /// A path in the tree, without which it is skipped.
    pub only_if: Option<String>,
    /// Leaves out the variant without Python.
    pub python_only: bool,
    /// The time limit in seconds.
    pub timeout: Option<u64>,
}

/// A DejaGnu suite in the tree.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Suite {
    /// DejaGnu's `srcdir`, as a path in the tree.
    pub dir: String,
    /// DejaGnu's name for the tool, such as `gdb`.
    pub tool: String,
    /// Patterns for the files that `--suite` runs, by default all.
    pub default: Vec<String>,
    /// Patterns for the files that need a GPU.
    pub gpu: Vec<String>,
    /// `gpu`, `ptrace`, or programs on the `PATH`. An unmet need is an error, and nothing stands in for `hipcc`.
    pub needs: Vec<String>,
    /// Tcl variables for `site.exp`.
    pub variables: BTreeMap<String, String>,
    /// Tcl code for `site.exp`, after the variables.
    pub site: String,
    /// The time limit for one file, in seconds.
    pub timeout: Option<u64>,
    /// The tests that may fail.
    pub expected_failures: Vec<ExpectedFailure>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ExpectedFailure {
    /// `FILE` or `FILE: TEST`, where `*` stands for any text.
    pub test: String,
    /// Why it fails.
    pub reason: String,
}

impl Tests {
    pub fn is_empty(&self) -> bool {
        self.smoke.is_empty() && self.suite.is_none()
    }

    pub fn validate(&self) -> Result<()> {
        if let Some(program) = &self.variants {
            ensure_inner("variants", program)?;
            let in_name = program.rsplit('/').next().is_some_and(|name| name.contains("@variant@"));
            ensure!(in_name, "`tests.variants` needs @variant@ in its file name, as in \"bin/tool-@variant@\"");
        }
        for (index, smoke) in self.smoke.iter().enumerate() {
            let is_new = self.smoke[..index].iter().all(|earlier| earlier.name != smoke.name);
            ensure!(is_new, "two smoke tests are named `{}`; rename one", smoke.name);
            let checked = smoke.validate().and_then(|()| self.check_placeholders(smoke.texts()));
            checked.with_context(|| format!("smoke test {} (`{}`)", index + 1, smoke.name))?;
        }
        if let Some(suite) = &self.suite {
            suite.validate().and_then(|()| self.check_placeholders(suite.variables.values())).context("tests.suite")?;
        }
        Ok(())
    }

    fn check_placeholders<'a>(&self, texts: impl Iterator<Item = &'a String>) -> Result<()> {
        let mut used = Vec::new();
        for text in texts {
            fill(text, |name| {
                used.push(name);
                String::new()
            });
        }
        for name in used {
            ensure!(PLACEHOLDERS.contains(&name), names::unknown("placeholder", name, PLACEHOLDERS));
            ensure!(name != "variant" || self.variants.is_some(), "@variant@ needs `tests.variants`; add that key");
        }
        Ok(())
    }
}

impl Smoke {
    fn texts(&self) -> impl Iterator<Item = &String> {
        self.run.iter().chain(&self.script).chain(&self.only_if).chain(&self.says).chain(&self.never_says)
    }

    pub fn uses(&self, placeholder: &str) -> bool {
        self.texts().any(|text| text.contains(placeholder))
    }

    fn validate(&self) -> Result<()> {
        ensure!(is_valid_name(&self.name), "it needs a `name` of lower-case letters, digits and `-`");
        ensure!(self.run.is_empty() == self.script.is_some(), "give it either `run` or `script`");
        ensure!(!self.python_only || self.uses("@variant@"), "`python_only` is for a test that uses @variant@");
        ensure!(self.timeout != Some(0), "`timeout` must be at least 1 second");
        self.only_if.iter().try_for_each(|path| ensure_inner("only_if", path))?;
        self.files.keys().try_for_each(|path| ensure_inner("files", path))
    }
}

impl Suite {
    pub fn uses(&self, placeholder: &str) -> bool {
        self.variables.values().any(|text| text.contains(placeholder))
    }

    fn validate(&self) -> Result<()> {
        ensure_inner("dir", &self.dir)?;
        ensure!(is_valid_name(&self.tool), "`tool` must be DejaGnu's name for the tool, such as \"gdb\"");
        ensure!(!self.uses("@family@"), "@family@ is for smoke tests only");
        ensure!(self.timeout != Some(0), "`timeout` must be at least 1 second");
        Ok(())
    }
}

fn ensure_inner(key: &str, path: &str) -> Result<()> {
    let is_inner = !path.is_empty() && files::is_inner_path(Path::new(path));
    ensure!(is_inner, "`{key}` must hold a relative path without `..`, and has `{path}`");
    Ok(())
}
