//! Writes one Debian package.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tar::{EntryType, Header};

use super::debian_needs::{self, Packages};
use super::split::Package;
use super::{Shipment, one_line};
use crate::base::archive::disk::Disk;
use crate::base::archive::{Codec, Kind, LastFrames, MTIME, Member, Name, PackOptions, write_error};
use crate::base::{process, tree};

/// Each further thread would take more memory than it saves time.
const MOST_THREADS: usize = 4;
/// Half of what zstd takes at levels 3 to 8, which saves memory and lets the threads share a small package.
const JOB_SIZE: u32 = 4 << 20;

/// The files come from below `root`. `hosts` knows the libraries that the package needs.
pub fn write(shipment: &Shipment, package: &Package, hosts: &Packages, root: &Path, out: &Path) -> Result<PathBuf> {
    let (pack, version) = (&shipment.pack, shipment.naming.for_system());
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64el",
        other => other,
    };
    let file = out.join(format!("{}_{version}_{architecture}.deb", package.name));
    let members = members(package, root)?;
    let kilobytes = |member: &Member| if let Kind::File { size } = member.kind { size.div_ceil(1024) } else { 1 };
    let kilobytes: u64 = members.iter().map(|(_, member)| kilobytes(member)).sum();

    let ours = package.depends.iter().map(|name| format!("{name} (= {version})"));
    let hosts = hosts.required(&package.needs);
    let fields = [
        ("Package", package.name.clone()),
        ("Version", version.clone()),
        ("Architecture", architecture.to_owned()),
        ("Maintainer", shipment.maintainer.clone()),
        ("Installed-Size", kilobytes.to_string()),
        ("Depends", Vec::from_iter(ours.chain(hosts)).join(", ")),
        ("Recommends", Vec::from_iter(debian_needs::optional(&package.needs)).join(", ")),
        ("Section", "devel".to_owned()),
        ("Priority", "optional".to_owned()),
        ("Description", package.summary.clone()),
    ];
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    let mut text: String = fields.map(|(key, value)| format!("{key}: {}\n", one_line(value))).collect();
    text += &format!(" It installs into /{}.\n", shipment.naming.folder());
    text.extend(package.license.iter().map(|license| format!(" Its licence is {}.\n", one_line(license))));
    let removal = |folder: &String| format!("rm -rf \"$DPKG_ROOT\"{}\n", process::shell_line([folder]));
    let removals: String = package.bytecode_folders().iter().map(removal).collect();
    let add_control = |tar: &mut Tar| {
        let script = (!removals.is_empty()).then(|| ("prerm", 0o755, format!("#!/bin/sh\nset -e\n{removals}")));
        for (name, mode, text) in [("control", 0o644, text)].into_iter().chain(script) {
            tar.append_data(&mut header(EntryType::Regular, mode, text.len() as u64), name, text.as_bytes())?;
        }
        Ok(())
    };
    let write = || {
        let (mut deb, suffix) = (File::create_new(&file)?, pack.codec.suffix());
        deb.write_all(b"!<arch>\n")?;
        add_part(&mut deb, "debian-binary", |out| Ok(out.write_all(b"2.0\n")?))?;
        let alone = PackOptions { threads: 1, ..*pack };
        add_part(&mut deb, &format!("control{suffix}"), |out| write_tar(out, &alone, add_control))?;
        add_part(&mut deb, &format!("data{suffix}"), |out| {
            write_tar(out, pack, |tar| add_files(tar, members, package, root))
        })
    };
    write().map_err(|error| error.downcast().map_or_else(|other| other, |error| write_error(file.display(), error)))?;
    Ok(file)
}

/// Appends a member to the ar archive. Its header is written last, so that the content needs no file of its own.
fn add_part(deb: &mut File, name: &str, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    const HEADER: u64 = 60;
    let start = deb.seek(SeekFrom::Current(HEADER as i64))?;
    fill(deb)?;
    let size = deb.stream_position()? - start;
    ensure!(size < 10_000_000_000, "a deb holds at most 10 GB; divide the component");
    deb.write_all(&b"\n"[..size as usize % 2])?;
    deb.seek(SeekFrom::Start(start - HEADER))?;
    deb.write_all(format!("{name:16}{MTIME:<12}0     0     100644  {size:<10}`\n").as_bytes())?;
    Ok(deb.seek(SeekFrom::End(0)).map(drop)?)
}

type Tar<'a> = tar::Builder<&'a mut dyn Write>;

