//! What an ELF file asks of the dynamic loader.

mod reading;
mod runpath;

use std::io::{Read, Seek};
use std::path::Path;

use anyhow::Result;
use object::read::elf::{Dyn, ElfFile64, ElfSymbol64, FileHeader, SectionHeader, Sym};
use object::{Endianness, Object, ObjectSymbol, ReadRef, SymbolKind, elf};

use self::reading::{inspect, inspect_file};
pub use self::runpath::set_runpath;
pub(crate) use self::runpath::{Patchelf, hosts_patchelf, set_runpath_with};
use super::hash::{Digest, Hasher};

#[derive(Clone, Default, PartialEq, Debug)]
pub struct Dynamic {
    pub needed: Vec<String>,
    pub soname: Option<String>,
    /// The folders of `DT_RUNPATH`, or of the older `DT_RPATH`.
    pub runpath: Vec<String>,
    /// The symbol versions that it defines.
    pub versions: Vec<String>,
    slot: Option<Slot>,
    needed_versions: Vec<(String, String)>,
    /// As Rust names it, and empty for any other; `None` for a 32-bit file.
    processor: Option<&'static str>,
}

impl Dynamic {
    /// Whether `runpath` is a `DT_RPATH`, which the loader searches before `LD_LIBRARY_PATH` instead of after it.
    pub fn is_rpath(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.old_tag.is_some())
    }
}

pub struct Needs {
    pub dynamic: Dynamic,
    /// Each library with a version that it must define.
    pub versions: Vec<(String, String)>,
}

impl Needs {
    fn of(dynamic: Dynamic) -> Option<Needs> {
        dynamic.processor.map(|_| Needs { versions: dynamic.needed_versions.clone(), dynamic })
    }

    /// As Rust names it; `None` for a GPU, or a processor that we do not know.
    pub(crate) fn processor(&self) -> Option<&'static str> {
        self.dynamic.processor.filter(|name| !name.is_empty())
    }

    /// False for a GPU's code object, or a test program for another processor.
    pub fn is_native(&self) -> bool {
        self.dynamic.processor == Some(std::env::consts::ARCH)
    }
}

/// Where the RUNPATH lies in the file.
#[derive(Clone, PartialEq, Debug)]
struct Slot {
    offset: u64,
    /// How many of its bytes belong to it alone: the linker lets other strings share its tail.
    own_bytes: usize,
    /// The position of the tag's lowest byte, if the tag is `DT_RPATH`.
    old_tag: Option<u64>,
}

/// `None` for anything but a dynamically linked ELF program or library.
pub fn read(path: &Path) -> Result<Option<Dynamic>> {
    inspect_file(path, |data| parse(data))
}

/// `None` for anything but a dynamically linked 64-bit program or library.
pub fn needs(path: &Path) -> Result<Option<Needs>> {
    Ok(read(path)?.and_then(Needs::of))
}

/// Like [`needs`], for what is no file of its own.
pub(crate) fn needs_in(content: impl Read + Seek) -> std::io::Result<Option<Needs>> {
    inspect(content, |data| parse(data).and_then(Needs::of))
}

/// A digest of what linking against a 64-bit shared library can learn from it: its names, and the sizes of its data.
pub fn interface(path: &Path) -> Result<Option<Digest>> {
    inspect_file(path, |data| interface_in(data))
}

fn interface_in<'data>(data: impl ReadRef<'data>) -> Option<Digest> {
    let (dynamic, file) = (parse(data)?, ElfFile64::<Endianness, _>::parse(data).ok()?);
    let exported = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
    let size = |symbol: &ElfSymbol64<'data, '_, _, _>| {
        if symbol.kind() == SymbolKind::Text { 0 } else { symbol.size() }
    };
    let mut symbols: Vec<_> = exported.map(|symbol| (symbol.name_bytes().unwrap_or_default(), size(&symbol))).collect();
    symbols.sort_unstable();
    let mut hasher = Hasher::default();
    dynamic.soname.iter().chain(&dynamic.needed).chain(&dynamic.versions).for_each(|name| hasher.field(name));
    for (name, size) in symbols {
        hasher.field(name);
        hasher.update(&size.to_le_bytes());
    }
    Some(hasher.finish())
}

/// Whether a 64-bit library offers one of the `symbols` to others.
pub(crate) fn exports_any(path: &Path, symbols: &[&str]) -> Result<bool> {
    let found = inspect_file(path, |data| {
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        Some(file.dynamic_symbols().any(|it| !it.is_undefined() && it.name().is_ok_and(|name| symbols.contains(&name))))
    });
    Ok(found? == Some(true))
}

/// In hex, for a 64-bit program or library that has both a build id and debug information.
pub fn debug_build_id(path: &Path) -> Result<Option<String>> {
    inspect_file(path, |data| {
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        file.build_id().ok()?.filter(|id| id.len() > 1 && file.has_debug_symbols()).map(hex::encode)
    })
}

