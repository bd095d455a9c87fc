//! Compresses the parts of debs, which take turns. Each part is one stream, since dpkg reads no second zstd frame.

use std::io::Write;
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use zstd::zstd_safe::{CCtx, CParameter};

use crate::base::archive::{Codec, PackOptions};
use crate::base::parallel::locked;

/// Each further thread would take more memory than it saves time.
const MOST_THREADS: usize = 4;
/// Up to here zstd's jobs are small enough for those of two debs to be in memory.
const LAST_LIGHT_LEVEL: i32 = 8;
/// Half of what zstd takes at levels 3 to 8, which saves memory and lets the threads share a small package.
const JOB_SIZE: u32 = 4 << 20;

pub struct Compressors {
    codec: Codec,
    level: i32,
    threads: u32,
    turn: Mutex<()>,
    /// A new context would have to fault in all its buffers.
    spares: Mutex<Vec<CCtx<'static>>>,
}

/// The right to use the threads.
pub struct Turn<'a> {
    compressors: &'a Compressors,
    guard: MutexGuard<'a, ()>,
}

impl Compressors {
    pub fn new(pack: PackOptions) -> Result<Compressors> {
        let (level, threads) = (pack.codec.level(pack.level)?, pack.threads.clamp(1, MOST_THREADS) as u32);
        Ok(Compressors { codec: pack.codec, level, threads, turn: Mutex::default(), spares: Mutex::default() })
    }

    pub fn wait_for_turn(&self) -> Turn<'_> {
        Turn { compressors: self, guard: locked(&self.turn) }
    }

    /// Gives up `turn` when threads begin to fall idle, if there is memory for another stream to use them.
    fn compress(
        &self,
        out: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
        turn: Option<MutexGuard<()>>,
    ) -> Result<()> {
        match self.codec {
            Codec::Zstd => {
                let mut context = locked(&self.spares).pop().unwrap_or_default();
                let mut encoder = zstd::Encoder::with_context(out, &mut context);
                encoder.set_parameter(CParameter::CompressionLevel(self.level))?;
                encoder.multithread(self.threads)?;
                if (3..=8).contains(&self.level) {
                    encoder.set_parameter(CParameter::JobSize(JOB_SIZE))?;
                }
                encoder.include_checksum(true)?;
                fill(&mut encoder)?;
                let _kept = turn.filter(|_| self.level > LAST_LIGHT_LEVEL);
                encoder.finish()?;
                locked(&self.spares).push(context);
            }
            Codec::Xz => {
                let mut options = xz2::stream::MtStreamBuilder::new();
                options.preset(self.level as u32).check(xz2::stream::Check::Crc64).threads(self.threads);
                let mut encoder = xz2::write::XzEncoder::new_stream(out, options.encoder()?);
                fill(&mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(())
    }
}

impl Turn<'_> {
    pub fn compress(&self, out: &mut dyn Write, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.compressors.compress(out, fill, None)
    }

    /// The next deb may begin before this returns.
    pub fn compress_last(self, out: &mut dyn Write, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.compressors.compress(out, fill, Some(self.guard))
    }
}
