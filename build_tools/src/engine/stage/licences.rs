//! Puts licence texts into a unit's tree: its own, and those of what it was only built with, whose code it may hold.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::base::{files, tree};
use crate::engine::build_env::BuildEnv;
use crate::engine::unit::Job;

/// In a component's folder of texts, the one for those of others.
pub const OF_OTHERS: &str = "contains";

pub fn folder_of(component: &str) -> String {
    format!("share/licenses/{component}")
}

/// The files of the source that the recipe's `license_files` mean.
pub fn in_source(job: &Job) -> Result<Vec<String>> {
    let (Some(source), mut names) = (&job.source, Vec::new()) else { return Ok(Vec::new()) };
    for pattern in job.recipe.license_files.iter().filter_map(|it| tree::normalize(it)) {
        if pattern.contains('*') {
            names.extend(source.matching(&pattern));
        } else {
            let path = source.path(&pattern);
            ensure!(path.is_file(), "the licence text {} is no file; correct `license_files`", path.display());
            names.push(pattern);
        }
    }
    Ok(names)
}

pub fn install(env: &BuildEnv, root: &Path) -> Result<()> {
    let (job, plan) = (env.unit.job, env.unit.job.session.plan);
    let folder = folder_of(job.component);
    let add = |from: &Path, name: &str| tree::add_file(root, &format!("{folder}/{name}"), files::read(from)?);
    let build = if plan.components[job.component].builds.len() > 1 { job.name } else { "." };
    if let Some(source) = &job.source {
        for name in in_source(job)? {
            env.observer.reads(&tree::join(source.view(), &name));
            add(&source.path(&name), &format!("{build}/{name}"))?;
        }
    }
    for dep in plan.build_only_deps(job.component) {
        let theirs = format!("{}/", folder_of(dep));
        for (name, _) in env.deps.snapshot.files() {
            let Some(rest) = name.strip_prefix(&theirs) else { continue };
            add(&env.deps.path(name), &format!("{OF_OTHERS}/{dep}/{rest}"))?;
        }
    }
    Ok(())
}
