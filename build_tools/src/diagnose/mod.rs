//! Tests of a finished tree, and checks of the machine.

pub mod doctor;
mod machine;
pub mod testing;
