//! The options that several commands share. Those that every command takes stand here.

mod build;
mod fetch;
mod select;
mod source_sets;
mod store;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::frontend::default_jobs;
use build_tools::ops::{Layout, Project, Setup, borrow_recipes, prefix};
use clap::{Args, ColorChoice};

pub use self::build::Settings;
pub use self::fetch::{FetchFlags, MIRROR_VARIABLES};
pub use self::select::{PYTHON_LIST, PlanFlags, Select, platform_named};
pub use self::store::{StoreFlags, SupplyFlags};

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The project [default: the nearest parent with features/BUILD_TOPOLOGY.toml]
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Where to build [default: <root>/build]
    #[arg(long, global = true, value_name = "DIR")]
    build_dir: Option<PathBuf>,
    /// Take the settings of [profiles.NAME] in rockwright.local.toml, and work in <build>/profiles/NAME
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    /// Use no network
    #[arg(long, global = true)]
    pub offline: bool,
    /// How many jobs run at once [default: the usable processors, at most one per GiB of memory]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Also show commands and other details
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Show only warnings and errors
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", ignore_case = true)]
    pub color: ColorChoice,
    /// Ignore the project's rockwright.local.toml
    #[arg(long, global = true)]
    no_settings: bool,
}

impl Global {
    pub fn project(&self) -> Result<Project> {
        Project::open(self.root.as_deref())
    }

    /// In TheRock's checkout it has ours.
    pub fn project_with_recipes(&self) -> Result<Project> {
        let mut project = self.project()?;
        borrow_recipes(&mut project, crate::commands::PROJECT).map(|()| project)
    }

    pub fn setup(&self) -> Result<Setup> {
        let mut setup = Setup::new(self.project()?);
        (setup.build_dir, setup.default_lock) =
            (self.build_dir(&setup.project)?, include_str!("../../../features/toolchain.lock"));
        Ok(setup)
    }

    pub fn prefix_options(&self, force: bool) -> prefix::Options {
        prefix::Options { force, offline: self.offline, threads: self.jobs() }
    }

    pub fn jobs(&self) -> usize {
        self.asked_jobs().unwrap_or_else(default_jobs)
    }

    pub fn asked_jobs(&self) -> Option<usize> {
        self.jobs.map(NonZeroUsize::get)
    }

    pub fn layout(&self, project: &Project) -> Result<Layout> {
        Layout::new(project, self.build_dir(project)?.as_deref())
    }

    /// With a profile, the build folder that there would be without one.
    pub fn folder_of_profiles(&self, project: &Project) -> Result<Option<PathBuf>> {
        if self.profile.is_none() {
            return Ok(None);
        }
        let project = if project.is_therock() { &self.project_with_recipes()? } else { project };
        Ok(Some(Layout::new(project, self.build_dir.as_deref())?.root))
    }

    fn build_dir(&self, project: &Project) -> Result<Option<PathBuf>> {
        let of_profile = self.folder_of_profiles(project)?.zip(self.profile.as_ref());
        Ok(of_profile.map(|(top, name)| top.join("profiles").join(name)).or(self.build_dir.clone()))
    }
}
