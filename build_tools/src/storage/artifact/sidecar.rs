//! The checksum file beside an archive.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::hash::Digest;
use crate::base::{files, hash, toml_file};

/// TheRock's first.
const SUFFIXES: [&str; 2] = ["sha256sum", "sha256"];

/// Writes `<archive>.sha256sum`.
pub fn write_sidecar(archive: &Path, digest: &Digest) -> Result<()> {
    write_hash_file(&archive.with_added_extension(SUFFIXES[0]), digest)
}

/// As TheRock writes it: the digest and a line feed, with no file name.
pub fn write_hash_file(path: &Path, digest: &Digest) -> Result<()> {
    files::write(path, format!("{digest}\n"))
}

/// Rewrites the sidecars that an earlier archive of this name left, which would condemn the new one.
pub fn update_sidecars(archive: &Path, digest: &Digest) -> Result<()> {
    existing(archive).try_for_each(|path| write_hash_file(&path, digest))
}

/// Compares `archive` with each sidecar that it has: a bare digest, or a line of `sha256sum`.
pub fn check(archive: &Path) -> Result<()> {
    for path in existing(archive) {
        let text = toml_file::read_text(&path)?;
        let sidecar = path.display();
        let stated = hash::stated_in(&text)
            .with_context(|| format!("{sidecar} holds no SHA-256 checksum; get it again, or remove it"))?;
        let found = Digest::of_file(archive)?.to_string();
        ensure!(
            found == stated,
            "its SHA-256 checksum is {found}, but {sidecar} says {stated}; download or pack it again"
        );
    }
    Ok(())
}

fn existing(archive: &Path) -> impl Iterator<Item = PathBuf> {
    SUFFIXES.iter().map(|suffix| archive.with_added_extension(suffix)).filter(|path| path.exists())
}
