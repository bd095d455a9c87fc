//! Writes one Debian package.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tar::{EntryType, Header};

use super::debian_needs::{self, Packages};
use super::split::Package;
use super::{Shipment, one_line};
use crate::base::archive::disk::Disk;
use crate::base::archive::{Codec, Kind, MTIME, Member, Name, PackOptions, write_error};
use crate::base::{files, process, tree};

/// Each further thread would take more memory than it saves time.
const MOST_THREADS: usize = 4;
/// Half of what zstd takes at its low levels, so that two packages at once fit into the memory of one.
const JOB_SIZE: u32 = 4 << 20;
pub const LAST_LOW_LEVEL: i32 = 8;

/// The files come from below `root`. `hosts` knows the libraries that the package needs.
pub fn write(
    shipment: &Shipment,
    package: &Package,
    hosts: &Packages,
    [root, out, scratch]: [&Path; 3],
) -> Result<PathBuf> {
    let (pack, version) = (&shipment.pack, shipment.naming.for_system());
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64el",
        other => other,
    };
    let file = out.join(format!("{}_{version}_{architecture}.deb", package.name));
    let scratch = scratch.join("parts").join(&package.name);
    files::create_dir(&scratch)?;
    let [control, data] = ["control", "data"].map(|name| scratch.join(format!("{name}{}", pack.codec.suffix())));
    let mut kilobytes = 0;
    write_tar(&data, pack, |tar| add_files(tar, package, root).map(|size| kilobytes = size))?;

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
    write_tar(&control, &PackOptions { threads: 1, ..*pack }, |tar| {
        let script = (!removals.is_empty()).then(|| ("prerm", 0o755, format!("#!/bin/sh\nset -e\n{removals}")));
        for (name, mode, text) in [("control", 0o644, text)].into_iter().chain(script) {
            tar.append_data(&mut header(EntryType::Regular, mode, text.len() as u64), name, text.as_bytes())?;
        }
        Ok(())
    })?;

    let join = || {
        let mut archive = ar::Builder::new(BufWriter::with_capacity(1 << 20, File::create_new(&file)?));
        let mut append = |name: &[u8], size, content: &mut dyn Read| {
            let mut header = ar::Header::new(name.to_vec(), size);
            header.set_mtime(MTIME);
            header.set_mode(0o100644);
            archive.append(&header, content)
        };
        append(b"debian-binary", 4, &mut &b"2.0\n"[..])?;
        for part in [&control, &data] {
            append(
                part.file_name().unwrap_or_default().as_encoded_bytes(),
                files::length(part),
                &mut File::open(part)?,
            )?;
        }
        archive.into_inner()?.flush()
    };
    join().map_err(|error| write_error(file.display(), error))?;
    files::remove(&scratch).map(|()| file)
}

type Tar<'a> = tar::Builder<&'a mut dyn Write>;

/// dpkg reads neither pax headers nor a second zstd frame, which rules out the writer of our own archives.
fn write_tar(file: &Path, pack: &PackOptions, fill: impl FnOnce(&mut Tar) -> Result<()>) -> Result<()> {
    let (level, threads) = (pack.codec.level(pack.level)?, pack.threads.clamp(1, MOST_THREADS) as u32);
    let through = |encoder: &mut dyn Write| {
        let mut buffered = BufWriter::with_capacity(128 << 10, encoder);
        let mut tar: Tar = tar::Builder::new(&mut buffered);
        fill(&mut tar)?;
        tar.into_inner()?;
        // A flush would reach the encoder, and make it end a block.
        anyhow::Ok(buffered.into_inner().map(drop).map_err(io::IntoInnerError::into_error)?)
    };
    let write = || {
        let out = File::create(file)?;
        match pack.codec {
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(out, level)?;
                encoder.multithread(threads)?;
                if level <= LAST_LOW_LEVEL {
                    encoder.set_parameter(zstd::stream::raw::CParameter::JobSize(JOB_SIZE))?;
                }
                encoder.include_checksum(true)?;
                through(&mut encoder)?;
                encoder.finish()?
            }
            Codec::Xz => {
                let mut options = xz2::stream::MtStreamBuilder::new();
                let stream =
                    options.preset(level as u32).check(xz2::stream::Check::Crc64).threads(threads).encoder()?;
                let mut encoder = xz2::write::XzEncoder::new_stream(out, stream);
                through(&mut encoder)?;
                encoder.finish()?
            }
        };
        anyhow::Ok(())
    };
    write().map_err(|error| error.downcast().map_or_else(|other| other, |error| write_error(file.display(), error)))
}

/// Gives the installed size in KiB.
fn add_files(tar: &mut Tar, package: &Package, root: &Path) -> Result<u64> {
    let (mut disk, mut kilobytes) = (Disk::default(), 0);
    let member = |name| Ok((name, disk.member(Name::parse(str::as_bytes(name))?, &tree::join(root, name))?));
    let mut members = package.entries().into_iter().map(member).collect::<Result<Vec<_>>>()?;
    // dpkg wants a link's target to be there before the link.
    members.sort_by_key(|(_, member)| matches!(member.kind, Kind::Symlink(_)));
    for (name, Member { kind, mode, .. }) in members {
        process::check_interrupt()?;
        let path = tree::join(root, name);
        kilobytes += if let Kind::File { size } = kind { size.div_ceil(1024) } else { 1 };
        match kind {
            Kind::File { size } => append(tar, header(EntryType::Regular, mode, size), name, b"", File::open(&path)?),
            Kind::Dir => append(tar, header(EntryType::Directory, 0o755, 0), &format!("{name}/"), b"", io::empty()),
            Kind::Symlink(to) => {
                append(tar, header(EntryType::Symlink, 0o777, 0), name, to.as_encoded_bytes(), io::empty())
            }
            Kind::Hardlink(to) => {
                append(tar, header(EntryType::Link, mode, 0), name, &[b"./", to.bytes()].concat(), io::empty())
            }
        }?;
    }
    Ok(kilobytes)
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
