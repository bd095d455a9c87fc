//! A CMake build. The `cmake` crate reads the environment and panics, so it runs in a child of ours.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::staleness::{Need, extension, is_code, remove_generated};
use super::{Builder, check};
use crate::base::process::Cmd;
use crate::base::{files, tree};
use crate::engine::build_env::BuildEnv;
use crate::engine::observe::inputs::Input;
use crate::engine::source::{Source, View};
use crate::engine::unit::Job;
use crate::engine::{build_env, layout};
use crate::host::compiler::host_triple;

/// The first argument that makes our program the child.
pub const CHILD: &str = "__cmake";

pub struct Cmake;

impl Builder for Cmake {
    fn missing_entry_point(&self, job: &Job, source: &Source) -> Option<&'static str> {
        (!source.has(&job.subdir().join("CMakeLists.txt"))).then_some("CMakeLists.txt")
    }

    fn takes_argument(&self, argument: &str) -> bool {
        argument.starts_with('-') && !argument.starts_with("--")
    }

    fn has_own_compiler_settings(&self) -> bool {
        true
    }

    fn is_chatter(&self, line: &str) -> bool {
        let is_variable = line.contains("CMAKE") && (line.ends_with(" = None") || line.contains(" = Some("));
        is_variable || line.starts_with("cargo:") || line.starts_with("CMake project was already configured")
    }

    fn lists_commands(&self) -> bool {
        true
    }

    fn names_sources_exactly(&self) -> bool {
        true
    }

    /// A list of files may come from a glob, and CMake does not follow the data files that it reads.
    fn need_after(&self, _: &Source, _: &Path, name: &str, how: &str) -> Option<Need> {
        let is_script = tree::split(name).1 == "CMakeLists.txt" || extension(name) == "cmake";
        Some(match (is_script, how == "changed" && is_code(name)) {
            (true, _) => Need::Regenerate,
            (false, true) => Need::Compile,
            (false, false) => Need::Configure,
        })
    }

    fn need_to_reconfigure(&self) -> Option<Need> {
        Some(Need::Configure)
    }

    /// `find_package` and `find_library` list each prefix, `/` and the home folder among them, and its usual subfolders.
    fn names_sought(&self, env: &BuildEnv, program: &str, folder: &Path) -> Option<Vec<String>> {
        let is_usual = |dir: &&Path| {
            let name = dir.file_name().unwrap_or_default().to_string_lossy();
            ["lib", "lib32", "lib64", "libx32", "share", "cmake", "CMake"].contains(&&*name) || name.contains("-linux-")
        };
        let prefix = folder.ancestors().find(|dir| !is_usual(dir)).filter(|_| program.starts_with("cmake"))?;
        let of_path = env.unit.job.session.machine.search_path.iter().map(|dir| layout::resolve(dir));
        let is_prefix = ["/", "/usr", "/usr/local", "/opt"].iter().any(|it| prefix == Path::new(it))
            || of_path.into_iter().any(|dir| dir == prefix || dir.parent() == Some(prefix));
        let holds_packages = ["lib/cmake", "lib64/cmake", "share/cmake"].iter().any(|it| folder.ends_with(it));
        (is_prefix || holds_packages)
            .then(|| ["*.a", "*.so", "*cmake"].map(str::to_owned).into_iter().chain(packages_sought(env)).collect())
    }

    /// The parent of each folder on PATH is a prefix.
    fn sought_along_path(&self, env: &BuildEnv) -> Option<Input> {
        let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        let folders =
            [".", "lib", "lib64", "share", &multiarch].map(|it| [format!("../{it}"), format!("../{it}/cmake")]);
        let folders = folders.into_iter().flatten().chain([".".to_owned()]);
        Some(packages_sought(env))
            .filter(|it| !it.is_empty())
            .map(|packages| Input::AlongPath(folders.collect(), packages))
    }

    fn configure_logs(&self) -> &'static [&'static str] {
        &["CMakeError.log", "CMakeConfigureLog.yaml"]
    }

    fn configure(&self, env: &BuildEnv, _: &View, need: &Need) -> Result<()> {
        match need {
            Need::Compile => return Ok(()),
            // An old cache would keep the old defaults of the project's options.
            Need::Configure => files::remove(&env.unit.build_dir().join("CMakeCache.txt"))?,
            Need::Regenerate => remove_generated(&env.unit.build_dir(), |path| path.ends_with("CMakeFiles"))?,
            Need::Reset(_) => {}
        }
        env.begin("configure")?;
        env.run("configure", configure_command(env)?)?;
        super::compile_commands::export(env)
    }

    fn compile(&self, env: &BuildEnv, from_empty: bool) -> Result<()> {
        env.run_timed("build", child(env, "build"), from_empty)
    }

    fn keep_going<'a>(&self, env: &BuildEnv<'a>) -> Result<Option<Cmd<'a>>> {
        let flag = if env.unit.build_dir().join("build.ninja").exists() { "-k0" } else { "-k" };
        Ok(Some(env.command("cmake").args(["--build", ".", "--config", env.unit.job.flags.build_type, "--", flag])))
    }

    /// One at a time, which is ctest's default and all that many projects have tried.
    fn check(&self, env: &BuildEnv, _: usize) -> Result<bool> {
        let command = env.command("ctest").args(["--output-on-failure", "-C", env.unit.job.flags.build_type]);
        env.run(check::STEP, command).map(|()| check::log(env).contains("tests passed"))
    }

    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()> {
        // A build folder with one configuration knows it best: the project may have chosen its own.
        let has_several = env.unit.build_dir().join("CMakeFiles/common.ninja").exists();
        let config = ["--config", env.unit.job.flags.build_type].into_iter().filter(|_| has_several);
        let command = env.command("cmake").args(["--install", "."]).args(config);
        env.run("install", command.env("DESTDIR", destination))
    }
}

