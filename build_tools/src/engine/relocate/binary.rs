//! Placeholders in binaries, in which nothing may move.

use aho_corasick::AhoCorasick;

use super::Tree;
use crate::base::elf;
use crate::base::tree::rewriting::{LENGTH, PLACEHOLDER, SHORTEST, placeholder, searcher};

/// As long as the usual one, and standing for `folder` of the tree.
pub fn placeholder_for(folder: &str) -> String {
    if folder.is_empty() { PLACEHOLDER.clone() } else { format!("{}/{folder}", placeholder(LENGTH - 1 - folder.len())) }
}

impl Tree<'_> {
    /// A binary without these stays as it is. Debug information names the dependencies' folder too, but never padded.
    pub(super) fn sought_in_binaries(&self) -> AhoCorasick {
        let deps = self.build.deps.as_os_str().as_encoded_bytes();
        let padding: &[u8] = if deps.len() < LENGTH { b"/" } else { b"" };
        searcher([PLACEHOLDER.as_bytes(), &[padding, deps].concat()])
    }

    pub(super) fn mended_binary(&self, bytes: &[u8]) -> Vec<u8> {
        let own = [placeholder_for(&self.under)];
        let mut mended = searcher([&*PLACEHOLDER]).replace_all_bytes(bytes, &own);
        // A dependency's static library brings along the prefix that it was given for this build.
        let mut has_changed = false;
        for found in searcher([self.build.deps.as_os_str().as_encoded_bytes()]).find_iter(bytes) {
            let slashes = bytes[..found.start()].iter().rev().take_while(|byte| **byte == b'/').count();
            let length = LENGTH.min(slashes + found.len());
            if length >= SHORTEST.max(found.len()) && (slashes > 0 || length == LENGTH) {
                mended[found.end() - length..found.end()].copy_from_slice(placeholder(length).as_bytes());
                has_changed = true;
            }
        }
        if has_changed {
            elf::renew_build_id(&mut mended);
        }
        mended
    }
}
