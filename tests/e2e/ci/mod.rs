//! End-to-end tests of `ci`.

mod actions;
mod changes;
mod fixture;
mod matrix;
