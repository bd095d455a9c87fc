//! The host of a sealed build: a pinned toolchain in place of all that the machine has.

mod fetch;
mod fitting;
pub mod isolation;
mod lock;
pub mod update;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

pub use self::fetch::{INSIDE, Locked, Supply, micromamba};
pub use self::fitting::{ETC, HOME, REDIRECT, SYSROOT, UNWINDER, USER};
pub use self::isolation::Isolation;
use self::lock::Lock;
use super::compiler::Compiler;
use super::probes::Probes;
use super::python::Python;
use super::requirements::{Catalogue, Found};
use super::{Host, PROBE_TIME, Request, builds, environment, toolchains};
use crate::base::names;
use crate::base::process::Cmd;
use crate::base::report::Report;
use crate::model::plan::Plan;
use crate::model::project::Project;

/// The oldest that a sealed tree runs on.
pub const GLIBC: &str = "2.28";

/// Python then takes its modules from where the libpython that was loaded says.
const NO_PYTHON_HOME: &str = "/nonexistent/python";

pub struct Toolchain {
    pub isolation: Isolation,
    pub tools: Locked,
    /// By variant.
    pub pythons: HashMap<String, Locked>,
    /// Those that recipes name.
    pub further: HashMap<String, Locked>,
    pub supply: Supply,
}

impl Toolchain {
    /// The name, version, build and hash of those that a sealed build links statically.
    pub fn runtime_packages(&self) -> impl Iterator<Item = [&str; 4]> {
        let is_runtime = |name: &str| name.starts_with("libgcc-devel") || name.starts_with("libstdcxx-devel");
        let packages = self.tools.packages.iter().filter(move |it| is_runtime(&it.name));
        packages.map(|it| [&it.name, &it.version, &it.build, &it.sha256].map(String::as_str))
    }
}

/// What a sealed build of one plan takes from the lock.
pub struct Wanted {
    lock: Lock,
    pythons: Vec<String>,
    further: Vec<String>,
}

impl Wanted {
    pub fn of(project: &Project, plan: &Plan, request: &Request, default_lock: &str) -> Result<Wanted> {
        let lock = Lock::load(&project.root, default_lock)?;
        let mut pythons = Vec::new();
        if builds(plan).any(|build| build.python.is_some()) && !request.no_python {
            let named: Vec<String> = request.pythons.iter().map(|it| python_version(it)).collect::<Result<_>>()?;
            names::check_known("Python of the lock", &named, lock.pythons.keys())?;
            pythons.extend(lock.pythons.keys().filter(|it| named.is_empty() || named.contains(it)).cloned());
        }
        let mut further = Vec::from_iter(builds(plan).filter_map(|build| build.toolchain.clone()));
        further.sort();
        further.dedup();
        for name in &further {
            let is_locked = lock.toolchains.get(name).is_some_and(|it| it.asked == project.toolchains[name].conda);
            ensure!(
                is_locked,
                "the lock does not have the toolchain {name} as features/toolchains.toml pins it; run `lock`"
            );
        }
        Ok(Wanted { lock, pythons, further })
    }

    /// bubblewrap runs on the host.
    fn bubblewrap(&self) -> Result<Locked> {
        Locked::new("bubblewrap", &self.lock.bubblewrap, &Isolation::Filter)
    }

    /// With why there are no namespaces, if so.
    pub fn isolation(&self) -> Result<(Isolation, String)> {
        Isolation::find(self.bubblewrap()?.prefix.join("bin/bwrap"))
    }

    pub fn toolchain(&self, isolation: Isolation, supply: Supply) -> Result<Toolchain> {
        let python = |version: &String| {
            Ok((
                format!("py{version}"),
                Locked::new(&format!("python{version}"), &self.lock.pythons[version], &isolation)?,
            ))
        };
        let further = |name: &String| {
            Ok((name.clone(), Locked::new(&format!("toolchain-{name}"), &self.lock.toolchains[name], &isolation)?))
        };
        Ok(Toolchain {
            tools: Locked::tools(&self.lock.tools, &isolation)?,
            pythons: self.pythons.iter().map(python).collect::<Result<_>>()?,
            further: self.further.iter().map(further).collect::<Result<_>>()?,
            isolation,
            supply,
        })
    }

    pub fn mirror(&self, dir: &Path, offline: bool, report: &dyn Report) -> Result<()> {
        let Toolchain { tools, pythons, further, .. } = self.toolchain(Isolation::Filter, Supply::default())?;
        let mut all = [self.bubblewrap()?, tools].into_iter().chain(pythons.into_values()).chain(further.into_values());
        all.try_for_each(|environment| environment.mirror(dir, offline, report))
    }
}

