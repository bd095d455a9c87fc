//! Keeps a project's `-Werror` from stopping a build with a compiler that is newer than the project.
//!
//! CMake puts a target's options after ours, so no flag can undo them. A launcher can.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use super::unit::Job;
use crate::process;

/// The name under which our program is that launcher.
pub const PROGRAM: &str = "rockwright-no-werror";

/// A user who gives `-Werror` wants it.
pub fn is_dropped(job: &Job) -> bool {
    let mut flags = job.flags.variables.values().flat_map(|value| value.split_whitespace());
    job.recipe.werror == Some(false) && cfg!(unix) && !flags.any(|flag| flag.starts_with("-Werror"))
}

pub fn compile(words: &[OsString]) -> Result<ExitCode> {
    let as_warning = |word: &OsString| match word.to_str() {
        Some("-Werror") => None,
        Some("-pedantic-errors") => Some("-pedantic".into()),
        text => {
            Some(text.and_then(|it| it.strip_prefix("-Werror=")).map_or(word.clone(), |it| format!("-W{it}").into()))
        }
    };
    process::run_in_place(&Vec::from_iter(words.iter().filter_map(as_warning)))
}
