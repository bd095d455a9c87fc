//! The commands of a `configure` and `make` build.

use std::path::Path;

use anyhow::Result;

use crate::base::process::Cmd;
use crate::engine::build_env;
use crate::engine::build_env::BuildEnv;
use crate::engine::relocate::PREFIX;

pub fn generate<'a>(env: &BuildEnv<'a>) -> Cmd<'a> {
    let command = env.command("autoreconf").args(["--force", "--install"]).dir(&env.source_dir());
    command.env("ACLOCAL_PATH", env.deps.path("share/aclocal"))
}

pub fn configure<'a>(env: &BuildEnv<'a>) -> Result<Cmd<'a>> {
    let script = env.source_dir().join("configure");
    // A source that came through a zip file has lost its execute bits.
    let is_program = script.metadata().is_ok_and(|metadata| crate::base::os::is_executable(&metadata));
    let command = if is_program { env.command(script) } else { env.command("sh").arg(script) };
    Ok(command.args([format!("--prefix={PREFIX}"), format!("--libdir={PREFIX}/lib")]).args(env.configure_args()?))
}

fn make<'a>(env: &BuildEnv<'a>) -> Cmd<'a> {
    // Without this, make keeps what a failed command half wrote and calls it up to date.
    env.command("make").arg("--eval=.DELETE_ON_ERROR:")
}

pub fn compile<'a>(env: &BuildEnv<'a>) -> Result<Cmd<'a>> {
    Ok(make(env).args(env.fill_all(&env.unit.job.recipe.make)?))
}

pub fn install<'a>(env: &BuildEnv<'a>, destination: &Path) -> Result<Cmd<'a>> {
    let args =
        env.unit.job.recipe.make_install.as_ref().map_or(Ok(vec!["install".to_owned()]), |args| env.fill_all(args))?;
    Ok(make(env).args(args).arg(format!("DESTDIR={}", build_env::text(destination))))
}
