//! Stores, their catalog, the cache and artifacts. Nothing here knows how anything is built.

pub mod artifact;
mod belonging;
pub mod cache;
pub mod catalog;
pub(crate) mod cleanliness;
pub mod publish;
pub mod store;
