//! Tests of a finished tree, and checks of the machine.

pub mod disk;
pub mod doctor;
pub(super) mod machine;
pub mod testing;
