//! The parts that our own program plays inside a build: CMake's driver, three compiler wrappers, and ninja's front.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::{Context, Result};

use super::Layout;
use super::builders::{cmake, precompile, werror};
use super::python::reuse;
use super::schedule::pool;
use crate::base::{elf, files, os, process};
use crate::host::sealed::{Isolation, Toolchain};

pub const OURSELVES: &str = "rockwright-itself";
const OWN_FOLDER: &str = "/sealed/self";
/// Comes before our name where a loader starts us, and so keeps that name from us.
const NAMED: &str = "__as";

/// The folder, first on a build's PATH, in which our program has its other names.
pub fn dir(layout: &Layout) -> PathBuf {
    layout.shared("bin")
}

pub fn install(layout: &Layout, program: &Path, sealed: Option<&Toolchain>) -> Result<()> {
    let dir = dir(layout);
    files::reset_dir(&dir)?;
    let has_ninja = sealed.map_or_else(|| which::which("ninja").is_ok(), |it| it.tools.has_program("ninja"));
    let wrappers = [reuse::PROGRAM, werror::PROGRAM, precompile::PROGRAM];
    let mut names = has_ninja.then_some("ninja").into_iter().chain(wrappers).filter(|_| cfg!(unix));
    if !sealed.is_some_and(|it| matches!(it.isolation, Isolation::Namespaces(_))) {
        let linked = names.try_for_each(|name| os::symlink(program, &dir.join(name)));
        return linked.with_context(|| format!("cannot make a symlink in {}", dir.display()));
    }
    let loader = elf::interpreter(program).map(|_| format!("{OWN_FOLDER}/loader --library-path {OWN_FOLDER} "));
    for name in names.chain([OURSELVES]) {
        let start = format!("{}{OWN_FOLDER}/{OURSELVES} {NAMED} {name}", loader.as_deref().unwrap_or_default());
        files::write(&dir.join(name), format!("#!/bin/sh\nexec {start} \"$@\"\n"))?;
        os::set_executable(&dir.join(name), true)?;
    }
    Ok(())
}

/// The files that our program needs in a sealed root, whose C library is too old for it, each with its place there.
pub fn own_files(program: &Path) -> Vec<(PathBuf, PathBuf)> {
    static LIBRARIES: LazyLock<BTreeSet<(PathBuf, String)>> = LazyLock::new(|| {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let mapped = BTreeSet::from_iter(maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..]))));
        mapped.into_iter().filter_map(|path| Some((path.to_owned(), elf::read(path).ok()??.soname?))).collect()
    });
    let loader = elf::interpreter(program).map(|path| (path, "loader".to_owned()));
    let all = LIBRARIES.iter().cloned().chain(loader).chain([(program.to_owned(), OURSELVES.to_owned())]);
    all.map(|(path, name)| (path, Path::new(OWN_FOLDER).join(name))).collect()
}

/// Plays the part that the command line asks for, if any. A program that builds calls this first in `main`.
pub fn play_part() -> Option<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let (name, args) = words[if words.get(1).is_some_and(|it| it == NAMED) { 2 } else { 0 }..].split_first()?;
    let played = match Path::new(name).file_name()?.to_str()? {
        reuse::PROGRAM => reuse::compile(args),
        werror::PROGRAM => werror::compile(args),
        precompile::PROGRAM => precompile::compile(args),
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
    let real = which::which_all("ninja")?.find(|path| !path.with_file_name(reuse::PROGRAM).exists());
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
