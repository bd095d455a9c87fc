//! Pinned conda-forge environments in the cache.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::licences::Owners;
use crate::base::hash::Digest;
use crate::base::process::Cmd;
use crate::base::report::Report;
use crate::base::{files, names, process};

/// An environment cannot be moved into place, so this file says that it is whole.
const MARKER: &str = ".rockwright-complete.json";

pub(crate) struct Environment<'a> {
    pub packages: &'a [String],
    pub prefix: PathBuf,
}

pub(crate) fn program() -> Result<PathBuf> {
    let on_path = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok());
    // An activated shell knows these only as functions.
    let found =
        on_path.or_else(|| ["MAMBA_EXE", "CONDA_EXE"].into_iter().find_map(std::env::var_os).map(PathBuf::from));
    found.context("neither micromamba, mamba nor conda is on the PATH; install one")
}

impl<'a> Environment<'a> {
    pub fn new(packages: &'a [String]) -> Result<Environment<'a>> {
        let prefix = files::cache_dir()?.join("conda").join(Digest::of(packages.join(" ")).short());
        Ok(Environment { packages, prefix })
    }

    pub fn is_made(&self) -> bool {
        self.prefix.join(MARKER).exists()
    }

    /// Whether the channel has these packages, and all that they need.
    pub fn is_served(&self) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        Ok(self.command(&scratch.path().join("trial"))?.arg("--dry-run").output()?.status.success())
    }

    pub fn make(&self, task: &str, report: &dyn Report) -> Result<()> {
        let command = self.command(&self.prefix)?;
        let _lock = files::lock(&self.prefix.with_extension("lock"), report)?;
        if self.is_made() {
            return Ok(());
        }
        files::remove(&self.prefix)?;
        report.announce(&command.line());
        report.step(task, "fetching from conda-forge");
        let output = command.output()?;
        report.done(task, if output.status.success() { "fetched" } else { "failed" });
        let said: Vec<&str> = output.stdout.lines().chain(output.stderr.lines()).filter(|it| !it.is_empty()).collect();
        ensure!(
            output.status.success(),
            "conda failed ({}):{}\n  check the network and the free space, and try again",
            process::describe(output.status),
            names::bullet_list(&said[said.len().saturating_sub(names::MOST_BULLETS)..])
        );
        self.keep_licences()?;
        files::write_record(&self.prefix.join(MARKER), 1, &serde_json::json!({ "packages": self.packages }))
    }

    /// Most packages leave their texts in conda's download cache, where no recipe could find them.
    fn keep_licences(&self) -> Result<()> {
        let owners = Owners::of(&self.prefix);
        for package in self.packages.iter().filter_map(|pin| owners.conda_package(pin.split('=').next()?)) {
            let dir = self.prefix.join("share/licenses").join(&package.name);
            package.texts.iter().try_for_each(|(name, text)| files::write(&dir.join(name), files::read(text)?))?;
        }
        Ok(())
    }

    fn command(&self, prefix: &Path) -> Result<Cmd<'static>> {
        let command = Cmd::new(program()?).args(["create", "--yes", "--quiet", "--prefix"]).arg(prefix);
        Ok(command.args(["--override-channels", "--channel", "conda-forge"]).args(self.packages))
    }
}
