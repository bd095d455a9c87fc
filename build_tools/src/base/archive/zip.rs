//! Rewrites a zip file as a tar stream, so that its members pass the one reader with its limits and name checks.

use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::{Result, bail, ensure};
use rawzip::time::{UtcDateTime, ZipDateTimeKind};
use rawzip::{CompressionMethod, CreatorSystem, ZipArchive};
use tar::{EntryType, Header};

use super::reader::BLOCK;
use super::{damaged, show};

const LONGEST_LINK: u64 = 1 << 16;

pub(super) fn as_tar(file: File, tar: &mut impl Write) -> Result<()> {
    let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    let archive = ZipArchive::from_file(file, &mut buffer).map_err(damaged)?;
    let (mut entries, mut count) = (archive.entries(&mut buffer), 0);
    let (mut packed, room) = (0u64, archive.directory_offset());
    while let Some(entry) = entries.next_entry().map_err(damaged)? {
        count += 1;
        // Members that share their data are how a small zip file unpacks to a huge tree.
        packed = packed.saturating_add(entry.compressed_size_hint());
        ensure!(packed <= room, damaged("its members overlap"));
        let is_from_unix =
            [CreatorSystem::UNIX, CreatorSystem::MACOS].contains(&entry.version_made_by().creator_system());
        let mut name = entry.file_path().as_bytes().to_vec();
        name.iter_mut().filter(|byte| **byte == b'\\' && !is_from_unix).for_each(|byte| *byte = b'/');
        ensure!(!name.contains(&0), "`{}` is not a valid path on this system", show(&name));
        ensure!(!entry.flags().is_encrypted(), "`{}` is encrypted; pack it again without a password", show(&name));
        let stored = archive.get_entry(entry.wayfinder()).map_err(damaged)?;
        let data: Box<dyn Read> = match entry.compression_method() {
            CompressionMethod::STORE => Box::new(stored.reader()),
            CompressionMethod::DEFLATE => Box::new(flate2::read::DeflateDecoder::new(stored.reader())),
            CompressionMethod::BZIP2 => Box::new(bzip2::read::BzDecoder::new(stored.reader())),
            other => bail!("`{}` is compressed by the method {other}; pack it again with deflate", show(&name)),
        };
        let (mut data, mut size) = (stored.verifying_reader(data), entry.uncompressed_size_hint());
        append(tar, header(EntryType::GNULongName), name.len() as u64, &mut &name[..])?;
        let mut member = header(if entry.mode().is_symlink() { EntryType::Symlink } else { EntryType::Regular });
        if entry.mode().is_symlink() {
            ensure!(size <= LONGEST_LINK, damaged("a link's target is too long"));
            append(tar, header(EntryType::GNULongLink), std::mem::take(&mut size), &mut data)?;
        }
        member.set_mode(if entry.mode().permissions() & 0o111 == 0 { 0o644 } else { 0o755 });
        member.set_mtime(seconds(&entry.last_modified()).unwrap_or_default());
        ensure!(size == 0 || !name.ends_with(b"/"), damaged("a folder has content"));
        append(tar, member, size, &mut data)?;
    }
    // Without Zip64 the stated number has only 16 bits.
    ensure!(count >= archive.entries_hint(), damaged("its list of members ends early"));
    Ok(tar.write_all(&[0; BLOCK]).and_then(|()| tar.flush())?)
}

fn header(kind: EntryType) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header
}

fn append(tar: &mut impl Write, mut header: Header, size: u64, data: &mut dyn Read) -> Result<()> {
    header.set_size(size);
    header.set_cksum();
    tar.write_all(header.as_bytes())?;
    let copied = io::copy(&mut data.take(size), tar).map_err(damaged)?;
    // Reading to the end is what checks the CRC.
    ensure!(copied == size && data.read(&mut [0]).map_err(damaged)? == 0, damaged("a member has the wrong size"));
    Ok(tar.write_all(&[0; BLOCK][..(size.wrapping_neg() % BLOCK as u64) as usize])?)
}

/// A time without a zone counts as UTC, so that every machine unpacks the same tree.
fn seconds(it: &ZipDateTimeKind) -> Option<u64> {
    let time = UtcDateTime::from_components(it.year(), it.month(), it.day(), it.hour(), it.minute(), it.second(), 0)?;
    time.to_unix().try_into().ok()
}
