//! Tests of a finished tree, and checks of the machine.

pub mod disk;
pub mod doctor;
mod machine;
pub mod testing;