/// Derives the build id of a 64-bit file from its content again, after that was changed.
pub(crate) fn renew_build_id(bytes: &mut [u8]) {
    let id = ElfFile64::<Endianness, _>::parse(&*bytes).ok().and_then(|file| file.build_id().ok()?);
    let Some((start, length)) = id.map(|id| (id.as_ptr().addr() - bytes.as_ptr().addr(), id.len())) else { return };
    bytes[start..start + length].fill(0);
    let digest = Digest::of(&*bytes);
    bytes[start..start + length].iter_mut().zip(digest.as_bytes()).for_each(|(old, new)| *old = *new);
}

/// The dynamic loader of a 64-bit program.
pub(crate) fn interpreter(path: &Path) -> Option<std::path::PathBuf> {
    use object::read::elf::ProgramHeader;
    let found = inspect_file(path, |data| {
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let name =
            header.program_headers(endian, data).ok()?.iter().find_map(|it| it.interpreter(endian, data).ok()?)?;
        Some(super::os::os_string_from_bytes(name.to_vec()).into())
    });
    found.ok()?
}

/// Like [`read`], from memory. A damaged file counts as data: test suites ship such files on purpose.
pub fn parse<'data>(data: impl ReadRef<'data>) -> Option<Dynamic> {
    parse_as::<elf::FileHeader64<Endianness>>(data).or_else(|| parse_as::<elf::FileHeader32<Endianness>>(data))
}

fn parse_as<'data, Elf: FileHeader<Endian = Endianness>>(data: impl ReadRef<'data>) -> Option<Dynamic> {
    let header = Elf::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let table = sections.iter().find(|section| section.sh_type(endian) == elf::SHT_DYNAMIC)?;
    let (entries, strings_index) = table.dynamic(endian, data).ok()??;
    let strings_section = sections.section(strings_index).ok()?;
    let strings = strings_section.data(endian, data).ok()?;
    let bytes = |offset: u64| strings.get(usize::try_from(offset).ok()?..)?.split(|&byte| byte == 0).next();
    let text = |offset: u64| Some(String::from_utf8_lossy(bytes(offset)?).into_owned());

    let processor = match header.e_machine(endian) {
        elf::EM_X86_64 => "x86_64",
        elf::EM_AARCH64 => "aarch64",
        elf::EM_PPC64 => "powerpc64",
        elf::EM_RISCV => "riscv64",
        _ => "",
    };
    let mut dynamic = Dynamic { processor: header.is_type_64().then_some(processor), ..Dynamic::default() };
    let mut used: Vec<u64> = Vec::new();
    let mut runpath = None;
    for (index, entry) in entries.iter().enumerate().take_while(|(_, entry)| entry.d_tag(endian) != elf::DT_NULL) {
        let value: u64 = entry.d_val(endian).into();
        match entry.d_tag(endian) {
            elf::DT_RUNPATH => runpath = Some((value, None)),
            elf::DT_RPATH => runpath = runpath.or(Some((value, Some(index)))),
            elf::DT_NEEDED => dynamic.needed.push(text(value)?),
            elf::DT_SONAME => dynamic.soname = text(value),
            _ => {}
        }
        if entry.is_string(endian) && !matches!(entry.d_tag(endian), elf::DT_RUNPATH | elf::DT_RPATH) {
            used.push(value);
        }
    }
    if let Some((mut definitions, _)) = sections.gnu_verdef(endian, data).ok()? {
        while let Some((_, mut names)) = definitions.next().ok()? {
            let name = names.next().ok()??.vda_name.get(endian).into();
            dynamic.versions.push(text(name)?);
            used.push(name);
        }
    }
    if let Some((mut libraries, _)) = sections.gnu_verneed(endian, data).ok()? {
        while let Some((library, mut versions)) = libraries.next().ok()? {
            let file = library.vn_file.get(endian).into();
            used.push(file);
            while let Some(version) = versions.next().ok()? {
                let name = version.vna_name.get(endian).into();
                used.push(name);
                if !version.vna_flags.get(endian).contains(elf::VER_FLG_WEAK) {
                    dynamic.needed_versions.extend(text(file).zip(text(name)));
                }
            }
        }
    }
    let Some((start, old_tag)) = runpath else { return Some(dynamic) };
    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM).ok()?;
    used.extend(symbols.iter().map(|symbol| u64::from(symbol.st_name(endian))));

    dynamic.runpath = text(start)?.split(':').filter(|dir| !dir.is_empty()).map(str::to_owned).collect();
    let length = bytes(start)?.len();
    // Unless a terminator comes before it, the RUNPATH is itself the tail of another string.
    let is_tail = start.checked_sub(1).and_then(bytes).is_none_or(|before| !before.is_empty());
    let shared_from = used.iter().filter_map(|offset| offset.checked_sub(start)).min().unwrap_or(u64::MAX);
    let entry_size = size_of::<Elf::Dyn>() as u64;
    let lowest_byte = if header.is_little_endian() { 0 } else { entry_size / 2 - 1 };
    let table_offset: u64 = table.sh_offset(endian).into();
    dynamic.slot = Some(Slot {
        offset: start + Into::<u64>::into(strings_section.sh_offset(endian)),
        own_bytes: if is_tail { 0 } else { shared_from.min(length as u64 + 1) as usize },
        old_tag: old_tag.map(|index| table_offset + index as u64 * entry_size + lowest_byte),
    });
    Some(dynamic)
}
