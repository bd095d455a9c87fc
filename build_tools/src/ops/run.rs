//! `run`: a program of `dist`, with the variables that lead to the rest of the tree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, ensure};

use super::{Layout, Project, Report};
use crate::base::names;
use crate::base::process::{self, Cmd};
use crate::engine::shown;
use crate::outputs::editors;

const LOADERS: &str = "LD_LIBRARY_PATH";
/// The variables that get folders of the tree in front.
const SEARCH_PATHS: [(&str, &[&str]); 4] = [
    ("PATH", &["bin"]),
    (LOADERS, &["lib"]),
    ("PKG_CONFIG_PATH", &["lib/pkgconfig", "share/pkgconfig"]),
    ("CMAKE_PREFIX_PATH", &["."]),
];

#[derive(Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// A GDB to start it in, with arguments of its own.
    pub debugger: Option<String>,
}

pub fn run(project: &Project, layout: &Layout, options: &RunOptions, report: &dyn Report) -> Result<ExitStatus> {
    let dist = layout.dist(project);
    ensure!(dist.is_dir(), "nothing is built in {}; run `build` first", shown(&dist));
    let (program, args) = options.command.split_first().context("name a program to run")?;
    let program = find(&dist, Path::new(program), report)?;
    let mut variables = Vec::new();
    for (name, folders) in SEARCH_PATHS {
        let own = folders.iter().map(|folder| dist.join(folder).components().collect::<PathBuf>());
        let others = std::env::var_os(name).filter(|value| !value.is_empty());
        let all = std::env::join_paths(own.chain(others.iter().flat_map(std::env::split_paths)));
        variables.push((name, all.with_context(|| format!("{name} cannot hold {}", dist.display()))?));
    }
    let command = match &options.debugger {
        None => Cmd::new(program),
        Some(debugger) => {
            let words = process::shell_words(debugger, "--debugger")?;
            let (debugger, own_args) = words.split_first().context("--debugger names no program")?;
            // The debugger keeps its own libraries.
            let libraries = variables.extract_if(.., |(name, _)| *name == LOADERS).map(|(_, value)| value);
            let setting = format!("set environment {LOADERS}={}", OsString::from_iter(libraries).display());
            let command = Cmd::new(find(&dist, Path::new(debugger), &super::Silent)?);
            let command = command.arg("-x").arg(editors::gdbinit(layout)).args(["-ex", &setting]);
            command.args(own_args).arg("--args").arg(program)
        }
    };
    command.args(args).with(|command| command.envs(variables)).interact()
}

/// In the tree, or else as a shell would find it.
fn find(dist: &Path, name: &Path, report: &dyn Report) -> Result<PathBuf> {
    let is_bare = name.components().count() == 1;
    if let Some(own) = which::which_in(name, Some(dist.join("bin")), dist).ok().filter(|_| !name.starts_with(".")) {
        return Ok(own);
    }
    let programs = std::fs::read_dir(dist.join("bin")).into_iter().flatten().flatten();
    let programs = programs.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let found =
        which::which(name).map_err(|_| names::usage(names::unknown("program", &name.to_string_lossy(), programs)))?;
    is_bare.then(|| report.note(&format!("the tree has no {}, so {} runs", name.display(), found.display())));
    Ok(found)
}
