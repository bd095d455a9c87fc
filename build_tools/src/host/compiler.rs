//! The C and C++ compilers: finding them, telling one from another, and linking small programs with them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::probes::{Probes, Watched};
use super::{PROBE_TIME, environment, probes};
use crate::base::process::Cmd;
use crate::base::process::trace::Tracer;
use crate::base::{depfile, elf, files, process};

/// Programs that people put in front of the compiler in `CC`.
pub(crate) const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Compiler {
    pub program: PathBuf,
    /// Arguments that came with it, as in `CC="gcc -m64"`.
    pub args: Vec<String>,
    pub launcher: Vec<String>,
    /// Its version and a digest of its parts; the same wherever it is installed.
    pub identity: String,
    pub is_msvc: bool,
    /// What it needs to start, as MSVC does outside a developer prompt.
    pub variables: Variables,
}

type Variables = Vec<(String, String)>;

/// A small program that compiled and linked.
pub struct Linked {
    pub program: PathBuf,
    pub needed: Vec<String>,
    /// Every header and library that went into it.
    pub inputs: Vec<PathBuf>,
}

pub fn host_triple() -> String {
    format!("{}-{}", std::env::consts::ARCH, if cfg!(windows) { "pc-windows-msvc" } else { "unknown-linux-gnu" })
}

