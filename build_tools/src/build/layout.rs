//! Where things lie in a build folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::files;
use crate::hash::Digest;
use crate::project::Project;
use crate::project::recipe::Recipe;
use crate::tree;

pub struct Layout {
    pub root: PathBuf,
    /// Source views, build folders and state: all that can be made again.
    pub work: PathBuf,
}

/// configure scripts and Makefiles split paths at spaces and give most punctuation a meaning.
fn suits_make(path: &Path) -> bool {
    cfg!(windows) || path.to_str().is_some_and(|text| text.chars().all(|c| c.is_alphanumeric() || "/._+-".contains(c)))
}

impl Layout {
    pub fn new(project: &Project, build_dir: Option<&Path>) -> Result<Layout> {
        let root = resolve(&build_dir.map_or(Ok(project.root.join("build")), files::user_path)?);
        let mut work = root.join("work");
        if !suits_make(&work) {
            let name = Digest::of(root.as_os_str().as_encoded_bytes()).short();
            work = resolve(&files::cache_dir()?).join("work").join(name);
            ensure!(
                suits_make(&work),
                "configure and make cannot work in {} or in {}, because of spaces or punctuation; name a plainer \
                 folder with --build-dir or ROCKWRIGHT_CACHE_DIR",
                root.display(),
                work.display()
            );
        }
        Ok(Layout { root, work })
    }

    /// The stage's path below the build folder, as artifact descriptors spell it.
    pub fn basedir(recipe: &Recipe, component: &str) -> String {
        tree::name_of(recipe.dir.join(component).join("stage").as_os_str())
    }

    pub fn stage(&self, recipe: &Recipe, component: &str) -> PathBuf {
        tree::join(&self.root, &Layout::basedir(recipe, component))
    }

    pub fn work_of(&self, component: &str) -> PathBuf {
        self.work.join(component)
    }

    /// For what belongs to no component. No component's name starts with `_`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.work.join("_shared").join(name)
    }

    pub fn logs(&self, component: &str) -> PathBuf {
        self.root.join("logs").join(component)
    }

    pub fn artifacts(&self) -> PathBuf {
        self.root.join("artifacts")
    }

    pub fn dist(&self, project: &Project) -> PathBuf {
        self.root.join("dist").join(project.topology.dist())
    }

    /// One run at a time changes a build folder.
    pub fn lock(&self, report: &dyn crate::report::Report) -> Result<std::fs::File> {
        files::lock(&self.root.join(".lock"), report)
    }
}

/// `path` with the symlinks of its existing part resolved, since compilers record real paths.
fn resolve(path: &Path) -> PathBuf {
    let real = |dir: &Path| {
        Some(dir.canonicalize().ok()?.components().chain(path.strip_prefix(dir).ok()?.components()).collect())
    };
    path.ancestors().filter(|_| cfg!(unix)).find_map(real).unwrap_or(path.to_owned())
}
