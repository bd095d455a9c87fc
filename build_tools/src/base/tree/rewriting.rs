//! Writes a tree's real path over the placeholder that was compiled into its files, and takes it out again.
//!
//! In a binary the path is padded with leading slashes. Zeros after it would break each string whose length the
//! compiler has worked out, and each that shares its tail.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Entry, Snapshot};
use crate::base::hash::Digest;
use crate::base::{files, names, os, process};

const HEAD: &str = "/nonexistent/rockwright/rewritten";
const TAIL: &str = "prefix";
/// GCC cuts a string of up to 256 bytes into pieces when it copies one.
pub const LENGTH: usize = 260;
pub const SHORTEST: usize = LENGTH / 2;
/// The folder in which a tree that is no installed prefix lists its [`Holders`], and the version of those lists.
pub const LISTS: &str = ".rockwright-prefix";
pub const LIST_FORMAT: u32 = 1;

pub static PLACEHOLDER: LazyLock<String> = LazyLock::new(|| placeholder(LENGTH));
static HEADS: LazyLock<AhoCorasick> = LazyLock::new(|| searcher([HEAD]));

pub fn placeholder(length: usize) -> String {
    format!("{HEAD}{}{TAIL}", "_".repeat(length.saturating_sub(HEAD.len() + TAIL.len())))
}

/// The length of the placeholder with which `bytes` start.
pub fn placeholder_at(bytes: &[u8]) -> Option<usize> {
    let rest = bytes.strip_prefix(HEAD.as_bytes())?;
    let padding = rest.iter().take_while(|byte| **byte == b'_').count();
    let length = HEAD.len() + padding + TAIL.len();
    (rest[padding..].starts_with(TAIL.as_bytes()) && (SHORTEST..=LENGTH).contains(&length)).then_some(length)
}

/// Of two patterns at one place it finds the earlier.
pub fn searcher(patterns: impl IntoIterator<Item = impl AsRef<[u8]>>) -> AhoCorasick {
    let built = AhoCorasick::builder().match_kind(aho_corasick::MatchKind::LeftmostFirst).build(patterns);
    built.expect("a few paths are far below the limits")
}

/// The content of the file, if one of `patterns` is in it. Other files are never held in memory.
pub fn read_if_holding(path: &Path, patterns: &AhoCorasick) -> Result<Option<Vec<u8>>> {
    holds(path, patterns)?.then(|| files::read(path)).transpose()
}

pub(crate) fn holds(path: &Path, patterns: &AhoCorasick) -> Result<bool> {
    const CHUNK: u64 = 256 << 10;
    process::check_interrupt()?;
    let failure = || format!("cannot read {}", path.display());
    let (file, mut window) = (File::open(path).with_context(failure)?, Vec::with_capacity(2 * CHUNK as usize));
    while (&file).take(CHUNK).read_to_end(&mut window).with_context(failure)? > 0 {
        if patterns.is_match(&window) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(patterns.max_pattern_len()));
    }
    Ok(false)
}

/// Puts a new file at `path`, so that other names of the old one, and programs that run it, keep its content.
pub fn replace(path: &Path, content: &[u8], executable: bool) -> Result<()> {
    let temp = files::temp_beside(path)?.into_temp_path();
    let written = fs::write(&temp, content).and_then(|()| os::set_executable(&temp, executable));
    written.and_then(|()| files::persist(temp, path)).with_context(|| format!("cannot write {}", path.display()))
}

/// By name in the tree.
pub type Holders = BTreeMap<String, Holder>;

#[derive(Default, Serialize, Deserialize)]
pub struct List {
    pub files: Holders,
}

/// A file that was built with placeholders.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// The SHA-256 of the file with its placeholders.
    pub original: String,
    /// The path that stands there now.
    pub written_for: Option<String>,
    is_text: bool,
    /// The offset and length of each placeholder in the original.
    sites: Vec<(usize, usize)>,
}

impl Holder {
    /// With the file's content.
    pub fn find(path: &Path) -> Result<Option<(Holder, Vec<u8>)>> {
        let Some(bytes) = read_if_holding(path, &HEADS)? else { return Ok(None) };
        let sites = HEADS.find_iter(&bytes).filter_map(|it| Some((it.start(), placeholder_at(&bytes[it.start()..])?)));
        let (original, is_text) = (Digest::of(&bytes).to_string(), !bytes.contains(&0));
        let holder = Holder { original, written_for: None, is_text, sites: sites.collect() };
        Ok((!holder.sites.is_empty()).then_some((holder, bytes)))
    }

    /// What the file `name` holds in a tree at `place`, which it is then written for. `None` if somebody changed `bytes`.
    pub fn rewrite(&mut self, name: &str, bytes: &[u8], place: &str) -> Result<Option<Vec<u8>>> {
        let room = self.sites.iter().map(|(_, length)| *length).min().filter(|_| !self.is_text).unwrap_or(usize::MAX);
        let length = super::path_of(place).as_os_str().len();
        ensure!(
            length <= room,
            "{name} has room for a prefix of {room} bytes, but {place} has {length}; choose a shorter path"
        );
        // A killed run may have rewritten the file and not its list.
        let original = [self.written_for.as_deref(), Some(place), None].into_iter().find_map(|from| {
            self.splice(bytes, from, None).filter(|original| Digest::of(original).to_string() == self.original)
        });
        let rewritten = original.and_then(|original| self.splice(&original, None, Some(place)));
        Ok(rewritten.inspect(|_| self.written_for = Some(place.to_owned())))
    }