/// `3.12` for that, `py3.12`, `python3.12`, or an interpreter of that version.
fn python_version(typed: &Path) -> Result<String> {
    let text = typed.to_string_lossy();
    let version = text.trim_start_matches("python").trim_start_matches("py");
    if version.strip_prefix("3.").is_some_and(|minor| minor.parse::<u8>().is_ok()) {
        return Ok(version.to_owned());
    }
    let asked = environment::clean(Cmd::new(typed)).args(["-c", "import sys; print('%d.%d' % sys.version_info[:2])"]);
    asked.timeout(PROBE_TIME).read().with_context(|| format!("--python {text}: name a version, such as 3.12"))
}

pub(crate) fn ensure_possible() -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "--sealed needs Linux on x86-64; build without it");
    Ok(())
}

/// The counterpart of [`super::prepare`].
pub fn prepare(
    project: &Project,
    plan: &mut Plan,
    request: &Request,
    (default_lock, mirror): (&str, Option<PathBuf>),
    report: &dyn Report,
) -> Result<Host> {
    super::ensure_buildable(project, plan)?;
    ensure_possible()?;
    skip_unsealable(plan)?;
    ensure!(!request.needs_git || which::which("git").is_ok(), "fetching the sources needs git; install it");
    let wanted = Wanted::of(project, plan, request, default_lock)?;
    let catalogue = Catalogue::load(&project.root)?;
    let programs = programs_needed(plan, &catalogue)?;

    let supply = Supply { install_deps: request.install_deps, offline: request.offline, mirror };
    wanted.bubblewrap()?.provide(&supply, report)?;
    let (isolation, obstacle) = wanted.isolation()?;
    report.note(&isolation.describe(&obstacle));
    if matches!(isolation, Isolation::Filter) {
        report.note(&format!("for a root of its own, {}", isolation::STRONGER));
    }
    let toolchain = wanted.toolchain(isolation, supply)?;
    let Toolchain { tools, supply, .. } = &toolchain;
    tools.provide(supply, report)?;
    tools.ensure_has(&programs)?;

    let version = wanted.lock.tools.find("gcc").map_or("", |gcc| &gcc.version);
    let compiler = |name: &str| Compiler {
        program: tools.prefix.join("bin").join(name),
        args: Vec::new(),
        launcher: Vec::new(),
        identity: format!("{name} {version}, sealed {}", tools.identity),
        is_msvc: false,
        variables: Vec::new(),
    };
    let (c, cxx) = (compiler("gcc"), Some(compiler("g++")));
    let mut pythons = Vec::from_iter(toolchain.pythons.iter().map(|(variant, it)| python(variant, it)));
    pythons.sort_by(|a, b| a.variant.cmp(&b.variant));
    let found = super::needs(plan, request).keys().map(|name| (name.to_string(), Found::default())).collect();
    let (probes, toolchains) = (Probes::open()?, toolchains::Toolchains::new(request));
    Ok(Host { c, cxx, found, pythons, base: None, hip: None, probes, toolchains, sealed: Some(toolchain) })
}

pub fn skip_unsealable(plan: &mut Plan) -> Result<()> {
    let with_hip = plan.components.iter().filter(|(_, it)| it.builds.values().any(|build| build.recipe.hip));
    for name in Vec::from_iter(with_hip.map(|(name, _)| name.clone())) {
        plan.skip(&name, "the sealed toolchain has no HIP compiler; build it without --sealed")?;
    }
    Ok(())
}

/// Each program that the plan's recipes name, with its users. A library must be a component, since no machine need have it.
pub fn programs_needed(plan: &Plan, catalogue: &Catalogue) -> Result<IndexMap<String, String>> {
    if let Some((name, _)) =
        plan.components.iter().find(|(_, it)| it.builds.values().any(|it| it.recipe.import.is_some()))
    {
        bail!(names::usage(format!(
            "{name} copies a ROCm that is installed, which needs more than glibc {GLIBC}; with --sealed, use --rocm-base source"
        )));
    }
    let (mut programs, mut libraries) = (IndexMap::new(), Vec::new());
    for (name, users) in super::needs(plan, &Request::default()) {
        let (requirement, users) = (catalogue.get(name), Vec::from_iter(users).join(", "));
        if requirement.library.is_some() {
            libraries.push(format!("{name} (for {users})"));
        } else if !requirement.is_data() {
            programs.insert(requirement.tool.unwrap_or(name.to_owned()), users);
        }
    }
    ensure!(
        libraries.is_empty(),
        "a sealed build cannot use these libraries of the host:{}\n  add a component that builds each, with `bundles = \
         [\"NAME\"]` in its topology entry",
        names::bullet_list(libraries)
    );
    Ok(programs)
}

fn python(variant: &str, environment: &Locked) -> Python {
    let name = variant.replacen("py", "python", 1);
    let soname = format!("lib{name}.so.1.0");
    Python {
        variant: variant.to_owned(),
        prefix: NO_PYTHON_HOME.into(),
        includes: vec![environment.prefix.join("include").join(name)],
        libpython: environment.prefix.join("lib").join(&soname),
        soname,
        is_system: true,
        identity: format!("sealed {}", environment.identity),
    }
}
