//! Whether a Python can be embedded, decided by linking and running a program against its shared libpython.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::compiler::Compiler;
use super::probes::{Probes, Watched};
use super::{PROBE_TIME, environment, probes};
use crate::base::process::Cmd;
use crate::base::{elf, files, names, os, process};

const DESCRIBE: &str = r#"
import json, sys, sysconfig
var = lambda name: str(sysconfig.get_config_var(name) or "")
print(json.dumps(dict(
    version="%d.%d%s" % (*sys.version_info[:2], getattr(sys, "abiflags", "")), hexversion=sys.hexversion,
    prefix=sys.base_exec_prefix, includes=[sysconfig.get_path("include"), sysconfig.get_path("platinclude")],
    libdir=var("LIBDIR"), multiarch=var("MULTIARCH"), libpl=var("LIBPL"))))
"#;

/// Starts Python the way GDB does, and prints the versions of its headers and its library.
const EMBED: &str = r#"
#include <Python.h>
int main(int count, char **args) {
  PyConfig config;
  PyConfig_InitPythonConfig(&config);
  PyConfig_SetBytesString(&config, &config.program_name, args[count - 1]);
  if (PyStatus_Exception(Py_InitializeFromConfig(&config))) return 1;
  printf("%ld %ld\n", (long) PY_VERSION_HEX, PyLong_AsLong(PySys_GetObject("hexversion")));
  return PyRun_SimpleString("import os, struct");
}
"#;

#[derive(Clone, Serialize, Deserialize)]
pub struct Python {
    /// `py3.12`.
    pub variant: String,
    /// Of the installation; a virtual environment gives its base's.
    pub prefix: PathBuf,
    pub includes: Vec<PathBuf>,
    pub libpython: PathBuf,
    pub soname: String,
    /// The loader finds this very libpython with no RUNPATH.
    pub is_system: bool,
    pub identity: String,
}

pub struct Verdict {
    pub executable: PathBuf,
    /// The error says why it cannot be embedded.
    pub python: Result<Python, String>,
}

#[derive(Deserialize)]
struct Description {
    version: String,
    hexversion: u64,
    prefix: PathBuf,
    includes: Vec<PathBuf>,
    libdir: PathBuf,
    multiarch: String,
    libpl: PathBuf,
}

/// `typed` is a path, or a name on the PATH.
pub fn examine(typed: &Path, compiler: &Compiler, probes: &Probes) -> Result<Verdict> {
    let is_name = typed.components().count() == 1;
    let found = if is_name { which::which(typed) } else { which::which(files::user_path(typed)?) };
    let Ok(executable) = found else {
        return Ok(Verdict { executable: typed.to_owned(), python: Err("no such program".to_owned()) });
    };
    // A script, such as pyenv's shim, may pick another interpreter each time.
    let mut start = [0; 2];
    let is_script =
        std::fs::File::open(&executable).and_then(|mut it| it.read_exact(&mut start)).is_ok() && start == *b"#!";
    let describe = || environment::clean(Cmd::new(&executable)).args(["-c", DESCRIBE]).timeout(PROBE_TIME).read();
    let said = is_script.then(describe).map(|said| said.unwrap_or_default());
    let python = probes.ask(&("python", &executable, &said, &compiler.identity), |watched| {
        let python = describe().ok().and_then(|said| serde_json::from_str(said.lines().last()?).ok());
        let python = python.ok_or("it does not run as a Python 3".to_owned());
        let python = python.and_then(|it| embed(&it, compiler, watched).map_err(|error| format!("{error:#}")));
        process::check_interrupt()?;
        match python {
            Ok(_) => watched.push(executable.clone()),
            Err(_) => watched.clear(),
        }
        Ok(python)
    })?;
    Ok(Verdict { executable, python })
}

fn embed(python: &Description, compiler: &Compiler, watched: &mut Watched) -> Result<Python> {
    let lib = python.prefix.join("lib");
    let dirs =
        [python.libdir.clone(), lib.join(&python.multiarch), lib, python.prefix.join("lib64"), python.libpl.clone()];
    let file_names = [format!("libpython{}.so", python.version), format!("libpython{}.so.1.0", python.version)];
    let mut candidates = dirs.iter().flat_map(|dir| file_names.iter().map(|name| dir.join(name)));
    let Some(libpython) = candidates.find_map(|path| path.is_absolute().then(|| path.canonicalize().ok())?) else {
        bail!("it has no shared {} in {}", file_names[0], python.libdir.display());
    };
    let mut includes = python.includes.clone();
    includes.retain(|dir| dir.is_dir());
    includes.dedup();
    let has_headers = includes.iter().any(|dir| dir.join("Python.h").exists());
    ensure!(has_headers, "its headers are not installed (no Python.h)");

    let soname = elf::read(&libpython)?.and_then(|it| it.soname).unwrap_or_else(|| file_names[0].clone());
    let scratch = tempfile::tempdir()?;
    os::symlink(&libpython, &scratch.path().join(&soname))?;
    let mut args: Vec<String> = includes.iter().map(|dir| format!("-I{}", dir.display())).collect();
    args.extend(["-L.".to_owned(), format!("-l:{soname}"), "-Wl,-rpath,$ORIGIN".to_owned()]);
    let linked = match compiler.link(scratch.path(), EMBED, &args)? {
        Ok(linked) => linked,
        Err(complaint) => bail!("a program does not link against {}: {complaint}", libpython.display()),
    };
    let probe = environment::clean(Cmd::new(&linked.program)).arg(python.prefix.join("bin/python"));
    let ran = probe.timeout(PROBE_TIME).output()?;
    let last_words = ran.stderr.lines().last().unwrap_or_default();
    ensure!(ran.status.success(), "{} does not start: {last_words}", libpython.display());
    let is_same = ran.stdout.trim() == format!("{0} {0}", python.hexversion);
    ensure!(is_same, "{} or its headers belong to another Python release", libpython.display());

    watched.extend(linked.inputs);
    watched.push(libpython.clone());
    let identity = format!("{} {}", libpython.display(), probes::content_of(watched.iter())?.short());
    let in_usr = libpython.starts_with("/usr") && !libpython.starts_with("/usr/local");
    let is_system = in_usr && compiler.library(&soname).as_ref() == Some(&libpython);
    let variant = format!("py{}", python.version);
    Ok(Python { variant, prefix: python.prefix.clone(), includes, libpython, soname, is_system, identity })
}

/// One Python per variant. Every verdict must be good, and two of one version must be the same installation.
pub fn require_all(verdicts: Vec<Verdict>) -> Result<Vec<Python>> {
    let mut pythons: Vec<Python> = Vec::new();
    let mut faults = Vec::new();
    for Verdict { executable, python } in verdicts {
        match python.map(|python| (pythons.iter().find(|earlier| earlier.variant == python.variant), python)) {
            Err(reason) => faults.push(format!("{}: {reason}", executable.display())),
            Ok((None, python)) => pythons.push(python),
            Ok((Some(earlier), python)) if earlier.libpython == python.libpython => {}
            Ok((Some(earlier), python)) => faults.push(format!(
                "{}: the variant {} is already taken by {}",
                executable.display(),
                python.variant,
                earlier.libpython.display()
            )),
        }
    }
    ensure!(
        faults.is_empty(),
        "cannot embed every Python that was named:{}\n  name one Python per version, with headers and a shared \
         libpython (built with --enable-shared), or use --no-python",
        names::bullet_list(faults)
    );
    pythons.sort_by(|a, b| a.variant.cmp(&b.variant));
    Ok(pythons)
}
