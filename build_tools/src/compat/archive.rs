pub use crate::base::archive::*;

/// Unpacks a whole tarball into the fresh folder `dest`.
pub fn unpack(archive: &std::path::Path, dest: &std::path::Path) -> anyhow::Result<()> {
    unpack_where(archive, dest, |_| true).map(drop)
}
