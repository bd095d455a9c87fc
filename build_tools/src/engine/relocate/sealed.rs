//! Frees a sealed build's tree from the toolchain, and checks that it needs only an old glibc.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::{Result, ensure};

use super::libraries::{is_of_glibc, is_system_library};
use crate::base::tree::{Folder, Snapshot};
use crate::base::version::Version;
use crate::base::{elf, files, names, tree};
use crate::engine::build_env::seal::Seal;
use crate::engine::build_env::text;
use crate::host::sealed::GLIBC;
use crate::install;

/// Symbols that only the C++ library and the unwinder define.
const OF_THE_RUNTIME: [&str; 3] = ["__cxa_throw", "__gxx_personality_v0", "_Unwind_Resume"];

const ARCHIVE_START: &[u8] = b"!<arch>\n";

/// Takes out what differs between the two kinds of seal: the toolchain's place in scripts, and owners in static libraries.
pub fn neutralise(seal: &Seal, root: &Path) -> Result<()> {
    let programs = AhoCorasick::new([format!("{}/", text(&seal.programs))])?;
    for entry in walkdir::WalkDir::new(root).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let mut start = Vec::new();
        File::open(entry.path()).and_then(|file| file.take(512).read_to_end(&mut start))?;
        if start.contains(&0) && !start.starts_with(ARCHIVE_START) {
            continue;
        }
        let before = files::read(entry.path())?;
        let after = match before.starts_with(ARCHIVE_START) {
            true => without_owners(before.clone()),
            false => (!before.contains(&0)).then(|| programs.replace_all_bytes(&before, &["/usr/bin/"])),
        };
        if let Some(after) = after.filter(|after| *after != before) {
            super::make_writable(entry.path())?;
            std::fs::write(entry.path(), after)?;
        }
    }
    Ok(())
}

/// What `ar D` would have written, which is not the default of conda's. `None` for a damaged archive.
fn without_owners(mut archive: Vec<u8>) -> Option<Vec<u8>> {
    let mut at = ARCHIVE_START.len();
    while at < archive.len() {
        let header = archive.get_mut(at..at + 60).filter(|header| header.ends_with(b"`\n"))?;
        // The table of long names leaves these fields blank.
        if !header.starts_with(b"//") {
            header[16..48].copy_from_slice(format!("{:<12}{:<6}{:<6}{:<8}", 0, 0, 0, 644).as_bytes());
        }
        let size: usize = str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?;
        at += 60 + size.next_multiple_of(2);
    }
    Some(archive)
}

pub fn check_portable(folder: &Folder, deps: &Snapshot) -> Result<()> {
    let is_in_tree =
        |soname: &str| folder.snapshot.entries.keys().chain(deps.entries.keys()).any(|it| tree::split(it).1 == soname);
    let (newest, mut faults) = (Version::parse(GLIBC), Vec::new());
    for (name, _) in folder.snapshot.files() {
        let path = folder.path(name);
        let Some(needs) = elf::needs(&path)?.filter(elf::Needs::is_native) else { continue };
        let needed = install::highest_glibc([(name.as_str(), &needs)].into_iter()).map(|it| it.version);
        let is_newer =
            |it: &String| Version::parse(it).zip(newest.as_ref()).is_some_and(|(a, b)| a.parts() > b.parts());
        faults.extend(needed.filter(is_newer).map(|version| format!("{name} needs glibc {version}")));
        let of_compiler =
            needs.dynamic.needed.iter().filter(|it| is_system_library(it) && !is_of_glibc(it) && !is_in_tree(it));
        faults.extend(of_compiler.map(|soname| format!("{name} needs the machine's {soname}")));
        if needs.dynamic.soname.as_ref().is_some_and(|it| !is_system_library(it))
            && elf::exports_any(&path, &OF_THE_RUNTIME)?
        {
            faults.push(format!("{name} exports its C++ library, which would clash with a program's own"));
        }
    }
    ensure!(
        faults.is_empty(),
        "a sealed tree may need only glibc {GLIBC}, but:{}\n  compile each with the toolchain's compiler and its usual \
         libraries, or `remove` it in the recipe's steps",
        names::bullet_list(faults)
    );
    Ok(())
}
