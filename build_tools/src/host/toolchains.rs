//! The toolchains that recipes name. Builds are keyed by their pins, so one is fetched only when a build must run.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::compiler::Compiler;
use super::conda::Environment;
use super::{Host, Request};
use crate::base::parallel::locked;
use crate::base::report::Report;
use crate::model::project::Project;
use crate::model::project::recipe::Build;
use crate::model::record::{Ingredient, Provenance};

const GCC_RUNTIME_LICENSE: &str = "GPL-3.0-or-later WITH GCC-exception-3.1";

pub(crate) struct Toolchains {
    install_deps: bool,
    offline: bool,
    fetching: Mutex<()>,
}

pub(crate) fn environment<'a>(project: &'a Project, name: &str) -> Result<Environment<'a>> {
    Environment::new(&project.toolchains[name].conda)
}

pub(crate) struct Toolchain {
    pub prefix: PathBuf,
    pub identity: String,
}

impl Host {
    pub(crate) fn toolchain(&self, project: &Project, name: &str) -> Result<Toolchain> {
        let pins = &project.toolchains[name].conda;
        Ok(match self.sealed.as_ref().map(|sealed| &sealed.further[name]) {
            Some(locked) => Toolchain { prefix: locked.prefix.clone(), identity: locked.identity.clone() },
            None => Toolchain { prefix: Environment::new(pins)?.prefix, identity: pins.join(" ") },
        })
    }

    /// The packages from whose static libraries `build` may take code: those of the toolchain that it names, and
    /// the run-time libraries of a sealed compiler.
    pub(crate) fn ingredients(&self, project: &Project, build: &Build) -> Vec<Ingredient> {
        let ingredient = |[name, version, build, sha256]: [&str; 4], license: Option<&str>| Ingredient {
            name: name.to_owned(),
            role: "toolchain".to_owned(),
            conda_build: Some(build.to_owned()),
            source: Provenance {
                version: Some(version.to_owned()),
                license: license.map(str::to_owned),
                pin: sha256.to_owned(),
                ..Provenance::default()
            },
        };
        let mut found = Vec::new();
        for toolchain in build.toolchain.iter().map(|name| &project.toolchains[name]) {
            for mut parts in toolchain.conda.iter().map(|pin| pin.split('=')) {
                let facts = std::array::from_fn(|_| parts.next().unwrap_or_default());
                found.push(ingredient(facts, toolchain.license.as_deref()));
            }
        }
        let runtimes = self.sealed.iter().filter(|_| build.import.is_none()).flat_map(|it| it.runtime_packages());
        found.extend(runtimes.map(|facts| ingredient(facts, Some(GCC_RUNTIME_LICENSE))));
        found
    }

    /// Fetches what only a run of `build` needs.
    pub(crate) fn provide_for(&self, project: &Project, build: &Build, report: &dyn Report) -> Result<()> {
        let Some(sealed) = &self.sealed else {
            return build
                .toolchain
                .iter()
                .try_for_each(|it| self.toolchains.provide(project, it, self.cxx.as_ref(), report));
        };
        let _turn = locked(&self.toolchains.fetching);
        let pythons = sealed.pythons.values().filter(|_| build.python.is_some());
        let mut needed = build.toolchain.iter().map(|name| &sealed.further[name]).chain(pythons);
        needed.try_for_each(|environment| environment.provide(&sealed.supply, report))
    }
}

impl Toolchains {
    pub fn new(request: &Request) -> Toolchains {
        Toolchains { install_deps: request.install_deps, offline: request.offline, fetching: Mutex::default() }
    }

    fn provide(&self, project: &Project, name: &str, cxx: Option<&Compiler>, report: &dyn Report) -> Result<()> {
        if let Some((oldest, cxx)) = project.toolchains[name].oldest_gcc.zip(cxx) {
            let code = format!(
                "#include <cstddef>\n#if defined _GLIBCXX_RELEASE && _GLIBCXX_RELEASE < {oldest}\n#error too old\n#endif\n\
                 int main() {{}}\n"
            );
            let linked = cxx.link(tempfile::tempdir()?.path(), &code, &[] as &[&str])?;
            ensure!(
                !linked.is_err_and(|complaint| complaint.contains("too old")),
                "the toolchain {name} needs the C++ library of GCC {oldest} or later\n  name a newer compiler with --cc and \
                 --cxx (on RHEL, install a gcc-toolset), or choose another --rocm-base"
            );
        }
        let environment = environment(project, name)?;
        let _turn = locked(&self.fetching);
        if environment.is_made() {
            return Ok(());
        }
        let remedy = match self.offline {
            true => "build once with --install-deps and without --offline",
            false => "build with --install-deps, which takes it from conda-forge",
        };
        ensure!(
            self.install_deps && !self.offline,
            "compiling needs the toolchain {name}, which is not fetched\n  {remedy}"
        );
        environment.make(name, report).with_context(|| format!("cannot fetch the toolchain {name}"))
    }
}
