//! The commands on a project's sources.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Plan, Project, Report, Setup};
use crate::base::files;
pub use crate::base::net::RetryPolicy;
use crate::sources;
pub use crate::sources::manifest::Manifest;
pub use crate::sources::manifest_diff::compare as manifest_diff;
pub use crate::sources::pin::Moved;
pub use crate::sources::status::Status;
pub use crate::sources::{FULL_HISTORY, FetchOptions};

/// Puts the sources of `setup` at their pins, patched, and gives the top folder of each.
pub fn fetch(setup: &Setup, report: &dyn Report) -> Result<HashMap<String, PathBuf>> {
    sources::fetch(&setup.project, &reported_plan(setup, report)?, &setup.fetch, report)
}

/// Gives the git sources, which must be fetched, the branches and tags of their remotes.
pub fn fetch_branches(setup: &Setup, report: &dyn Report) -> Result<()> {
    sources::branches::fetch(&setup.project, &super::plan(setup)?, &setup.fetch, report)
}

/// How each source compares with its pin.
pub fn status(setup: &Setup, report: &dyn Report) -> Result<Vec<Status>> {
    sources::status::of_plan(&setup.project, &reported_plan(setup, report)?, &setup.fetch, report)
}

/// Adds the sources, and a sealed build's toolchain, to the mirror `dir`, for working offline.
pub fn mirror(setup: &Setup, dir: &Path, report: &dyn Report) -> Result<()> {
    let plan = reported_plan(setup, report)?;
    sources::mirror::fill(&setup.project, &plan, dir, &setup.fetch, report)?;
    if setup.sealed { super::sealed::mirror(setup, &plan, dir, report) } else { Ok(()) }
}

/// Moves the pin of the source `name` to `revision`, by default the tip of its tracked branch.
pub fn pin(setup: &Setup, name: &str, revision: Option<&str>, report: &dyn Report) -> Result<Moved> {
    let channel = setup.project.channels.get(setup.selection.channel.as_deref())?;
    sources::pin::move_to(&setup.project, &channel, name, revision, &setup.fetch, report)
}

/// Replaces the patches of the source `name` with the commits on top of its pin, and gives their paths.
pub fn save_patches(setup: &Setup, name: &str, report: &dyn Report) -> Result<Vec<String>> {
    let channel = setup.project.channels.get(setup.selection.channel.as_deref())?;
    sources::save_patches(&setup.project, &channel, name, &setup.fetch, report)
}

/// TheRock's manifest of `commit`, by default HEAD. `flags` is a file with a JSON object to record.
pub fn manifest(
    project: &Project,
    commit: Option<&str>,
    version: Option<&str>,
    flags: Option<&Path>,
) -> Result<Manifest> {
    let mut manifest = Manifest::of(&project.root, commit)?;
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    (manifest.github_job, manifest.github_run_id) = (variable("GITHUB_JOB"), variable("GITHUB_RUN_ID"));
    version.inspect(|version| manifest.set_package_version(version));
    flags.map(|file| manifest.load_flags(&files::user_path(file)?)).transpose()?;
    Ok(manifest)
}

fn reported_plan(setup: &Setup, report: &dyn Report) -> Result<Plan> {
    super::plan(setup).inspect(|plan| super::build::report_skips(plan, report))
}
