//! Decompresses a file ahead of its reader, choosing the codec by the file's first bytes.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, BufWriter, Cursor, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, mpsc};

use anyhow::{Result, bail};
use xz2::stream::{Action, MtStreamBuilder, Status, Stream};
use zstd::zstd_safe;

use super::deferred::{Deferred, Frame};
use super::encode::LARGEST_FRAME;
use super::spares::Spares;
use super::workers::{Pending, Workers};
use super::{damaged, zip};
use crate::base::process;

const STREAM_CHUNK: usize = 1 << 20;
const READ_STEP: usize = 256 << 10;
/// More than any zstd frame header.
const FRAME_HEADER: usize = 32;

#[derive(Default)]
struct Chunk {
    buffer: Vec<u8>,
    len: usize,
    spares: Spares,
}

impl Chunk {
    fn with_room(room: usize, spares: &Spares) -> Chunk {
        Chunk { buffer: spares.take(room), len: 0, spares: spares.clone() }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.spares.put(std::mem::take(&mut self.buffer));
    }
}

/// Decompressed bytes that another thread can use without a copy.
#[derive(Clone)]
pub struct Slice(Arc<Chunk>, Range<usize>);

impl Slice {
    pub fn bytes(&self) -> &[u8] {
        &self.0.buffer[self.1.clone()]
    }

    pub fn shares_memory_with(&self, other: &Slice) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The end of the last deferred file in the decompressed stream.
#[derive(Clone, Default)]
struct Unwanted(Arc<AtomicU64>);

impl Unwanted {
    /// A frame that ends inside a deferred file is left to that file's reader, which checks it.
    fn covers(&self, frame: Frame) -> bool {
        frame.size > 0 && frame.end() <= self.0.load(Ordering::Relaxed)
    }
}

/// A chunk, and its frame if that can be decoded by itself.
type NextChunk = (Pending<Chunk>, Option<Frame>);

pub(super) struct Decoder {
    chunks: Receiver<NextChunk>,
    /// It has a length but no buffer if its frame is unwanted.
    current: Arc<Chunk>,
    frame: Option<Frame>,
    position: usize,
    /// How much came before `current`.
    passed: u64,
    unwanted: Unwanted,
}

impl Decoder {
    pub fn open(path: &Path, workers: &Workers) -> Result<Decoder> {
        let mut file = File::open(path)?;
        let mut magic = Vec::new();
        file.by_ref().take(6).read_to_end(&mut magic)?;
        let (sender, chunks) = mpsc::sync_channel(workers.count());
        let unwanted = Unwanted::default();
        let feed = Feed { sender, workers: workers.clone(), unwanted: unwanted.clone() };
        // The thread ends at its next chunk once the decoder is dropped.
        std::thread::Builder::new().spawn(move || {
            if let Err(error) = feed.run(magic, file) {
                let _ = feed.send(Pending::ready(Err(error)));
            }
        })?;
        Ok(Decoder { chunks, current: Arc::default(), frame: None, position: 0, passed: 0, unwanted })
    }

    /// Between one and `most` bytes, or `None` at the end.
    pub fn next_slice(&mut self, most: u64) -> Result<Option<Slice>> {
        if !self.has_more()? {
            return Ok(None);
        }
        let start = self.position;
        self.position += most.min((self.current.len - start) as u64) as usize;
        Ok(Some(Slice(Arc::clone(&self.current), start..self.position)))
    }

    /// Passes over the next `size` bytes, as far as they lie in frames that can be decoded later, and notes those.
    pub fn defer(&mut self, size: u64, file: &mut Deferred) -> Result<()> {
        self.unwanted.0.store((self.passed + self.position as u64).saturating_add(size), Ordering::Relaxed);
        while file.size < size
            && self.has_more()?
            && let Some(frame) = self.frame
            && let Some(Slice(_, range)) = self.next_slice(size - file.size)?
        {
            file.push(frame, range);
        }
        Ok(())
    }

