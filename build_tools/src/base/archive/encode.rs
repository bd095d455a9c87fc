//! Compresses a stream into a file on several threads, hashing what it writes. The thread count never shows in the bytes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xz2::stream::{Action, Check, MtStreamBuilder, Status, Stream};
use zstd::bulk::Compressor;

use super::workers::Pending;
use super::{Workers, write_error};
use crate::base::hash::{Digest, Hasher};
use crate::base::{names, process};

pub(super) const LARGEST_FRAME: usize = 64 << 20;
const XZ_BUFFER: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Zstd,
    Xz,
}

impl Codec {
    pub fn suffix(self) -> &'static str {
        match self {
            Codec::Zstd => ".tar.zst",
            Codec::Xz => ".tar.xz",
        }
    }

    /// The codec that a file's name asks for.
    pub fn of_name(path: &Path) -> Option<Codec> {
        let name = path.file_name()?.to_string_lossy();
        [Codec::Zstd, Codec::Xz].into_iter().find(|codec| name.ends_with(codec.suffix()))
    }

    /// The level to use: `asked` if the codec has it, and by default TheRock's.
    pub fn level(self, asked: Option<i32>) -> Result<i32> {
        let (name, levels, default) = match self {
            Codec::Zstd => ("zstd", 1..=22, 3),
            Codec::Xz => ("xz", 0..=9, 6),
        };
        match asked.unwrap_or(default) {
            level if levels.contains(&level) => Ok(level),
            level => Err(names::usage(format!(
                "{name} has no compression level {level}; choose from {} to {}",
                levels.start(),
                levels.end()
            ))),
        }
    }
}

#[derive(Clone, Copy)]
pub struct PackOptions {
    pub codec: Codec,
    pub level: Option<i32>,
    pub threads: usize,
}

/// The hash and size of a compressed file.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    pub sha256: Digest,
    pub size: u64,
}

struct Output {
    file: File,
    shown: PathBuf,
    hasher: Hasher,
    size: u64,
}

impl Output {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        self.file.write_all(bytes).map_err(|error| write_error(self.shown.display(), error))
    }
}

/// One zstd frame's buffers and context, which go round between the caller and the workers.
struct Frame {
    input: Vec<u8>,
    output: Vec<u8>,
    compressor: Compressor<'static>,
}

enum Backend {
    /// Independent frames, which a reader can decode side by side too.
    Zstd {
        level: i32,
        workers: Workers,
        running: VecDeque<Pending<Frame>>,
    },
    Xz {
        stream: Stream,
        compressed: Vec<u8>,
    },
}

pub(super) struct Encoder {
    backend: Backend,
    block: Vec<u8>,
    filled: usize,
    output: Output,
}

impl Encoder {
    /// `shown` names `file` in errors.
    pub fn new(file: File, shown: &Path, options: &PackOptions) -> Result<Encoder> {
        let level = options.codec.level(options.level)?;
        let (backend, block_size) = match options.codec {
            Codec::Zstd => {
                let backend =
                    Backend::Zstd { level, workers: Workers::new(options.threads)?, running: VecDeque::new() };
                // At least four of the level's windows, so that starting each frame afresh costs little.
                let size = match level {
                    ..=8 => 8 << 20,
                    9..=15 => 32 << 20,
                    _ => LARGEST_FRAME,
                };
                (backend, size)
            }
            Codec::Xz => {
                // Always the threaded encoder: its blocks depend on the level alone, the plain one's layout differs.
                let mut builder = MtStreamBuilder::new();
                builder.preset(level as u32).check(Check::Crc64).timeout_ms(200);
                let stream = builder.threads(options.threads.clamp(1, 256) as u32).encoder();
                let stream = stream.context("cannot start xz; try a lower level or --jobs")?;
                (Backend::Xz { stream, compressed: Vec::with_capacity(XZ_BUFFER) }, XZ_BUFFER)
            }
        };
        let output = Output { file, shown: shown.to_owned(), hasher: Hasher::default(), size: 0 };
        Ok(Encoder { backend, block: vec![0; block_size], filled: 0, output })
    }

    /// Lets `fill` put bytes straight into the buffer, which has room for at least one; it returns how many.
    pub fn append_with(&mut self, fill: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<usize> {
        if self.filled == self.block.len() {
            self.compress_block(false)?;
        }
        let count = fill(&mut self.block[self.filled..])?;
        self.filled += count;
        Ok(count)
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let count = self.append_with(|room| {
                let count = room.len().min(bytes.len());
                room[..count].copy_from_slice(&bytes[..count]);
                Ok(count)
            })?;
            bytes = &bytes[count..];
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Packed> {
        self.compress_block(true)?;
        Ok(Packed { sha256: self.output.hasher.finish(), size: self.output.size })
    }

    fn compress_block(&mut self, last: bool) -> Result<()> {
        let length = std::mem::take(&mut self.filled);
        match &mut self.backend {
            Backend::Zstd { level, workers, running } => {
                process::check_interrupt()?;
                // One more than the workers, so that none idles while this thread writes.
                let mut frame = if running.len() > workers.count()
                    && let Some(oldest) = running.pop_front()
                {
                    let frame = oldest.wait()?;
                    self.output.write(&frame.output)?;
                    frame
                } else {
                    let mut compressor = Compressor::new(*level)?;
                    compressor.include_checksum(true)?;
                    let output = Vec::with_capacity(zstd::zstd_safe::compress_bound(self.block.len()));
                    Frame { input: vec![0; self.block.len()], output, compressor }
                };
                std::mem::swap(&mut frame.input, &mut self.block);
                running.push_back(workers.start(move || {
                    frame.output.clear();
                    frame.compressor.compress_to_buffer(&frame.input[..length], &mut frame.output)?;
                    Ok(frame)
                }));
                while last && let Some(oldest) = running.pop_front() {
                    self.output.write(&oldest.wait()?.output)?;
                }
            }
            Backend::Xz { stream, compressed } => {
                let mut input = &self.block[..length];
                let mut status = Status::Ok;
                while if last { status != Status::StreamEnd } else { !input.is_empty() } {
                    process::check_interrupt()?;
                    let before = stream.total_in();
                    compressed.clear();
                    let result = stream.process_vec(input, compressed, if last { Action::Finish } else { Action::Run });
                    status = result.context("xz failed; try a lower level or --jobs")?;
                    input = &input[(stream.total_in() - before) as usize..];
                    self.output.write(compressed)?;
                }
            }
        }
        Ok(())
    }
}
