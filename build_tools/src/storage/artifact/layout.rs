//! Where the members of an artifact go in a tree.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Manifest, Part};
use crate::base::archive::{Kind, Member, Name, Reader};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `<out>/<basedir>/<path>`
    Basedirs,
    /// `<out>/<path>`
    Flatten,
    /// By basedir; each is replaced whole and gets TheRock's `<basedir>.prebuilt` marker.
    Bootstrap,
}

impl Layout {
    /// Visits an archive's members under their new names. Gives its manifest, and whether it holds a second one.
    pub(crate) fn each_member(
        self,
        open: impl Fn() -> Result<Reader>,
        mut visit: impl FnMut(Member, &mut Reader) -> Result<()>,
    ) -> Result<(Manifest, bool)> {
        let mut reader = open()?;
        // `tar -c .` puts the manifest anywhere, which costs a second pass.
        let (manifest, mut manifest_ahead) = Manifest::seek(&mut reader)?;
        if manifest_ahead {
            reader = open()?;
        }
        let (manifest_name, mut is_repeated) = (Manifest::name(), false);
        while let Some(mut member) = reader.next_member()? {
            let name = &member.name;
            if *name == manifest_name {
                is_repeated |= !std::mem::take(&mut manifest_ahead);
                continue;
            }
            match &mut member.kind {
                Kind::Dir if manifest.locate(name).is_none() && manifest.leads_to_basedir(name) => continue,
                Kind::Hardlink(target) => {
                    *target = self.place(target, &manifest).with_context(|| format!("the hardlink `{name}`"))?;
                }
                _ => {}
            }
            member.name = self.place(name, &manifest)?;
            visit(member, &mut reader)?;
        }
        Ok((manifest, is_repeated))
    }

    /// Like [`Layout::each_member`], for files on disk.
    pub(crate) fn each_path(self, part: &Part, mut visit: impl FnMut(Name, PathBuf) -> Result<()>) -> Result<()> {
        part.members.iter().try_for_each(|name| visit(self.place(name, &part.manifest)?, part.root.join(name.path())))
    }

    fn place(self, name: &Name, manifest: &Manifest) -> Result<Name> {
        let (_, below) = manifest.locate(name).with_context(|| {
            format!("`{name}` is outside the basedirs that {} lists; pack it with `artifact pack`", Manifest::name())
        })?;
        Ok(if self == Layout::Flatten { below } else { name.clone() })
    }
}
