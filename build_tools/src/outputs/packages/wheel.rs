//! Writes a tree as one Python wheel, whose launcher starts its programs and makes the links that a wheel cannot hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Result, bail};
use base64::Engine;
use rawzip::{CompressionMethod, ZipArchiveWriter};
use serde::Serialize;

use super::contents::Contents;
use super::{Shipment, manylinux, one_line};
use crate::base::archive::disk::Disk;
use crate::base::archive::{Kind, MTIME, Name, write_error};
use crate::base::hash::Digest;
use crate::base::{elf, files, names, os, process, tree};
use crate::model::project::about;
use crate::outputs::{release, sbom};

/// In the wheel's Python package, the folder with the tree.
const TREE: &str = "tree";

/// What `wheel_launcher.py` reads.
#[derive(Default, Serialize)]
struct Layout {
    format: u32,
    dist_info: String,
    /// Each command's name in `bin`, and the file that is stored for it.
    programs: Vec<(String, String)>,
    folders: Vec<String>,
    hardlinks: BTreeMap<String, String>,
    symlinks: BTreeMap<String, String>,
}

pub fn write(shipment: &Shipment, version: &str, contents: Contents, out: &Path) -> Result<()> {
    let Shipment { naming, records, report, .. } = shipment;
    if let Some(record) = records.iter().find(|record| record.making.rewrite_prefix) {
        bail!("{} has its prefix compiled in, and pip chooses a wheel's folder; make a deb or an rpm", record.name);
    }
    let stem = format!("{}-{version}", naming.name.replace('-', "_"));
    // The end keeps a name such as `json` from being a keyword or a module of Python's own.
    let (module, info) = (naming.name.replace('-', "_") + "_dist", format!("{stem}.dist-info"));
    let tag = platform_tag(shipment, &contents)?;
    let (mut layout, mut stored) = arrange(shipment, &contents)?;
    (layout.format, layout.dist_info) = (1, info.clone());
    stored.remove(release::VERSION_FILE);

    let file = out.join(format!("{stem}-py3-none-{tag}.whl"));
    report.step(&naming.name, "pack");
    let zip =
        ZipArchiveWriter::new(BufWriter::new(File::create_new(&file).map_err(|it| write_error(file.display(), it))?));
    let mut wheel = Wheel { zip, record: String::new(), file: &file };
    for (name, origin) in &stored {
        wheel.add_file(&format!("{module}/{TREE}/{name}"), &contents.path(origin))?;
    }
    let bill = sbom::text(&naming.name, &naming.version, records);
    wheel.add_text(&format!("{module}/{TREE}/{}", release::VERSION_FILE), &format!("{}\n", naming.version))?;
    wheel.add_text(&format!("{module}/__init__.py"), include_str!("wheel_launcher.py"))?;
    wheel.add_text(&format!("{module}/layout.json"), &serde_json::to_string_pretty(&layout)?)?;

    // A name with these would not be one path in the metadata.
    let is_plain = |name: &&str| !name.contains(['\\', '*']) && !name.contains("..") && name.trim() == *name;
    let texts = Vec::from_iter(stored.keys().filter_map(|name| name.strip_prefix("share/licenses/")).filter(is_plain));
    for name in &texts {
        wheel
            .add_file(&format!("{info}/licenses/{name}"), &contents.path(&stored[&format!("share/licenses/{name}")]))?;
    }
    wheel.add_text(&format!("{info}/sboms/{}.cdx.json", naming.name), &bill)?;
    wheel.add_text(&format!("{info}/METADATA"), &metadata(shipment, version, &texts))?;
    let generator = concat!("rockwright ", env!("CARGO_PKG_VERSION"));
    let text = format!("Wheel-Version: 1.0\nGenerator: {generator}\nRoot-Is-Purelib: false\nTag: py3-none-{tag}\n");
    wheel.add_text(&format!("{info}/WHEEL"), &text)?;
    let commands =
        layout.programs.iter().enumerate().map(|(index, it)| format!("{} = {module}:program_{index}\n", it.0));
    wheel.add_text(
        &format!("{info}/entry_points.txt"),
        &format!("[console_scripts]\n{}", String::from_iter(commands)),
    )?;
    wheel.finish(&format!("{info}/RECORD"))?;
    report.done(&naming.name, &format!("packed, {}", crate::base::size::text(files::length(&file))));
    Ok(())
}

fn platform_tag(shipment: &Shipment, contents: &Contents) -> Result<String> {
    let plain = format!("linux_{}", std::env::consts::ARCH);
    let names = contents.names();
    let is_elf = |name: &&String| files::read_start(&contents.path(name), 4).is_ok_and(|start| start == b"\x7fELF");
    if !names.iter().filter(|name| contents.is_loadable(name)).any(is_elf) {
        return Ok("any".to_owned());
    }
    Ok(manylinux::tag(&contents.host_needs(names.into_iter())?).unwrap_or_else(|why| {
        shipment.report.note(&format!("the wheel is tagged {plain}, which public indexes refuse, because {why}"));
        plain
    }))
}

