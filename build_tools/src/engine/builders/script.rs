//! A recipe's own commands, which run in a copy of the source.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Builder, make};
use crate::base::process::Cmd;
use crate::engine::build_env::BuildEnv;

pub struct Script;

impl Builder for Script {
    fn can_resume(&self) -> bool {
        false
    }

    fn finds_tests(&self) -> bool {
        false
    }

    /// Any of the commands may install, so all of them run when the destination is ready.
    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()> {
        ensure!(
            env.configure_args()?.is_empty(),
            "the script builder takes no arguments; drop --configure-arg, or put them into `commands`"
        );
        env.begin("build")?;
        env.unit.job.recipe.commands.iter().try_for_each(|words| env.run("build", command(env, words, destination)?))
    }
}

/// A command of the recipe, which is not empty.
pub fn command<'a>(env: &BuildEnv<'a>, words: &[String], destination: &Path) -> Result<Cmd<'a>> {
    let words = env.fill_all(words)?;
    let command = env.command(&words[0]).args(&words[1..]);
    Ok(command.with(|command| command.envs(make::places(env, destination))))
}
