//! Compressed tar archives: a reproducible writer, and the one extractor that every archive goes through.

mod decode;
mod deferred;
pub(crate) mod disk;
mod encode;
mod file_writer;
mod limits;
mod name;
mod reader;
mod spares;
mod sparse;
mod tree;
mod workers;
mod writer;
mod zip;

use std::io;
use std::io::ErrorKind;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};

pub use self::decode::Slice;
pub(crate) use self::deferred::{Cursors, Deferred, OpenArchive};
pub use self::encode::{Codec, PackOptions, Packed};
pub use self::limits::{Limit, Limits, OverLimit};
pub use self::name::{Name, show};
pub use self::reader::{Kind, Member, Reader};
pub(crate) use self::tree::Copies;
pub use self::tree::{Times, Tree};
pub use self::workers::Workers;
pub use self::writer::Writer;
pub(crate) use self::writer::{MTIME, padding};

/// Unpacks a zip file, or a plain, gzip, bzip2, xz or zstd tarball, into the fresh folder `dest`, with its time stamps,
/// execute bits and links. After a failure `dest` holds a part of it, so callers unpack into a temporary folder.
pub(crate) fn unpack_where(archive: &Path, dest: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Copies> {
    let run = || -> Result<Copies> {
        let workers = Workers::new(Workers::available())?;
        let limits = Limits::default();
        let mut reader = Reader::open(archive, limits, &workers)?;
        let mut tree = Tree::new(dest, Times::Keep, limits, &workers)?;
        let origin = Rc::from("the archive");
        while let Some(member) = reader.next_member()? {
            if is_wanted(member.name.path()) {
                tree.add_member(member, &mut reader, &origin)?;
            }
        }
        tree.complete()
    };
    run().with_context(|| format!("cannot unpack {}", archive.display()))
}

/// An error from writing `what`, with the remedy when the cause is a lack of room.
pub fn write_error(what: impl std::fmt::Display, error: io::Error) -> anyhow::Error {
    let full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
    let remedy = match error.kind() {
        _ if full => "; free some space or choose another output",
        // Each name is written once, into a new folder.
        ErrorKind::AlreadyExists => "; if another name differs only in case, use a file system that tells them apart",
        _ => "",
    };
    anyhow!("cannot write {what}: {error}{remedy}")
}

fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the archive is truncated or corrupt ({cause}); download or pack it again")
}
