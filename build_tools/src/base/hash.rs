//! SHA-256 digests of bytes, files and lists of fields.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::{fmt, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// Displays as 64 lowercase hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest([u8; 32]);

#[derive(Debug, thiserror::Error)]
#[error("wrong SHA-256: expected {expected}, got {found}")]
pub(crate) struct WrongHash {
    pub found: String,
    pub expected: String,
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Digest(Sha256::digest(bytes).into())
    }

    pub fn of_file(path: &Path) -> Result<Digest> {
        let digest = File::open(path).and_then(|file| Digest::of_copy(file, io::sink()));
        digest.with_context(|| format!("cannot read {}", path.display()))
    }

    /// `expected` is in hex of either case.
    pub(crate) fn check_file(path: &Path, expected: &str) -> Result<()> {
        let found = Digest::of_file(path)?.to_string();
        ensure!(found.eq_ignore_ascii_case(expected), WrongHash { found, expected: expected.to_owned() });
        Ok(())
    }

    /// Copies `from` to `to`, and gives the digest of what passed.
    pub fn of_copy(from: impl Read, mut to: impl Write) -> io::Result<Digest> {
        let (mut from, mut hasher) = (BufReader::with_capacity(256 << 10, from), Hasher::default());
        loop {
            let bytes = from.fill_buf()?;
            let count = bytes.len();
            if count == 0 {
                return Ok(hasher.finish());
            }
            hasher.update(bytes);
            to.write_all(bytes)?;
            from.consume(count);
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Twelve hex digits, for folder names and messages.
    pub fn short(&self) -> String {
        self.to_string()[..12].to_owned()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The digest in a checksum file, in lower case: a bare one, or that of a line of `sha256sum`.
pub fn stated_in(text: &str) -> Option<String> {
    let mut words = text.split_whitespace().map(|word| word.trim_start_matches('\\'));
    words
        .find(|word| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map(str::to_ascii_lowercase)
}

#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds the next bytes of a stream.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Adds one item of a list, with its length, so that `ab, c` differs from `a, bc`.
    pub fn field(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.update(&(bytes.len() as u64).to_le_bytes());
        self.update(bytes);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}
