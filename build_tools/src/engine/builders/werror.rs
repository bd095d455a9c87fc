//! Keeps a project's `-Werror` from stopping a build with a compiler that is newer than the project.
//!
//! CMake puts a target's options after ours, so no flag can undo them. A launcher can.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::base::process;
use crate::engine::unit::Job;
use crate::engine::{build_env, helpers};

/// The name under which our program is that launcher.
pub const PROGRAM: &str = "rockwright-no-werror";

/// The `-Werror=…` flags that the user or the recipe gave, and which therefore stay.
pub const KEPT_VARIABLE: &str = "ROCKWRIGHT_KEPT_WERROR";

fn asked_for<'a>(job: &'a Job) -> impl Iterator<Item = &'a str> {
    job.flags.variables.values().flat_map(|value| value.split_whitespace()).filter(|flag| flag.starts_with("-Werror"))
}

pub fn is_dropped(job: &Job) -> bool {
    job.recipe.werror == Some(false) && cfg!(unix) && asked_for(job).all(|flag| flag != "-Werror")
}

pub fn launcher(job: &Job) -> Option<String> {
    is_dropped(job).then(|| build_env::text(&helpers::dir(job.session.layout).join(PROGRAM)))
}

pub fn kept(job: &Job) -> String {
    Vec::from_iter(asked_for(job)).join(" ")
}

pub fn compile(words: &[OsString]) -> Result<ExitCode> {
    let kept = std::env::var(KEPT_VARIABLE).unwrap_or_default();
    let as_warning = |word: &OsString| match word.to_str() {
        Some("-Werror") => None,
        Some("-pedantic-errors") => Some("-pedantic".into()),
        Some(flag) if flag.starts_with("-Werror=") && !kept.split(' ').any(|it| it == flag) => {
            Some(flag.replacen("error=", "", 1).into())
        }
        _ => Some(word.clone()),
    };
    process::run_in_place(&Vec::from_iter(words.iter().filter_map(as_warning)))
}
