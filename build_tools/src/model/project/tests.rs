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
    /// The program of each Python variant, with `@variant@` in its file name.
    pub variants: Option<String>,
    pub smoke: Vec<Smoke>,
    pub suite: Option<Suite>,
}

/// One command; exactly one of `run` and `script` is set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Smoke {
    pub name: String,
    pub run: Vec<String>,
    pub script: Option<String>,
    /// Written into the folder where it runs.
    pub files: BTreeMap<String, String>,
    pub says: Vec<String>,
    pub never_says: Vec<String>,
    /// `gpu`, `ptrace`, or programs on the PATH.
    pub needs: Vec<String>,
    /// A path in the tree, without which it is skipped.
    pub only_if: Option<String>,
    /// Leaves out `pynone`.
    pub python_only: bool,
    pub timeout: Option<u64>,
}

/// A DejaGnu suite in the tree.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Suite {
    pub dir: String,
    pub tool: String,
    /// The files to run when the user chooses none; without any, all.
    pub default: Vec<String>,
    /// The files that need a GPU.
    pub gpu: Vec<String>,
    pub needs: Vec<String>,
    /// Tcl variables, and then Tcl code, for `site.exp`.
    pub variables: BTreeMap<String, String>,
    pub site: String,
    /// For one file.
    pub timeout: Option<u64>,
    pub expected_failures: Vec<ExpectedFailure>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ExpectedFailure {
    /// `FILE` or `FILE: TEST`, where `*` stands for any text.
    pub test: String,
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
