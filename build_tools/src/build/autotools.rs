//! The commands of a `configure` and `make` build.

use std::path::Path;

use anyhow::Result;

use super::shell::{self, Shell};
use crate::process::Cmd;
use crate::relocate::PREFIX;

pub fn generate<'a>(shell: &Shell<'a>) -> Cmd<'a> {
    let command = shell.command("autoreconf").args(["--force", "--install"]).dir(&shell.source_dir());
    command.env("ACLOCAL_PATH", shell.deps.path("share/aclocal"))
}

pub fn configure<'a>(shell: &Shell<'a>) -> Result<Cmd<'a>> {
    let script = shell.source_dir().join("configure");
    // A source that came through a zip file has lost its execute bits.
    let is_program = script.metadata().is_ok_and(|metadata| crate::os::is_executable(&metadata));
    let command = if is_program { shell.command(script) } else { shell.command("sh").arg(script) };
    Ok(command.args([format!("--prefix={PREFIX}"), format!("--libdir={PREFIX}/lib")]).args(shell.configure_args()?))
}

fn make<'a>(shell: &Shell<'a>) -> Cmd<'a> {
    // Without this, make keeps what a failed command half wrote and calls it up to date.
    shell.command("make").arg("--eval=.DELETE_ON_ERROR:")
}

pub fn compile<'a>(shell: &Shell<'a>) -> Result<Cmd<'a>> {
    Ok(make(shell).args(shell.fill_all(&shell.unit.job.recipe.make)?))
}

pub fn install<'a>(shell: &Shell<'a>, destination: &Path) -> Result<Cmd<'a>> {
    let args = shell
        .unit
        .job
        .recipe
        .make_install
        .as_ref()
        .map_or(Ok(vec!["install".to_owned()]), |args| shell.fill_all(args))?;
    Ok(make(shell).args(args).arg(format!("DESTDIR={}", shell::text(destination))))
}
