//! The symbol versions that an ELF file demands of its libraries, and the machine that it is for.

use std::path::Path;

use anyhow::Result;
use object::read::elf::FileHeader;
use object::{Endianness, ReadRef, elf};

use super::Dynamic;

pub struct Needs {
    pub dynamic: Dynamic,
    /// Each library with a version that it must define.
    pub versions: Vec<(String, String)>,
    is_native: bool,
}

impl Needs {
    /// False for a GPU's code object, or a test program for another processor.
    pub fn is_native(&self) -> bool {
        self.is_native
    }
}

/// `None` for anything but a dynamically linked 64-bit program or library.
pub fn needs(path: &Path) -> Result<Option<Needs>> {
    Ok(super::open(path)?.and_then(|data| parse(&data)))
}

fn parse<'data>(data: impl ReadRef<'data>) -> Option<Needs> {
    let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let mut versions = Vec::new();
    if let Some((mut libraries, strings)) = sections.gnu_verneed(endian, data).ok()? {
        let strings = sections.strings(endian, data, strings).ok()?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        while let Some((library, mut wanted)) = libraries.next().ok()? {
            while let Some(version) = wanted.next().ok()? {
                if !version.vna_flags.get(endian).contains(elf::VER_FLG_WEAK) {
                    versions
                        .push((text(library.file(endian, strings).ok()?), text(version.name(endian, strings).ok()?)));
                }
            }
        }
    }
    let processor = match header.e_machine(endian) {
        elf::EM_X86_64 => "x86_64",
        elf::EM_AARCH64 => "aarch64",
        elf::EM_PPC64 => "powerpc64",
        elf::EM_RISCV => "riscv64",
        _ => "",
    };
    Some(Needs { dynamic: super::parse(data)?, versions, is_native: processor == std::env::consts::ARCH })
}
