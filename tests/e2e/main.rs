//! End-to-end tests: each lays out a small project and runs the real binary. A module per behaviour.
#![cfg(unix)]

mod support;

mod artifact_pack;
mod artifact_populate;
mod artifact_random;
mod artifact_safety;
mod artifact_split;
mod artifact_support;
mod build;
mod build_cache;
mod build_deps;
mod build_distributed;
mod build_failures;
mod build_folder;
mod build_jobs;
mod build_keys;
mod build_staleness;
mod bundling;
mod ci;
mod diagnose;
mod fetch;
mod fetch_anywhere;
mod fetch_copies;
mod fetch_edits;
mod fetch_fixture;
mod fetch_network;
mod fetch_servers;
mod fetch_tarballs;
mod fetch_therock;
mod gpu_targets;
mod host;
mod launcher;
mod manifest;
mod mirror;
mod patches;
mod pin;
mod pitfalls;
mod plan;
mod prefix;
mod python;
mod released;
mod relocation;
mod rocm_base;
mod setup;
mod store;
