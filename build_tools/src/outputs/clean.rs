//! Removes what builds made. Sources, the cache, and files that others put into the build folder stay.

use anyhow::Result;

use super::{archives, dist, editors};
use crate::base::report::Report;
use crate::base::{files, names, tree};
use crate::engine::Layout;
use crate::model::project::Project;
use crate::model::project::topology::is_valid_name;

/// With no `components`, all of them.
pub fn clean(project: &Project, layout: &Layout, components: &[String], report: &dyn Report) -> Result<()> {
    names::check_known("component", components, project.topology.artifacts.keys())?;
    if !layout.is_in_use() {
        return Ok(());
    }
    let _lock = layout.lock(project, report)?;
    let is_cleaned = |name: &str| components.is_empty() || components.iter().any(|it| it == name);
    dist::update(project, layout, None, Vec::new(), &|name| !is_cleaned(name), false, report)?;
    for name in project.topology.artifacts.keys().filter(|name| is_cleaned(name)) {
        remove(layout, name, project.recipes.get(name).map(|recipe| Layout::basedir(recipe, name)))?;
    }
    remove_departed(project, layout)?;
    if components.is_empty() {
        editors::remove(layout)?;
        return files::remove(&layout.shared(""));
    }
    editors::merge_commands(layout, &layout.root, report)
}

/// Removes what is left of components that the topology no longer has.
pub(super) fn remove_departed(project: &Project, layout: &Layout) -> Result<()> {
    for entry in std::fs::read_dir(&layout.work).into_iter().flatten().flatten() {
        let name = tree::name_of(&entry.file_name());
        if is_valid_name(&name) && !project.topology.artifacts.contains_key(&name) {
            remove(layout, &name, archives::last_basedir(layout, &name)?)?;
        }
    }
    Ok(())
}

fn remove(layout: &Layout, name: &str, basedir: Option<String>) -> Result<()> {
    archives::withdraw(layout, name, &[])?;
    if let Some(stage) = basedir.map(|basedir| tree::join(&layout.root, &basedir)) {
        files::remove(&stage.with_file_name("compile_commands.json"))?;
        files::remove(&stage)?;
        let _ = stage.ancestors().skip(1).take_while(|folder| *folder != layout.root).try_for_each(std::fs::remove_dir);
    }
    files::remove(&layout.compile_commands().join(name))?;
    files::remove(&layout.logs(name))?;
    files::remove(&layout.work_of(name))
}
