//! Spreading a plan over the jobs of a CI system, and speaking to GitHub Actions.

pub mod actions;
mod changes;
mod logs;
pub mod matrix;
mod settings;
pub mod summary;
mod waves;

use anyhow::Result;

pub use self::logs::Logs;
use super::Setup;
use crate::host::requirements::{self, Catalogue};

/// apt's or dnf's packages for the requirements `more`, and `with_build` for those of a build of `setup`.
pub fn host_packages(setup: &Setup, with_build: bool, more: &[String], for_apt: bool) -> Result<Vec<String>> {
    let plan = super::plan(setup)?;
    let mut needs = if with_build { requirements::of_plan(&plan) } else { Vec::new() };
    needs.retain(|name| !setup.sealed || *name == "git");
    needs.extend(more.iter().map(String::as_str));
    Ok(Catalogue::load(&setup.project.root)?.packages(&needs, for_apt))
}
