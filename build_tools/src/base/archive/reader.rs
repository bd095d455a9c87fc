//! Reads the members of a tar stream in the ustar, GNU and pax formats, trusting nothing in it.
//!
//! The `tar` crate decodes the header blocks. Its own iterator is not used because it reads long names of any size
//! into memory, knows no pax sparse files, and takes a stream cut between two members for a whole one.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use tar::{EntryType, Header};

use super::decode::{Decoder, Slice};
use super::deferred::Deferred;
use super::name::show;
use super::sparse::Extent;
use super::{Limit, Limits, Name, Workers, damaged, sparse};
use crate::base::os;

pub(super) const BLOCK: usize = 512;
/// For one member's long names and pax records together, and for the padding after the last member.
const METADATA_LIMIT: u64 = 16 << 20;

pub struct Member {
    pub name: Name,
    pub kind: Kind,
    pub mode: u32,
    pub mtime: Option<SystemTime>,
}

pub enum Kind {
    Dir,
    File { size: u64 },
    Symlink(OsString),
    Hardlink(Name),
}

/// The pax records of one member, in order. GNU long names are filed here too.
#[derive(Default)]
pub(super) struct Records(pub Vec<(Vec<u8>, Vec<u8>)>);

impl Records {
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.0.iter().rev().find(|(name, _)| name == key.as_bytes()).map(|(_, value)| &value[..])
    }

    /// Each record is `<length> <key>=<value>\n`, and a value may hold line feeds.
    fn parse(&mut self, mut text: &[u8]) -> Option<()> {
        while text.first().is_some_and(|&byte| byte != 0) {
            let space = text.iter().position(|&byte| byte == b' ')?;
            let (record, rest) = text.split_at_checked(usize::try_from(decimal(&text[..space]).ok()?).ok()?)?;
            let record = record.get(space + 1..)?.strip_suffix(b"\n")?;
            let equals = record.iter().position(|&byte| byte == b'=')?;
            self.0.push((record[..equals].to_vec(), record[equals + 1..].to_vec()));
            text = rest;
        }
        Some(())
    }
}

pub(super) fn decimal(text: &[u8]) -> Result<u64> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| damaged("a number is malformed"))
}

/// Sees each piece of data that is read, with its offset in the file.
pub type Tap = Box<dyn FnMut(u64, Slice)>;

pub struct Reader {
    pub tap: Option<Tap>,
    decoder: Decoder,
    limits: Limits,
    members: u64,
    size: u64,
    /// What is unread of the current member's data, and the padding after it.
    extents: VecDeque<Extent>,
    padding: usize,
}

impl Reader {
    pub fn open(path: &Path, limits: Limits, workers: &Workers) -> Result<Reader> {
        let decoder = Decoder::open(path, workers)?;
        Ok(Reader { tap: None, decoder, limits, members: 0, size: 0, extents: VecDeque::new(), padding: 0 })
    }

    /// `None` means that the archive has ended and that its compression's checksums hold.
    pub fn next_member(&mut self) -> Result<Option<Member>> {
        let mut records = Records::default();
        let mut metadata = 0u64;
        loop {
            let Some(header) = self.next_header()? else {
                ensure!(records.0.is_empty(), damaged("a member is missing after its extended header"));
                return self.read_trailer().map(|()| None);
            };
            let kind = header.entry_type();
            let long_name = match kind {
                EntryType::GNULongName => Some("path"),
                EntryType::GNULongLink => Some("linkpath"),
                EntryType::XHeader | EntryType::XGlobalHeader => None,
                _ => {
                    self.members += 1;
                    self.limits.check(Limit::Members, self.members)?;
                    match self.member(&header, &std::mem::take(&mut records))? {
                        Some(member) => return Ok(Some(member)),
                        None => continue,
                    }
                }
            };
            let size = header.entry_size().map_err(damaged)?;
            if long_name.is_some() {
                self.limits.check(Limit::Path, size.saturating_sub(1))?;
            }
            metadata = metadata.saturating_add(size).saturating_add(BLOCK as u64);
            ensure!(metadata <= METADATA_LIMIT, damaged("a member's extended headers exceed 16 MiB"));
            self.expect_data(size, [Extent { offset: 0, length: size }]);
            let mut text = self.read_to_vec(size)?;
            if let Some(key) = long_name {
                text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
                records.0.push((key.into(), text));
            } else if kind == EntryType::XHeader {
                records.parse(&text).ok_or_else(|| damaged("a pax record is malformed"))?;
            }
        }
    }

    /// The next stored bytes of the current file, and their offset in it. A sparse file has gaps.
    pub(super) fn next_piece(&mut self) -> Result<Option<(u64, Slice)>> {
        while self.extents.pop_front_if(|extent| extent.length == 0).is_some() {}
        let Some(extent) = self.extents.front_mut() else { return Ok(None) };
        let slice = self.decoder.next_slice(extent.length)?.ok_or_else(|| damaged("it ends inside a member"))?;
        let (offset, count) = (extent.offset, slice.bytes().len() as u64);
        *extent = Extent { offset: offset + count, length: extent.length - count };
        self.tap.iter_mut().for_each(|tap| tap(offset, slice.clone()));
        Ok(Some((offset, slice)))
    }

    /// Passes over as much of the current file, which has `size` bytes, as can be read later. A sparse file cannot.
    pub(super) fn defer(&mut self, size: u64, file: &mut Deferred) -> Result<()> {
        if let Some(extent) = self.extents.front_mut().filter(|extent| extent.length == size) {
            self.decoder.defer(size, file)?;
            *extent = Extent { offset: file.size, length: size - file.size };
        }
        Ok(())
    }

