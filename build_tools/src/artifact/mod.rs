//! Artifacts in TheRock's format: splitting stages into components, packing them, and populating trees from them.

mod descriptor;
mod glob;
mod listing;
mod manifest;
mod pack;
mod part;
mod populate;
mod sidecar;
mod split;
mod staging;
mod walk;
mod work_dir;

pub use crate::archive::{PackOptions, Packed};
pub use descriptor::Descriptor;
pub use glob::Glob;
pub use listing::{Difference, Entry, Listing};
pub use manifest::Manifest;
pub use pack::{archive_name, pack, release};
pub use part::Part;
pub use populate::{Layout, ReadOptions, populate, populate_with};
pub use sidecar::{check as check_sidecars, update_sidecars, write_hash_file, write_sidecar};
pub use split::{Split, split};