/// Patterns for the folders of the packages that `find_package` has looked for.
fn packages_sought(env: &BuildEnv) -> Vec<String> {
    let cache = std::fs::read_to_string(env.unit.build_dir().join("CMakeCache.txt")).unwrap_or_default();
    cache.lines().filter_map(|line| Some(format!("{}*", line.split_once("_DIR:PATH=")?.0))).collect()
}

fn child<'a>(env: &BuildEnv<'a>, action: &str) -> Cmd<'a> {
    let command = env.command(&env.unit.job.session.program).args([CHILD, action]);
    let command = if env.unit.job.recipe.ninja { command.env("CMAKE_GENERATOR", "Ninja") } else { command };
    command.arg(env.source_dir()).arg(&env.unit.dir).arg(env.unit.job.flags.build_type)
}

fn configure_command<'a>(env: &BuildEnv<'a>) -> Result<Cmd<'a>> {
    let [c, cxx] = &env.compilers;
    let prefixes =
        env.dep_prefixes.iter().map(|it| build_env::text(&env.deps.path(it)).trim_end_matches('/').to_owned());
    let mut settings = vec![
        format!("CMAKE_INSTALL_PREFIX={}", env.unit.job.prefix()),
        // Without a type, a project that declares it a PATH would make it absolute, below the build folder.
        "CMAKE_INSTALL_LIBDIR:PATH=lib".to_owned(),
        format!("CMAKE_PREFIX_PATH={}", Vec::from_iter(prefixes).join(";")),
        format!("CMAKE_INSTALL_RPATH={}", build_env::reserved_runpath()),
        "CMAKE_BUILD_RPATH_USE_ORIGIN=ON".to_owned(),
        "CMAKE_FIND_USE_PACKAGE_REGISTRY=OFF".to_owned(),
        "CMAKE_EXPORT_NO_PACKAGE_REGISTRY=ON".to_owned(),
        "CMAKE_EXPORT_COMPILE_COMMANDS=ON".to_owned(),
    ];
    let build_type = env.unit.job.flags.build_type.to_uppercase();
    for (language, variable, compiler) in [("C", "CFLAGS", c), ("CXX", "CXXFLAGS", cxx), ("ASM", "CFLAGS", c)] {
        let Some(compiler) = compiler else { continue };
        let flags = [compiler.args.join(" "), env.get("CPPFLAGS"), env.get(variable)].join(" ");
        settings.push(format!("CMAKE_{language}_COMPILER={}", build_env::text(&compiler.program)));
        settings.push(format!("CMAKE_{language}_COMPILER_LAUNCHER={}", env.launcher(compiler).join(";")));
        settings.push(format!("CMAKE_{language}_FLAGS={}", flags.trim()));
        if !compiler.is_msvc {
            // CMake's own -O3 would come after the user's flags and undo them.
            let assertions = if build_type == "DEBUG" { "" } else { "-DNDEBUG" };
            settings.push(format!("CMAKE_{language}_FLAGS_{build_type}={assertions}"));
        }
    }
    settings
        .extend(["EXE", "SHARED", "MODULE"].map(|kind| format!("CMAKE_{kind}_LINKER_FLAGS={}", env.get("LDFLAGS"))));
    for tool in ["AR", "NM", "OBJCOPY", "RANLIB", "STRIP"] {
        let path = which::which_in(env.get(tool), Some(env.get("PATH")), ".");
        settings.extend(path.map(|path| format!("CMAKE_{tool}={}", build_env::text(&path))));
    }
    settings.extend(super::hip::cmake_settings(env)?);
    Ok(child(env, "configure").args(settings.iter().map(|it| format!("-D{it}"))).args(env.configure_args()?))
}

/// What the child does with the arguments after [`CHILD`].
pub fn run_child(args: &[OsString]) -> Result<ExitCode> {
    let [action, source, unit_dir, build_type, args @ ..] = args else { bail!("{CHILD} is for Rockwright's own use") };
    let mut config = cmake::Config::new(source);
    config.target(&host_triple()).host(&host_triple()).out_dir(unit_dir).profile(&build_type.to_string_lossy());
    config.no_default_flags(true);
    if cfg!(windows) {
        config.generator("Ninja");
    }
    for arg in args {
        match arg.to_str().and_then(|arg| arg.strip_prefix("-D")?.split_once('=')) {
            Some((name, value)) => config.define(name, value),
            None => config.configure_arg(arg),
        };
    }
    // The crate always builds after it configures; `help` is the target that builds nothing.
    match action == "configure" {
        true => config.build_target("help"),
        false => config.always_configure(false).no_build_target(true),
    };
    // CMake has already said what is wrong.
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or_default().trim();
        if !message.contains("did not execute successfully") {
            eprintln!("error: {message}");
        }
    }));
    let built = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.build()));
    Ok(if built.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