    fn splice(&self, mut rest: &[u8], from: Option<&str>, to: Option<&str>) -> Option<Vec<u8>> {
        let (mut result, mut end) = (Vec::with_capacity(rest.len()), 0);
        for &(offset, length) in &self.sites {
            let (before, after) = rest.split_at_checked(offset.checked_sub(end).filter(|_| length <= LENGTH)?)?;
            rest = after.strip_prefix(&*self.filling(from, length))?;
            result.extend([before, &self.filling(to, length)].concat());
            end = offset + length;
        }
        result.extend(rest);
        Some(result)
    }

    fn filling(&self, place: Option<&str>, length: usize) -> Vec<u8> {
        let Some(place) = place else { return placeholder(length).into_bytes() };
        let path = super::path_of(place).into_os_string().into_encoded_bytes();
        [vec![b'/'; if self.is_text { 0 } else { length.saturating_sub(path.len()) }], path].concat()
    }
}

/// A warning if `place` went into text files, whose syntax we do not know, with characters that may need quotes there.
pub fn unquoted<'a>(place: &str, holders: impl IntoIterator<Item = (&'a String, &'a Holder)>) -> Option<String> {
    let is_plain = cfg!(windows) || place.chars().all(|c| c.is_alphanumeric() || "/._+-".contains(c));
    let texts = holders.into_iter().filter(|(name, it)| !is_plain && it.is_text && !is_manual(name));
    let list = Some(names::bullet_list(texts.map(|(name, _)| name))).filter(|it| !it.is_empty())?;
    Some(format!("{place} is written without quotes into these files; if they fail, choose a plainer path:{list}"))
}

/// Whether only people read the file `name`.
pub fn is_manual(name: &str) -> bool {
    ["/share/man/", "/share/doc/", "/share/info/"].iter().any(|folder| format!("/{name}").contains(folder))
}

/// Rewritten copies of some files of stages, from which a tree is laid down. They go when this is dropped.
pub struct Copies {
    dir: PathBuf,
    pub place: String,
    /// The text files that get the padding of a binary, because a compiler will copy the path from them into one.
    pub is_padded: fn(&str) -> bool,
    names: HashSet<String>,
}

impl Copies {
    /// `place` is the path at which programs will see the tree.
    pub fn new(dir: PathBuf, place: &Path) -> Copies {
        Copies { dir, place: super::name_of(place.as_os_str()), is_padded: |_| false, names: HashSet::new() }
    }

    /// Rewrites the files of `snapshot` that `origin` gives a path for and that hold a placeholder.
    pub fn rewrite(&mut self, snapshot: &mut Snapshot, origin: &dyn Fn(&str) -> Option<PathBuf>) -> Result<Holders> {
        let mut holders = Holders::new();
        for (name, entry) in &mut snapshot.entries {
            let (Entry::File(file), Some(path)) = (entry, origin(name)) else { continue };
            let Some((mut holder, bytes)) = Holder::find(&path)? else { continue };
            holder.is_text &= !(self.is_padded)(name);
            let Some(bytes) = holder.rewrite(name, &bytes, &self.place)? else { continue };
            (file.digest, file.size) = (Digest::of(&bytes), bytes.len() as u64);
            // make must not take it for newer than its origin.
            File::options().write(true).open(self.add(name, &bytes)?)?.set_modified(path.metadata()?.modified()?)?;
            holders.insert(name.clone(), holder);
        }
        Ok(holders)
    }

    /// Adds the list by which `relocate` mends the files of `component`.
    pub fn list(&mut self, snapshot: &mut Snapshot, component: &str, files: Holders) -> Result<()> {
        let name = format!("{LISTS}/{component}.json");
        let path = self.add(&name, b"")?;
        files::write_record(&path, LIST_FORMAT, &List { files })?;
        let (digest, size) = (Digest::of_file(&path)?, files::length(&path));
        snapshot.insert(&name, Entry::File(super::FileEntry { digest, size, executable: false, first_name: None }));
        Ok(())
    }

    fn add(&mut self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        self.names.insert(name.to_owned());
        let path = self.dir.join(Digest::of(name).to_string());
        files::write(&path, bytes).map(|()| path)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.names.contains(name).then(|| self.dir.join(Digest::of(name).to_string()))
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        let _ = files::remove(&self.dir);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_found_across_chunks_and_comes_back_after_any_move() {
        let dir = tempfile::tempdir().unwrap();
        for filler in ["/usr ", "/usr\0"] {
            let original = format!("{}{1}/a:{1}/b", filler.repeat(52_427), *PLACEHOLDER).into_bytes();
            fs::write(dir.path().join("file"), &original).unwrap();
            let (mut holder, mut bytes) = Holder::find(&dir.path().join("file")).unwrap().unwrap();
            for place in ["/usr", &"/long".repeat(51), "/a", &PLACEHOLDER] {
                bytes = holder.rewrite("file", &bytes, place).unwrap().unwrap();
                assert!(bytes.ends_with(format!("{place}/b").as_bytes()));
            }
            assert_eq!(bytes, original);
            assert!(holder.rewrite("file", &bytes[1..], "/usr").unwrap().is_none());
        }
    }
}
