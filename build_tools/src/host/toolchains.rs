//! The toolchains that recipes name. Builds are keyed by their pins, so one is fetched only when a build must run.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use super::Request;
use super::conda::Environment;
use crate::project::Project;
use crate::report::Report;

pub(crate) struct Toolchains {
    install_deps: bool,
    offline: bool,
    fetching: Mutex<()>,
}

pub(crate) fn environment<'a>(project: &'a Project, name: &str) -> Result<Environment<'a>> {
    Environment::new(&project.toolchains[name].conda)
}

impl Toolchains {
    pub fn new(request: &Request) -> Toolchains {
        Toolchains { install_deps: request.install_deps, offline: request.offline, fetching: Mutex::default() }
    }

    pub fn provide(&self, project: &Project, name: &str, report: &dyn Report) -> Result<()> {
        let environment = environment(project, name)?;
        let _turn = self.fetching.lock().unwrap_or_else(PoisonError::into_inner);
        if environment.is_made() {
            return Ok(());
        }
        let remedy = match self.offline {
            true => "build once with --install-deps and without --offline",
            false => "build with --install-deps, which takes it from conda-forge",
        };
        ensure!(
            self.install_deps && !self.offline,
            "it is not cached, and building it needs the toolchain {name}, which is not fetched\n  {remedy}"
        );
        environment.make(name, report).with_context(|| format!("cannot fetch the toolchain {name}"))
    }
}
