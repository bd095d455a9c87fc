//! What the commands do. This is the library's documented face: fill in a [`Setup`], and call a command's function.
//! The commands on [`sources`], an [`artifact`], a [`store`] and a [`prefix`], and those for [`shipping`], have a module each.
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

mod add;
pub mod artifact;
mod build;
pub mod ci;
pub mod doctor;
pub mod frontend;
mod gpu_targets;
mod inspect;
mod last_build;
pub(crate) mod machine;
pub mod prefix;
mod run;
mod sealed;
mod setup;
pub mod shipping;
pub mod sources;
pub mod store;
pub mod testing;

pub use self::add::{AddOptions, Added, add};
pub use self::build::{BuildOptions, Built, build};
pub use self::gpu_targets::GpuTargets;
pub use self::inspect::{doctor, explain, shell};
pub use self::last_build::LastBuild;
pub use self::run::{RunOptions, run};
pub use self::sealed::{LockChange, lock};
pub use self::setup::{Setup, StoreChoice, borrow_recipes, matrix, plan};
pub use self::testing::run as test;
pub use crate::base::archive::Codec;
pub use crate::base::report::{Report, Silent};
pub use crate::engine::{Layout, Options, Outcome, Scoped, play_part};
pub use crate::host::{Request as HostRequest, examine_pythons as python};
pub use crate::model::plan::{BaseChoice, Plan, Selection, graph, source_sets};
pub use crate::model::project::Project;
pub use crate::model::project::template::{File as TemplateFile, write as init};
pub use crate::model::project::topology::{Platform, Topology};
pub use crate::outputs::clean;
