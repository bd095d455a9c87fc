//! What the commands do. This is the library's documented face: fill in a [`Setup`], and call a command's function.
//!
//! ```no_run
//! use build_tools::ops::{self, BuildOptions, Project, Setup, Silent};
//!
//! fn main() -> anyhow::Result<()> {
//!     // Builds start this program again, as a compiler wrapper and as CMake's driver.
//!     if let Some(code) = ops::play_part() {
//!         std::process::exit(i32::from(code != std::process::ExitCode::SUCCESS));
//!     }
//!     let mut setup = Setup::new(Project::open(None)?);
//!     setup.selection.components.push("rocgdb".to_owned());
//!     let built = ops::build(&setup, &BuildOptions::default(), &Silent)?;
//!     built.delivery.inspect(|delivery| println!("{}", delivery.dist.display()));
//!     Ok(())
//! }
//! ```

mod base_choice;
mod build;
pub(crate) mod ci;
pub(crate) mod diagnose;
mod gpu_targets;
mod inspect;
mod last_build;
mod setup;

pub use self::build::{BuildOptions, Built, build, report_skips};
pub use self::gpu_targets::GpuTargets;
pub use self::inspect::{doctor, explain, shell};
pub use self::last_build::LastBuild;
pub use self::setup::{Setup, StoreChoice, matrix, plan};
pub use crate::base::report::{Report, Silent};
pub use crate::engine::play_part;
pub use crate::model::plan::{BaseChoice, Plan};
pub use crate::model::project::Project;
