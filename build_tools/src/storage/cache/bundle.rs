//! A cache entry as one file for a remote cache: a zstd stream of a header, then each content once.
//!
//! Reading one is no job for the extractor, because it writes contents by digest and makes no tree. The limits are the same.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::archive::{Limit, Limits};
use crate::base::hash::Digest;
use crate::base::tree::{Entry, FileEntry, Snapshot};
use crate::base::{files, process, tree};

const LARGEST_HEADER: u64 = 256 << 20;
const LONGEST_PATH: usize = 4096;

/// In the order of the names, in which alike files lie side by side.
fn contents(snapshot: &Snapshot) -> impl Iterator<Item = (&String, &FileEntry)> {
    let mut seen = HashSet::new();
    snapshot.files().filter(move |(_, file)| seen.insert(file.digest))
}

/// The header is its length, its digest, and the key and snapshot in postcard.
pub fn write(out: &File, key: Digest, root: &Path, snapshot: &Snapshot) -> Result<()> {
    let mut stream = zstd::Encoder::new(out, 3)?;
    stream.multithread(rayon::current_num_threads().min(8) as u32)?;
    let header = postcard::to_stdvec(&(key, snapshot))?;
    stream.write_all(&[&(header.len() as u64).to_le_bytes(), Digest::of(&header).as_bytes(), &header].concat())?;
    for (name, file) in contents(snapshot) {
        process::check_interrupt()?;
        let path = tree::join(root, name);
        let digest = File::open(&path).and_then(|from| Digest::of_copy(from, &mut stream));
        let digest = digest.with_context(|| format!("cannot pack {}", path.display()))?;
        ensure!(digest == file.digest, "{} changed while it was being read", path.display());
    }
    Ok(stream.finish().map(drop)?)
}

/// Puts each content, once it is checked, at `object(digest)`. No name in the bundle becomes a path here.
pub fn read(bundle: &Path, key: Digest, object: impl Fn(Digest) -> PathBuf) -> Result<Snapshot> {
    let mut stream = zstd::Decoder::new(File::open(bundle)?)?;
    let (mut length, mut checksum, mut header) = ([0; 8], [0; 32], Vec::new());
    stream.read_exact(&mut length).and_then(|()| stream.read_exact(&mut checksum))?;
    (&mut stream).take(u64::from_le_bytes(length).min(LARGEST_HEADER)).read_to_end(&mut header)?;
    ensure!(Digest::of(&header).as_bytes() == checksum, "its list of files has the wrong hash");
    let (own_key, snapshot): (Digest, Snapshot) = postcard::from_bytes(&header)?;
    ensure!(own_key == key, "it belongs to another key");
    ensure!(snapshot.is_well_formed(), "it names files outside its tree");
    let can_exist = |path: &str| !path.is_empty() && path.len() < LONGEST_PATH && !path.contains('\0');
    for (name, entry) in &snapshot.entries {
        let has_target = if let Entry::Symlink(target) = entry { can_exist(target) } else { true };
        ensure!(can_exist(name) && has_target, "it names a file that cannot exist");
    }
    let (limits, size) =
        (Limits::default(), contents(&snapshot).fold(0u64, |sum, (_, it)| sum.saturating_add(it.size)));
    limits.check(Limit::Members, snapshot.entries.len() as u64)?;
    limits.check(Limit::Size, size)?;
    let mut sizes = HashMap::new();
    for (name, file) in contents(&snapshot) {
        process::check_interrupt()?;
        let copy = files::temp_beside(&object(file.digest))?;
        let digest = Digest::of_copy((&mut stream).take(file.size), copy.as_file())?;
        ensure!(digest == file.digest, "{name:?} has the wrong hash");
        sizes.insert(digest, copy.as_file().metadata()?.len());
        copy.persist(object(digest))?;
    }
    ensure!(snapshot.files().all(|(_, file)| sizes[&file.digest] == file.size), "it gives a file the wrong size");
    Ok(snapshot)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_could_not_be_restored_is_refused() {
        let (dir, key) = (tempfile::tempdir().unwrap(), Digest::of("key"));
        let (root, bundle) = (dir.path().join("root"), dir.path().join("bundle"));
        files::write(&root.join("a"), "text").unwrap();
        let file =
            |size| Entry::File(FileEntry { digest: Digest::of("text"), size, executable: false, first_name: None });
        let huge = FileEntry { digest: Digest::of("more"), size: u64::MAX, executable: false, first_name: None };
        let huge = Entry::File(huge);
        files::write(&root.join("b"), "more").unwrap();
        for (name, entry, complaint) in [
            ("b", file(4), None),
            ("b", file(u64::MAX), Some("it gives a file the wrong size")),
            ("b", huge, Some("it unpacks to more than the limit of 274877906944 bytes")),
            ("b", Entry::Symlink(String::new()), Some("it names a file that cannot exist")),
            ("b", Entry::Symlink("x\0".into()), Some("it names a file that cannot exist")),
            ("../b", Entry::Folder, Some("it names files outside its tree")),
            ("a/b", Entry::Folder, Some("it names files outside its tree")),
        ] {
            let snapshot = Snapshot { entries: [("a".to_owned(), file(4)), (name.to_owned(), entry)].into() };
            write(&File::create(&bundle).unwrap(), key, &root, &snapshot).unwrap();
            let found = read(&bundle, key, |digest| dir.path().join(digest.to_string()));
            assert_eq!(found.err().map(|error| error.to_string()).as_deref(), complaint, "{name}");
        }
    }
}
