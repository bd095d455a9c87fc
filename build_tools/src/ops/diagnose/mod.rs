//! Tests of a finished tree, and checks of the machine.

pub mod disk;
pub mod doctor;
pub mod gpu_targets;
mod machine;
pub mod testing;
