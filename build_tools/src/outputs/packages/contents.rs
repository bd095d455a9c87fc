//! The chosen archives, as one tree, with the names that each gave.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::inputs::Input;
use super::{Format, Shipment};
use crate::base::archive::{Cursors, Deferred, Kind, Limits, Member, OpenArchive, Reader, Times, Tree, Workers};
use crate::base::libraries::{self, HostNeeds};
use crate::base::{elf, os, tree};
use crate::model::record::Record;
use crate::outputs::release;
use crate::storage::artifact::Layout;

/// Each may take a few megabytes while a deb is written.
const MOST_OPEN_ARCHIVES: usize = 256;
/// Finding what a file needs decodes several frames, so a smaller program is read sooner from the disk.
const LARGE_PROGRAM: u64 = 32 << 20;
/// As in Linux.
const MOST_LINKS: usize = 40;

pub struct Contents<'a> {
    pub root: PathBuf,
    /// The files that are not below `root`: those of a deb go straight from their archives into it.
    pub deferred: BTreeMap<String, Deferred>,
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
    pub fn unpack(shipment: &Shipment, inputs: &[Input<'a>], root: &Path) -> Result<Contents<'a>> {
        let (workers, mut parts) = (Workers::new(shipment.pack.threads)?, Vec::new());
        let mut tree = Tree::new(root, Times::Now, Limits::default(), &workers)?;
        // An archive with deferred files stays open.
        let most_open = (os::open_file_limit() / 4).min(MOST_OPEN_ARCHIVES);
        for (index, Input { record, archive, file }) in inputs.iter().enumerate() {
            let defers = shipment.format == Format::Deb && !record.making.rewrite_prefix && index < most_open;
            let names = add_archive(&mut tree, file, defers, &workers)
                .with_context(|| format!("cannot unpack {}", file.display()))?;
            parts.push(Part { record, kind: &archive.component, names });
        }
        let deferred =
            tree.take_deferred()?.into_iter().map(|(name, file)| (tree::name_of(name.path().as_os_str()), file));
        tree.finish().map(|_| Contents { root: root.to_owned(), deferred: deferred.collect(), parts })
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
        self.names()
            .into_iter()
            .filter(|name| !self.deferred.contains_key(*name))
            .filter_map(|name| Some((name, target(name)?)))
            .collect()
    }

    /// The name that `name` leads to, if that is in the tree.
    pub fn resolve(&self, name: &str) -> Option<String> {
        // The system follows no link to a deferred file.
        let steps =
            std::iter::successors(Some(self.path(name)), |path| Some(path.parent()?.join(path.read_link().ok()?)));
        let last = steps.take(MOST_LINKS).last()?;
        let real = |path: &Path| dunce::canonicalize(path).ok();
        let name_in_tree = |path: PathBuf| Some(tree::name_of(path.strip_prefix(real(&self.root)?).ok()?.as_os_str()));
        match real(&last) {
            Some(path) => name_in_tree(path),
            None => {
                name_in_tree(real(last.parent()?)?.join(last.file_name()?)).filter(|it| self.deferred.contains_key(it))
            }
        }
    }

    pub fn is_loadable(&self, name: &str) -> bool {
        let on_disk =
            || self.path(name).symlink_metadata().ok().filter(|it| it.is_file()).map(|it| os::is_executable(&it));
        let executable = self.deferred.get(name).map(|file| file.executable).or_else(on_disk);
        executable.is_some_and(|executable| executable || libraries::is_library(name))
    }

    pub fn host_needs<'n>(&self, names: impl Iterator<Item = &'n String>) -> Result<HostNeeds> {
        let mut cursors = Cursors::default();
        let mut read = |name: &str| match self.deferred.get(name) {
            Some(file) => Ok(elf::needs_in(file.open(cursors.keep_only_for(file)))?),
            None => elf::needs(&self.path(name)),
        };
        HostNeeds::of(names.filter(|name| self.is_loadable(name)), &mut read, &|name| self.resolve(name).is_some())
    }
}

/// Whether a file is wanted on disk: to learn what it needs, or since a file of our own may take its place.
fn belongs_on_disk(name: &str, member: &Member, parts_of_ours: &[&str]) -> bool {
    let is_small = !matches!(member.kind, Kind::File { size: LARGE_PROGRAM.. });
    // A link may lead one of our folders elsewhere, so only the last part of a name tells.
    let may_be_ours = || parts_of_ours.iter().any(|part| name.ends_with(part));
    is_small && (member.mode & 0o111 != 0 || libraries::is_library(name)) || may_be_ours()
}

fn add_archive(tree: &mut Tree, file: &Path, defers: bool, workers: &Workers) -> Result<BTreeSet<String>> {
    let (origin, mut names) = (Rc::from(file.display().to_string()), BTreeSet::new());
    let archive = defers.then(|| OpenArchive::new(file)).transpose()?;
    let any_bill = release::bill_file("");
    let parts_of_ours = Vec::from_iter(release::VERSION_FILE.split('/').chain(any_bill.split('/')));
    let (mut last_deferred, mut folders) = (String::new(), Vec::new());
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
            folders.extend(matches!(member.kind, Kind::Dir).then(|| name.clone()));
            // A deb is sorted, and a file that is out of that order would cost a frame's decoding.
            let stays = matches!(member.kind, Kind::File { .. })
                && name > last_deferred
                && !belongs_on_disk(&name, &member, &parts_of_ours);
            match archive.as_ref().filter(|_| stays) {
                Some(archive) => {
                    last_deferred.clone_from(&name);
                    tree.defer_member(member, reader, archive, &origin)?;
                }
                None => tree.add_member(member, reader, &origin)?,
            }
            names.extend(Some(name).filter(|name| !name.is_empty()));
            Ok(())
        },
    )?;
    // A name's children, if it has any, are the first names from `name/` on.
    let is_parent = |name: &str| {
        let folder = format!("{name}/");
        names.range(folder.clone()..).next().is_some_and(|next| next.starts_with(&folder))
    };
    let parents = Vec::from_iter(folders.into_iter().filter(|name| is_parent(name)));
    parents.iter().for_each(|name| _ = names.remove(name));
    Ok(names)
}