/// dpkg reads neither pax headers nor a second zstd frame, which rules out the writer of our own archives.
fn write_tar(out: &mut File, pack: &PackOptions, fill: impl FnOnce(&mut Tar) -> Result<()>) -> Result<()> {
    let (level, threads) = (pack.codec.level(pack.level)?, pack.threads.clamp(1, MOST_THREADS) as u32);
    let through = |encoder: &mut dyn Write| {
        let mut buffered = BufWriter::with_capacity(128 << 10, encoder);
        let mut tar: Tar = tar::Builder::new(&mut buffered);
        fill(&mut tar)?;
        tar.into_inner()?;
        // A flush would reach the encoder, and make it end a block.
        anyhow::Ok(buffered.into_inner().map(drop).map_err(io::IntoInnerError::into_error)?)
    };
    match pack.codec {
        Codec::Zstd => {
            let mut encoder = zstd::Encoder::new(out, level)?;
            encoder.multithread(threads)?;
            if (3..=8).contains(&level) {
                encoder.set_parameter(zstd::stream::raw::CParameter::JobSize(JOB_SIZE))?;
            }
            encoder.include_checksum(true)?;
            through(&mut encoder)?;
            encoder.finish()?
        }
        Codec::Xz => {
            let mut options = xz2::stream::MtStreamBuilder::new();
            let stream = options.preset(level as u32).check(xz2::stream::Check::Crc64).threads(threads).encoder()?;
            let mut encoder = xz2::write::XzEncoder::new_stream(out, stream);
            through(&mut encoder)?;
            encoder.finish()?
        }
    };
    Ok(())
}

fn members<'a>(package: &'a Package, root: &Path) -> Result<Vec<(&'a str, Member)>> {
    let mut disk = Disk::default();
    let member = |text: &'a str| {
        let name = Name::parse(text.as_bytes())?;
        let Some(file) = package.deferred.get(text) else {
            return Ok((text, disk.member(name, &tree::join(root, text))?));
        };
        let mode = if file.executable { 0o755 } else { 0o644 };
        Ok((text, Member { name, kind: Kind::File { size: file.size }, mode, mtime: None }))
    };
    let mut members = package.entries().into_iter().map(member).collect::<Result<Vec<_>>>()?;
    // dpkg wants a link's target to be there before the link.
    members.sort_by_key(|(_, member)| matches!(member.kind, Kind::Symlink(_)));
    Ok(members)
}

fn add_files(tar: &mut Tar, members: Vec<(&str, Member)>, package: &Package, root: &Path) -> Result<()> {
    let mut frames = LastFrames::default();
    for (name, Member { kind, mode, .. }) in members {
        process::check_interrupt()?;
        match kind {
            Kind::File { size } => {
                let header = header(EntryType::Regular, mode, size);
                match package.deferred.get(name) {
                    Some(file) => append(tar, header, name, b"", file.open(&mut frames)),
                    None => append(tar, header, name, b"", File::open(tree::join(root, name))?),
                }
            }
            Kind::Dir => append(tar, header(EntryType::Directory, 0o755, 0), &format!("{name}/"), b"", io::empty()),
            Kind::Symlink(to) => {
                append(tar, header(EntryType::Symlink, 0o777, 0), name, to.as_encoded_bytes(), io::empty())
            }
            Kind::Hardlink(to) => {
                append(tar, header(EntryType::Link, mode, 0), name, &[b"./", to.bytes()].concat(), io::empty())
            }
        }?;
    }
    Ok(())
}

/// Spells names as dpkg-deb does, with a leading `./` that the crate's own setters would drop.
fn append(tar: &mut Tar, mut member: Header, name: &str, target: &[u8], content: impl Read) -> io::Result<()> {
    let (name, fields) = (format!("./{name}"), member.as_old_mut());
    let texts = [
        (&mut fields.linkname, target, EntryType::GNULongLink),
        (&mut fields.name, name.as_bytes(), EntryType::GNULongName),
    ];
    for (field, text, kind) in texts {
        let count = text.len().min(field.len());
        field[..count].copy_from_slice(&text[..count]);
        if text.len() >= field.len() {
            let mut long = header(kind, 0o644, text.len() as u64 + 1);
            long.as_old_mut().name[..13].copy_from_slice(b"././@LongLink");
            long.set_cksum();
            tar.append(&long, text.chain(&[0][..]))?;
        }
    }
    member.set_cksum();
    tar.append(&member, content)
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size);
    header.set_mtime(MTIME);
    header
}
