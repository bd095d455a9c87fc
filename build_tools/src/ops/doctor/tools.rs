//! Checks of compilers, tools, libraries, data files and Pythons.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Checks, Finding, Level, Question};
use crate::base::process::{self, Cmd, Pending};
use crate::host::compiler::Compiler;
use crate::host::installer::Installation;
use crate::host::probes::Probes;
use crate::host::requirements::Catalogue;
use crate::host::{self, environment, python};

/// What is looked at outside a project.
const USUAL: [&str; 6] = ["cc", "c++", "cmake", "make", "pkg-config", "git"];

/// Something that may be missing, and how much that matters.
struct Need {
    name: String,
    level: Level,
    purpose: String,
}

fn needs(question: &Question) -> Vec<Need> {
    let need = |name: &str, level, purpose: &str| Need { name: name.to_owned(), level, purpose: purpose.to_owned() };
    let Some(intent) = &question.intent else {
        return USUAL.iter().map(|name| need(name, Level::Note, "building")).collect();
    };
    let mut needs: Vec<Need> = host::needs(&intent.plan, &question.request)
        .into_iter()
        .map(|(name, users)| need(name, Level::Problem, &Vec::from_iter(users).join(", ")))
        .collect();
    let mut recipes = intent.plan.components.keys().filter_map(|name| intent.project.recipes.get(name));
    if recipes.any(|recipe| recipe.tests.suite.is_some()) {
        needs.push(need("runtest", Level::Note, "`test --suite`"));
    }
    needs
}

fn is_compiler(need: &Need) -> bool {
    need.name == "cc" || need.name == "c++"
}

pub(super) fn start_compilers(checks: &mut Checks) {
    for need in needs(&checks.question).into_iter().filter(is_compiler) {
        checks.start("compiler", &need.name.clone(), move |question| compiler(question, &need));
    }
}

pub(super) fn start_git(checks: &mut Checks) {
    for need in needs(&checks.question).into_iter().filter(|need| need.name == "git") {
        checks.start("tool", "git", move |question| tool(question, &need));
    }
}

pub(super) fn start_the_rest(checks: &mut Checks) {
    let has_compiler = checks.is_ok("cc");
    let question = checks.question.clone();
    for need in needs(&question).into_iter().filter(|need| !is_compiler(need)) {
        let requirement =
            Catalogue::load(question.root()).map(|catalogue| catalogue.get(&need.name)).unwrap_or_default();
        if requirement.is_data() {
            checks.start("file", &need.name.clone(), move |question| match requirement.data_file() {
                Some(path) => Ok(Finding::ok(path.display().to_string())),
                None => missing(question, &need),
            });
        } else if requirement.library.is_some() {
            checks.start("library", &need.name.clone(), move |question| library(question, &need, has_compiler));
        } else {
            checks.start("tool", &need.name.clone(), move |question| tool(question, &need));
        }
    }
    let embeds = question.intent.as_ref().is_none_or(|it| host::builds(&it.plan).any(|build| build.python.is_some()));
    if !embeds || question.request.no_python {
        return;
    }
    let named = question.request.pythons.iter().map(|path| (path.clone(), Level::Problem));
    let mut pythons: Vec<(PathBuf, Level)> = named.collect();
    if pythons.is_empty() {
        match Pending::start(|| Ok(pythons_on_path())).finish("the search of the PATH", question.timeout) {
            Ok(found) => pythons.extend(found.into_iter().map(|path| (path, Level::Note))),
            Err(error) => return checks.start("python", "python3", |_| Err(error)),
        }
        // A build takes the first.
        pythons.iter_mut().take(1).filter(|_| question.intent.is_some()).for_each(|first| first.1 = Level::Warning);
    }
    for (path, level) in pythons {
        checks.start("python", &path.display().to_string(), move |it| embedding(it, &path, level, has_compiler));
    }
}

fn how_to_install(question: &Question, name: &str) -> Result<String> {
    let installation = Installation::of(&[Catalogue::load(question.root())?.get(name)]);
    Ok(installation.map_or(format!("install {name} with this system's package manager"), |it| it.line()))
}

fn missing(question: &Question, need: &Need) -> Result<Finding> {
    let message = format!("not found; needed for {}", need.purpose);
    Ok(Finding::new(need.level, message, how_to_install(question, &need.name)?))
}

fn find_compiler(question: &Question, cxx: bool) -> Result<Option<Compiler>> {
    let chosen = if cxx { &question.request.cxx } else { &question.request.cc };
    Compiler::find(cxx, chosen.as_deref(), &Probes::open()?)
}

