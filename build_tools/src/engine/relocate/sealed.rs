//! Frees a sealed build's tree from the toolchain, and checks that it needs only an old glibc.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Result, ensure};

use super::libraries::{is_of_glibc, is_system_library};
use crate::base::tree::{Folder, Snapshot, rewriting};
use crate::base::version::Version;
use crate::base::{elf, files, names, tree};
use crate::engine::build_env::seal::Seal;
use crate::engine::build_env::{BuildEnv, text};
use crate::host::sealed::{GLIBC, SYSROOT, UNWINDER};
use crate::install;

/// Symbols that only the C++ library and the unwinder define.
const OF_THE_RUNTIME: [&str; 3] = ["__cxa_throw", "__gxx_personality_v0", "_Unwind_Resume"];

/// The last version that the unwinder of the systems with glibc 2.28 defines.
const NEWEST_UNWINDER: u64 = 7;

const ARCHIVE_START: &[u8] = b"!<arch>\n";

/// Takes the toolchain's place out of scripts and other text, and the builder's user out of static libraries.
pub fn neutralise(seal: &Seal, root: &Path) -> Result<()> {
    let (bin, tools) = (text(&seal.programs), text(seal.programs.parent().unwrap_or(&seal.programs)));
    let mut pairs = Vec::from_iter(seal.prefix_maps().map(|map| (seal.inside(&map), String::new())));
    pairs.extend(["#!", "#! "].map(|start| (format!("{start}{bin}/"), "#!/usr/bin/env -S ".to_owned())));
    for (folder, name) in
        ["lib", "lib64"].into_iter().flat_map(|it| ["m", "dl", "rt", "pthread", "util"].map(|name| (it, name)))
    {
        pairs.push((format!("{tools}/{SYSROOT}/usr/{folder}/lib{name}.so"), format!("-l{name}")));
    }
    pairs.extend([
        (format!("{tools}/{SYSROOT}"), String::new()),
        (format!("{bin}/../"), format!("{tools}/")),
        (format!("{bin}/"), String::new()),
    ]);
    let (old, new): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let search = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(old)?;
    for entry in walkdir::WalkDir::new(root).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let mut start = Vec::new();
        File::open(entry.path()).and_then(|file| file.take(512).read_to_end(&mut start))?;
        if start.contains(&0) && !start.starts_with(ARCHIVE_START) {
            continue;
        }
        let before = files::read(entry.path())?;
        let after = match before.starts_with(ARCHIVE_START) {
            true => without_owners(before.clone()),
            false => (!before.contains(&0)).then(|| search.replace_all_bytes(&before, &new)),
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

/// Warnings about the files that still name the toolchain. Without a root of its own the build has then put a path of this
/// machine into its result, as it has with that of the build folder.
pub fn find_leftovers(env: &BuildEnv, seal: &Seal, folder: &Folder) -> Result<Vec<String>> {
    let work = text(&env.spelled(&env.unit.job.session.layout.work));
    let search =
        rewriting::searcher([work.as_str()].into_iter().chain(seal.environments()).map(|it| it.as_bytes().to_vec()));
    let mut warnings = Vec::new();
    for (name, _) in folder.snapshot.files() {
        let Some(bytes) = rewriting::read_if_holding(&folder.path(name), &search)? else { continue };
        if seal.bubblewrap().is_none() {
            env.observer.withhold(format!("{name} holds a path of this machine"));
        }
        // Debug information names the toolchain's headers, on purpose.
        let is_used =
            |rest: &[u8]| (rest.starts_with(b"/bin/") && !rest.starts_with(b"/bin/../")) || !bytes.contains(&0);
        if search.find_iter(&bytes).any(|found| found.pattern().as_usize() > 0 && is_used(&bytes[found.end()..])) {
            let fault =
                format!("{name} holds a path of the toolchain; give the project the tool's name alone, or patch it");
            ensure!(!name.ends_with(".pc") && !name.ends_with(".cmake"), fault);
            warnings.push(fault);
        }
    }
    Ok(warnings)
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
        let of_compiler = needs
            .dynamic
            .needed
            .iter()
            .filter(|it| is_system_library(it) && !is_of_glibc(it) && *it != UNWINDER && !is_in_tree(it));
        faults.extend(of_compiler.map(|soname| format!("{name} needs the machine's {soname}")));
        let is_too_new = |version: &str| {
            version.strip_prefix("GCC_").and_then(Version::parse).is_some_and(|it| it.parts()[0] > NEWEST_UNWINDER)
        };
        faults.extend(
            needs
                .versions
                .iter()
                .filter(|it| is_too_new(&it.1))
                .map(|(file, version)| format!("{name} needs {version} of {file}")),
        );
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
