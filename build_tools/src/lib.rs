//! Rockwright's library. [`ops`] has a function for each command, and `docs/architecture.md` has the code map.

// Each layer uses only those above it.
mod base;

mod model;

mod storage;

#[doc(hidden)]
pub mod sources;

mod install;

#[doc(hidden)]
pub mod host;

mod engine;

mod outputs;

pub mod ops;

mod compat;

#[doc(hidden)]
pub use compat::*;
