//! A Meson build. We start ninja ourselves, because Meson would not pass the job pool on to it.

use std::path::Path;

use anyhow::Result;

use super::staleness::{Need, is_code, remove_generated};
use super::{Builder, check};
use crate::base::files;
use crate::base::process::Cmd;
use crate::engine::build_env::BuildEnv;
use crate::engine::source::{Source, VIEW_DIR, View};
use crate::engine::unit::Job;

pub struct Meson;

impl Builder for Meson {
    fn missing_entry_point(&self, job: &Job, source: &Source) -> Option<&'static str> {
        (!source.has(&job.subdir().join("meson.build"))).then_some("meson.build")
    }

    fn lists_commands(&self) -> bool {
        true
    }

    fn names_sources_exactly(&self) -> bool {
        true
    }

    fn relative_source(&self) -> Option<String> {
        Some(format!("../../{VIEW_DIR}"))
    }

    /// A new header may hide another, which ninja would not notice.
    fn need_after(&self, _: &Source, _: &Path, name: &str, how: &str) -> Option<Need> {
        if is_code(name) { (how == "changed").then_some(Need::Compile) } else { Some(Need::Regenerate) }
    }

    /// Meson would keep the old defaults of options, and the old answers of its tests.
    fn need_to_reconfigure(&self) -> Option<Need> {
        Some(Need::Regenerate)
    }

    fn configure_logs(&self) -> &'static [&'static str] {
        &["meson-log.txt"]
    }

    fn configure(&self, env: &BuildEnv, _: &View, need: &Need) -> Result<()> {
        if *need == Need::Compile {
            return Ok(());
        }
        let has = |path: &Path, kind: &str| path.extension().is_some_and(|it| it == kind);
        remove_generated(&env.unit.build_dir(), |path| has(path, "o") && path.parent().is_some_and(|it| has(it, "p")))?;
        // Our flags come after those of Meson's build type, but `minsize` would add debug information.
        let build_type = match env.unit.job.flags.build_type {
            "Release" => "release",
            "RelWithDebInfo" => "debugoptimized",
            "Debug" => "debug",
            _ => "plain",
        };
        let args = env.configure_args()?;
        // Meson refuses an option that is given in both of its spellings.
        let is_given = |name: &str| {
            let spellings = [format!("--{}", name.replace('_', "-")), format!("-D{name}"), name.to_owned()];
            args.iter().any(|arg| spellings.iter().any(|it| arg.split('=').next() == Some(it)))
        };
        let ours = [
            ("prefix", env.unit.job.prefix()),
            ("libdir", "lib"),
            ("buildtype", build_type),
            ("wrap_mode", "nodownload"),
        ];
        let ours = ours.iter().filter(|(name, _)| !is_given(name)).map(|(name, value)| format!("-D{name}={value}"));
        env.begin("configure")?;
        env.run("configure", tool(env, "meson")?.arg("setup").args(ours).args(&args).arg(".").arg(env.source_dir()))?;
        super::compile_commands::export(env)
    }

    fn compile(&self, env: &BuildEnv, from_empty: bool) -> Result<()> {
        env.run_timed("build", tool(env, "ninja")?, from_empty)
    }

    fn keep_going<'a>(&self, env: &BuildEnv<'a>) -> Result<Option<Cmd<'a>>> {
        Ok(Some(tool(env, "ninja")?.arg("-k0")))
    }

    /// This target builds what the tests need, and then runs `meson test`.
    fn check(&self, env: &BuildEnv, threads: usize) -> Result<bool> {
        let command = tool(env, "ninja")?.arg("test").env("MESON_TESTTHREADS", threads.to_string());
        env.run(check::STEP, command).map(|()| !check::log(env).contains("No tests defined."))
    }

    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()> {
        env.run("install", tool(env, "meson")?.args(["install", "--no-rebuild"]).env("DESTDIR", destination))
    }
}

fn tool<'a>(env: &BuildEnv<'a>, name: &str) -> Result<Cmd<'a>> {
    let prefixes = env.dep_prefixes.iter().map(|prefix| env.deps.path(prefix)).collect();
    // Meson runs Python scripts from the temporary folder, whose other files would so become inputs.
    let temporary = env.unit.dir.join("tmp");
    files::create_dir(&temporary)?;
    let mut command = env.command(name).env("TMPDIR", temporary);
    // Meson links the folder of each library into the RUNPATH, where it leaves a trace, unless the compiler knows it.
    for (variable, ours) in [("LIBRARY_PATH", env.dep_dirs(&["lib"])), ("CMAKE_PREFIX_PATH", prefixes)] {
        let others = env.get(variable);
        let others = std::env::split_paths(&others).filter(|it| !it.as_os_str().is_empty());
        if !ours.is_empty() {
            command = command.env(variable, std::env::join_paths(ours.into_iter().chain(others))?);
        }
    }
    Ok(command)
}
