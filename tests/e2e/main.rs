//! End-to-end tests: each lays out a small project and runs the real binary. A module per behaviour.
#![cfg(unix)]

mod support;

mod artifact_pack;
mod artifact_populate;
mod artifact_random;
mod artifact_safety;
mod artifact_split;
mod artifact_support;
mod plan;
