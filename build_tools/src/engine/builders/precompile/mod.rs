//! Parses once the header that a project forces into all its files with `-include`, which is a third of GDB's build.
//!
//! A precompiled header lasts for one compilation from an empty folder, and is used only while its files are as they were.

mod meaning;
mod state;

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use self::state::Headers;
use super::staleness;
use crate::base::hash::Digest;
use crate::base::report::Silent;
use crate::base::{depfile, files, process};
use crate::engine::unit::{Job, Unit};
use crate::engine::{build_env, helpers};

/// The name under which our program is the compiler's launcher.
pub const PROGRAM: &str = "rockwright-precompile";
pub const FOLDER_VARIABLE: &str = "ROCKWRIGHT_PRECOMPILED";
const FORMAT: u32 = 1;
/// With these, the output may tell how its headers were read, or is no object, or a further header is forced.
const UNSUITED: &str = "-g -flto --coverage -fprofile -fmodule -save-temps -E -S @ \
                        -include --include -imacros --imacros -Wp,-i -Xpreprocessor";

/// Launchers such as ccache and distcc work on preprocessed text, and would gain nothing.
pub fn launcher(job: &Job, other_launcher: &[String]) -> Option<String> {
    let is_wanted = job.recipe.precompile_include && other_launcher.is_empty() && cfg!(unix);
    is_wanted.then(|| build_env::text(&helpers::dir(job.session.layout).join(PROGRAM)))
}

/// The launcher does nothing unless this exists.
pub fn folder(unit: &Unit) -> PathBuf {
    unit.dir.join("precompiled")
}

pub fn during<T>(unit: &Unit, from_empty: bool, compile: impl FnOnce() -> Result<T>) -> Result<T> {
    files::remove(&folder(unit))?;
    if from_empty && unit.job.recipe.precompile_include {
        files::create_dir(&folder(unit))?;
    }
    let compiled = compile();
    files::remove(&folder(unit)).and(compiled)
}

fn sequel_of(stub: &str) -> String {
    format!("{stub}.sequel")
}

/// A command that compiles one file with a forced header, and writes a depfile.
struct Compilation<'a> {
    /// The compiler and its flags, without what differs from file to file.
    common: Vec<&'a str>,
    /// The position of the header among all words.
    header_at: usize,
    header: &'a str,
    depfile: &'a str,
}

impl<'a> Compilation<'a> {
    fn parse(words: &'a [OsString]) -> Option<Compilation<'a>> {
        let words: Vec<&str> = words.iter().map(|word| word.to_str()).collect::<Option<_>>()?;
        let (mut common, mut sources, mut headers, mut depfile) = (Vec::new(), 0, Vec::new(), None);
        let mut rest = words.iter().copied().enumerate();
        while let Some((_, word)) = rest.next() {
            match word {
                "-include" => headers.push(rest.next()?),
                "-MF" => depfile = Some(rest.next()?.1),
                "-o" | "-MT" | "-MQ" => _ = rest.next()?,
                "-MD" | "-MMD" | "-MP" => {}
                _ if word != "-g0" && UNSUITED.split(' ').any(|start| word.starts_with(start)) => {
                    return None;
                }
                _ if !word.starts_with('-') && staleness::is_compiled(word) => sources += 1,
                _ => common.push(word),
            }
        }
        let [(header_at, header)] = headers[..] else { return None };
        let is_plain = Path::new(header).is_absolute() && !header.contains(['"', '\n']);
        let lists_headers = words.iter().any(|word| ["-MD", "-MMD"].contains(word));
        let is_suited = is_plain && lists_headers && sources == 1 && common.contains(&"-c");
        is_suited.then_some(Compilation { common, header_at, header, depfile: depfile? })
    }

    /// The file to include in the header's place, and what it stands for. The first who asks makes it.
    fn precompiled(&self, folder: &Path) -> Option<(String, Headers)> {
        let variables = state::SEARCH_VARIABLES.iter().chain(&["PATH", "SOURCE_DATE_EPOCH"]).map(std::env::var_os);
        let key = (std::env::current_dir().ok()?, &self.common, self.header, Vec::from_iter(variables));
        let dir = folder.join(Digest::of(serde_json::to_vec(&key).ok()?).short());
        let (stub, list) = (build_env::text(&dir.join(meaning::STUB)), dir.join("headers"));
        let turn = files::lock(&dir.join("lock"), &Silent).ok()?;
        if !list.exists() {
            files::write_packed(&list, FORMAT, &self.precompile(&stub, folder.parent()?)).ok()?;
        }
        drop(turn);
        let headers: Headers = files::read_packed::<Option<_>>(&list, FORMAT).ok()???;
        headers.are_unchanged().then_some((stub, headers))
    }

    /// `None` also for a header that gives warnings, which each file must repeat, and for a compiler that is not GCC.
    fn precompile(&self, stub: &str, unit_dir: &Path) -> Option<Headers> {
        fs::write(stub, format!("#include \"{}\"\n", self.header)).ok()?;
        let compile = |own: &[&str]| {
            let words = [&self.common[..], own, &["-fpch-deps", "-x", "c++-header", stub]].concat();
            let ended = process::capture_in_place(&words).ok()?;
            (ended.status.success() && ended.stderr.is_empty()).then_some(ended.stdout)
        };
        let (start, depfile) = (state::settled_time(), format!("{stub}.d"));
        let preprocess = |dump| Some(String::from_utf8_lossy(&compile(&["-E", dump])?).into_owned());
        fs::write(sequel_of(stub), meaning::sequel(&preprocess("-dD")?, &preprocess("-dM")?)?).ok()?;
        compile(&["-MD", "-MF", &depfile, "-o", &format!("{stub}.gch")])?;
        let read = depfile::prerequisites(&fs::read_to_string(depfile).ok()?).into_iter().filter(|it| it != stub);
        Headers::note(read.collect(), &self.common, unit_dir, start)
    }

    /// `None` if the plain command must run, which then has the last word on errors and warnings.
    fn run(&self, words: &[OsString], folder: &Path) -> Option<()> {
        let (stub, headers) = self.precompiled(folder)?;
        let mut words = words.to_vec();
        words.splice(self.header_at..=self.header_at, [&stub, "-include", &sequel_of(&stub)].map(OsString::from));
        let compiled = process::capture_in_place(&words).ok()?;
        (compiled.status.success() && compiled.stderr.is_empty()).then_some(())?;

        // The compiler has listed only what came after the precompiled headers.
        let listed = fs::read_to_string(self.depfile).ok()?;
        let own = depfile::prerequisites(&listed).into_iter().filter(|name| !name.starts_with(&stub));
        let all = own.chain(headers.read);
        let names = Vec::from_iter(indexmap::IndexSet::<String>::from_iter(all));
        fs::write(self.depfile, depfile::rule(listed.split_once(": ")?.0, &names)).ok()?;
        std::io::stdout().write_all(&compiled.stdout).ok()
    }
}

/// The launcher: `words` are the compiler and its arguments.
pub fn compile(words: &[OsString]) -> Result<ExitCode> {
    let folder = std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from).filter(|folder| folder.is_dir());
    match folder.and_then(|folder| Compilation::parse(words)?.run(words, &folder)) {
        Some(()) => Ok(ExitCode::SUCCESS),
        None => process::run_in_place(words),
    }
}
