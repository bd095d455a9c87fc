//! No archive makes the tar reader panic, or gets a name past it that leaves the output.
#![no_main]

use std::sync::LazyLock;

use build_tools::archive::{Kind, Limits, Reader, Workers};

static WORKERS: LazyLock<Workers> = LazyLock::new(|| Workers::new(1).unwrap());

/// Random changes would otherwise never get past a header's checksum.
fn fix_checksums(bytes: &mut [u8]) {
    for block in bytes.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().copied().map(u32::from).sum();
        block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut bytes, file) = (bytes.to_vec(), tempfile::NamedTempFile::new().unwrap());
    fix_checksums(&mut bytes);
    std::fs::write(&file, bytes).unwrap();
    let mut reader = Reader::open(file.path(), Limits { size: 16 << 20, ..Limits::default() }, &WORKERS).unwrap();
    while let Ok(Some(member)) = reader.next_member() {
        assert!(build_tools::files::is_inner_path(member.name.path()));
        if let Kind::File { size } = member.kind {
            let mut seen = 0;
            let Ok(()) = reader.read_content(size, &mut |piece| seen += piece.len() as u64) else { return };
            assert_eq!(seen, size);
        }
    }
});
