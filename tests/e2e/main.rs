//! End-to-end tests: each lays out a small project and runs the real binary. A module per behaviour.
#![cfg(unix)]

mod support;

mod plan;
