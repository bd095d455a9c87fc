//! Spreading a plan over the jobs of a CI system, and speaking to GitHub Actions.

pub mod actions;
mod changes;
mod logs;
pub mod matrix;
mod settings;
pub mod summary;
mod waves;

pub use self::logs::Logs;