/// Also gives each name that is stored, with the file of `contents` that it gets.
fn arrange(shipment: &Shipment, contents: &Contents) -> Result<(Layout, BTreeMap<String, String>)> {
    let (mut layout, mut stored, mut disk, mut lost) =
        (Layout::default(), BTreeMap::new(), Disk::default(), Vec::new());
    let links = contents.links();
    // A library is stored under the name that the loader asks for, so that programs start before any link is made.
    let mut moved = BTreeMap::new();
    for name in contents.names().into_iter().filter(|name| contents.is_loadable(name)) {
        let soname = elf::read(&contents.path(name))?.and_then(|dynamic| dynamic.soname).filter(|it| !it.contains('/'));
        let link = soname.and_then(|soname| tree::normalize(&format!("./{}/{soname}", tree::split(name).0)));
        moved.extend(
            link.filter(|it| links.contains_key(it) && contents.resolve(it).as_ref() == Some(name))
                .map(|it| (name.clone(), it)),
        );
    }
    let place = |name: &String| moved.get(name).unwrap_or(name).clone();
    for name in contents.names().into_iter().filter(|name| !moved.values().any(|link| link == *name)) {
        match disk.member(Name::parse(place(name).as_bytes())?, &contents.path(name))?.kind {
            Kind::File { .. } => drop(stored.insert(place(name), name.clone())),
            Kind::Dir => layout.folders.push(name.clone()),
            Kind::Hardlink(first) => {
                drop(layout.hardlinks.insert(place(name), tree::name_of(first.path().as_os_str())))
            }
            Kind::Symlink(_) if contents.resolve(name).is_none() => lost.push(format!("{name} -> {}", links[name])),
            Kind::Symlink(_) => drop(layout.symlinks.insert(name.clone(), links[name].clone())),
        }
    }
    layout.symlinks.extend(moved.iter().map(|(name, link)| (name.clone(), tree::split(link).1.to_owned())));

    let is_command = |name: &str| {
        let is_plain =
            name.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c)) && !name.starts_with(['.', '-']);
        is_plain
            && !name.to_lowercase().starts_with("activate")
            && !["python", "pip"].contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
    };
    let in_bin = contents.path("bin").read_dir().into_iter().flatten().flatten();
    for command in BTreeSet::from_iter(in_bin.map(|entry| tree::name_of(&entry.file_name()))) {
        let is_program =
            |name: &String| contents.path(name).metadata().is_ok_and(|it| it.is_file() && os::is_executable(&it));
        match contents.resolve(&format!("bin/{command}")).filter(is_program).as_ref().map(place) {
            Some(file) if is_command(&command) => {
                layout.programs.push((command, layout.hardlinks.get(&file).cloned().unwrap_or(file)))
            }
            Some(_) => {
                lost.push(format!("the command {command}, whose name pip cannot install or the environment needs"))
            }
            None => {}
        }
    }
    if !lost.is_empty() {
        shipment.report.warn(&format!("a wheel cannot have these, so they are left out:{}", names::bullet_list(lost)));
    }
    Ok((layout, stored))
}

fn metadata(Shipment { naming, records, maintainer, .. }: &Shipment, version: &str, texts: &[&str]) -> String {
    let components = BTreeMap::from_iter(records.iter().map(|record| (record.name.as_str(), &record.about)));
    let mut text = format!("Metadata-Version: 2.4\nName: {}\nVersion: {version}\n", naming.name);
    text += &format!("Summary: {}\n", names::clipped(&Vec::from_iter(components.keys().copied()).join(", ")));
    text += &format!("Maintainer: {}\nRequires-Python: >=3.8\n", one_line(maintainer));
    let built_in = components.values().flat_map(|it| &it.contains).map(|it| &it.source.license);
    let licenses = components.values().map(|it| &it.license).chain(built_in);
    let license = about::all_of(licenses.map(Option::as_deref)).and_then(|it| about::canonical(&it).ok());
    // Python's packaging tools do not know these two.
    let license = license.filter(|it| !it.contains("AdditionRef-") && !it.contains("DocumentRef-"));
    text.extend(license.map(|license| format!("License-Expression: {license}\n")));
    text.extend(texts.iter().map(|name| format!("License-File: {name}\n")));
    text += "Description-Content-Type: text/plain\n\n";
    for (name, about) in components {
        let facts = [&about.version, &about.summary, &about.license].into_iter().flatten().map(|it| one_line(it));
        text += &format!("{name}: {}\n", Vec::from_iter(facts).join("; "));
    }
    text
}

struct Wheel<'a> {
    zip: ZipArchiveWriter<BufWriter<File>>,
    record: String,
    file: &'a Path,
}

impl Wheel<'_> {
    fn add_file(&mut self, name: &str, path: &Path) -> Result<()> {
        let file = File::open(path)?;
        self.add(name, if os::is_executable(&file.metadata()?) { 0o755 } else { 0o644 }, file)
    }

    fn add_text(&mut self, name: &str, text: &str) -> Result<()> {
        self.add(name, 0o644, text.as_bytes())
    }

    fn add(&mut self, name: &str, mode: u32, content: impl Read) -> Result<()> {
        process::check_interrupt()?;
        anyhow::ensure!(!name.contains('\\'), "a wheel cannot hold {name}, which has a backslash; rename it");
        let write = || {
            let entry = self.zip.new_file(name).compression_method(CompressionMethod::DEFLATE);
            let entry = entry.last_modified(rawzip::time::UtcDateTime::from_unix(MTIME as i64));
            let (mut entry, config) = entry.unix_permissions(0o100000 | mode).start()?;
            let mut writer =
                config.wrap(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::default()));
            let digest = Digest::of_copy(content, &mut writer)?;
            let (encoder, descriptor) = writer.finish()?;
            let size = descriptor.uncompressed_size();
            encoder.finish()?;
            entry.finish(descriptor)?;
            anyhow::Ok((digest, size))
        };
        let (digest, size) = write().map_err(|error| error.context(format!("cannot write {}", self.file.display())))?;
        let hash = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(digest.as_bytes());
        let field =
            if name.contains([',', '"']) { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.to_owned() };
        self.record += &format!("{field},sha256={hash},{size}\n");
        Ok(())
    }

    fn finish(mut self, name: &str) -> Result<()> {
        let record = format!("{}{name},,\n", self.record);
        self.add_text(name, &record)?;
        self.zip.finish()?.flush().map_err(|error| write_error(self.file.display(), error))
    }
}
