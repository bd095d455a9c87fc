//! Changes an ELF file's RUNPATH: in place where it fits, so that nothing moves, and otherwise with patchelf.

use std::fs;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Dynamic, Slot};
use crate::base::files;
use crate::base::process::Cmd;

/// Runs patchelf to give a file a RUNPATH.
pub(crate) type Patchelf<'a> = dyn Fn(&Path, &str) -> Result<()> + 'a;

impl Dynamic {
    /// Whether the RUNPATH `dirs` can be set without patchelf.
    pub(crate) fn has_room_for(&self, dirs: &[String]) -> bool {
        self.slot.as_ref().is_some_and(|slot| dirs.join(":").len() < slot.own_bytes)
    }
}

/// `before` is what [`super::read`] gave for `path`. All hardlinks of the file see the change.
pub fn set_runpath(path: &Path, before: &Dynamic, dirs: &[String]) -> Result<()> {
    set_runpath_with(path, before, dirs, &hosts_patchelf)
}

pub(crate) fn set_runpath_with(path: &Path, before: &Dynamic, dirs: &[String], patchelf: &Patchelf) -> Result<()> {
    let changed = match &before.slot {
        _ if before.runpath == dirs && !before.is_rpath() => return Ok(()),
        Some(slot) if before.has_room_for(dirs) => {
            overwrite(path, slot, &dirs.join(":")).and_then(|()| check(path, before, dirs))
        }
        _ => with_patchelf(path, before, dirs, patchelf),
    };
    changed.with_context(|| format!("cannot set the RUNPATH of {}", path.display()))
}

pub(crate) fn hosts_patchelf(path: &Path, runpath: &str) -> Result<()> {
    let patchelf = which::which("patchelf").context("the new one does not fit in place; install patchelf")?;
    Cmd::new(patchelf).args(["--set-rpath", runpath]).arg(path).read().map(drop)
}

fn overwrite(path: &Path, slot: &Slot, text: &str) -> Result<()> {
    const DT_RUNPATH: u8 = 29;
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(slot.own_bytes, 0);
    let mut file = File::options().write(true).open(path)?;
    file.seek(SeekFrom::Start(slot.offset))?;
    file.write_all(&bytes)?;
    if let Some(offset) = slot.old_tag {
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(&[DT_RUNPATH])?;
    }
    Ok(())
}

/// patchelf works on a copy, which replaces the content only once it has been read back.
fn with_patchelf(path: &Path, before: &Dynamic, dirs: &[String], patchelf: &Patchelf) -> Result<()> {
    let copy = files::temp_beside(path)?.into_temp_path();
    fs::copy(path, &copy)?;
    patchelf(&copy, &dirs.join(":"))?;
    check(&copy, before, dirs)
        .context("patchelf damaged its copy, so the file is left as it was; try another patchelf")?;
    fs::copy(&copy, path)?;
    Ok(())
}

fn check(path: &Path, before: &Dynamic, dirs: &[String]) -> Result<()> {
    let after = super::read(path)?.context("the result is no ELF file")?;
    let expected = Dynamic { runpath: dirs.to_vec(), slot: after.slot.clone(), ..before.clone() };
    ensure!(after == expected, "the result has other dynamic entries than it should");
    Ok(())
}
