//! Where things lie in a build folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::base::hash::Digest;
use crate::base::{files, tree};
use crate::model::project::Project;
use crate::model::project::recipe::Recipe;

pub struct Layout {
    pub root: PathBuf,
    /// Source views, build folders and state: all that can be made again.
    pub work: PathBuf,
}

/// configure scripts and Makefiles split paths at spaces and give most punctuation a meaning.
pub(super) fn suits_make(path: &Path) -> bool {
    cfg!(windows) || path.to_str().is_some_and(|text| text.chars().all(|c| c.is_alphanumeric() || "/._+-".contains(c)))
}

impl Layout {
    pub fn new(project: &Project, build_dir: Option<&Path>) -> Result<Layout> {
        let mut usual = project.root.join("build");
        let is_therocks = project.is_therock()
            && usual.join("CMakeCache.txt").exists()
            && !usual.join(tree::BUILD_FOLDER_MARK).exists();
        if is_therocks && (project.has_borrowed || usual.join("rockwright").exists()) {
            usual.push("rockwright");
        }
        let root = resolve(&build_dir.map_or(Ok(usual), files::user_path)?);
        ensure!(
            dunce::canonicalize(&root).ok() != Some(dunce::canonicalize(&project.root)?),
            "stages would land among the sources; name a subfolder with --build-dir"
        );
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

    /// What stands for the build folder in the path of a GPU family's own stage.
    pub(crate) fn top_of_family(&self, component: &str, family: &str) -> PathBuf {
        self.work_of(component).join("_families").join(family)
    }

    /// For what belongs to no component. No component's name starts with `_`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.work.join("_shared").join(name)
    }

    /// Holds a folder for each component, with a list for each of its units.
    pub(crate) fn compile_commands(&self) -> PathBuf {
        self.shared("compile-commands")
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

    pub fn is_in_use(&self) -> bool {
        self.root.join(tree::BUILD_FOLDER_MARK).exists()
    }

    /// One run at a time changes a build folder. The first refuses one where it would take others' files for its own.
    pub fn lock(&self, project: &Project, report: &dyn crate::base::report::Report) -> Result<std::fs::File> {
        let stages = project.recipes.iter().map(|(name, recipe)| self.stage(recipe, name));
        let mut ours = stages.chain(["work", "logs"].map(|name| self.root.join(name)));
        // Another first run marks the folder before it creates any of these.
        if let Some(taken) = ours.find(|path| path.exists()).filter(|_| !self.is_in_use()) {
            bail!(
                "{} is not from Rockwright, and a build would overwrite it; choose another --build-dir",
                taken.display()
            );
        }
        // We may not add it to the tracked `.gitignore`.
        let is_new = |dir: &&Path| project.has_borrowed && dir.starts_with(&project.root) && !dir.exists();
        if let Some(top) = self.root.ancestors().take_while(is_new).last() {
            files::write(&top.join(".gitignore"), "*\n")?;
        }
        files::lock(&self.root.join(tree::BUILD_FOLDER_MARK), report)
    }
}

/// `path` with the symlinks of its existing part resolved, since compilers record real paths.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let real = |dir: &Path| {
        Some(dunce::canonicalize(dir).ok()?.components().chain(path.strip_prefix(dir).ok()?.components()).collect())
    };
    path.ancestors().filter(|_| cfg!(unix)).find_map(real).unwrap_or(path.to_owned())
}
