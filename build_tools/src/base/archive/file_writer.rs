//! Creates an extraction's regular files: small ones in batches on the workers, large ones as their data arrives.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::decode::Slice;
use super::deferred::{Cursors, Deferred};
use super::workers::Pending;
use super::{Name, Reader, Workers, write_error};
use crate::base::{os, process};

/// Long enough that two workers are seldom in one folder, whose lock they would queue for.
const BATCH: usize = 256;

pub(super) struct NewFile {
    pub path: PathBuf,
    /// For messages, since `path` is a temporary place.
    pub name: Name,
    pub mode: u32,
    pub mtime: Option<SystemTime>,
}

impl NewFile {
    pub fn write(&self, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        let mut file = os::create_new(&self.path, self.mode).map_err(|error| self.error(error))?;
        fill(&mut file)?;
        self.mtime.map_or(Ok(()), |mtime| file.set_modified(mtime)).map_err(|error| self.error(error))
    }

    /// Writes `start`, and then what `rest` has left of its current member.
    pub fn write_deferred(&self, start: &Deferred, cursors: &mut Cursors, mut rest: Option<&mut Reader>) -> Result<()> {
        self.write(|file| {
            io::copy(&mut start.open(cursors), file).map_err(|error| self.error(error))?;
            while let Some((_, slice)) = rest.as_mut().map_or(Ok(None), |reader| reader.next_piece())? {
                file.write_all(slice.bytes()).map_err(|error| self.error(error))?;
            }
            Ok(())
        })
    }

    pub fn error(&self, error: io::Error) -> anyhow::Error {
        write_error(format_args!("`{}`", self.name), error)
    }

    fn write_whole(&self, content: &Content) -> Result<()> {
        process::check_interrupt()?;
        self.write(|file| match content {
            Content::Empty => Ok(()),
            Content::Bytes(slice) => file.write_all(slice.bytes()).map_err(|error| self.error(error)),
            Content::CopyOf(path) => {
                let mut source = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                io::copy(&mut source, file).map(drop).map_err(|error| self.error(error))
            }
        })
    }
}

enum Content {
    Empty,
    Bytes(Slice),
    CopyOf(PathBuf),
}

pub(super) struct FileWriter {
    workers: Workers,
    batch: Vec<(NewFile, Content)>,
    running: VecDeque<Pending<()>>,
}

impl FileWriter {
    pub fn new(workers: &Workers) -> FileWriter {
        FileWriter { workers: workers.clone(), batch: Vec::new(), running: VecDeque::new() }
    }

    pub fn copy(&mut self, new: NewFile, source: PathBuf) -> Result<()> {
        self.queue(new, Content::CopyOf(source))
    }

    /// Writes the current member of `reader`, which has `size` bytes.
    pub fn extract(&mut self, new: NewFile, size: u64, reader: &mut Reader) -> Result<()> {
        let mut piece = match reader.next_piece()? {
            None if size == 0 => return self.queue(new, Content::Empty),
            Some((_, slice)) if slice.bytes().len() as u64 == size => return self.queue(new, Content::Bytes(slice)),
            piece => piece,
        };
        self.start_batch()?;
        new.write(|file| {
            let mut position = 0;
            while let Some((offset, slice)) = piece.take() {
                let sought = if offset == position { Ok(offset) } else { file.seek(SeekFrom::Start(offset)) };
                sought.and_then(|_| file.write_all(slice.bytes())).map_err(|error| new.error(error))?;
                position = offset + slice.bytes().len() as u64;
                piece = reader.next_piece()?;
            }
            if position < size { file.set_len(size).map_err(|error| new.error(error)) } else { Ok(()) }
        })
    }

    /// Returns once every file is on disk.
    pub fn flush(&mut self) -> Result<()> {
        self.start_batch()?;
        self.wait_until(0)
    }

    fn queue(&mut self, new: NewFile, content: Content) -> Result<()> {
        // A batch keeps its chunk in memory, so it must not span several.
        let other_chunk = match (self.batch.last(), &content) {
            (Some((_, Content::Bytes(last))), Content::Bytes(next)) => !last.shares_memory_with(next),
            _ => false,
        };
        if other_chunk || self.batch.len() == BATCH {
            self.start_batch()?;
        }
        // Keeps the batch's last entry one that shows its chunk.
        let place =
            if matches!(content, Content::Empty) { self.batch.len().saturating_sub(1) } else { self.batch.len() };
        self.batch.insert(place, (new, content));
        Ok(())
    }

    fn start_batch(&mut self) -> Result<()> {
        if !self.batch.is_empty() {
            let batch = std::mem::take(&mut self.batch);
            let job = move || batch.iter().try_for_each(|(new, content)| new.write_whole(content));
            self.running.push_back(self.workers.start(job));
        }
        // Each batch holds a chunk in memory.
        self.wait_until(self.workers.count() + 1)
    }

    fn wait_until(&mut self, most_running: usize) -> Result<()> {
        while self.running.len() > most_running
            && let Some(oldest) = self.running.pop_front()
        {
            oldest.wait()?;
        }
        Ok(())
    }
}

/// After a failure the caller removes the folder, and nothing may still be writing to it then.
impl Drop for FileWriter {
    fn drop(&mut self) {
        self.running.drain(..).for_each(|batch| drop(batch.wait()));
    }
}
