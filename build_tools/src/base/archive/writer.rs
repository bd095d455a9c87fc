//! Writes a pax archive whose bytes depend only on its members' names, contents, links and execute bits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tar::{EntryType, Header};

use super::disk::Disk;
use super::encode::Encoder;
use super::reader::BLOCK;
use super::{Kind, Member, Name, PackOptions, Packed};

/// 2000-01-01. With zero, GNU tar warns about every member.
pub(crate) const MTIME: u64 = 946_684_800;
/// The largest number that a ustar size field holds.
const LARGEST_PLAIN_SIZE: u64 = (8 << 30) - 1;

pub struct Writer {
    encoder: Encoder,
    disk: Disk,
}

impl Writer {
    /// `shown` names `file` in errors.
    pub fn new(file: File, shown: &Path, options: &PackOptions) -> Result<Writer> {
        Ok(Writer { encoder: Encoder::new(file, shown, options)?, disk: Disk::default() })
    }

    pub fn add_bytes(&mut self, name: &Name, content: &[u8]) -> Result<()> {
        let size = content.len() as u64;
        self.encoder.append(&headers(EntryType::Regular, name.bytes(), b"", 0o644, size, MTIME))?;
        self.encoder.append(content)?;
        self.encoder.append(padding(size))
    }

    /// Adds the file, symlink or folder `source`, a folder without its content. A file's later names become hardlinks.
    pub fn add_path(&mut self, name: &Name, source: &Path) -> Result<()> {
        self.add_path_at(name, source, MTIME)
    }

    /// The same with a time stamp of its own.
    pub(crate) fn add_path_at(&mut self, name: &Name, source: &Path, mtime: u64) -> Result<()> {
        let Member { kind, mode, .. } = self.disk.member(name.clone(), source)?;
        let header = match kind {
            Kind::File { size } => return self.add_file(name, source, mode, size, mtime),
            Kind::Dir => headers(EntryType::Directory, &[name.bytes(), b"/"].concat(), b"", 0o755, 0, mtime),
            Kind::Symlink(target) => {
                headers(EntryType::Symlink, name.bytes(), target.as_encoded_bytes(), 0o777, 0, mtime)
            }
            Kind::Hardlink(first) => headers(EntryType::Link, name.bytes(), first.bytes(), mode, 0, mtime),
        };
        self.encoder.append(&header)
    }

    fn add_file(&mut self, name: &Name, source: &Path, mode: u32, size: u64, mtime: u64) -> Result<()> {
        let failure = || format!("cannot read {}", source.display());
        let mut file = File::open(source).with_context(failure)?;
        self.encoder.append(&headers(EntryType::Regular, name.bytes(), b"", mode, size, mtime))?;
        let mut left = size;
        while left > 0 {
            // Asking for one byte too many shows a file that has grown, at no cost.
            let count = self.encoder.append_with(|room| {
                let most = (room.len() as u64).min(left + 1) as usize;
                file.read(&mut room[..most]).with_context(failure)
            })? as u64;
            ensure!((1..=left).contains(&count), "{} changed while it was packed; try again", source.display());
            left -= count;
        }
        self.encoder.append(padding(size))
    }

    pub fn finish(mut self) -> Result<Packed> {
        self.encoder.append(&[0; 2 * BLOCK])?;
        self.encoder.finish()
    }
}

pub(crate) fn padding(size: u64) -> &'static [u8] {
    &[0; BLOCK][..(size.wrapping_neg() % BLOCK as u64) as usize]
}

/// A member's header block, after a pax header if something does not fit into it.
fn headers(kind: EntryType, path: &[u8], link: &[u8], mode: u32, size: u64, mtime: u64) -> Vec<u8> {
    let mut records = Vec::new();
    for (key, value) in [("path", path), ("linkpath", link)] {
        if value.len() > 100 || !value.is_ascii() {
            push_record(&mut records, key, value);
        }
    }
    if size > LARGEST_PLAIN_SIZE {
        push_record(&mut records, "size", size.to_string().as_bytes());
    }
    let member = header(kind, path, link, mode, size, mtime);
    if records.is_empty() {
        return member.as_bytes().to_vec();
    }
    let length = records.len() as u64;
    let pax = header(EntryType::XHeader, b"././@PaxHeader", b"", 0o644, length, mtime);
    [pax.as_bytes(), &records[..], padding(length), member.as_bytes()].concat()
}

fn header(kind: EntryType, path: &[u8], link: &[u8], mode: u32, size: u64, mtime: u64) -> Header {
    let mut header = Header::new_ustar();
    let fields = header.as_old_mut();
    for (field, value) in [(&mut fields.name, path), (&mut fields.linkname, link)] {
        let count = value.len().min(field.len());
        field[..count].copy_from_slice(&value[..count]);
    }
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size);
    header.set_mtime(mtime);
    header.set_cksum();
    header
}

/// A record starts with its own length, those digits included.
fn push_record(records: &mut Vec<u8>, key: &str, value: &[u8]) {
    let rest = key.len() + value.len() + " =\n".len();
    let digits = |number: usize| number.ilog10() as usize + 1;
    let length = rest + digits(rest + digits(rest));
    records.extend_from_slice(format!("{length} {key}=").as_bytes());
    records.extend_from_slice(value);
    records.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_from_8_gib_on_goes_into_a_pax_record() {
        assert_eq!(headers(EntryType::Regular, b"f", b"", 0o644, (8 << 30) - 1, MTIME).len(), BLOCK);
        let blocks = headers(EntryType::Regular, b"f", b"", 0o644, 8 << 30, MTIME);
        assert!(blocks[BLOCK..].starts_with(b"19 size=8589934592\n\0"));
    }

    #[test]
    fn a_record_states_its_own_length_where_the_digits_roll_over() {
        for length in 0..1100 {
            let mut record = Vec::new();
            push_record(&mut record, "path", &vec![b'x'; length]);
            assert!(record.starts_with(format!("{} ", record.len()).as_bytes()), "{length}");
        }
    }
}
