//! The build systems.

pub mod autotools;
pub mod cmake;
pub mod conda_paths;
pub mod hip;
pub mod rocm_base;
pub mod staleness;
pub mod werror;
