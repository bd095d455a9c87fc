//! Removes what builds made. Sources, the cache, and files that others put into the build folder stay.

use anyhow::Result;

use super::{archives, dist};
use crate::build::Layout;
use crate::project::Project;
use crate::report::Report;
use crate::{files, names};

/// With no `components`, all of them.
pub fn clean(project: &Project, layout: &Layout, components: &[String], report: &dyn Report) -> Result<()> {
    names::check_known("component", components, project.topology.artifacts.keys())?;
    if !layout.root.exists() {
        return Ok(());
    }
    let _lock = layout.lock(report)?;
    let is_cleaned = |name: &str| components.is_empty() || components.iter().any(|it| it == name);
    dist::update(project, layout, Vec::new(), &|name| !is_cleaned(name), false, report)?;
    for (name, recipe) in project.recipes.iter().filter(|(name, _)| is_cleaned(name)) {
        archives::withdraw(layout, name)?;
        let stage = layout.stage(recipe, name);
        for path in
            [stage.with_file_name("compile_commands.json"), stage.clone(), layout.logs(name), layout.work_of(name)]
        {
            files::remove(&path)?;
        }
        let mut folders = stage.ancestors().skip(1).take_while(|folder| *folder != layout.root);
        let _ = folders.try_for_each(std::fs::remove_dir);
    }
    if components.is_empty() { files::remove(&layout.shared("")) } else { Ok(()) }
}
