//! The chosen archives, unpacked into one tree, with the names that each gave.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::Shipment;
use crate::base::archive::{Kind, Limits, Reader, Times, Tree, Workers};
use crate::base::hash::Digest;
use crate::base::libraries::{self, HostNeeds};
use crate::base::{os, parallel, tree};
use crate::model::record::Record;
use crate::storage::artifact::Layout;
use crate::storage::store::Wanted;

pub struct Contents<'a> {
    pub root: PathBuf,
    pub parts: Vec<Part<'a>>,
}

/// What one archive gave.
pub struct Part<'a> {
    pub record: &'a Record,
    pub kind: &'a str,
    /// Its files, links and empty folders.
    pub names: BTreeSet<String>,
}

impl<'a> Contents<'a> {
    pub fn unpack(shipment: &Shipment<'a>, root: &Path) -> Result<Contents<'a>> {
        let archives = Vec::from_iter(
            shipment.records.iter().flat_map(|&it| it.archives.iter().map(move |archive| (it, archive))),
        );
        let wanted = Vec::from_iter(archives.iter().map(|(_, it)| Wanted { key: &it.file, sha256: Some(&it.sha256) }));
        let files = shipment.store.fetch(&wanted, shipment.report)?;
        let failure = |file: &Path| format!("cannot use {}; build it again", file.display());
        let check = || {
            let mut pairs = archives.iter().zip(&files);
            pairs.try_for_each(|((_, archive), file)| {
                Digest::check_file(file, &archive.sha256).with_context(|| failure(file))
            })
        };
        let fill = || {
            let (workers, mut parts) = (Workers::new(shipment.pack.threads)?, Vec::new());
            let mut tree = Tree::new(root, Times::Now, Limits::default(), &workers)?;
            for (&(record, archive), file) in archives.iter().zip(&files) {
                let names = add_archive(&mut tree, file, &workers)
                    .with_context(|| format!("cannot unpack {}", file.display()))?;
                parts.push(Part { record, kind: &archive.component, names });
            }
            tree.finish().map(|_| parts)
        };
        let (checked, parts) = parallel::both(check, fill)?;
        Ok(Contents { root: root.to_owned(), parts: checked.and(parts)? })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        tree::join(&self.root, name)
    }

    pub fn names(&self) -> BTreeSet<&String> {
        self.parts.iter().flat_map(|part| &part.names).collect()
    }

    /// Each symlink with its target.
    pub fn links(&self) -> BTreeMap<&String, String> {
        let target = |name: &str| Some(tree::name_of(self.path(name).read_link().ok()?.as_os_str()));
        self.names().into_iter().filter_map(|name| Some((name, target(name)?))).collect()
    }

    /// The name that `name` leads to, if that is in the tree.
    pub fn resolve(&self, name: &str) -> Option<String> {
        let [root, real] = [self.root.clone(), self.path(name)].map(|path| dunce::canonicalize(path).ok());
        Some(tree::name_of(real?.strip_prefix(root?).ok()?.as_os_str()))
    }

    pub fn is_loadable(&self, name: &str) -> bool {
        let found = self.path(name).symlink_metadata();
        found.is_ok_and(|it| it.is_file() && (os::is_executable(&it) || libraries::is_library(name)))
    }

    pub fn host_needs<'n>(&self, names: impl Iterator<Item = &'n String>) -> Result<HostNeeds> {
        HostNeeds::of(&self.root, names.filter(|name| self.is_loadable(name)), &|name| self.resolve(name).is_some())
    }
}

fn add_archive(tree: &mut Tree, file: &Path, workers: &Workers) -> Result<BTreeSet<String>> {
    let (origin, mut names) = (Rc::from(file.display().to_string()), BTreeSet::new());
    Layout::Flatten.each_member(
        || Reader::open(file, Limits::default(), workers),
        |member, reader| {
            let is_text = |bytes: &[u8]| str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control));
            let has_plain_target =
                !matches!(&member.kind, Kind::Symlink(target) if !is_text(target.as_encoded_bytes()));
            ensure!(
                is_text(member.name.bytes()) && has_plain_target,
                "a package cannot hold `{}`, whose name or target is not UTF-8 or has a control character; rename it",
                member.name
            );
            let name = tree::name_of(member.name.path().as_os_str());
            names.extend(Some(name).filter(|name| !name.is_empty()));
            tree.add_member(member, reader, &origin)
        },
    )?;
    let parents = BTreeSet::from_iter(names.iter().flat_map(|name| tree::parents(name)).map(str::to_owned));
    Ok(&names - &parents)
}
