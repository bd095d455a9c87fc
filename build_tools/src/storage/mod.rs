//! Stores, their catalog, the cache and artifacts. Nothing here knows how anything is built.

pub mod artifact;
pub mod cache;
pub mod catalog;
pub mod publish;
pub mod store;
