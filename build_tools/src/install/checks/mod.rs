//! Whether a tree will run on this machine.

pub mod glibc;
pub mod host_packages;
pub mod linking;
pub mod preflight;
pub mod records;
