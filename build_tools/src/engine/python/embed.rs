//! How a variant is given its Python: a `python-config` script, and a folder that holds nothing but libpython.
//!
//! With the interpreter's own library folder on the link line or the RUNPATH, its ncurses or libiberty would shadow ours.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::base::process::shell_line;
use crate::base::{files, os};
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::unit::Unit;
use crate::host::python::Python;

pub fn dir(unit: &Unit) -> PathBuf {
    unit.dir.join("python")
}

pub fn config_script(unit: &Unit) -> PathBuf {
    dir(unit).join("python-config")
}

/// Where the link to libpython lies in the installed tree.
pub fn installed_dir(unit: &Unit, python: &Python) -> String {
    format!("lib/{}/{}", unit.job.component, python.variant)
}

pub fn prepare(env: &BuildEnv) -> Result<()> {
    let (unit, dir) = (env.unit, dir(env.unit));
    let Some(python) = unit.python else { return Ok(()) };
    files::reset_dir(&dir)?;
    os::symlink(&env.spelled(&python.libpython), &dir.join(&python.soname))?;
    let name = format!("python{}", python.variant.trim_start_matches("py"));
    if python.soname != format!("lib{name}.so") {
        os::symlink(Path::new(&python.soname), &dir.join(format!("lib{name}.so")))?;
    }
    // The links also keep spaces in the interpreter's path away from make.
    let mut includes = Vec::new();
    for (index, include) in python.includes.iter().enumerate() {
        let link = dir.join(format!("include{index}"));
        os::symlink(&env.spelled(include), &link)?;
        includes.push(format!("-I{}", text(&env.spelled(&link))));
    }
    let prefix = text(&python.prefix);
    ensure!(!prefix.contains(['"', '\\', '\n']), "{prefix} cannot be compiled into a program; move this Python");
    let answers = [
        ("--includes", includes.join(" ")),
        ("--ldflags", format!("-L{} -l{name}", text(&env.spelled(&dir)))),
        ("--exec-prefix", prefix),
    ];
    let cases: String =
        answers.iter().map(|(option, answer)| format!("    {option}) echo {} ;;\n", shell_line([answer]))).collect();
    files::write(&config_script(unit), format!("#!/bin/sh\nfor option; do\n  case $option in\n{cases}  esac\ndone\n"))?;
    Ok(os::set_executable(&config_script(unit), true)?)
}

/// Tells a launcher that it may choose the libpython.
pub fn mark_as_unbound(python: &Python, dir: &Path) -> Result<()> {
    files::write(&dir.join("any-libpython"), format!("This variant works with any {}.\n", python.soname))
}

pub fn link_library(python: &Python, dir: &Path) -> Result<()> {
    files::create_dir(dir)?;
    Ok(os::symlink(&python.libpython, &dir.join(&python.soname))?)
}