    fn has_more(&mut self) -> Result<bool> {
        while self.position == self.current.len {
            process::check_interrupt()?;
            let Ok((next, frame)) = self.chunks.recv() else { return Ok(false) };
            let chunk = match frame.filter(|&frame| self.unwanted.covers(frame)) {
                Some(frame) => Chunk { buffer: Vec::new(), len: frame.size, spares: Spares::default() },
                None => next.wait()?,
            };
            self.passed += self.current.len as u64;
            (self.current, self.frame, self.position) = (Arc::new(chunk), frame, 0);
        }
        Ok(true)
    }

    /// Fills `buffer`, or gives `false` if the data ends first.
    pub fn fill(&mut self, mut buffer: &mut [u8]) -> Result<bool> {
        while !buffer.is_empty() {
            let Some(slice) = self.next_slice(buffer.len() as u64)? else { return Ok(false) };
            let (filled, rest) = buffer.split_at_mut(slice.bytes().len());
            filled.copy_from_slice(slice.bytes());
            buffer = rest;
        }
        Ok(true)
    }
}

/// The decompressing end of a [`Decoder`].
struct Feed {
    sender: SyncSender<NextChunk>,
    workers: Workers,
    unwanted: Unwanted,
}

impl Feed {
    fn run(&self, magic: Vec<u8>, file: File) -> Result<()> {
        match magic[..] {
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => self.zstd(magic, file),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => {
                self.stream(XzStreams { input: rejoin(magic, file), stream: None, threads: self.workers.count() })
            }
            [0x1f, 0x8b, ..] => {
                padded(rejoin(magic, file), |input| self.stream(flate2::bufread::GzDecoder::new(input)))
            }
            [b'B', b'Z', b'h', _, b'1', b'A'] => {
                padded(rejoin(magic, file), |input| self.stream(bzip2::bufread::BzDecoder::new(input)))
            }
            [b'P', b'K', 3, 4, ..] => zip::as_tar(file, &mut BufWriter::with_capacity(STREAM_CHUNK, self)),
            _ => self.stream(rejoin(magic, file)),
        }
    }

    fn send(&self, chunk: Pending<Chunk>) -> Result<()> {
        self.send_next((chunk, None))
    }

    fn send_next(&self, next: NextChunk) -> Result<()> {
        self.sender.send(next).or_else(|_| bail!("the reader has stopped"))
    }

    fn stream(&self, mut input: impl Read) -> Result<()> {
        loop {
            let mut chunk = Chunk::with_room(STREAM_CHUNK, &self.workers.spares);
            while chunk.len < STREAM_CHUNK {
                match input.read(&mut chunk.buffer[chunk.len..STREAM_CHUNK]) {
                    Ok(0) => return self.send(Pending::ready(Ok(chunk))),
                    Ok(count) => chunk.len += count,
                    Err(error) => return Err(read_error(error)),
                }
            }
            self.send(Pending::ready(Ok(chunk)))?;
        }
    }

    /// Frames that state a modest size, as ours do, are decoded side by side; from the first other one on, in turn.
    fn zstd(&self, mut input: Vec<u8>, mut file: File) -> Result<()> {
        let (mut start, mut offset, mut end) = (0, 0, 0);
        loop {
            let rest = &input[start..];
            let size = zstd_safe::get_frame_content_size(rest).ok().flatten();
            let size = size.filter(|&size| size <= LARGEST_FRAME as u64).map(|size| size as usize);
            if let (Some(size), Ok(length)) = (size, zstd_safe::find_frame_compressed_size(rest)) {
                let frame = Frame { offset, start: end, size };
                self.send_next((self.decode_frame(&rest[..length], frame), Some(frame)))?;
                (start, offset, end) = (start + length, offset + length as u64, end + size as u64);
                continue;
            }
            let may_be_partial = rest.len() < FRAME_HEADER + size.map_or(0, zstd_safe::compress_bound);
            input.drain(..std::mem::take(&mut start));
            if !may_be_partial || file.by_ref().take(READ_STEP as u64).read_to_end(&mut input)? == 0 {
                break;
            }
        }
        padded(rejoin(input, file), |input| self.stream(zstd_stream(input)?.single_frame()))
    }