fn compiler(question: &Question, need: &Need) -> Result<Finding> {
    let Some(compiler) = find_compiler(question, need.name == "c++")? else { return missing(question, need) };
    let version = compiler.identity.rsplit_once(' ').map_or(compiler.identity.as_str(), |(version, _digest)| version);
    let text = format!("{version} ({})", compiler.program.display());
    if compiler.is_msvc {
        return Ok(Finding::ok(text));
    }
    let program = "#ifdef __cplusplus\n#include <new>\n#endif\n#include <stdio.h>\nint main(void) { return 0; }\n";
    let scratch = tempfile::tempdir()?;
    Ok(match compiler.link(scratch.path(), program, &[] as &[&str])? {
        Ok(_) => Finding::ok(text),
        Err(complaint) => {
            let remedy = format!("name another with --cc and --cxx, or: {}", how_to_install(question, &need.name)?);
            Finding::new(need.level, format!("{text} cannot link a program: {complaint}"), remedy)
        }
    })
}

fn tool(question: &Question, need: &Need) -> Result<Finding> {
    let name = Catalogue::load(question.root())?.get(&need.name).tool.unwrap_or(need.name.clone());
    let Ok(path) = which::which(name) else { return missing(question, need) };
    let output = environment::clean(Cmd::new(&path)).arg("--version").timeout(question.timeout).output()?;
    // A program need not know `--version`, but these statuses mean that it did not even start.
    if matches!(output.status.code(), None | Some(126 | 127)) {
        let (status, said) = (process::describe(output.status), output.stderr.lines().next().unwrap_or_default());
        let message = format!("{} does not run ({status}): {said}", path.display());
        return Ok(Finding::new(need.level, message, how_to_install(question, &need.name)?));
    }
    let mut lines = output.stdout.lines().chain(output.stderr.lines()).filter(|_| output.status.success());
    let version = lines.find(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or("of unknown version");
    let version: String = version.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(80).collect();
    Ok(Finding::ok(format!("{version} ({})", path.display())))
}

fn library(question: &Question, need: &Need, has_compiler: bool) -> Result<Finding> {
    let compiler = if has_compiler { find_compiler(question, false)? } else { None };
    let Some(found) = Catalogue::load(question.root())?.find(&need.name, compiler.as_ref(), &Probes::open()?)? else {
        return missing(question, need);
    };
    Ok(match (compiler, found.sonames.first()) {
        (None, _) => Finding::new(Level::Note, "its header is there, but nothing can be linked", "mend `cc` first"),
        (_, Some(soname)) if found.sonames.len() > 1 => Finding::ok(format!("links ({soname})")),
        _ => Finding::ok("links"),
    })
}

/// `python3`, whether or not it exists, then every other `python3` and `python3.X` on the PATH.
fn pythons_on_path() -> Vec<PathBuf> {
    let is_python = |path: &PathBuf| {
        let rest = path.file_name().and_then(|name| name.to_str()?.strip_prefix("python3"));
        rest.is_some_and(|rest| rest.trim_end_matches('t').bytes().all(|it| it == b'.' || it.is_ascii_digit()))
    };
    let mut found = vec![which::which("python3").unwrap_or(PathBuf::from("python3"))];
    for dir in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        let entries = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut here: Vec<PathBuf> = entries.filter(|path| is_python(path) && path.is_file()).collect();
        here.sort();
        found.extend(here);
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.canonicalize().unwrap_or(path.clone())));
    found
}

fn embedding(question: &Question, path: &Path, level: Level, has_compiler: bool) -> Result<Finding> {
    let Some(compiler) = (if has_compiler { find_compiler(question, false)? } else { None }) else {
        return Ok(Finding::new(Level::Note, "not examined, since that takes a C compiler", "mend `cc` first"));
    };
    let verdict = python::examine(path, &compiler, &Probes::open()?)?;
    let reason = match verdict.python {
        Ok(python) => return Ok(Finding::ok(format!("gives {}, with {}", python.variant, python.libpython.display()))),
        Err(reason) => reason,
    };
    // A version manager's shim says why it starts nothing.
    let tried = environment::clean(Cmd::new(&verdict.executable)).arg("--version").timeout(question.timeout).output();
    let failure = tried.ok().filter(|output| !output.status.success());
    let reason = reason + &failure.and_then(|it| Some(format!(" ({})", it.stderr.lines().next()?))).unwrap_or_default();
    let is_elsewhere = verdict.executable.canonicalize().is_ok_and(|real| !real.starts_with("/usr/bin"));
    let remedy = match is_elsewhere || level == Level::Problem {
        true => "name with --python one that has headers and a shared libpython (--enable-shared)".to_owned(),
        false => how_to_install(question, "python-headers")?,
    };
    Ok(Finding::new(level, format!("cannot be embedded: {reason}"), remedy))
}
