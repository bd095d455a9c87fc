//! Our recipes, for a build in TheRock's checkout.

use anyhow::{Context, Result};

use crate::base::files;
use crate::base::hash::Hasher;
use crate::model::project::template;
use crate::ops::{Project, Silent, TemplateFile};

/// If `project` is TheRock's own tree, it gets the recipes of the project in `lender` that it has the sources for.
pub fn borrow_recipes(project: &mut Project, lender: &[TemplateFile]) -> Result<()> {
    if !project.is_therock() || project.has_borrowed {
        return Ok(());
    }
    let mut hasher = Hasher::default();
    lender.iter().flat_map(|file| [file.path.as_bytes(), file.content]).for_each(|bytes| hasher.field(bytes));
    let dir = files::cache_dir()?.join("recipes").join(hasher.finish().short());
    let is_written = |file: &TemplateFile| std::fs::read(dir.join(file.path)).is_ok_and(|it| it == file.content);
    {
        let _lock = files::lock(&dir.with_extension("lock"), &Silent)?;
        if !lender.iter().all(is_written) {
            template::write(lender, &dir, true).context("cannot put our recipes into the cache folder")?;
        }
    }
    project.borrow_recipes(Project::open(Some(&dir))?)
}