    /// Passes the current file, which has `size` bytes, to `sink`, with zeros for its holes.
    pub fn read_content(&mut self, size: u64, sink: &mut dyn FnMut(&[u8])) -> Result<()> {
        static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
        let mut position = 0;
        loop {
            let piece = self.next_piece()?;
            let hole_end = piece.as_ref().map_or(size, |(offset, _)| *offset);
            while position < hole_end {
                crate::base::process::check_interrupt()?;
                let count = (hole_end - position).min(ZEROS.len() as u64);
                sink(&ZEROS[..count as usize]);
                position += count;
            }
            let Some((_, slice)) = piece else { return Ok(()) };
            sink(slice.bytes());
            position += slice.bytes().len() as u64;
        }
    }

    pub(crate) fn read_to_vec(&mut self, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_content(size, &mut |piece| bytes.extend_from_slice(piece))?;
        Ok(bytes)
    }

    fn expect_data(&mut self, stored: u64, extents: impl IntoIterator<Item = Extent>) {
        self.extents.extend(extents);
        self.padding = (stored.wrapping_neg() % BLOCK as u64) as usize;
    }

    /// `None` for the block of zeros that ends an archive.
    fn next_header(&mut self) -> Result<Option<Header>> {
        while self.next_piece()?.is_some() {}
        let mut block = [0; BLOCK];
        let whole =
            self.decoder.fill(&mut block[..std::mem::take(&mut self.padding)])? && self.decoder.fill(&mut block)?;
        if whole && block == [0; BLOCK] {
            return Ok(None);
        }
        let header = Header::from_byte_slice(&block);
        if whole && has_valid_checksum(header) {
            return Ok(Some(header.clone()));
        }
        ensure!(
            self.members > 0,
            "it is not a tar archive or a zip file, or its start is corrupt; check what was downloaded"
        );
        Err(damaged(if whole { "a member's header has a wrong checksum" } else { "it has no end marker" }))
    }

    /// Reading to the very end is what makes the codec verify its checksum.
    fn read_trailer(&mut self) -> Result<()> {
        let mut block = [0; BLOCK];
        for _ in 0..METADATA_LIMIT / BLOCK as u64 {
            if !self.decoder.fill(&mut block)? {
                return Ok(());
            }
            let is_header = block != [0; BLOCK] && has_valid_checksum(Header::from_byte_slice(&block));
            ensure!(!is_header, damaged("members follow its end marker"));
        }
        Err(damaged("over 16 MiB follow its end marker"))
    }

    /// `None` for what stands for nothing to create: the top folder, or a volume label.
    fn member(&mut self, header: &Header, records: &Records) -> Result<Option<Member>> {
        let short_path = header.path_bytes();
        let path = records.get("GNU.sparse.name").or(records.get("path")).unwrap_or(&short_path);
        let short_link = header.link_name_bytes().unwrap_or_default();
        let link = records.get("linkpath").unwrap_or(&short_link);
        self.limits.check(Limit::Path, path.len().max(link.len()) as u64)?;
        let name = Name::parse(path)?;
        let kind = match header.entry_type() {
            EntryType::Directory => Kind::Dir,
            EntryType::Regular if path.ends_with(b"/") => Kind::Dir,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => self.file(header, records)?,
            EntryType::Link => Kind::Hardlink(Name::parse(link).with_context(|| format!("the hardlink `{name}`"))?),
            EntryType::Symlink => {
                let target = os::name_from_bytes(link).filter(|_| !link.is_empty() && !link.contains(&0));
                Kind::Symlink(target.with_context(|| format!("the symlink `{name}` has no valid target"))?.into())
            }
            EntryType::Char | EntryType::Block | EntryType::Fifo => {
                bail!("`{name}` is a device node or FIFO; only files, folders and links are unpacked")
            }
            other if other.as_byte() == b'V' => return Ok(None),
            other => bail!("`{name}` has the unsupported tar type `{}`", show(&[other.as_byte()])),
        };
        if name.is_top() {
            ensure!(matches!(kind, Kind::Dir), damaged("a member has no name"));
            return Ok(None);
        }
        Ok(Some(Member { name, kind, mode: header.mode().map_err(damaged)?, mtime: mtime(header, records) }))
    }

    fn file(&mut self, header: &Header, records: &Records) -> Result<Kind> {
        let stored = records.get("size").map_or_else(|| header.entry_size().map_err(damaged), decimal)?;
        let (size, extents) = sparse::layout(header, records, stored, &mut self.decoder)?;
        self.size = self.size.saturating_add(size);
        self.limits.check(Limit::Size, self.size)?;
        self.expect_data(stored, extents);
        Ok(Kind::File { size })
    }
}

fn has_valid_checksum(header: &Header) -> bool {
    let Ok(stated) = header.cksum() else { return false };
    let mut expected = header.clone();
    expected.set_cksum();
    // Some old programs added the bytes as signed numbers.
    let high_bytes = || header.as_bytes().iter().filter(|byte| !byte.is_ascii()).count() as u32;
    expected.cksum().is_ok_and(|sum| sum == stated || sum.checked_sub(256 * high_bytes()) == Some(stated))
}

fn mtime(header: &Header, records: &Records) -> Option<SystemTime> {
    let precise = records.get("mtime").and_then(|text| {
        let text = str::from_utf8(text).ok()?;
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        Some(Duration::new(seconds.parse().ok()?, format!("{fraction:0<9.9}").parse().ok()?))
    });
    SystemTime::UNIX_EPOCH.checked_add(precise.or_else(|| header.mtime().ok().map(Duration::from_secs))?)
}
