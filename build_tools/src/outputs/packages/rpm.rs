//! Writes one RPM package.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use rpm::{BuildConfig, CompressionWithLevel, Dependency, FileOptions, PackageBuilder, Scriptlet};

use super::split::Package;
use super::{Shipment, debian_needs, one_line};
use crate::base::archive::{Codec, MTIME, write_error};
use crate::base::{os, process, tree};

const RELEASE: &str = "1";

pub fn write(shipment: &Shipment, package: &Package, root: &Path, out: &Path) -> Result<PathBuf> {
    let Shipment { naming, pack, .. } = shipment;
    ensure!(pack.codec == Codec::Zstd, crate::base::names::usage("an rpm is compressed with zstd; drop --compression"));
    let (version, architecture) = (naming.for_system(), std::env::consts::ARCH.replace("powerpc64", "ppc64le"));
    let license = one_line(package.license.as_deref().unwrap_or("LicenseRef-unknown"));
    let mut builder = PackageBuilder::new(&package.name, &version, &license, &architecture, &package.summary);
    let compression = CompressionWithLevel::Zstd(pack.codec.level(pack.level)?);
    builder.using_config(BuildConfig::v4().compression(compression).source_date(MTIME as u32)).release(RELEASE);
    builder.packager(one_line(&shipment.maintainer));
    builder.description(format!("{}\nIt installs into /{}.", package.summary, naming.folder()));
    for name in &package.depends {
        builder.requires(Dependency::eq(name, format!("{version}-{RELEASE}")));
    }
    let capability = |library: &str, version: &str| {
        Dependency::any(
            format!("{library}({version})(64bit)").replace(|c: char| c.is_whitespace() || c.is_control(), "_"),
        )
    };
    for (library, versions) in &package.needs.required {
        builder.requires(capability(library, ""));
        // Distributions differ in the symbol versions of other libraries, such as ncurses.
        if debian_needs::is_of_glibc(library) || library.starts_with("libstdc++") || library.starts_with("libgcc_s") {
            versions.iter().for_each(|version| _ = builder.requires(capability(library, version)));
        }
    }
    package.needs.optional.iter().for_each(|library| _ = builder.recommends(capability(library, "")));
    if !package.bytecode_folders().is_empty() {
        builder.pre_uninstall_script(Scriptlet::new(removal(package)).prog(vec!["<lua>"]));
    }
    let copies = copies_for_hardlinks(package, root)?;
    // /opt is the system's.
    for name in package.entries().into_iter().filter(|name| name.contains('/')) {
        process::check_interrupt()?;
        let (path, place) = (tree::join(root, name), format!("/{name}"));
        let metadata = path.symlink_metadata()?;
        let added = if metadata.is_dir() {
            builder.with_dir_entry(FileOptions::dir(place).permissions(0o755))
        } else if metadata.is_symlink() {
            builder.with_symlink(FileOptions::symlink(place, tree::name_of(path.read_link()?.as_os_str())))
        } else {
            let options = FileOptions::new(place).permissions(if os::is_executable(&metadata) { 0o755 } else { 0o644 });
            // The crate takes one path that is given twice for two files.
            let path = copies.get(name).map_or(path, |first| tree::join(root, first));
            builder.with_file(&path, if name.contains("/share/licenses/") { options.license() } else { options })
        };
        added.with_context(|| format!("cannot put {name} into an rpm"))?;
    }
    let file = out.join(format!("{}-{version}-{RELEASE}.{architecture}.rpm", package.name));
    let made = builder.build().with_context(|| format!("cannot make {}", package.name))?;
    let mut writer = BufWriter::new(File::create_new(&file).map_err(|error| write_error(file.display(), error))?);
    made.write(&mut writer).with_context(|| format!("cannot write {}", file.display()))?;
    writer.flush().map_err(|error| write_error(file.display(), error))?;
    Ok(file)
}

/// The names that must become copies, each with the first name of its file. The crate writes hardlinks in the order of
/// their names, and rpm gives them the wrong content if those of two files are mixed.
fn copies_for_hardlinks<'a>(package: &'a Package, root: &Path) -> Result<HashMap<&'a str, &'a str>> {
    let mut names_by_file = IndexMap::<_, Vec<&str>>::new();
    for name in package.entries() {
        let metadata = tree::join(root, name).symlink_metadata()?;
        if metadata.is_file() && os::is_hardlinked(&metadata) {
            names_by_file.entry(os::file_id(&metadata)).or_default().push(name);
        }
    }
    let (mut copies, mut last_linked) = (HashMap::new(), "");
    for names in names_by_file.values() {
        match names[0] > last_linked {
            true => last_linked = names[names.len() - 1],
            false => copies.extend(names.iter().map(|name| (*name, names[0]))),
        }
    }
    Ok(copies)
}

/// In Lua, which rpm has built in, so that the package needs no shell.
fn removal(package: &Package) -> String {
    let byte = |it: u8| {
        if it.is_ascii_alphanumeric() || b"/._-".contains(&it) {
            char::from(it).to_string()
        } else {
            format!("\\{it:03}")
        }
    };
    let folders: String = package
        .bytecode_folders()
        .iter()
        .map(|it| format!("  \"{}\",\n", String::from_iter(it.bytes().map(byte))))
        .collect();
    format!(
        "for _, folder in ipairs({{\n{folders}}}) do\n  local found = posix.stat(folder)\n  \
         if found and found.type == \"directory\" then\n    \
         for _, file in ipairs(posix.dir(folder) or {{}}) do posix.unlink(folder .. \"/\" .. file) end\n    \
         posix.rmdir(folder)\n  end\nend\n"
    )
}