    /// Nobody waits for the chunk of an unwanted frame, since what is unwanted stays so.
    fn decode_frame(&self, bytes: &[u8], frame: Frame) -> Pending<Chunk> {
        if self.unwanted.covers(frame) {
            return Pending::ready(Ok(Chunk::default()));
        }
        let (bytes, unwanted, spares) = (bytes.to_vec(), self.unwanted.clone(), self.workers.spares.clone());
        self.workers.start(move || {
            if unwanted.covers(frame) {
                return Ok(Chunk::default());
            }
            let mut chunk = Chunk::with_room(frame.size, &spares);
            chunk.len = zstd::bulk::decompress_to_buffer(&bytes, &mut chunk.buffer[..]).map_err(damaged)?;
            Ok(chunk)
        })
    }
}

pub(super) fn zstd_stream<R: BufRead>(input: R) -> io::Result<zstd::Decoder<'static, R>> {
    let mut decoder = zstd::Decoder::with_buffer(input)?;
    // What `zstd --long` may have used.
    decoder.window_log_max(if usize::BITS < 64 { 30 } else { 31 })?;
    Ok(decoder)
}

/// What does not come from the system is a codec's complaint.
pub(super) fn read_error(error: io::Error) -> anyhow::Error {
    if error.raw_os_error().is_some() { error.into() } else { damaged(error) }
}

impl io::Write for &Feed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut chunk, len) = (Chunk::with_room(bytes.len(), &self.workers.spares), bytes.len());
        chunk.buffer[..len].copy_from_slice(bytes);
        chunk.len = len;
        self.send(Pending::ready(Ok(chunk))).map(|()| len).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Calls `decode` for each of the concatenated streams. Zeros may follow one, since bsdtar fills its last block.
fn padded<R: BufRead>(mut input: R, decode: impl Fn(&mut R) -> Result<()>) -> Result<()> {
    loop {
        let ahead = input.fill_buf()?;
        match ahead.iter().take_while(|&&byte| byte == 0).count() {
            _ if ahead.is_empty() => return Ok(()),
            0 => decode(&mut input)?,
            padding => input.consume(padding),
        }
    }
}

fn rejoin(already_read: Vec<u8>, file: File) -> impl BufRead {
    BufReader::with_capacity(READ_STEP, Cursor::new(already_read).chain(file))
}

/// Concatenated xz streams. The crate's threaded decoder stops after the first.
struct XzStreams<R> {
    input: R,
    stream: Option<Stream>,
    threads: usize,
}

impl<R: BufRead> Read for XzStreams<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.input.fill_buf()?;
            let Some(stream) = &mut self.stream else {
                match input.iter().take_while(|&&byte| byte == 0).count() {
                    _ if input.is_empty() => return Ok(0),
                    0 => {
                        let mut builder = MtStreamBuilder::new();
                        builder.threads(self.threads as u32).memlimit_threading(1 << 30).memlimit_stop(2 << 30);
                        self.stream = Some(builder.decoder()?);
                    }
                    padding => self.input.consume(padding),
                }
                continue;
            };
            let before = (stream.total_in(), stream.total_out());
            let status = stream.process(input, output, if input.is_empty() { Action::Finish } else { Action::Run })?;
            self.input.consume((stream.total_in() - before.0) as usize);
            let produced = (stream.total_out() - before.1) as usize;
            match status {
                Status::StreamEnd => self.stream = None,
                Status::MemNeeded => return Err(io::Error::other("the xz stream ends early")),
                Status::Ok | Status::GetCheck => {}
            }
            if produced > 0 {
                return Ok(produced);
            }
        }
    }
}
