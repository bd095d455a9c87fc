//! A `configure` and `make` build.

use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::Result;

use super::Builder;
use super::staleness::{Need, extension, is_code, is_header};
use crate::base::process::Cmd;
use crate::base::{os, tree};
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::relocate::PREFIX;
use crate::engine::source::{Source, View};
use crate::engine::unit::Job;

pub struct Autotools;

impl Builder for Autotools {
    fn missing_entry_point(&self, job: &Job, source: &Source) -> Option<(&'static str, &'static str)> {
        let lacks = |file: &str| !source.has(&job.subdir().join(file));
        match job.recipe.autoreconf {
            true => (lacks("configure.ac") && lacks("configure.in")).then_some(("configure.ac", "")),
            false => lacks("configure").then_some(("configure", ", or add `autoreconf = true` to have it generated")),
        }
    }

    fn takes_argument(&self, argument: &str) -> bool {
        !argument.starts_with('-') || argument.starts_with("--")
    }

    fn configure_logs(&self) -> &'static [&'static str] {
        &["config.log"]
    }

    fn need_after(&self, source: &Source, build_dir: &Path, name: &str, how: &str) -> Option<Need> {
        let file = tree::split(name).1;
        let is_unfollowed = if is_code(name) {
            let is_included = || is_header(name) || is_named_in(source, is_code, &format!("{file}\""));
            how == "removed" || (!has_depfiles(build_dir) && is_included())
        } else {
            shapes_makefiles(name) || is_named_in(source, |it| tree::split(it).1 == "configure", &format!("/{file}"))
        };
        (!is_unfollowed).then_some(Need::Compile)
    }

    fn has_movable_subfolders(&self) -> bool {
        true
    }

    fn configure(&self, env: &BuildEnv, view: &View, need: &Need) -> Result<()> {
        if *need == Need::Compile {
            return Ok(());
        }
        if env.unit.job.recipe.autoreconf {
            let command = env.command("autoreconf").args(["--force", "--install"]).dir(&env.source_dir());
            let macros = format!("{}:{}", env.get("ACLOCAL_PATH"), text(&env.deps.path("share/aclocal")));
            let command = command.env("ACLOCAL_PATH", macros.trim_start_matches(':'));
            view.generate_once(env, || env.begin("autoreconf").and_then(|()| env.run("autoreconf", command)))?;
        }
        env.begin("configure")?;
        let script = env.source_dir().join("configure");
        // A source that came through a zip file has lost its execute bits.
        let is_program = script.metadata().is_ok_and(|metadata| os::is_executable(&metadata));
        let command = if is_program { env.command(script) } else { env.command("sh").arg(script) };
        let command = command.args([format!("--prefix={PREFIX}"), format!("--libdir={PREFIX}/lib")]);
        env.run("configure", command.args(env.configure_args()?))
    }

    fn compile(&self, env: &BuildEnv, from_empty: bool) -> Result<()> {
        env.run_timed("build", make(env).args(env.fill_all(&env.unit.job.recipe.make)?), from_empty)
    }

    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()> {
        let args = env.fill_all(env.unit.job.recipe.make_install.as_deref().unwrap_or(&["install".to_owned()]))?;
        env.run("install", make(env).args(args).arg(format!("DESTDIR={}", text(destination))))
    }
}

fn make<'a>(env: &BuildEnv<'a>) -> Cmd<'a> {
    // Without this, make keeps what a failed command half wrote and calls it up to date.
    env.command("make").arg("--eval=.DELETE_ON_ERROR:")
}

fn shapes_makefiles(name: &str) -> bool {
    let file = tree::split(name).1;
    file.starts_with("configure") || file.starts_with("Makefile") || matches!(extension(name), "in" | "mk" | "m4")
}

fn is_named_in(source: &Source, is_searched: impl Fn(&str) -> bool, text: &str) -> bool {
    let (Ok(search), Ok(snapshot)) = (AhoCorasick::new([text]), source.snapshot()) else { return true };
    let mut searched = snapshot.files().filter(|(name, _)| is_searched(name));
    searched.any(|(name, _)| std::fs::read(tree::join(&source.view(), name)).is_ok_and(|bytes| search.is_match(&bytes)))
}

fn has_depfiles(build_dir: &Path) -> bool {
    let is_depfile = |path: &Path| path.extension().is_some_and(|kind| ["d", "Po", "Plo"].iter().any(|it| kind == *it));
    walkdir::WalkDir::new(build_dir).into_iter().flatten().any(|entry| is_depfile(entry.path()))
}
