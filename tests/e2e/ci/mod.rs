//! End-to-end tests of `ci`.

mod actions;
mod changes;
pub mod fixture;
mod fleet;
mod images;
mod matrix;
mod streams;
mod workflows;
