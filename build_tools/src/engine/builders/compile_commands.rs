//! How each file of a source is compiled, for editors: from the build system's own list, or else as it was observed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{staleness, werror};
use crate::base::process::trace::Process;
use crate::base::{files, process, tree};
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::layout;
use crate::engine::unit::Job;

pub const FILE: &str = "compile_commands.json";
const FORMAT: u32 = 1;
const COMPILERS: [&str; 7] = ["cc", "c++", "gcc", "g++", "clang", "clang++", "hipcc"];

/// An entry of clang's compilation database.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CompileCommand {
    pub directory: String,
    pub file: String,
    arguments: Vec<String>,
}

/// As CMake and Meson write one.
#[derive(Deserialize)]
struct Listed {
    directory: String,
    file: String,
    command: String,
}

fn is_compiler(job: &Job, word: &str) -> bool {
    let name =
        word.rsplit('/').next().unwrap_or(word).trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c));
    let host = job.session.host;
    COMPILERS.contains(&name.rsplit('-').next().unwrap_or(name))
        || host.cxx.iter().chain([&host.c]).any(|it| it.program == Path::new(word))
}

/// The flag for the C++ dialect that `compiler` takes when it is given none.
fn default_dialect(compiler: &str) -> Option<String> {
    let macros = crate::base::process::Cmd::new(compiler).args(["-x", "c++", "-dM", "-E", "-"]).read().ok()?;
    let year = macros.lines().find_map(|line| line.strip_prefix("#define __cplusplus 20")?.get(..2))?;
    Some(format!("-std=gnu++{year}"))
}

impl CompileCommand {
    /// An editor would assume the C++ dialect of its own clang. `known` holds each compiler's, once it is asked.
    pub(crate) fn name_dialect(&mut self, known: &mut BTreeMap<String, Option<String>>) {
        let is_named =
            self.arguments.iter().any(|word| word.trim_start_matches('-').starts_with("std=") || word == "-ansi");
        let compiler = self.arguments.first().filter(|it| !is_named && tree::split(it).1.contains("++")).cloned();
        if let Some(flag) = compiler.and_then(|it| known.entry(it).or_insert_with_key(|it| default_dialect(it)).clone())
        {
            self.arguments.insert(1, flag);
        }
    }

    /// One for each file of the source that `process` compiles, with that file's name. `outside` gives a path of the host.
    pub(crate) fn of_process(
        job: &Job,
        process: &Process,
        outside: impl Fn(PathBuf) -> PathBuf,
    ) -> Vec<(String, Self)> {
        let is_file = |word: &&String| !word.starts_with('-') && staleness::is_compiled(word);
        let found = || {
            process.args.iter().find(is_file)?;
            let start = process.args.iter().position(|word| is_compiler(job, word))?;
            let arguments = &process.args[start..process.args.len() - 1];
            let only_preprocesses = arguments.iter().any(|word| ["-E", "-M", "-MM"].contains(&word.as_str()));
            Some((arguments, process.folder().filter(|_| !only_preprocesses)?))
        };
        let Some((arguments, folder)) = found() else { return Vec::new() };
        let commands = arguments.iter().filter(is_file).filter_map(|file| {
            let name = job.name_in_source(&layout::resolve(&outside(folder.join(file))))?;
            job.source.as_ref().filter(|source| source.path(&name).is_file())?;
            Some((name, CompileCommand { directory: text(&folder), file: file.clone(), arguments: arguments.to_vec() }))
        });
        commands.collect()
    }

    /// With the developer's own files in place of our copies.
    fn for_editors(&self, env: &BuildEnv) -> CompileCommand {
        let (job, directory, spelled) = (env.unit.job, env.unsealed(&self.directory), env.unsealed(&self.file));
        let file = text(&env.original(&Path::new(&directory).join(&spelled)));
        let is_dropped = |word: &&String| word.starts_with("-Werror") && werror::is_dropped(job);
        let arguments = self.arguments.iter().filter(|word| !is_dropped(word));
        let arguments = arguments.map(|word| if *word == self.file { file.clone() } else { with_originals(env, word) });
        // A build inside a copy of its source finds its headers there, beside those that it generates.
        let own_headers = |word: &str| {
            let folder = Path::new(&directory)
                .join(word.strip_prefix("-I").filter(|it| !it.is_empty() && job.recipe.is_in_source())?);
            Some(env.original(&folder))
                .filter(|it| !it.starts_with(&job.dir))
                .map(|it| format!("-I{}", text(&it)))
                .filter(|it| it != word)
        };
        let arguments = arguments.flat_map(|word| own_headers(&word).into_iter().chain([word])).collect();
        CompileCommand { arguments, directory, file }
    }
}

fn with_originals(env: &BuildEnv, said: &str) -> String {
    let (job, said) = (env.unit.job, env.unsealed(said));
    let Some(source) = job.source.as_ref().filter(|source| !source.is_in_place()) else { return said };
    said.replace(&job.builder.relative_source().unwrap_or(text(source.view())), &text(&source.root))
}

pub fn read(file: &Path) -> Result<Vec<CompileCommand>> {
    Ok(files::read_packed(file, FORMAT)?.unwrap_or_default())
}

fn listed(env: &BuildEnv) -> Option<Vec<CompileCommand>> {
    let list = std::fs::read(env.unit.build_dir().join(FILE)).ok().filter(|_| env.unit.job.builder.lists_commands())?;
    let split = |Listed { directory, file, command }| {
        let command = if cfg!(windows) { command.replace('\\', "/") } else { command };
        Some(CompileCommand { directory, file, arguments: process::shell_words(&command, FILE).ok()? })
    };
    Some(serde_json::from_slice::<Vec<Listed>>(&list).ok()?.into_iter().filter_map(split).collect())
}

/// Adds what this run knows to the unit's list.
pub(crate) fn update(env: &BuildEnv, from_empty: bool) -> Result<()> {
    let (unit, job) = (env.unit, env.unit.job);
    let name = format!("{}.{}", job.name, unit.dir.file_name().unwrap_or_default().display());
    let file = job.session.layout.compile_commands().join(job.component).join(name);
    let (before, listed) = (read(&file)?, listed(env));
    let kept = before.iter().filter(|_| !from_empty && listed.is_none()).cloned();
    let new = listed.clone().unwrap_or_else(|| env.observer.compilations().into_values().collect());
    let all = kept.chain(new.iter().map(|command| command.for_editors(env)));
    let all = Vec::from_iter(BTreeMap::from_iter(all.map(|it| (it.file.clone(), it))).into_values());
    if all == before { Ok(()) } else { files::write_packed(&file, FORMAT, &all) }
}

/// Puts the build system's own list beside the stage, with the source's real paths.
pub(super) fn export(env: &BuildEnv) -> Result<()> {
    let job = env.unit.job;
    let (Ok(list), Some(source)) = (std::fs::read_to_string(env.unit.build_dir().join(FILE)), &job.source) else {
        return Ok(());
    };
    let (view, real) =
        (job.builder.relative_source().unwrap_or(text(source.view())), serde_json::to_string(&text(&source.root))?);
    let list = if source.is_in_place() { list } else { env.unsealed(&list).replace(&view, real.trim_matches('"')) };
    let stage = job.session.layout.stage(job.session.project.recipe(job.component)?, job.component);
    files::write(&stage.with_file_name(FILE), list)
}
