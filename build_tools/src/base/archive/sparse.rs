//! Where a member's stored bytes belong in its file, for GNU tar's four ways to store holes.

use anyhow::{Result, ensure};
use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};

use super::damaged;
use super::decode::Decoder;
use super::reader::{BLOCK, Records, decimal};

const MOST_EXTENTS: usize = 1 << 20;

pub(super) struct Extent {
    pub offset: u64,
    pub length: u64,
}

/// The file's size and its extents. A map that precedes the data is read from `decoder`.
pub(super) fn layout(
    header: &Header,
    records: &Records,
    mut stored: u64,
    decoder: &mut Decoder,
) -> Result<(u64, Vec<Extent>)> {
    let (size, numbers) = if header.entry_type().is_gnu_sparse() {
        old_gnu_map(header, decoder)?
    } else if let Some(size) = records.get("GNU.sparse.realsize") {
        (decimal(size)?, leading_map(&mut stored, decoder)?)
    } else if let Some(size) = records.get("GNU.sparse.size") {
        (decimal(size)?, map_in_records(records)?)
    } else {
        return Ok((stored, vec![Extent { offset: 0, length: stored }]));
    };
    let mut extents = Vec::new();
    let (mut end, mut total) = (0, 0);
    for &[offset, length] in numbers.as_chunks().0 {
        ensure!(end <= offset && offset <= size && length <= size - offset, bad_map());
        (end, total) = (offset + length, total + length);
        extents.push(Extent { offset, length });
    }
    ensure!(total == stored, bad_map());
    Ok((size, extents))
}

fn bad_map() -> anyhow::Error {
    damaged("the map of a sparse file is malformed")
}

/// In the header, continued in further blocks.
fn old_gnu_map(header: &Header, decoder: &mut Decoder) -> Result<(u64, Vec<u64>)> {
    let header = header.as_gnu().ok_or_else(bad_map)?;
    let mut numbers = Vec::new();
    let mut add = |entries: &[GnuSparseHeader]| {
        for entry in entries.iter().filter(|entry| !entry.is_empty()) {
            numbers.extend([entry.offset().map_err(damaged)?, entry.length().map_err(damaged)?]);
        }
        ensure!(numbers.len() <= 2 * MOST_EXTENTS, bad_map());
        Ok(())
    };
    add(&header.sparse)?;
    let mut continued = header.is_extended();
    while continued {
        let mut block = GnuExtSparseHeader::new();
        ensure!(decoder.fill(block.as_mut_bytes())?, bad_map());
        add(block.sparse())?;
        continued = block.is_extended();
    }
    Ok((header.real_size().map_err(damaged)?, numbers))
}

/// Pax 0.0 and 0.1.
fn map_in_records(records: &Records) -> Result<Vec<u64>> {
    let keys: [&[u8]; 3] = [b"GNU.sparse.map", b"GNU.sparse.offset", b"GNU.sparse.numbytes"];
    let values = records.0.iter().filter(|(key, _)| keys.contains(&&key[..]));
    values.flat_map(|(_, value)| value.split(|&byte| byte == b',')).map(decimal).collect()
}

/// Pax 1.0: a count and then the pairs, a number per line, in whole blocks at the start of the data.
fn leading_map(stored: &mut u64, decoder: &mut Decoder) -> Result<Vec<u64>> {
    let (mut count, mut numbers, mut digits) = (None, Vec::new(), Vec::new());
    loop {
        let mut block = [0; BLOCK];
        *stored = stored.checked_sub(BLOCK as u64).ok_or_else(bad_map)?;
        ensure!(decoder.fill(&mut block)? && digits.len() <= BLOCK, bad_map());
        for byte in block {
            if byte != b'\n' {
                digits.push(byte);
                continue;
            }
            let number = decimal(&std::mem::take(&mut digits))?;
            match count {
                Some(_) => numbers.push(number),
                None if number <= MOST_EXTENTS as u64 => count = Some(number as usize),
                None => return Err(bad_map()),
            }
            if count.is_some_and(|count| numbers.len() == 2 * count) {
                return Ok(numbers);
            }
        }
    }
}
