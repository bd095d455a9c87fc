//! What all the steps of one command share: options, scratch folders, retries and parallel work.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::FetchOptions;
use super::locate::Tree;
use crate::base::hash::Digest;
pub use crate::base::net::{FailureKind, StallWatch};
use crate::base::report::Report;
use crate::base::{files, parallel, process};
use crate::model::project::Project;
use crate::model::project::channels::Channel;

pub struct Session<'a> {
    pub project: &'a Project,
    pub channel: &'a Channel,
    pub options: &'a FetchOptions,
    pub report: &'a dyn Report,
}

/// The right to change one tree, and an empty folder from which its replacement can be renamed into place.
pub struct Workspace {
    pub dir: PathBuf,
    _lock: File,
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = files::remove(&self.dir);
    }
}

impl Session<'_> {
    pub fn workspace(&self, tree: &Tree) -> Result<Workspace> {
        let key = Digest::of(self.shown(&tree.dir)).short();
        let parent = self.ignored_dir(".work")?;
        let lock = files::lock(&parent.join(format!("{key}.lock")), self.report)?;
        let dir = parent.join(key);
        files::reset_dir(&dir)?;
        Ok(Workspace { dir, _lock: lock })
    }

    /// Moves a folder that may hold someone's work out of the way, and says how to get it back.
    pub fn set_aside(&self, tree: &Tree) -> Result<()> {
        let parent = self.ignored_dir(".saved")?;
        let name = tree.name.replace(['/', '\\'], "-");
        let mut places = (1..=u32::MAX).map(|number| parent.join(format!("{name}-{number}")));
        let place = places.find(|place| !place.exists()).ok_or_else(|| anyhow!("{} is full", parent.display()))?;
        files::rename(&tree.dir, &place)?;
        let compare = process::shell_line(["diff".as_ref(), "-ru".as_ref(), tree.dir.as_os_str(), place.as_os_str()]);
        self.report.warn(&format!(
            "{}: your files are saved in {}\n  to see what to copy back: {compare}",
            tree.name,
            self.shown(&place)
        ));
        Ok(())
    }

    /// A folder that hides itself from git, since TheRock's checkout does not ignore `sources/`.
    fn ignored_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.project.root.join("sources").join(name);
        if !dir.join(".gitignore").exists() {
            files::write(&dir.join(".gitignore"), "*\n")?;
        }
        Ok(dir)
    }

    /// `path` for messages: from the project's root, with forward slashes.
    pub fn shown(&self, path: &Path) -> String {
        let text = path.strip_prefix(&self.project.root).unwrap_or(path).to_string_lossy();
        text.replace(std::path::MAIN_SEPARATOR, "/")
    }

    pub fn check_mirror(&self) {
        if let Some(mirror) = self.options.mirror.as_ref().filter(|mirror| !mirror.is_dir()) {
            self.report.warn(&format!("the mirror {} does not exist; `mirror` fills one", mirror.display()));
        }
    }

    /// Repeats `attempt` while it fails in passing, with growing pauses.
    pub fn retry<T>(&self, task: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.options.retry_policy().retry(|news| self.report.warn(&format!("{task}: {news}")), attempt)
    }

    /// Runs `work` on every tree, also after one has failed, and reports all failures.
    pub fn for_each(&self, trees: &[&Tree], work: impl Fn(&Tree) -> Result<()> + Sync) -> Result<()> {
        let failure = |tree: &&Tree| work(tree).err().map(|error| format!("{}: {error:#}", tree.name));
        let mut failures = Vec::from_iter(parallel::map(trees, self.options.jobs, failure)?.into_iter().flatten());
        failures.sort();
        match failures.len() {
            0 => Ok(()),
            1 => bail!(failures.remove(0)),
            count => bail!("{count} sources failed\n{}", failures.join("\n")),
        }
    }
}

/// The names in a folder; none if it is absent.
pub fn entries(dir: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned())
}

/// Whether `dir` is absent or an empty folder.
pub fn is_vacant(dir: &Path) -> bool {
    !dir.is_file() && entries(dir).next().is_none()
}

/// Whether no more is left than `rm -r dir/*` leaves.
pub fn is_emptied(dir: &Path) -> bool {
    entries(dir).all(|name| name.starts_with('.'))
}

/// Renames `from` to `to`, which is vacant.
pub fn move_in(from: &Path, to: &Path) -> Result<()> {
    // Windows does not rename onto an empty folder.
    let _ = fs::remove_dir(to);
    files::rename(from, to)
}
