//! The disk space that a build takes, against what is free.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Deserialize;

use crate::base::report::Report;
use crate::base::{files, os, size, toml_file};
use crate::engine::Layout;
use crate::host::toolchains;
use crate::model::plan::Plan;
use crate::model::project::Project;

/// For a component that `features/disk-space.toml` does not list.
const UNLISTED: u64 = 10 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    build: String,
    cache: String,
}

/// One file system.
pub(crate) struct Demand {
    pub folders: Vec<PathBuf>,
    pub needed: u64,
    /// `None` where the system does not say.
    pub free: Option<u64>,
}

/// Only a warning, since the figures are estimates and the cache may spare the work.
pub fn warn_if_short(project: &Project, plan: &Plan, layout: &Layout, report: &dyn Report) -> Result<()> {
    for demand in demands(project, plan, layout)?.iter().filter(|demand| demand.is_short()) {
        report.warn(&format!("{}\n  {REMEDY}", demand.text()));
    }
    Ok(())
}

/// What the components that have no stage yet, and their toolchains, will take in the build folder and in the cache.
pub(crate) fn demands(project: &Project, plan: &Plan, layout: &Layout) -> Result<Vec<Demand>> {
    let is_built = |name: &String| project.recipes.get(name).is_some_and(|it| layout.stage(it, name).exists());
    let mut components: Vec<&String> = plan.components.keys().filter(|name| !is_built(name)).collect();
    let builds = components.iter().flat_map(|name| plan.components[*name].builds.values());
    let toolchains: BTreeSet<&String> = builds.flat_map(|build| &build.recipe.toolchain).collect();
    components
        .extend(toolchains.into_iter().filter(|it| !toolchains::environment(project, it).is_ok_and(|it| it.is_made())));
    let (build, cache): (&Path, &Path) = (&layout.root, &files::cache_dir()?);
    let file = project.root.join("features/disk-space.toml");
    let entries: BTreeMap<String, Entry> = toml_file::load_optional(&file)?;
    let total = |pick: fn(&Entry) -> &str| {
        components.iter().try_fold(0u64, |sum, name| {
            let bytes = entries.get(*name).map_or(Ok(UNLISTED), |entry| size::parse(pick(entry)));
            bytes.map(|bytes| sum.saturating_add(bytes)).map_err(|how| anyhow!("{}: {name}: {how}", file.display()))
        })
    };
    let (in_build, in_cache) = (total(|entry| &entry.build)?, total(|entry| &entry.cache)?);
    let device = |folder| Some(os::file_id(&existing(folder).metadata().ok()?)?.0);
    Ok(if device(build) == device(cache) {
        vec![Demand::new(&[build, cache], in_build.saturating_add(in_cache))]
    } else {
        vec![Demand::new(&[build], in_build), Demand::new(&[cache], in_cache)]
    })
}

impl Demand {
    pub fn new(folders: &[&Path], needed: u64) -> Demand {
        let free = folders.first().and_then(|folder| os::free_space(existing(folder)));
        Demand { folders: folders.iter().map(|folder| folder.to_path_buf()).collect(), needed, free }
    }

    pub fn is_short(&self) -> bool {
        self.free.is_some_and(|free| free < self.needed)
    }

    pub fn text(&self) -> String {
        let folders: Vec<String> = self.folders.iter().map(|folder| folder.display().to_string()).collect();
        let free = self.free.map_or("an unknown amount".to_owned(), size::text);
        let need = (self.needed > 0).then(|| format!("; the build takes about {}", size::text(self.needed)));
        format!("{free} free for {}{}", folders.join(" and "), need.unwrap_or_default())
    }
}

pub(crate) const REMEDY: &str = "free some space (`clean` and `cache` remove ours), or choose another place with \
                          --build-dir or ROCKWRIGHT_CACHE_DIR";

/// The nearest folder at or above `path` that exists.
pub(crate) fn existing(path: &Path) -> &Path {
    path.ancestors().find(|folder| folder.exists()).unwrap_or(path)
}
