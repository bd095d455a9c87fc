//! Files that stay in their archive, and are read from its zstd frames when they are wanted.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::damaged;
use crate::base::parallel::locked;

/// A zstd frame that can be decoded by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Frame {
    pub offset: u64,
    pub length: usize,
    pub content_size: usize,
}

/// An archive that is kept open, so that a build which replaces it changes nothing.
pub(crate) type OpenArchive = Arc<Mutex<File>>;

#[derive(Clone)]
pub(crate) struct Deferred {
    archive: OpenArchive,
    /// Each with its offset in this file, and its range in the frame's content.
    pieces: Vec<(u64, Frame, Range<usize>)>,
    pub size: u64,
    pub executable: bool,
}

impl Deferred {
    pub(super) fn empty(archive: &OpenArchive, executable: bool) -> Deferred {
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

#[derive(Default)]
struct Decoded {
    frame: Option<Frame>,
    compressed: Vec<u8>,
    content: Vec<u8>,
}

impl Decoded {
    fn content_of(&mut self, archive: &OpenArchive, frame: Frame) -> io::Result<&[u8]> {
        if self.frame.take() != Some(frame) {
            self.compressed.clear();
            self.compressed.reserve_exact(frame.length);
            let mut file = locked(archive);
            file.seek(SeekFrom::Start(frame.offset))?;
            file.by_ref().take(frame.length as u64).read_to_end(&mut self.compressed)?;
            drop(file);
            self.content.clear();
            self.content.reserve_exact(frame.content_size);
            match zstd::bulk::Decompressor::new()?.decompress_to_buffer(&self.compressed, &mut self.content) {
                Ok(size) if size == frame.content_size => {}
                Ok(_) => return Err(io::Error::other(damaged("it changed while it was read"))),
                Err(error) => return Err(io::Error::other(damaged(error))),
            }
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
