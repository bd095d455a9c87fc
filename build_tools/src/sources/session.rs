//! What all the steps of one command share: options, retries and parallel work.

use std::path::Path;

use anyhow::{Result, bail};

use super::locate::Tree;
use super::{FetchOptions, Git, url};
use crate::base::parallel;
use crate::base::report::Report;
use crate::model::project::Project;
use crate::model::project::channels::Channel;

pub struct Session<'a> {
    pub project: &'a Project,
    pub channel: &'a Channel,
    pub options: &'a FetchOptions,
    pub report: &'a dyn Report,
}

impl Session<'_> {
    /// `path` for messages: from the project's root, with forward slashes.
    pub fn shown(&self, path: &Path) -> String {
        let text = path.strip_prefix(&self.project.root).unwrap_or(path).to_string_lossy();
        text.replace(std::path::MAIN_SEPARATOR, "/")
    }

    pub fn mirror_of(&self, address: &str) -> Option<Git> {
        self.options.mirror.as_ref().map(|dir| Git::bare(&url::mirror_path(dir, address)))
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
