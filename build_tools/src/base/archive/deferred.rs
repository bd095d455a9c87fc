//! Files that stay in their archive, and are read from its zstd frames when they are wanted.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::damaged;
use super::decode::{read_error, zstd_stream};
use crate::base::parallel::locked;
use crate::base::process;

/// A zstd frame, at which decoding can begin.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// In the archive's file.
    pub offset: u64,
    /// Of its content in the decoded archive.
    pub start: u64,
    pub size: usize,
}

impl Frame {
    pub fn end(self) -> u64 {
        self.start + self.size as u64
    }
}

/// An archive that is kept open, so that all is read from one file even if a build replaces it.
pub(crate) struct OpenArchive {
    path: PathBuf,
    file: Mutex<File>,
    stamp: Stamp,
}

/// The size and the time of the last write. Unlike a `Fingerprint`, it stays the same when the file loses its name.
type Stamp = (u64, SystemTime);

fn stamp_of(file: &File) -> io::Result<Stamp> {
    file.metadata().and_then(|it| Ok((it.len(), it.modified()?)))
}

impl OpenArchive {
    pub fn new(path: &Path) -> io::Result<Arc<OpenArchive>> {
        let file = File::open(path)?;
        Ok(Arc::new(OpenArchive { path: path.to_owned(), stamp: stamp_of(&file)?, file: Mutex::new(file) }))
    }

    fn check_unchanged(&self) -> Result<()> {
        ensure!(stamp_of(&locked(&self.file))? == self.stamp, "it was written to meanwhile; try again");
        Ok(())
    }
}

/// An archive's compressed bytes from `offset` on. Several threads may each have one.
struct Stored {
    archive: Arc<OpenArchive>,
    offset: u64,
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = locked(&self.archive.file);
        file.seek(SeekFrom::Start(self.offset))?;
        file.read(buffer).inspect(|&count| self.offset += count as u64)
    }
}

pub(crate) struct Deferred {
    archive: Arc<OpenArchive>,
    /// Those that hold it.
    frames: Vec<Frame>,
    /// In the decoded archive.
    start: u64,
    pub size: u64,
    pub executable: bool,
}

impl Deferred {
    pub(super) fn empty(archive: &Arc<OpenArchive>, executable: bool) -> Deferred {
        Deferred { archive: Arc::clone(archive), frames: Vec::new(), start: 0, size: 0, executable }
    }

    /// Adds its next bytes, which are at `range` in the content of `frame`.
    pub(super) fn push(&mut self, frame: Frame, range: Range<usize>) {
        self.start = frame.start + range.start as u64 - self.size;
        self.size += range.len() as u64;
        self.frames.push(frame);
    }

    pub fn open<'a>(&'a self, cursors: &'a mut Cursors) -> impl Read + Seek + 'a {
        Content { file: self, cursor: cursors.0.entry(Arc::as_ptr(&self.archive).addr()).or_default(), position: 0 }
    }
}

/// Where each archive was last read. Files that are read in their archive's order decode nothing twice.
#[derive(Default)]
pub(crate) struct Cursors(HashMap<usize, Option<Cursor>>);

impl Cursors {
    /// For a reader that is done with the archives before that of `file`.
    pub fn keep_only_for(&mut self, file: &Deferred) -> &mut Cursors {
        self.0.retain(|archive, _| *archive == Arc::as_ptr(&file.archive).addr());
        self
    }
}

/// Decodes one frame, as far as it is read.
struct Cursor {
    decoder: zstd::Decoder<'static, BufReader<Stored>>,
    /// In the decoded archive.
    position: u64,
}

impl Cursor {
    fn at(archive: &Arc<OpenArchive>, frame: Frame) -> Result<Cursor> {
        let stored = Stored { archive: Arc::clone(archive), offset: frame.offset };
        let input = BufReader::with_capacity(zstd::zstd_safe::DCtx::in_size(), stored);
        Ok(Cursor { decoder: zstd_stream(input)?.single_frame(), position: frame.start })
    }

    /// `position` must not lie behind this cursor.
    fn fill_from(&mut self, position: u64, buffer: &mut [u8]) -> Result<()> {
        let gap = position - self.position;
        let passed = io::copy(&mut self.decoder.by_ref().take(gap), &mut io::sink()).map_err(read_error)?;
        ensure!(passed == gap, damaged("it ends inside a member"));
        self.decoder.read_exact(buffer).map_err(read_error)?;
        self.position = position + buffer.len() as u64;
        Ok(())
    }

    /// Only its end shows that a frame has the size and the checksum that it states.
    fn finish(mut self) -> Result<()> {
        ensure!(self.decoder.read(&mut [0]).map_err(read_error)? == 0, damaged("a frame has the wrong size"));
        Ok(())
    }
}

struct Content<'a> {
    file: &'a Deferred,
    cursor: &'a mut Option<Cursor>,
    position: u64,
}

