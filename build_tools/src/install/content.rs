//! The digest of an installed file, from the disk or from an archive that is being unpacked.
//!
//! Up to one block it is the file's SHA-256, and beyond that the SHA-256 of its blocks' SHA-256s. One library is most
//! of a ROCm tree, and this lets every processor work on it.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use crate::base::archive::Slice;
use crate::base::hash::{Digest, Hasher};
use crate::base::tree::{Entry, FileEntry};
use crate::base::{os, process, tree};

const BLOCK: u64 = 4 << 20;
/// Waking the hashing thread for less than this costs more than the hashing.
const BATCH_BYTES: usize = 1 << 20;

pub enum Found {
    Nothing,
    Entry(Entry),
    /// A device node, FIFO or socket.
    Special,
}

impl Found {
    pub fn is(&self, entry: &Entry) -> bool {
        matches!(self, Found::Entry(found) if found.same_content(entry))
    }
}

/// What is at `path`, which is not followed if it is a link.
pub fn read(path: &Path) -> Result<Found> {
    process::check_interrupt()?;
    let look = || -> io::Result<Found> {
        let metadata = match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Found::Nothing);
            }
            metadata => metadata?,
        };
        Ok(Found::Entry(match metadata.file_type() {
            kind if kind.is_dir() => Entry::Folder,
            kind if kind.is_symlink() => Entry::Symlink(tree::name_of(fs::read_link(path)?.as_os_str())),
            kind if kind.is_file() => file(digest(path, metadata.len())?, metadata.len(), os::is_executable(&metadata)),
            _ => return Ok(Found::Special),
        }))
    };
    look().with_context(|| format!("cannot read {}", path.display()))
}

pub fn file(digest: Digest, size: u64, executable: bool) -> Entry {
    Entry::File(FileEntry { digest, size, executable, first_name: None })
}

pub fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
}

fn digest(path: &Path, size: u64) -> io::Result<Digest> {
    if size <= BLOCK {
        return Digest::of_copy(File::open(path)?, io::sink());
    }
    let block = |index: u64| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(index * BLOCK))?;
        Digest::of_copy(file.take(BLOCK), io::sink())
    };
    let blocks = (0..size.div_ceil(BLOCK)).into_par_iter().map(block).collect::<io::Result<Vec<_>>>()?;
    Ok(combine(&blocks))
}

fn combine(blocks: &[Digest]) -> Digest {
    match blocks {
        [only] => *only,
        _ => Digest::of(blocks.iter().flat_map(Digest::as_bytes).copied().collect::<Vec<u8>>()),
    }
}

#[derive(Default)]
struct Stream {
    blocks: Vec<Digest>,
    hasher: Hasher,
    position: u64,
}

impl Stream {
    fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.position == (self.blocks.len() as u64 + 1) * BLOCK {
                self.blocks.push(std::mem::take(&mut self.hasher).finish());
            }
            let (now, later) = bytes.split_at(bytes.len().min((BLOCK - self.position % BLOCK) as usize));
            self.hasher.update(now);
            self.position += now.len() as u64;
            bytes = later;
        }
    }

    /// Fills a hole of a sparse file.
    fn skip_to(&mut self, offset: u64) -> Result<()> {
        static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
        while self.position < offset {
            process::check_interrupt()?;
            self.update(&ZEROS[..(offset - self.position).min(ZEROS.len() as u64) as usize]);
        }
        Ok(())
    }

    fn finish(mut self) -> Digest {
        self.blocks.push(self.hasher.finish());
        combine(&self.blocks)
    }
}

enum Event {
    Piece(u64, Slice),
    End { size: u64 },
}

/// Hashes one file after another on a thread of its own, from the memory that they are written from.
pub struct Digester {
    batch: Vec<Event>,
    batch_bytes: usize,
    sender: SyncSender<Vec<Event>>,
    thread: JoinHandle<Result<Vec<Digest>>>,
}

impl Digester {
    pub fn start() -> Result<Digester> {
        let (sender, batches) = mpsc::sync_channel::<Vec<Event>>(2);
        let work = move || {
            let (mut digests, mut stream) = (Vec::new(), Stream::default());
            for event in batches.into_iter().flatten() {
                match event {
                    Event::Piece(offset, slice) => stream.skip_to(offset).map(|()| stream.update(slice.bytes()))?,
                    Event::End { size } => {
                        stream.skip_to(size)?;
                        digests.push(std::mem::take(&mut stream).finish());
                    }
                }
            }
            Ok(digests)
        };
        let thread = std::thread::Builder::new().spawn(work).context("cannot start a thread")?;
        Ok(Digester { batch: Vec::new(), batch_bytes: 0, sender, thread })
    }

    pub fn piece(&mut self, offset: u64, slice: Slice) {
        self.batch_bytes += slice.bytes().len();
        self.batch.push(Event::Piece(offset, slice));
        if self.batch_bytes >= BATCH_BYTES {
            self.send();
        }
    }

    pub fn end_file(&mut self, size: u64) {
        self.batch.push(Event::End { size });
    }

    /// In the order of the files.
    pub fn finish(mut self) -> Result<Vec<Digest>> {
        self.send();
        drop(self.sender);
        self.thread.join().unwrap_or_else(|_| bail!("the hashing thread ended without a result"))
    }

    fn send(&mut self) {
        self.batch_bytes = 0;
        // If the thread has stopped, `finish` says why.
        let _ = self.sender.send(std::mem::take(&mut self.batch));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_and_a_file_agree_around_the_ends_of_blocks() {
        let dir = tempfile::tempdir().unwrap();
        for size in [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK] {
            let bytes: Vec<u8> = (0..size).map(|index| if index < size / 2 { index as u8 } else { 0 }).collect();
            fs::write(dir.path().join("file"), &bytes).unwrap();
            let mut stream = Stream::default();
            bytes[..bytes.len() / 2].chunks(99_991).for_each(|piece| stream.update(piece));
            stream.skip_to(size).unwrap();
            assert_eq!(stream.finish(), digest(&dir.path().join("file"), size).unwrap(), "{size}");
        }
    }
}
