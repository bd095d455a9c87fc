//! Checks against TheRock's data and the sample project, which live outside the repository.
#![cfg(unix)]

#[path = "../e2e/support/mod.rs"]
mod support;

mod descriptors;
mod sample_project;
mod source_sets;
mod topologies;

use std::path::PathBuf;

/// A path inside the folder that `ROCKWRIGHT_REFERENCE_DIR` names.
fn reference(relative: &str) -> PathBuf {
    let dir = std::env::var_os("ROCKWRIGHT_REFERENCE_DIR");
    PathBuf::from(dir.expect("set ROCKWRIGHT_REFERENCE_DIR to the folder with therock/ and sample-project/"))
        .join(relative)
}
