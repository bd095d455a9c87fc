//! The options that decide what a build makes, shared by the commands that must agree on its keys.

use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::frontend::{names, shell_line, shell_words};
use build_tools::ops::store::{Keys, Remote};
use build_tools::ops::{HostRequest, Options, Project, Scoped, Setup, borrow_recipes};
use clap::Args;

use super::store::StoreFlags;
use super::{FetchFlags, Global, PlanFlags};

/// All that selects and shapes a build.
#[derive(Args, Default, PartialEq)]
pub struct Settings {
    #[command(flatten)]
    pub plan: PlanFlags,
    #[command(flatten)]
    flags: BuildFlags,
    #[command(flatten)]
    fetch: FetchFlags,
    #[command(
        flatten,
        next_help_heading = "Taking the selection's dependencies from a store instead of building them"
    )]
    store: StoreFlags,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Build settings (NAME= limits one to a component)")]
struct BuildFlags {
    /// Embed this Python; repeat for more variants. With --sealed, a version of the lock [default: python3, or all of the lock] [env: THEROCK_SHARED_PYTHON_EXECUTABLES]
    #[arg(long = "python", value_name = "EXE")]
    pythons: Vec<PathBuf>,
    /// Build only the variant without Python
    #[arg(long, conflicts_with = "pythons")]
    no_python: bool,
    /// Compile this component's source where you edit it; the result is never shared
    #[arg(long, value_name = "COMPONENT")]
    in_place: Vec<String>,
    /// The C compiler [env: CC]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// The C++ compiler [env: CXX]
    #[arg(long, value_name = "COMMAND")]
    cxx: Option<String>,
    /// Put this before each compiler command, as ccache or distcc need
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// Release (-O2), RelWithDebInfo, Debug or MinSizeRel [default: Release]
    #[arg(long, value_name = "[NAME=]TYPE")]
    build_type: Vec<String>,
    /// More flags for the C compiler
    #[arg(long, value_name = "[NAME=]FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
    /// More flags for the C++ compiler
    #[arg(long, value_name = "[NAME=]FLAGS", allow_hyphen_values = true)]
    cxxflags: Vec<String>,
    /// More flags for the linker
    #[arg(long, value_name = "[NAME=]FLAGS", allow_hyphen_values = true)]
    ldflags: Vec<String>,
    /// One more argument for CMake (-D…) or for configure (--… or VARIABLE=…)
    #[arg(long, value_name = "[NAME=]ARG", allow_hyphen_values = true)]
    configure_arg: Vec<String>,
    /// Build with sanitizers, such as address,undefined
    #[arg(long, value_name = "[NAME=]LIST")]
    sanitize: Vec<String>,
    /// Compile with -g, and move the debug information to .build-id/ in the dbg artifacts
    #[arg(long)]
    split_debug: bool,
    /// Restore results from this shared cache: a folder, https://… or s3://…
    #[arg(long, value_name = "STORE")]
    remote_cache: Option<String>,
    /// Also add results to the remote cache
    #[arg(long, requires = "remote_cache")]
    remote_cache_write: bool,
    /// Sign what is added to the remote cache with this OpenSSH private key
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
}

impl Settings {
    pub fn apply(&self, setup: Setup, global: &Global) -> Result<Setup> {
        let mut setup = self.plan.apply(setup)?;
        borrow_recipes(&mut setup.project, crate::commands::PROJECT)?;
        setup.in_place = names::split_lists(&self.flags.in_place);
        (setup.host, setup.options) = (self.request(global), self.options(&setup.project, global)?);
        (setup.store, setup.fetch) = (self.store.choice()?, self.fetch.options(global)?);
        Ok(setup)
    }

    pub fn request(&self, global: &Global) -> HostRequest {
        HostRequest {
            cc: self.flags.cc.clone(),
            cxx: self.flags.cxx.clone(),
            rocm_path: self.plan.rocm_path.clone(),
            pythons: if self.flags.pythons.is_empty() {
                self.plan.select.therock_pythons()
            } else {
                self.flags.pythons.clone()
            },
            no_python: self.flags.no_python,
            offline: global.offline,
            ..HostRequest::default()
        }
    }

    fn options(&self, project: &Project, global: &Global) -> Result<Options> {
        let scoped = |typed: &[String]| Scoped::parse(typed, &project.topology);
        let remote = |location| {
            let keys = Keys::load(self.flags.sign_key.as_deref(), &self.store.trust_key)?;
            Remote::open(location, self.flags.remote_cache_write, global.offline).map(|it| it.with_keys(keys))
        };
        Ok(Options {
            build_type: scoped(&self.flags.build_type)?,
            cflags: scoped(&self.flags.cflags)?,
            cxxflags: scoped(&self.flags.cxxflags)?,
            ldflags: scoped(&self.flags.ldflags)?,
            configure_args: scoped(&self.flags.configure_arg)?,
            sanitizers: scoped(&self.flags.sanitize)?,
            launcher: shell_words(self.flags.launcher.as_deref().unwrap_or_default(), "--launcher")?,
            split_debug: self.flags.split_debug,
            remote_cache: self.flags.remote_cache.as_deref().map(remote).transpose()?,
            jobs: global.asked_jobs(),
            // The running command, as its user would type it again.
            retry: format!("{} {}", crate::cli::program(), shell_line(std::env::args_os().skip(1))),
            ..Options::default()
        })
    }
}