impl Compiler {
    /// The compiler of `chosen`, else of `CC` or `CXX`, else the platform's. Only the last may be absent.
    pub fn find(cxx: bool, chosen: Option<&str>, probes: &Probes) -> Result<Option<Compiler>> {
        let variable = if cxx { "CXX" } else { "CC" };
        let text = chosen.map(str::to_owned).or_else(|| std::env::var(variable).ok()).unwrap_or_default();
        let mut words =
            if Path::new(&text).is_file() { vec![text.clone()] } else { process::shell_words(&text, variable)? };
        let is_launcher = |word: &String| LAUNCHERS.iter().any(|name| Path::new(word).ends_with(name));
        let launcher = words.drain(..usize::from(words.len() > 1 && is_launcher(&words[0]))).collect();
        let flag = variable.to_lowercase();
        let (program, variables) = match words.first() {
            Some(name) => match which::which(name) {
                Ok(program) => (program, Vec::new()),
                Err(_) => bail!("the compiler `{name}` is not found; correct {variable} or --{flag}"),
            },
            None => match platform_compiler(cxx, probes)? {
                Some(found) => found,
                None => return Ok(None),
            },
        };
        let args = words.into_iter().skip(1).collect();
        let is_msvc = program.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("cl"));
        let mut compiler = Compiler { program, args, launcher, identity: String::new(), is_msvc, variables };
        let identify = |it: &Compiler| {
            let question = ("compiler", cxx, &it.program, &it.args, &it.variables, environment::steering());
            probes.ask_tracing(&question, |watched, tracer| it.identify(cxx, watched, tracer))
        };
        let mut identity = identify(&compiler);
        // One from a cluster's module may start only with this, which builds otherwise do not get.
        if let (Err(_), Ok(path)) = (&identity, std::env::var("LD_LIBRARY_PATH")) {
            compiler.variables.push(("LD_LIBRARY_PATH".to_owned(), path));
            identity = identify(&compiler);
        }
        compiler.identity = identity?;
        Ok(Some(compiler))
    }

    pub(super) fn command<'a>(&self) -> Cmd<'a> {
        let command = environment::clean(Cmd::new(&self.program)).with(|it| it.envs(self.variables.clone()));
        command.args(&self.args).timeout(PROBE_TIME)
    }

    fn identify(&self, cxx: bool, watched: &mut Watched, tracer: &dyn Tracer) -> Result<String> {
        watched.push(self.program.clone());
        let mut version = String::from("MSVC");
        if !self.is_msvc {
            let said = self.command().trace(tracer).arg("--version").read().context("the compiler does not work")?;
            // The driver can start where its other parts cannot.
            let trial = self.command().args(["-E", "-x", if cxx { "c++" } else { "c" }, "/dev/null"]).output()?;
            ensure!(
                !trial.stderr.contains("loading shared libraries"),
                "the compiler does not work: {}",
                trial.stderr.trim()
            );
            version = said.lines().next().unwrap_or_default().to_owned();
            for part in [if cxx { "cc1plus" } else { "cc1" }, "as", "ld"] {
                let name = self.command().arg(format!("-print-prog-name={part}")).read().unwrap_or_default();
                watched.extend(which::which(name));
            }
            watched.extend(["libc.so.6", "libstdc++.so"].into_iter().filter_map(|name| self.library(name)));
        }
        let words = [vec![version], self.args.clone(), vec![probes::content_of(watched.iter())?.short()]];
        Ok(words.concat().join(" "))
    }

    /// Where the compiler finds the library file `name` with no help.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.command().arg(format!("-print-file-name={name}")).read().ok()?);
        path.is_absolute().then(|| path.canonicalize().ok()).flatten()
    }

    /// Builds the C program `code` in `dir`. The inner error is the compiler's first complaint.
    pub fn link(&self, dir: &Path, code: &str, args: &[impl AsRef<OsStr>]) -> Result<Result<Linked, String>> {
        self.link_by(self.command(), dir, code, args)
    }

    pub(super) fn link_by(
        &self,
        command: Cmd,
        dir: &Path,
        code: &str,
        args: &[impl AsRef<OsStr>],
    ) -> Result<Result<Linked, String>> {
        files::write(&dir.join("probe.c"), code)?;
        if self.is_msvc {
            return self.link_with_msvc(dir, args);
        }
        let fixed = ["probe.c", "-o", "probe", "-MD", "-MF", "probe.d", "-Wl,--no-as-needed", "-Wl,--trace"];
        let output = command.dir(dir).args(fixed).args(args).timeout(Duration::from_secs(120)).output()?;
        if !output.status.success() {
            let mut lines = output.stderr.lines();
            let complaint = lines.clone().find(|line| line.contains("error") && !line.starts_with("collect2"));
            return Ok(Err(complaint.or(lines.next()).unwrap_or("the compiler failed").trim().to_owned()));
        }
        let headers = depfile::prerequisites(&String::from_utf8_lossy(&files::read(&dir.join("probe.d"))?));
        let mut inputs: Vec<PathBuf> =
            headers.iter().map(String::as_str).chain(output.stdout.lines()).map(PathBuf::from).collect();
        inputs.retain(|path| path.is_absolute() && path.is_file() && !path.starts_with(dir));
        let program = dir.join("probe").with_extension(std::env::consts::EXE_EXTENSION);
        let needed = elf::read(&program)?.unwrap_or_default().needed;
        Ok(Ok(Linked { program, needed, inputs }))
    }

    /// MSVC says in the user's language which files it read, so they are not known.
    fn link_with_msvc(&self, dir: &Path, args: &[impl AsRef<OsStr>]) -> Result<Result<Linked, String>> {
        let args = args.iter().map(|arg| arg.as_ref().to_string_lossy());
        let args = args.map(|arg| arg.strip_prefix("-l").map_or(arg.to_string(), |name| format!("{name}.lib")));
        let output = self.command().dir(dir).args(["/nologo", "probe.c"]).args(args).output()?;
        Ok(match output.status.success() {
            true => Ok(Linked { program: dir.join("probe.exe"), needed: Vec::new(), inputs: Vec::new() }),
            false => Err(output.stdout.lines().last().unwrap_or("the compiler failed").to_owned()),
        })
    }
}

fn platform_compiler(cxx: bool, probes: &Probes) -> Result<Option<(PathBuf, Variables)>> {
    let usual: Option<(PathBuf, Variables)> =
        probes.ask(&("compiler and variables", cxx, host_triple()), |watched| {
            let scratch = tempfile::tempdir()?;
            let mut search = cc::Build::new();
            search.cpp(cxx).target(&host_triple()).host(&host_triple()).opt_level(0).debug(false);
            search.out_dir(scratch.path()).cargo_metadata(false).cargo_warnings(false).emit_rerun_if_env_changed(false);
            let Ok(tool) = search.try_get_compiler() else { return Ok(None) };
            watched.extend(which::which(tool.path()));
            let variables = tool.get_envs().filter(|_| tool.is_like_msvc());
            let variables = variables.map(|(name, it)| (name.display().to_string(), it.display().to_string()));
            Ok(Some((tool.path().to_owned(), variables.collect())))
        })?;
    let others = if cxx { ["g++", "clang++"] } else { ["gcc", "clang"] };
    let mut candidates = usual.into_iter().chain(others.map(|name| (PathBuf::from(name), Vec::new())));
    Ok(candidates.find_map(|(name, variables)| Some((which::which(name).ok()?, variables))))
}
