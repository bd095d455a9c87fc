//! Artifacts in TheRock's format: splitting stages into components, packing them, and populating trees from them.

mod layout;
mod listing;
mod pack;
mod part;
mod populate;
mod sidecar;
mod split;
mod staging;
mod work_dir;

pub use self::layout::Layout;
pub use self::listing::{Difference, Entry, Listing};
pub(crate) use self::pack::release_with;
pub use self::pack::{archive_name, pack, release};
pub use self::part::Part;
pub use self::populate::{ReadOptions, populate, populate_with};
pub use self::sidecar::{check as check_sidecars, update_sidecars, write_hash_file, write_sidecar};
pub use self::split::{Split, split};
pub(crate) use self::staging::Staging;
pub use crate::base::archive::{PackOptions, Packed};
pub use crate::model::descriptor::Descriptor;
pub use crate::model::glob::Glob;
pub use crate::model::manifest::Manifest;
