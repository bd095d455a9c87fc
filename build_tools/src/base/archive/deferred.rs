//! Files that stay in their archive, and are read from its zstd frames when they are wanted.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::damaged;
use crate::base::parallel::locked;
use crate::base::process;

/// A zstd frame that can be decoded by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Frame {
    pub offset: u64,
    pub length: usize,
    pub content_size: usize,
}

/// An archive that is kept open, so that a build which replaces it changes nothing.
pub(crate) struct OpenArchive {
    path: PathBuf,
    file: Mutex<File>,
    stamp: Stamp,
}

/// The size and the time of the last write. Removing a file's name changes neither.
type Stamp = (u64, SystemTime);

fn stamp_of(file: &File) -> io::Result<Stamp> {
    file.metadata().and_then(|it| Ok((it.len(), it.modified()?)))
}

impl OpenArchive {
    pub fn new(path: &Path) -> io::Result<Arc<OpenArchive>> {
        let file = File::open(path)?;
        Ok(Arc::new(OpenArchive { path: path.to_owned(), stamp: stamp_of(&file)?, file: Mutex::new(file) }))
    }

    fn decode(&self, frame: Frame, into: &mut Decoded) -> Result<()> {
        process::check_interrupt()?;
        let Decoded { compressed, content, .. } = into;
        compressed.clear();
        compressed.reserve_exact(frame.length);
        let mut file = locked(&self.file);
        file.seek(SeekFrom::Start(frame.offset))?;
        file.by_ref().take(frame.length as u64).read_to_end(compressed)?;
        ensure!(stamp_of(&file)? == self.stamp, "it was written to meanwhile; try again");
        drop(file);
        content.clear();
        content.reserve_exact(frame.content_size);
        let size = zstd::bulk::Decompressor::new()?.decompress_to_buffer(compressed, content).map_err(damaged)?;
        ensure!(size == frame.content_size, damaged("a frame has the wrong size"));
        Ok(())
    }
}

pub(crate) struct Deferred {
    archive: Arc<OpenArchive>,
    /// Each with its offset in this file, and its range in the frame's content.
    pieces: Vec<(u64, Frame, Range<usize>)>,
    pub size: u64,
    pub executable: bool,
}

impl Deferred {
    pub(super) fn empty(archive: &Arc<OpenArchive>, executable: bool) -> Deferred {
        Deferred { archive: Arc::clone(archive), pieces: Vec::new(), size: 0, executable }
    }

    pub(super) fn push(&mut self, frame: Frame, range: Range<usize>) {
        let start = self.size;
        self.size += range.len() as u64;
        self.pieces.push((start, frame, range));
    }

    pub fn open<'a>(&'a self, frames: &'a mut LastFrames) -> impl Read + Seek + 'a {
        Content { file: self, last: frames.0.entry(Arc::as_ptr(&self.archive).addr()).or_default(), position: 0 }
    }
}

/// The frame of each archive that was read last. Files that are read in their archive's order decode each frame once.
#[derive(Default)]
pub(crate) struct LastFrames(HashMap<usize, Decoded>);

impl LastFrames {
    /// For a reader that is done with the archives before that of `file`.
    pub fn keep_only_for(&mut self, file: &Deferred) -> &mut LastFrames {
        self.0.retain(|archive, _| *archive == Arc::as_ptr(&file.archive).addr());
        self
    }
}

#[derive(Default)]
struct Decoded {
    frame: Option<Frame>,
    compressed: Vec<u8>,
    content: Vec<u8>,
}

impl Decoded {
    fn content_of(&mut self, archive: &OpenArchive, frame: Frame) -> io::Result<&[u8]> {
        if self.frame.take() != Some(frame) {
            let failure = |error| io::Error::other(format!("cannot read {}: {error}", archive.path.display()));
            archive.decode(frame, self).map_err(failure)?;
        }
        self.frame = Some(frame);
        Ok(&self.content)
    }
}

struct Content<'a> {
    file: &'a Deferred,
    last: &'a mut Decoded,
    position: u64,
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Deferred { archive, pieces, size, .. } = self.file;
        if self.position >= *size {
            return Ok(0);
        }
        let (start, frame, range) = &pieces[pieces.partition_point(|piece| piece.0 <= self.position) - 1];
        let mut rest = &self.last.content_of(archive, *frame)?[range.clone()][(self.position - start) as usize..];
        let count = rest.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Content<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.file.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_archive_is_still_read_and_an_overwritten_one_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let (path, other) = (dir.path().join("archive"), dir.path().join("other"));
        let [old, new] = [b"old", b"new"].map(|text| zstd::bulk::compress(text, 3).unwrap());
        let deferred = || {
            std::fs::write(&path, &old).unwrap();
            File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            let mut file = Deferred::empty(&OpenArchive::new(&path).unwrap(), false);
            file.push(Frame { offset: 0, length: old.len(), content_size: 3 }, 0..3);
            file
        };
        let read = |file: Deferred| io::read_to_string(file.open(&mut LastFrames::default()));
        let file = deferred();
        std::fs::write(&other, &new).unwrap();
        std::fs::rename(&other, &path).unwrap();
        assert_eq!(read(file).unwrap(), "old");
        let file = deferred();
        std::fs::write(&path, &new).unwrap();
        assert!(read(file).unwrap_err().to_string().contains("archive: it was written to meanwhile"));
    }
}
