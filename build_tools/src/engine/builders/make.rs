//! A plain Makefile, which builds inside a copy of the source.

use std::path::Path;

use anyhow::Result;

use super::staleness::{Need, is_code, is_included_unseen, is_named_in};
use super::{Builder, check};
use crate::base::process::Cmd;
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::install;
use crate::engine::source::Source;
use crate::engine::unit::Job;
use crate::model::project::builders::MAKEFILES;

pub struct Make;

impl Builder for Make {
    fn missing_entry_point(&self, job: &Job, source: &Source) -> Option<&'static str> {
        let has_one = MAKEFILES.iter().any(|name| source.has(&job.subdir().join(name)));
        (!has_one && !job.flags.args.iter().chain(&job.recipe.make).any(|it| names_makefile(it)))
            .then_some(MAKEFILES[0])
    }

    fn need_after(&self, source: &Source, build_dir: &Path, name: &str, _: &str) -> Option<Need> {
        (is_code(name) && !is_included_unseen(source, build_dir, name)).then_some(Need::Compile)
    }

    fn compile(&self, env: &BuildEnv, from_empty: bool) -> Result<()> {
        env.run_timed("build", compiling(env)?, from_empty)
    }

    fn keep_going<'a>(&self, env: &BuildEnv<'a>) -> Result<Option<Cmd<'a>>> {
        Ok(Some(compiling(env)?.arg("-k")))
    }

    fn check(&self, env: &BuildEnv, _: usize) -> Result<bool> {
        let way = way_to_makefile(env, &env.unit.job.recipe.make_check)?;
        let folder = env.unit.work_dir().join(way.iter().skip_while(|it| *it != "-C").nth(1).map_or("", |it| it));
        check::with_make(env, &folder, || {
            Ok(with_settings(env, &check::destination(env))?.args(&way).args(variables(env)?))
        })
    }

    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()> {
        let job = env.unit.job;
        let args = env.fill_all(job.recipe.make_install.as_deref().unwrap_or(&["install".to_owned()]))?;
        if args.is_empty() {
            return Ok(());
        }
        let way = way_to_makefile(env, &job.recipe.make_install)?;
        env.run("install", with_settings(env, destination)?.args(way).args(variables(env)?).args(args)).inspect_err(
            |_| {
                let knows_destdir = job.source.iter().any(|source| is_named_in(source, |_| true, "DESTDIR"));
                if !knows_destdir && job.recipe.make_install.is_none() {
                    job.session.report.note(&format!(
                        "{}: its Makefile knows no DESTDIR; set its variable for the prefix, as in \
                     `make_install = [\"install\", \"PREFIX=@destdir@@prefix@\"]`",
                        env.unit.task()
                    ));
                }
            },
        )
    }
}

fn compiling<'a>(env: &BuildEnv<'a>) -> Result<Cmd<'a>> {
    Ok(with_settings(env, &install::destination(env.unit))?.args(env.fill_all(&env.unit.job.recipe.make)?))
}

pub fn make<'a>(env: &BuildEnv<'a>) -> Cmd<'a> {
    // Without this, make keeps what a failed command half wrote and calls it up to date.
    env.command("make").arg("--eval=.DELETE_ON_ERROR:")
}

/// The variables that say where to install.
pub fn places(env: &BuildEnv, destination: &Path) -> [(&'static str, String); 3] {
    let prefix = env.unit.job.prefix();
    [("PREFIX", prefix.to_owned()), ("prefix", prefix.to_owned()), ("DESTDIR", text(destination))]
}

/// Many Makefiles set `CFLAGS` and `LDFLAGS` outright, and know no `CPPFLAGS`. So the compilers carry our flags too,
/// but for those that would make them link when they are only asked a question.
fn with_settings<'a>(env: &BuildEnv<'a>, destination: &Path) -> Result<Cmd<'a>> {
    let mut settings = Vec::from(places(env, destination));
    for ((name, flags), compiler) in [("CC", "CFLAGS"), ("CXX", "CXXFLAGS")].into_iter().zip(&env.compilers) {
        let Some(compiler) = compiler else { continue };
        let mut words = vec![env.get(name), env.get("CPPFLAGS"), env.get(flags)];
        let folders = env.dep_dirs(&["lib"]);
        words.extend(folders.iter().map(|dir| format!("-L{}", text(dir))));
        let may_be_clang = compiler.identity.contains("clang") || env.unit.job.recipe.env.contains_key(name);
        words.extend((may_be_clang && !folders.is_empty()).then(|| "-Wno-unused-command-line-argument".to_owned()));
        words.retain(|word| !word.is_empty());
        settings.push((name, words.join(" ")));
    }
    Ok(make(env).args(settings.iter().map(|(name, value)| format!("{name}={value}"))).args(env.configure_args()?))
}

/// Those that make compiled with. Other values could make it compile again.
pub fn variables(env: &BuildEnv) -> Result<Vec<String>> {
    env.fill_all(env.unit.job.recipe.make.iter().filter(|arg| arg.contains('=') && !names_makefile(arg)))
}

fn names_makefile(arg: &str) -> bool {
    ["-f", "--file", "--makefile", "-C", "--directory"].iter().any(|option| arg.starts_with(option))
}

/// The options of `make` that lead to the Makefile, unless `own` has such. Where there is a Makefile at the top, a `-C` only
/// narrows what is compiled.
fn way_to_makefile(env: &BuildEnv, own: &Option<Vec<String>>) -> Result<Vec<String>> {
    let (mut args, mut way) = (env.unit.job.recipe.make.iter(), Vec::new());
    while let Some(option) = args.find(|arg| names_makefile(arg)) {
        let has_value = option.contains('=') || (option.len() > 2 && !option.starts_with("--"));
        way.extend([option].into_iter().chain(args.by_ref().take(usize::from(!has_value))));
    }
    let narrows = way.iter().any(|it| it.starts_with("-C") || it.starts_with("--directory"))
        && MAKEFILES.iter().any(|name| env.unit.work_dir().join(name).exists());
    let has_own = own.iter().flatten().any(|it| names_makefile(it));
    env.fill_all(way.into_iter().filter(|_| !narrows && !has_own))
}
