//! The options that decide what a build makes, shared by the commands that must agree on its keys.

use std::path::PathBuf;

use anyhow::Result;
use build_tools::build::{self, Options, Scoped};
use build_tools::host::Request;
use build_tools::process;
use build_tools::project::Project;
use clap::Args;

use crate::global::Global;
use crate::select::Select;

#[derive(Args)]
#[command(next_help_heading = "Build settings (NAME= limits one to a component)")]
pub struct BuildFlags {
    /// Embed this Python; repeat for more variants [default: python3, if it can be embedded]
    #[arg(long = "python", value_name = "EXE")]
    pythons: Vec<PathBuf>,
    /// Build only the variant without Python
    #[arg(long, conflicts_with = "pythons")]
    no_python: bool,
    /// The ROCm installation to take comgr and the HSA runtime from [env: ROCM_PATH]
    #[arg(long, value_name = "DIR")]
    rocm_path: Option<PathBuf>,
    /// The C compiler [env: CC]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// The C++ compiler [env: CXX]
    #[arg(long, value_name = "COMMAND")]
    cxx: Option<String>,
    /// Put this before each compiler command, as ccache or distcc need
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// Release, RelWithDebInfo, Debug or MinSizeRel [default: Release]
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
}

impl BuildFlags {
    pub fn request(&self, select: &Select, global: &Global) -> Request {
        Request {
            cc: self.cc.clone(),
            cxx: self.cxx.clone(),
            rocm_path: self.rocm_path.clone(),
            pythons: if self.pythons.is_empty() { select.therock_pythons() } else { self.pythons.clone() },
            no_python: self.no_python,
            offline: global.offline,
            ..Request::default()
        }
    }

    pub fn options(&self, project: &Project, global: &Global) -> Result<Options> {
        let scoped = |typed: &[String]| Scoped::parse(typed, &project.topology);
        let options = Options {
            build_type: scoped(&self.build_type)?,
            cflags: scoped(&self.cflags)?,
            cxxflags: scoped(&self.cxxflags)?,
            ldflags: scoped(&self.ldflags)?,
            configure_args: scoped(&self.configure_arg)?,
            sanitizers: scoped(&self.sanitize)?,
            launcher: process::shell_words(self.launcher.as_deref().unwrap_or_default(), "--launcher")?,
            jobs: global.asked_jobs(),
            retry: typed_command(),
            ..build::Options::default()
        };
        Ok(options)
    }
}

/// The running command, as its user would type it again.
fn typed_command() -> String {
    let by_cargo = std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == env!("CARGO_PKG_NAME"));
    let program = if by_cargo { "cargo xtask".to_owned() } else { process::shell_line(std::env::args_os().take(1)) };
    format!("{program} {}", process::shell_line(std::env::args_os().skip(1)))
}
