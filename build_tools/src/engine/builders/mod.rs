//! The build systems, each in a file of its own behind [`Builder`].

mod autotools;
pub mod check;
pub mod cmake;
pub mod compile_commands;
mod conda_paths;
pub mod hip;
pub mod linker;
mod make;
mod meson;
pub mod precompile;
pub mod rocm_base;
mod script;
pub mod staleness;
pub mod werror;

use std::path::Path;

use anyhow::Result;

use self::staleness::Need;
use super::build_env::BuildEnv;
use super::observe::inputs::Input;
use super::source::{Source, View};
use super::unit::Job;
use crate::base::process::Cmd;
use crate::model::project::builders::Kind;

/// The engine decides when each of these runs; a builder knows only how. The defaults suit one that has no source.
pub trait Builder: Sync {
    /// The file that `source` lacks for a build to start.
    fn missing_entry_point(&self, _job: &Job, _source: &Source) -> Option<&'static str> {
        None
    }

    /// Whether a `--configure-arg` that names no component has this builder's syntax.
    fn takes_argument(&self, _argument: &str) -> bool {
        false
    }

    /// Whether it is told of launchers and the RUNPATH by settings of its own, rather than in `CC` and `LDFLAGS`.
    fn has_own_compiler_settings(&self) -> bool {
        false
    }

    /// Whether its rules give each file's whole path, quoted. make's own search the source for objects too, and split paths.
    fn names_sources_exactly(&self) -> bool {
        false
    }

    /// Whether a line of its log comes from our own driver, and tells the user nothing.
    fn is_chatter(&self, _line: &str) -> bool {
        false
    }

    /// Whether configuring writes `compile_commands.json`.
    fn lists_commands(&self) -> bool {
        false
    }

    /// What its compile commands call the view, if that is not its full path.
    fn relative_source(&self) -> Option<String> {
        None
    }

    /// Whether it may run again in a folder that holds an earlier build.
    fn can_resume(&self) -> bool {
        true
    }

    /// What a build folder needs after a change of a source file that configuring has read. `None` as below.
    fn need_to_reconfigure(&self) -> Option<Need> {
        None
    }

    /// If `program` lists the host's `folder` only to find certain names: patterns of those. Others then do not count.
    fn names_sought(&self, _env: &BuildEnv, _program: &str, _folder: &Path) -> Option<Vec<String>> {
        None
    }

    /// What configuring would have found on another PATH, beyond programs.
    fn sought_along_path(&self, _env: &BuildEnv) -> Option<Input> {
        None
    }

    /// The names of the files in which configuring records its tests.
    fn configure_logs(&self) -> &'static [&'static str] {
        &[]
    }

    /// What a build folder needs after the source file `name` was `how`: added, changed or removed. `None` if only an
    /// empty folder can be trusted.
    fn need_after(&self, _source: &Source, _build_dir: &Path, _name: &str, _how: &str) -> Option<Need> {
        None
    }

    /// Whether one Python variant's subfolders of the build folder can be copied for another.
    fn has_movable_subfolders(&self) -> bool {
        false
    }

    /// Makes the build folder ready to compile in. For [`Need::Reset`] it is empty.
    fn configure(&self, _env: &BuildEnv, _view: &View, _need: &Need) -> Result<()> {
        Ok(())
    }

    fn compile(&self, _env: &BuildEnv, _from_empty: bool) -> Result<()> {
        Ok(())
    }

    /// The command that compiles all that it can, whatever fails.
    fn keep_going<'a>(&self, _env: &BuildEnv<'a>) -> Result<Option<Cmd<'a>>> {
        Ok(None)
    }

    /// Whether it knows how to run a project's tests without being told.
    fn finds_tests(&self) -> bool {
        true
    }

    /// Runs the project's tests, as the step [`check::STEP`], and tells whether it has any.
    fn check(&self, _env: &BuildEnv, _threads: usize) -> Result<bool> {
        Ok(false)
    }

    /// Installs below `destination`, as with `DESTDIR`.
    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()>;
}

pub fn of(kind: Kind) -> &'static dyn Builder {
    match kind {
        Kind::Cmake => &cmake::Cmake,
        Kind::Autotools => &autotools::Autotools,
        Kind::Meson => &meson::Meson,
        Kind::Make => &make::Make,
        Kind::Script => &script::Script,
        Kind::RocmBase => &rocm_base::RocmBase,
    }
}
