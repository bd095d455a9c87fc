//! The environment in which a unit's tools run.

pub mod seal;
mod steps;
pub mod undeclared;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use self::seal::Seal;
use super::builders::{hip, precompile, rocm_base, werror};
use super::keys::sharing;
use super::observe::Observer;
use super::observe::inputs::Observations;
use super::python::reuse;
use super::relocate::PREFIX;
use super::source::in_place::Placement;
use super::stage::deps::DepsTree;
use super::unit::Unit;
use super::{Distrust, helpers, layout};
use crate::base::hash::Digest;
use crate::base::process::Cmd;
use crate::base::tree::Folder;
use crate::base::{files, names, process, tree};
use crate::host::compiler::Compiler;
use crate::host::environment;
use crate::model::placeholders;

/// Compilers and archivers use this in place of the clock: 1 January 2000.
pub const SOURCE_DATE_EPOCH: u64 = 946_684_800;

const NEUTRAL: &str = "/rockwright";

pub struct BuildEnv<'a> {
    pub unit: &'a Unit<'a>,
    pub tree: &'a DepsTree<'a>,
    pub deps: &'a Folder,
    /// The folders of `deps` in which its components are installed.
    pub dep_prefixes: Vec<String>,
    pub variables: BTreeMap<OsString, OsString>,
    /// The host's C and C++ compilers, or those that the recipe's `env` names.
    pub compilers: [Option<Compiler>; 2],
    pub observer: Observer<'a>,
    pub seal: Option<Arc<Seal<'a>>>,
    placeholders: Vec<(&'static str, Option<String>)>,
}

/// A RUNPATH that leaves room for the real one to be written over it.
pub fn reserved_runpath() -> String {
    format!("{PREFIX}/{}", "_".repeat(200))
}

/// What debug information calls the folder that holds a build's `source` and `build`.
pub(crate) fn neutral_folder(component: &str, build: &str) -> String {
    format!("{NEUTRAL}/{component}/{build}")
}

pub fn text(path: &Path) -> String {
    tree::name_of(path.as_os_str())
}

