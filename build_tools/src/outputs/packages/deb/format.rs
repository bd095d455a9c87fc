//! One deb's file: an ar archive with two tarballs.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tar::{EntryType, Header};

use super::compressors::Turn;
use super::control;
use crate::base::archive::disk::Disk;
use crate::base::archive::{Cursors, Kind, MTIME, Member, Name, padding, write_error};
use crate::base::{process, tree};
use crate::outputs::packages::Shipment;
use crate::outputs::packages::debian_needs::Packages;
use crate::outputs::packages::split::Package;

pub struct Deb<'a> {
    pub control: String,
    shipment: &'a Shipment<'a>,
    package: &'a Package,
    /// Below it are the files that are not deferred.
    root: &'a Path,
    members: Vec<(&'a str, Member)>,
}

impl<'a> Deb<'a> {
    pub fn new(shipment: &'a Shipment, package: &'a Package, hosts: &Packages, root: &'a Path) -> Result<Deb<'a>> {
        let members = members(package, root)?;
        Ok(Deb { control: control::fields(shipment, package, &members, hosts), shipment, package, root, members })
    }

    /// Gives the new file in the folder `out`.
    pub fn write(&self, out: &Path, turn: Turn) -> Result<PathBuf> {
        let (version, suffix) = (self.shipment.naming.for_system(), self.shipment.pack.codec.suffix());
        let file = out.join(format!("{}_{version}_{}.deb", self.package.name, control::architecture()));
        let write = || {
            let mut deb = File::create_new(&file)?;
            deb.write_all(b"!<arch>\n")?;
            add_part(&mut deb, "debian-binary", |out| Ok(out.write_all(b"2.0\n")?))?;
            add_part(&mut deb, &format!("control{suffix}"), |out| {
                turn.compress(out, |it| write_tar(it, |tar| self.add_control(tar)))
            })?;
            add_part(&mut deb, &format!("data{suffix}"), |out| {
                turn.compress_last(out, |it| write_tar(it, |tar| self.add_files(tar)))
            })
        };
        write()
            .map_err(|error| error.downcast().map_or_else(|other| other, |error| write_error(file.display(), error)))?;
        Ok(file)
    }

    fn add_control(&self, tar: &mut Tar) -> Result<()> {
        let script = control::removal_script(self.package);
        let script = script.as_ref().map(|text| ("prerm", 0o755, text));
        for (name, mode, text) in [("control", 0o644, &self.control)].into_iter().chain(script) {
            tar.append_data(&mut header(EntryType::Regular, mode, text.len() as u64), name, text.as_bytes())?;
        }
        Ok(())
    }

    fn add_files(&self, tar: &mut Tar) -> Result<()> {
        let mut cursors = Cursors::default();
        for &(name, Member { ref kind, mode, .. }) in &self.members {
            process::check_interrupt()?;
            match kind {
                Kind::File { size } => {
                    let header = header(EntryType::Regular, mode, *size);
                    match self.package.deferred.get(name) {
                        Some(file) => append(tar, header, name, b"", file.open(&mut cursors)),
                        None => append(tar, header, name, b"", File::open(tree::join(self.root, name))?),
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
}

/// Appends a member to the ar archive. Its header is written last, so that the content needs no file of its own.
fn add_part(deb: &mut File, name: &str, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    const HEADER: u64 = 60;
    let start = deb.seek(SeekFrom::Current(HEADER as i64))?;
    // The encoders give out small pieces, which the kernel stores slowly.
    let mut buffered = BufWriter::with_capacity(256 << 10, &*deb);
    fill(&mut buffered)?;
    buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
    let size = deb.stream_position()? - start;
    ensure!(size < 10_000_000_000, "a deb holds at most 10 GB; divide the component");
    deb.write_all(&b"\n"[..size as usize % 2])?;
    deb.seek(SeekFrom::Start(start - HEADER))?;
    deb.write_all(format!("{name:16}{MTIME:<12}0     0     100644  {size:<10}`\n").as_bytes())?;
    Ok(deb.seek(SeekFrom::End(0)).map(drop)?)
}

type Tar<'a> = tar::Builder<BufWriter<&'a mut dyn Write>>;

/// dpkg reads no pax headers, which rules out the writer of our own archives.
fn write_tar(encoder: &mut dyn Write, fill: impl FnOnce(&mut Tar) -> Result<()>) -> Result<()> {
    let mut tar: Tar = tar::Builder::new(BufWriter::with_capacity(128 << 10, encoder));
    fill(&mut tar)?;
    // A flush would reach the encoder, and make it end a block.
    Ok(tar.into_inner()?.into_inner().map(drop).map_err(io::IntoInnerError::into_error)?)
}

fn members<'a>(package: &'a Package, root: &Path) -> Result<Vec<(&'a str, Member)>> {
    let mut disk = Disk::default();
    let member = |text: &'a str| {
        let name = Name::parse(text.as_bytes())?;
        if !package.names.contains(text) {
            return Ok((text, Member { name, kind: Kind::Dir, mode: 0o755, mtime: None }));
        }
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

/// Spells names as dpkg-deb does, with a leading `./` that the crate's own setters would drop.
fn append(tar: &mut Tar, mut member: Header, name: &str, target: &[u8], mut content: impl Read) -> io::Result<()> {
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
    // The crate would pass the content through a further buffer.
    tar.append(&member, io::empty())?;
    let size = io::copy(&mut content, tar.get_mut())?;
    tar.get_mut().write_all(padding(size))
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
