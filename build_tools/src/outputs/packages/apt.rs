//! The index that makes a folder of debs a flat apt repository.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::archive::{Kind, Limits, Reader, Workers};
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::{files, tree};

const LARGEST_CONTROL: u64 = 16 << 20;

/// What the index says of a deb.
#[derive(Clone)]
pub struct Entry {
    pub control: String,
    pub sha256: Digest,
}

/// Those of the debs that were just written.
pub type Entries = HashMap<PathBuf, Entry>;

/// Writes `Packages` and `Release` into `new`, for the debs there and those that `dir` has already.
pub fn write_index(new: &Path, known: &Entries, dir: &Path, scratch: &Path, report: &dyn Report) -> Result<()> {
    let entries = dir.read_dir()?.chain(new.read_dir()?).flatten();
    let debs =
        entries.map(|entry| (tree::name_of(&entry.file_name()), entry.path())).filter(|it| it.0.ends_with(".deb"));
    let mut index = String::new();
    for (name, file) in BTreeMap::from_iter(debs).iter().filter(|it| it.1.is_file() && !it.0.contains(char::is_control))
    {
        let read = || anyhow::Ok(Entry { control: control_of(file, scratch)?, sha256: Digest::of_file(file)? });
        let entry = known.get(file).cloned().map_or_else(read, Ok);
        let Entry { control, sha256 } =
            entry.with_context(|| format!("cannot index {}; move it out of the folder", file.display()))?;
        let size = files::length(file);
        index += &format!("{}\nFilename: ./{name}\nSize: {size}\nSHA256: {sha256}\n\n", control.trim_end());
    }
    // apt warns of a file without a date, and takes an equal one.
    let release =
        format!("Date: Sat, 01 Jan 2000 00:00:00 UTC\nSHA256:\n {} {} Packages\n", Digest::of(&index), index.len());
    if files::read(&dir.join("Release")).ok().as_deref() != Some(release.as_bytes()) {
        for signature in ["InRelease", "Release.gpg"].map(|name| dir.join(name)).iter().filter(|it| it.exists()) {
            report.warn(&format!("{} is for the earlier index; sign Release again", signature.display()));
        }
    }
    files::write(&new.join("Packages"), index)?;
    files::write(&new.join("Release"), release)
}

/// Fails if `deb` is cut short, as by an interrupted copy.
fn control_of(deb: &Path, scratch: &Path) -> Result<String> {
    let (mut members, copy) = (ar::Archive::new(File::open(deb)?), scratch.join("control"));
    let (mut control, mut has_data) = (None, false);
    while let Some(mut member) = members.next_entry().transpose()? {
        if member.header().size() > 0 {
            member.seek(SeekFrom::End(-1))?;
            ensure!(member.read(&mut [0])? == 1, "it is cut short");
        }
        has_data |= member.header().identifier().starts_with(b"data.tar");
        if member.header().identifier().starts_with(b"control.tar") {
            member.rewind()?;
            io::copy(&mut member, &mut File::create(&copy)?)?;
            control = control_in(&copy)?;
        }
    }
    ensure!(has_data, "it is cut short");
    control.context("it has no control file")
}

fn control_in(tarball: &Path) -> Result<Option<String>> {
    let mut reader = Reader::open(tarball, Limits::default(), &Workers::new(1)?)?;
    while let Some(file) = reader.next_member()? {
        if let (b"control", Kind::File { size: size @ ..LARGEST_CONTROL }) = (file.name.bytes(), &file.kind) {
            return Ok(Some(String::from_utf8(reader.read_to_vec(*size)?)?));
        }
    }
    Ok(None)
}