impl Content<'_> {
    /// The position must lie inside the file.
    fn read_in_frame(&mut self, buffer: &mut [u8]) -> Result<usize> {
        process::check_interrupt()?;
        let Deferred { archive, frames, start, size, .. } = self.file;
        let wanted = start + self.position;
        let frame = frames[frames.partition_point(|frame| frame.start <= wanted) - 1];
        let count = (frame.end().min(start + size) - wanted).min(buffer.len() as u64) as usize;
        let near = self.cursor.take().filter(|cursor| (frame.start..=wanted).contains(&cursor.position));
        let mut cursor = near.map_or_else(|| Cursor::at(archive, frame), Ok)?;
        cursor.fill_from(wanted, &mut buffer[..count])?;
        match cursor.position == frame.end() {
            true => cursor.finish()?,
            false => *self.cursor = Some(cursor),
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.file.size {
            return Ok(0);
        }
        let (archive, read) = (&self.file.archive, self.read_in_frame(buffer));
        let read = archive.check_unchanged().and(read);
        read.map_err(|error| io::Error::other(format!("cannot read {}: {error}", archive.path.display())))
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
    use std::io::Write;

    use super::*;
    use crate::base::archive::{Kind, Limits, Reader, Workers};

    /// A tarball of `files` in frames of random sizes, some of them empty or skippable.
    fn frames_of(files: &[Vec<u8>], random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
        let mut tar = tar::Builder::new(Vec::new());
        for (index, file) in files.iter().enumerate() {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.len() as u64);
            header.set_mode(0o644);
            tar.append_data(&mut header, index.to_string(), &file[..]).unwrap();
        }
        let (tar, mut frames) = (tar.into_inner().unwrap(), Vec::new());
        let (mut rest, mut compressor) = (&tar[..], zstd::bulk::Compressor::new(1).unwrap());
        compressor.include_checksum(true).unwrap();
        while !rest.is_empty() {
            let size = random.choice([0, 1, 512, 1024, 3000]).unwrap();
            frames.push(compressor.compress(rest.split_off(..size.min(rest.len())).unwrap()).unwrap());
            frames.extend((random.u8(..8) == 0).then(|| b"\x50\x2a\x4d\x18\x01\0\0\0x".to_vec()));
        }
        frames
    }

    fn random_files(random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
        let sizes = Vec::from_iter((0..5).map(|_| random.choice([1, 512, 2048, 9999]).unwrap()));
        Vec::from_iter(sizes.into_iter().map(|size| Vec::from_iter((0..size).map(|_| random.u8(..)))))
    }

    fn defer_all(frames: &[Vec<u8>]) -> Result<Vec<Deferred>> {
        let mut stored = tempfile::NamedTempFile::new()?;
        stored.write_all(&frames.concat())?;
        let mut reader = Reader::open(stored.path(), Limits::default(), &Workers::new(2)?)?;
        let (archive, mut files) = (OpenArchive::new(stored.path())?, Vec::new());
        while let Some(member) = reader.next_member()? {
            let (Kind::File { size }, mut file) = (member.kind, Deferred::empty(&archive, false)) else { continue };
            reader.defer(size, &mut file)?;
            files.push(file);
        }
        Ok(files)
    }

    #[test]
    fn any_range_of_any_file_is_read_in_any_order() {
        for seed in 0..40 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (files, mut cursors) = (random_files(random), Cursors::default());
            let deferred = defer_all(&frames_of(&files, random)).unwrap();
            for _ in 0..30 {
                let index = random.usize(..files.len());
                let (start, most) = (random.usize(..=files[index].len()), random.usize(..5000));
                let (mut content, mut read) = (deferred[index].open(&mut cursors), Vec::new());
                content.seek(SeekFrom::Start(start as u64)).unwrap();
                content.take(most as u64).read_to_end(&mut read).unwrap();
                assert!(read.iter().eq(files[index][start..].iter().take(most)), "seed {seed}");
            }
        }
    }

    #[test]
    fn every_frames_checksum_is_checked_by_the_listing_or_by_the_reading() {
        for seed in 0..10 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let mut whole = frames_of(&random_files(random), random);
            // A frame that states no size ends what can be deferred, perhaps inside a file.
            let rest = whole.split_off(random.usize(1..whole.len())).concat();
            let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
            encoder.include_checksum(true).unwrap();
            zstd::stream::copy_decode(&rest[..], &mut encoder).unwrap();
            whole.push(encoder.finish().unwrap());
            for index in (0..whole.len()).filter(|&index| whole[index][0] == 0x28) {
                let (mut frames, mut cursors) = (whole.clone(), Cursors::default());
                *frames[index].last_mut().unwrap() ^= 1;
                let read = |file: &Deferred| Ok(io::copy(&mut file.open(&mut cursors), &mut io::sink()).map(drop)?);
                let result = defer_all(&frames).and_then(|files| files.iter().try_for_each(read));
                let error = result.expect_err(&format!("seed {seed}, frame {index}"));
                assert!(error.to_string().contains("truncated or corrupt"), "{error}");
            }
        }
    }

    #[test]
    fn a_replaced_archive_is_still_read_and_an_overwritten_one_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let (path, other) = (dir.path().join("archive"), dir.path().join("other"));
        let [old, new] = [b"old", b"new"].map(|text| zstd::bulk::compress(text, 3).unwrap());
        let deferred = || {
            std::fs::write(&path, &old).unwrap();
            File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            let mut file = Deferred::empty(&OpenArchive::new(&path).unwrap(), false);
            file.push(Frame { offset: 0, start: 0, size: 3 }, 0..3);
            file
        };
        let read = |file: Deferred| io::read_to_string(file.open(&mut Cursors::default()));
        let file = deferred();
        std::fs::write(&other, &new).unwrap();
        std::fs::rename(&other, &path).unwrap();
        assert_eq!(read(file).unwrap(), "old");
        let file = deferred();
        std::fs::write(&path, &new).unwrap();
        assert!(read(file).unwrap_err().to_string().contains("archive: it was written to meanwhile"));
    }
}
