//! Takes the path of a conda environment out of the libraries that are imported from it.
//!
//! Conda writes that path into binaries as it installs them. Left there, it would give each machine its own ROCm base,
//! and so its own cache key for all that stands on the base.

use std::fs;
use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result};

use crate::base::hash::Digest;
use crate::base::{files, os};
use crate::engine::relocate::PREFIX;

/// The shortest placeholder in conda's packages. What a path leaves of it is filled with zeros after the string.
const PLACEHOLDER_LENGTH: usize = 80;

/// Of what [`copy`] writes. `file` is imported from `base`.
pub fn digest(file: &Path, base: &Path) -> Result<Digest> {
    neutral(file, base)?.map_or_else(|| Digest::of_file(file), |bytes| Ok(Digest::of(bytes)))
}

pub fn copy(file: &Path, base: &Path, to: &Path) -> Result<()> {
    let Some(bytes) = neutral(file, base)? else {
        return fs::copy(file, to).map(drop).with_context(|| format!("cannot copy {}", file.display()));
    };
    files::write(to, bytes)?;
    Ok(os::set_executable(to, os::is_executable(&file.metadata()?))?)
}

/// `None` if `base` is no conda environment.
fn neutral(file: &Path, base: &Path) -> Result<Option<Vec<u8>>> {
    if !base.join("conda-meta").is_dir() {
        return Ok(None);
    }
    let (mut bytes, spellings) = (files::read(file)?, [base.to_owned(), dunce::canonicalize(base)?]);
    replace(&mut bytes, &AhoCorasick::new(spellings.iter().map(|path| path.as_os_str().as_encoded_bytes()))?);
    Ok(Some(bytes))
}

/// Does what conda would have done for [`PREFIX`], so that nothing moves but the rest of each string.
fn replace(bytes: &mut [u8], paths: &AhoCorasick) {
    let mut end = 0;
    while let Some(found) = paths.find(&bytes[end..]) {
        let start = end + found.start();
        let Some(length) = bytes[start..].iter().position(|byte| *byte == 0) else { return };
        end = start + length;
        let old = &bytes[start..end];
        let (mut new, count) = (paths.replace_all_bytes(old, &[PREFIX; 2]), paths.find_iter(old).count());
        let least_room = new.len() + count * (PLACEHOLDER_LENGTH - PREFIX.len());
        // Without its padding, a string is not conda's work.
        if least_room <= length
            || bytes.get(end..=start + least_room).is_some_and(|it| it.iter().all(|byte| *byte == 0))
        {
            new.resize(new.len().max(length), 0);
            bytes[start..start + new.len()].copy_from_slice(&new);
            end = start + new.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installed_in(path: &str) -> Vec<u8> {
        let padding = |count: usize| "\0".repeat(count * (255 - path.len()) + 1);
        format!("a\0file://{path}/etc{}{path}/a:{path}/b{}/c/own\0z", padding(1), padding(2)).into_bytes()
    }

    #[test]
    fn a_library_ends_up_the_same_wherever_it_was_installed() {
        for path in ["/c", "/home/me/.cache/env", &"/long".repeat(40)] {
            let mut bytes = installed_in(path);
            replace(&mut bytes, &AhoCorasick::new([path, path]).unwrap());
            assert_eq!(bytes, installed_in(PREFIX), "{path}");
        }
    }
}
