//! The parts that our own program plays inside a build: CMake's driver, two compiler wrappers, and ninja's front.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::Layout;
use super::builders::{cmake, werror};
use super::python::reuse;
use super::schedule::pool;
use crate::base::{files, os, process};

/// The folder, first on a build's PATH, in which our program has its other names.
pub fn dir(layout: &Layout) -> PathBuf {
    layout.shared("bin")
}

pub fn install(layout: &Layout, program: &Path) -> Result<()> {
    let dir = dir(layout);
    files::reset_dir(&dir)?;
    let ninja = which::which("ninja").is_ok().then_some("ninja");
    for name in ninja.into_iter().chain([reuse::PROGRAM, werror::PROGRAM]).filter(|_| cfg!(unix)) {
        os::symlink(program, &dir.join(name)).with_context(|| format!("cannot make a symlink in {}", dir.display()))?;
    }
    Ok(())
}

/// Plays the part that the command line asks for, if any. A program that builds calls this first in `main`.
pub fn play_part() -> Option<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let (name, args) = words.split_first()?;
    let played = match Path::new(name).file_name()?.to_str()? {
        reuse::PROGRAM => reuse::compile(args),
        werror::PROGRAM => werror::compile(args),
        "ninja" => ninja(args),
        _ if args.first()? == cmake::CHILD => cmake::run_child(&args[1..]),
        _ => return None,
    };
    Some(played.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    }))
}

/// Most ninjas know no jobserver, so we take the free slots on their behalf.
fn ninja(args: &[OsString]) -> Result<ExitCode> {
    let ours = std::env::current_exe()?;
    let real = which::which_all("ninja")?.find(|path| path.canonicalize().is_ok_and(|real| real != ours));
    let client = pool::inherited().ok().flatten();
    let tokens: Vec<_> = std::iter::from_fn(|| client.as_ref()?.try_acquire().ok()?).collect();
    let mut command = vec![real.context("ninja is not installed")?.into(), format!("-j{}", tokens.len() + 1).into()];
    let mut rest = args.iter();
    while let Some(arg) = rest.next() {
        match arg.to_str().and_then(|arg| arg.strip_prefix("-j")) {
            Some("") => drop(rest.next()),
            Some(_) => {}
            None => command.push(arg.clone()),
        }
    }
    process::run_in_place(&command)
}
