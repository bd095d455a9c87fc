//! The options that every command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use build_tools::build::Layout;
use build_tools::host::resources;
use build_tools::project::Project;
use clap::{Args, ColorChoice};

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The project [default: the nearest parent with features/BUILD_TOPOLOGY.toml]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Where to build [default: <root>/build]
    #[arg(long, global = true, value_name = "DIR")]
    pub build_dir: Option<PathBuf>,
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

    pub fn jobs(&self) -> usize {
        self.asked_jobs().unwrap_or_else(resources::default_jobs)
    }

    pub fn asked_jobs(&self) -> Option<usize> {
        self.jobs.map(NonZeroUsize::get)
    }

    pub fn layout(&self, project: &Project) -> Result<Layout> {
        Layout::new(project, self.build_dir.as_deref())
    }
}