impl<'a> BuildEnv<'a> {
    pub fn new(unit: &'a Unit<'a>, tree: &'a DepsTree<'a>) -> Result<BuildEnv<'a>> {
        let (job, deps) = (unit.job, tree.folder());
        let session = job.session;
        let mut placeholders = vec![
            ("source", unit.source_copy().map(|copy| text(&copy))),
            ("recipe_dir", Some(text(&job.recipe_dir))),
            ("build_dir", Some(text(&unit.build_dir()))),
            ("deps", Some(text(&deps.root))),
            ("toolchain", job.toolchain()?.map(|toolchain| text(&toolchain.prefix))),
            ("prefix", Some(job.prefix().to_owned())),
            ("destdir", Some(text(&super::install::destination(unit)))),
            ("stamp", job.stamp()),
            ("variant", unit.variant.map(str::to_owned)),
            ("python_config", unit.python.map(|_| text(&super::python::embed::config_script(unit)))),
            ("family", unit.family.map(|family| family.name.clone())),
            ("gpu_targets", unit.family.map(|family| family.targets.join(";"))),
        ];
        placeholders.extend(hip::placeholders(job));
        let dep_prefixes = session.plan.prefixes_of(&tree.components);
        let (seal, compilers) =
            (Seal::of(job, &deps.root).map(Arc::new), [Some(session.host.c.clone()), session.host.cxx.clone()]);
        let variables =
            seal.as_ref().map_or_else(|| Ok(environment::passed()), |seal| seal.variables(&unit.dir.join("tmp")))?;
        let observer = Observer::new(job, &deps.root, seal.clone(), Vec::new())?;
        let mut env = BuildEnv { unit, tree, deps, dep_prefixes, variables, compilers, observer, seal, placeholders };
        if !job.recipe.writable.is_empty() && env.seal.is_none() {
            let folders = env.fill_all(&job.recipe.writable)?.into_iter();
            let folders = folders.map(|it| files::user_path(&job.recipe_dir.join(files::expand_home(Path::new(&it)))));
            env.observer = Observer::new(job, &deps.root, None, folders.collect::<Result<_>>()?)?;
        }
        let compilers = session.host.cxx.iter().chain([&session.host.c]);
        compilers.flat_map(|it| &it.variables).for_each(|(name, value)| env.set(name, value));
        env.set("SOURCE_DATE_EPOCH", SOURCE_DATE_EPOCH.to_string());
        // Keeps a project from taking the repository around the build folder for its own.
        env.set("GIT_CEILING_DIRECTORIES", &session.layout.work);
        // Programs that a build makes and runs need not free their memory.
        env.set("ASAN_OPTIONS", "detect_leaks=0");
        // `git describe` would refresh the index of a tree that is read in place.
        env.set("GIT_OPTIONAL_LOCKS", "0");
        env.set("PYTHONDONTWRITEBYTECODE", "1");
        if env.seal.is_none() {
            env.set_up_ccache()?;
        }
        env.set_search_paths()?;
        for (name, value) in &job.flags.variables {
            env.set(name, env.fill(value)?);
        }
        for (index, name) in ["CC", "CXX"].into_iter().enumerate().filter(|(_, it)| job.recipe.env.contains_key(*it)) {
            let mut args = process::shell_words(&env.get(name), name)?.into_iter();
            let program =
                args.next().with_context(|| format!("the recipe's `env.{name}` is empty; name a compiler"))?;
            env.compilers[index] =
                Some(Compiler { program: program.into(), args: args.collect(), ..session.host.c.clone() });
        }
        env.set_compilers();
        Ok(env)
    }

    fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.insert(name.into(), value.as_ref().to_owned());
    }

    pub fn get(&self, name: &str) -> String {
        self.variables.get(OsStr::new(name)).map(|value| value.to_string_lossy().into_owned()).unwrap_or_default()
    }

    /// Those of `names` that the dependencies have, in each of their prefixes.
    pub fn dep_dirs(&self, names: &[&str]) -> Vec<PathBuf> {
        let all = self.dep_prefixes.iter().flat_map(|prefix| names.iter().map(move |name| format!("{prefix}{name}")));
        all.filter(|name| self.deps.snapshot.entries.contains_key(name)).map(|name| self.deps.path(&name)).collect()
    }

    /// ccache knows less of a compilation than we do, and must not hand back what we would build again.
    fn set_up_ccache(&mut self) -> Result<()> {
        let (unit, session) = (self.unit, self.unit.job.session);
        // In its direct mode it runs no preprocessor, so nobody would see a header that is now found first.
        self.set("CCACHE_NODIRECT", "1");
        self.set("CCACHE_NODEPEND", "1");
        // The compiler writes there on its behalf.
        self.set("CCACHE_TEMPDIR", unit.dir.join("ccache"));
        let mut compilers = self.compilers.iter().flatten().map(|it| it.identity.as_str()).collect::<String>();
        // A dependency may be the compiler, of which ccache sees only the driver.
        if ["CC", "CXX"].iter().any(|name| unit.job.recipe.env.contains_key(*name)) {
            compilers += &self.deps.snapshot.digest().short();
        }
        self.set("CCACHE_NAMESPACE", self.get("CCACHE_NAMESPACE") + &Digest::of(compilers).short());
        let mut earlier = session.cache.conditions(unit.inputs.key()).peekable();
        let has_host_changed = earlier.peek().is_some() && !sharing::is_cached(unit)?;
        if has_host_changed || session.distrust == Distrust::Selection {
            self.set("CCACHE_RECACHE", "1");
        }
        Ok(())
    }

    fn set_search_paths(&mut self) -> Result<()> {
        let own = [self.dep_dirs(&["bin"]), vec![helpers::dir(self.unit.job.session.layout)]].concat();
        let inherited = self.variables.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        self.set("PATH", std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited)))?);
        let libraries =
            [self.dep_dirs(&["lib"]), Vec::from_iter(self.unit.python.map(|_| super::python::embed::dir(self.unit)))];
        self.search_first("PKG_CONFIG_PATH", self.dep_dirs(&["lib/pkgconfig", "share/pkgconfig"]))?;
        self.search_first("LD_LIBRARY_PATH", libraries.concat())
    }

    fn search_first(&mut self, variable: &str, dirs: Vec<PathBuf>) -> Result<()> {
        if !dirs.is_empty() {
            let others = self.variables.get(OsStr::new(variable)).into_iter().flat_map(std::env::split_paths);
            self.set(variable, std::env::join_paths(dirs.into_iter().chain(others))?);
        }
        Ok(())
    }

    /// Tests often call the compiler with flags of their own, and expect the dependencies to be installed.
    pub fn for_tests(mut self) -> Result<BuildEnv<'a>> {
        for (variable, dir) in
            [("C_INCLUDE_PATH", "include"), ("CPLUS_INCLUDE_PATH", "include"), ("LIBRARY_PATH", "lib")]
        {
            self.search_first(variable, self.dep_dirs(&[dir]))?;
        }
        Ok(self)
    }

    /// What stands in front of the compiler.
    pub fn launcher(&self, compiler: &Compiler) -> Vec<String> {
        let session = self.unit.job.session;
        let shares_objects = self.unit.variant.is_some() && cfg!(unix);
        let reuse = shares_objects.then(|| text(&helpers::dir(session.layout).join(reuse::PROGRAM)));
        let users = session.options.launcher_of(compiler);
        let is_cxx = self.compilers[1].as_ref().is_some_and(|cxx| cxx.program == compiler.program);
        let precompile = precompile::launcher(self.unit.job, users).filter(|_| is_cxx);
        werror::launcher(self.unit.job).into_iter().chain(reuse).chain(precompile).chain(users.to_vec()).collect()
    }

    fn set_compilers(&mut self) {
        let (unit, job) = (self.unit, self.unit.job);
        let host = job.session.host;
        let has_settings = job.builder.has_own_compiler_settings();
        for (name, compiler) in ["CC", "CXX"].into_iter().zip(self.compilers.clone()) {
            let Some(compiler) = compiler else { continue };
            let launcher = if has_settings { Vec::new() } else { self.launcher(&compiler) };
            self.set(name, [launcher, vec![text(&compiler.program)], compiler.args.clone()].concat().join(" "));
        }
        if unit.variant.is_some() {
            self.set(reuse::MEMORY_VARIABLE, reuse::memory_dir(self));
            self.set(reuse::BUILD_VARIABLE, unit.build_dir());
            job.source.iter().filter(|it| it.is_in_place()).for_each(|it| self.set(reuse::SOURCE_VARIABLE, it.view()));
        }
        if job.recipe.precompile_include {
            self.set(precompile::FOLDER_VARIABLE, precompile::folder(unit));
        }
        if werror::is_dropped(job) {
            self.set(werror::KEPT_VARIABLE, werror::kept(job));
        }
        if host.c.is_msvc {
            return;
        }
        let maps = self.prefix_maps().join(" ");
        // Only on Windows may a work folder's path have a space.
        let word = |dir: &PathBuf| if text(dir).contains(' ') { format!("\"{}\"", text(dir)) } else { text(dir) };
        let includes =
            Vec::from_iter(self.dep_dirs(&["include"]).iter().map(|dir| format!("-isystem {}", word(dir)))).join(" ");
        let mut link = Vec::from_iter(self.dep_dirs(&["lib"]).iter().map(|dir| format!("-L{}", word(dir))));
        // A DLL has no RUNPATH, and no result is shared there that would have to be the same in every folder.
        if cfg!(windows) {
            return self.put_first([("CPPFLAGS", includes), ("LDFLAGS", link.join(" "))]);
        }
        link.insert(0, "-Wl,--enable-new-dtags".to_owned());
        // The base needs a newer C++ library than the compiler's, and brings it along.
        link.extend(
            self.dep_dirs(&[rocm_base::TOOLCHAIN_DIR]).iter().map(|_| "-Wl,--allow-shlib-undefined".to_owned()),
        );
        let reserve = format!("-Wl,-rpath,{}", reserved_runpath());
        for (name, value) in hip::variables(job, &maps, &format!("{} {reserve}", link.join(" "))) {
            self.set(name, value);
        }
        // For rules that ignore our flags, whose programs would otherwise need patchelf.
        self.set("LD_RUN_PATH", reserved_runpath());
        link.extend((!has_settings).then_some(reserve));
        self.put_first([
            ("CPPFLAGS", includes),
            ("CFLAGS", maps.clone()),
            ("CXXFLAGS", maps),
            ("LDFLAGS", link.join(" ")),
        ]);
    }

    fn put_first(&mut self, flags: impl IntoIterator<Item = (&'static str, String)>) {
        for (name, ours) in flags {
            self.set(name, format!("{ours} {}", self.get(name)).trim());
        }
    }

    /// The flags that keep our folders out of what a compiler records. The later of two that match wins.
    fn prefix_maps(&self) -> Vec<String> {
        let (unit, job) = (self.unit, self.unit.job);
        let (neutral, relative) = (neutral_folder(job.component, job.name), job.builder.relative_source());
        let maps = match job.source.as_ref().filter(|_| job.is_personal()) {
            Some(source) if source.placement == Placement::InPlace => return Vec::new(),
            Some(source) if layout::suits_make(&source.root) => {
                let copies = unit.source_copy().map(|it| text(&it)).into_iter().chain(relative);
                Vec::from_iter(copies.map(|copy| (copy, text(&source.root))))
            }
            _ => [
                (text(&job.session.layout.work), NEUTRAL.to_owned()),
                (text(&unit.build_dir()), format!("{neutral}/build")),
            ]
            .into_iter()
            .chain(relative.map(|it| (it, format!("{neutral}/source"))))
            .collect(),
        };
        let of_seal = self.seal.iter().flat_map(|seal| seal.prefix_maps());
        of_seal.chain(maps.iter().map(|(from, to)| format!("-ffile-prefix-map={from}={to}"))).collect()
    }

    /// `template` with each `@name@` replaced.
    pub fn fill(&self, template: &str) -> Result<String> {
        let mut fault = None;
        let filled = placeholders::fill(template, |name| {
            let found = self.placeholders.iter().find(|(known, _)| *known == name);
            let problem = match found {
                Some((_, Some(value))) => return value.clone(),
                Some(_) => format!("@{name}@ has no value in this build; docs/recipes.md says when it has one"),
                None => format!(
                    "{template}: {}",
                    names::unknown("placeholder", name, self.placeholders.iter().map(|it| it.0))
                ),
            };
            fault.get_or_insert(problem);
            String::new()
        });
        fault.map_or(Ok(filled), |fault| bail!(fault))
    }

    pub fn fill_all<'t>(&self, templates: impl IntoIterator<Item = &'t String>) -> Result<Vec<String>> {
        templates.into_iter().map(|template| self.fill(template)).collect()
    }

    /// The recipe's arguments for this variant, then the user's.
    pub fn configure_args(&self) -> Result<Vec<String>> {
        self.fill_all(self.unit.variant_args().iter().chain(&self.unit.job.flags.args))
    }

    pub fn source_dir(&self) -> PathBuf {
        let parts = self.unit.source_copy().into_iter().flat_map(|copy| [copy, self.unit.job.subdir().to_owned()]);
        parts.filter(|part| *part != Path::new("")).collect()
    }

    /// `program`, ready to run in the build folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Cmd<'a> {
        let program = crate::base::process::program_in(&self.unit.work_dir(), program);
        let command = Cmd::new(program).with(|command| command.env_clear().envs(&self.variables));
        let (seal, pool) = (self.seal.clone(), &self.unit.job.session.pool);
        command.dir(&self.unit.work_dir()).finally(move |command, dir| {
            seal.inspect(|seal| seal.enclose(command, dir));
            pool.share_with(command);
        })
    }

    /// `path` as the build's tools know it, for the files that they read and write.
    pub fn spelled(&self, path: &Path) -> PathBuf {
        self.seal.as_ref().map_or(path.to_owned(), |seal| seal.inside_path(path))
    }

    /// The developer's own file, if `path` leads to our copy of one.
    pub fn original(&self, path: &Path) -> PathBuf {
        let (job, path) = (self.unit.job, layout::resolve(path));
        let original = job.source.as_ref().zip(job.name_in_source(&path)).map(|(source, name)| source.path(&name));
        original.filter(|it| it.exists()).unwrap_or(path)
    }

    /// What the tools have written, with this machine's paths.
    pub fn unsealed(&self, said: &str) -> String {
        self.seal.as_ref().map_or(said.to_owned(), |seal| seal.outside(said))
    }

    /// What the tools have used outside their folders so far.
    pub fn observations(&self) -> Observations {
        self.observer.observations(&|program, folder| self.unit.job.builder.names_sought(self, program, folder))
    }
}
