//! Stores, their catalog, the cache and artifacts. Nothing here knows how anything is built.

pub mod artifact;
pub(crate) mod belonging;
pub mod cache;
pub mod catalog;
pub(crate) mod cleanliness;
pub mod publish;
pub mod signing;
pub mod store;
