//! Reads the parts of an ELF file that a parser asks for, and tells a failed read from a damaged file.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use object::{ReadCache, elf};

/// Keeps the first error of `inner`, which the parser would drop.
pub(super) struct Watched<R> {
    inner: R,
    error: Option<io::Error>,
}

impl<R> Watched<R> {
    fn keep(&mut self, error: io::Error) -> io::Error {
        let kind = error.kind();
        // A damaged file can cause a seek out of range.
        if !matches!(kind, ErrorKind::Interrupted | ErrorKind::InvalidInput | ErrorKind::IsADirectory) {
            self.error.get_or_insert(error);
        }
        kind.into()
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|error| self.keep(error))
    }
}

impl<R: Seek> Seek for Watched<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to).map_err(|error| self.keep(error))
    }
}

/// What `parse` finds, or `None` if it is no ELF file.
pub(super) fn inspect<R: Read + Seek, T>(
    inner: R,
    parse: impl FnOnce(&ReadCache<Watched<R>>) -> Option<T>,
) -> io::Result<Option<T>> {
    let (mut reader, mut magic) = (Watched { inner, error: None }, [0; 4]);
    let is_elf = reader.read_exact(&mut magic).is_ok() && magic == elf::ELFMAG;
    let data = ReadCache::new(reader);
    let found = if is_elf { parse(&data) } else { None };
    data.into_inner().error.map_or(Ok(found), Err)
}

pub(super) fn inspect_file<T>(
    path: &Path,
    parse: impl FnOnce(&ReadCache<Watched<File>>) -> Option<T>,
) -> Result<Option<T>> {
    File::open(path).and_then(|file| inspect(file, parse)).with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// Fails its `.1`th call.
    struct Failing(File, u32);

    impl Failing {
        fn count(&mut self) -> io::Result<&File> {
            self.1 = self.1.wrapping_sub(1);
            if self.1 == 0 { Err(io::Error::other("the disk fails")) } else { Ok(&self.0) }
        }
    }

    impl Read for Failing {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.count()?.read(buffer)
        }
    }

    impl Seek for Failing {
        fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
            self.count()?.seek(to)
        }
    }

    #[test]
    fn a_failure_at_any_call_is_an_error_and_not_a_file_without_needs() {
        let needs = |call| super::super::needs_in(Failing(File::open("/proc/self/exe").unwrap(), call));
        let calls = (1..).take_while(|&call| needs(call).is_err()).count() as u32;
        assert!(calls > 5);
        for call in calls + 1..calls + 20 {
            assert!(!needs(call).unwrap().unwrap().dynamic.needed.is_empty());
        }
    }
}
