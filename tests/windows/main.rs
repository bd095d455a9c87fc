//! End-to-end tests of the Windows program, which need no shell. `.ci/windows` runs them under Wine.
#![cfg(windows)]

#[allow(dead_code)]
#[path = "../e2e/store/relay.rs"]
mod relay;
#[path = "../e2e/fetch_servers.rs"]
mod servers;
#[path = "../e2e/support/mod.rs"]
mod support;

mod artifacts;
mod builds;
mod commands;
mod fixture;
mod links;
mod linux_only;
mod names;
mod open_files;
mod planning;
mod prefixes;
mod setup;
mod stores;
mod tarballs;
