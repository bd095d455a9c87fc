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
        is_made(&self.prefix)
    }

    /// Whether the channel has these packages, and all that they need.
    pub fn is_served(&self) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let command = create(&program()?, &scratch.path().join("trial")).args(self.packages);
        Ok(command.arg("--dry-run").output()?.status.success())
    }

    pub fn make(&self, task: &str, report: &dyn Report) -> Result<()> {
        if self.is_made() {
            return Ok(());
        }
        let command = create(&program()?, &self.prefix).args(self.packages);
        report.announce(&command.line());
        make(&self.prefix, command, self.packages, || Ok(()), task, report)
    }
}

pub(super) fn is_made(prefix: &Path) -> bool {
    prefix.join(MARKER).exists()
}

/// A command that lacks only the packages.
pub(super) fn create(program: &Path, prefix: &Path) -> Cmd<'static> {
    let command = Cmd::new(program).args(["create", "--yes", "--quiet", "--prefix"]).arg(prefix);
    command.args(["--override-channels", "--channel", "conda-forge"])
}

/// Runs `command` and then `finish`, unless another run has made `prefix` meanwhile.
pub(super) fn make(
    prefix: &Path,
    command: Cmd,
    packages: &[String],
    finish: impl FnOnce() -> Result<()>,
    task: &str,
    report: &dyn Report,
) -> Result<()> {
    let _lock = files::lock(&prefix.with_added_extension("lock"), report)?;
    if is_made(prefix) {
        return Ok(());
    }
    files::remove(prefix)?;
    run(command, task, report)?;
    keep_licences(prefix, packages)?;
    finish()?;
    files::write_record(&prefix.join(MARKER), 1, &serde_json::json!({ "packages": packages }))
}

pub(super) fn run(command: Cmd, task: &str, report: &dyn Report) -> Result<()> {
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
    Ok(())
}

/// Most packages leave their texts in conda's download cache, where no recipe could find them.
fn keep_licences(prefix: &Path, packages: &[String]) -> Result<()> {
    let owners = Owners::of(prefix);
    for package in packages.iter().filter_map(|pin| owners.conda_package(pin.split('=').next()?)) {
        let dir = prefix.join("share/licenses").join(&package.name);
        package.texts.iter().try_for_each(|(name, text)| files::write(&dir.join(name), files::read(text)?))?;
    }
    Ok(())
}
