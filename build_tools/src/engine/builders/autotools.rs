//! A `configure` and `make` build.

use std::path::Path;

use anyhow::Result;

use super::make::{make, variables};
use super::staleness::{Need, extension, is_code, is_included_unseen, is_named_in};
use super::{Builder, check};
use crate::base::process::Cmd;
use crate::base::{os, tree};
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::source::{Source, View};
use crate::engine::unit::Job;
use crate::model::project::builders::MAKEFILES;

pub struct Autotools;

impl Builder for Autotools {
    fn missing_entry_point(&self, job: &Job, source: &Source) -> Option<&'static str> {
        let lacks = |file: &str| !source.has(&job.subdir().join(file));
        match job.recipe.autoreconf {
            true => (lacks("configure.ac") && lacks("configure.in")).then_some("configure.ac"),
            false => lacks("configure").then_some("configure"),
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
            how == "removed" || is_included_unseen(source, build_dir, name)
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
        let job = env.unit.job;
        if job.recipe.autoreconf {
            let command = env.command("autoreconf").args(["--force", "--install"]).dir(&env.source_dir());
            let macros = format!("{}:{}", env.get("ACLOCAL_PATH"), text(&env.deps.path("share/aclocal")));
            let command = command.env("ACLOCAL_PATH", macros.trim_start_matches(':'));
            let generate = || env.begin("autoreconf").and_then(|()| env.run("autoreconf", command));
            if job.recipe.in_source { generate() } else { view.generate_once(env, generate) }?;
        }
        env.begin("configure")?;
        let script = env.source_dir().join("configure");
        // A source that came through a zip file has lost its execute bits.
        let is_program = script.metadata().is_ok_and(|metadata| os::is_executable(&metadata));
        // By this spelling a script knows that it runs inside its source.
        let script = if job.recipe.in_source { "./configure".into() } else { script };
        let command = if is_program { env.command(script) } else { env.command("sh").arg(script) };
        let command = command.args([format!("--prefix={}", job.prefix()), format!("--libdir={}/lib", job.prefix())]);
        let configured = env.run("configure", command.args(env.configure_args()?));
        let has_makefile = MAKEFILES.iter().any(|name| env.unit.work_dir().join(name).exists());
        let is_autoconfs = job.recipe.autoreconf || view.source.has(&job.subdir().join("configure.ac"));
        if !has_makefile && !is_autoconfs && !job.recipe.in_source {
            let advice = "if it works only inside its source, add `in_source = true` to the recipe";
            job.session.report.note(&format!("{}: configure has made no Makefile; {advice}", env.unit.task()));
        }
        configured
    }

    fn compile(&self, env: &BuildEnv, from_empty: bool) -> Result<()> {
        env.run_timed("build", make(env).args(env.fill_all(&env.unit.job.recipe.make)?), from_empty)
    }

    fn keep_going<'a>(&self, env: &BuildEnv<'a>) -> Result<Option<Cmd<'a>>> {
        Ok(Some(make(env).arg("-k").args(env.fill_all(&env.unit.job.recipe.make)?)))
    }

    fn check(&self, env: &BuildEnv, _: usize) -> Result<bool> {
        check::with_make(env, &env.unit.work_dir(), || Ok(make(env).args(variables(env)?)))
    }

    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()> {
        let args = env.fill_all(env.unit.job.recipe.make_install.as_deref().unwrap_or(&["install".to_owned()]))?;
        env.run("install", make(env).args(args).arg(format!("DESTDIR={}", text(destination))))
    }
}

fn shapes_makefiles(name: &str) -> bool {
    let file = tree::split(name).1;
    file.starts_with("configure") || file.starts_with("Makefile") || matches!(extension(name), "in" | "mk" | "m4")
}
