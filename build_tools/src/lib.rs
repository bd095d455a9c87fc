//! Rockwright's library. `docs/architecture.md` has the code map and the invariants.

// The floor, which every box may use.
pub mod archive;
pub mod cache;
pub mod depfile;
pub mod elf;
pub mod files;
pub mod hash;
pub mod names;
pub mod net;
pub mod os;
pub mod process;
pub mod report;
pub mod size;
pub mod store;
pub mod toml_file;
pub mod tree;
pub mod version;

// The boxes, each using only those above it.
pub mod project;

pub mod plan;

pub mod sources;

pub mod host;

pub mod relocate;

pub mod build;

pub mod artifact;

pub mod package;

pub mod prefix;

pub mod diagnose;

pub mod ci;

pub mod timeline;
