//! Flattens archives and artifact folders into one fresh tree, and lists what each of them gave.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::content;
use super::content::{Digester, Found};
use super::home::{HOME, Home};
use super::state::Entries;
use crate::base::archive::{Kind, Limits, Member, Name, Reader, Times, Tree, Workers};
use crate::base::hash::Digest;
use crate::base::report::{Report, Silent};
use crate::base::tree::Entry;
use crate::base::{parallel, tree};
use crate::storage::artifact;
use crate::storage::artifact::{Layout, Manifest, Part};

/// A tarball whose only folder has another name is taken to be wrapped in that folder.
const USUAL_FOLDERS: [&str; 9] = ["bin", "etc", "include", "lib", "lib64", "libexec", "sbin", "share", "tests"];

pub struct Input {
    pub path: PathBuf,
    /// Without one, the checksum file beside it counts, if there is one.
    pub sha256: Option<String>,
    /// A release tarball, which has no manifest and comes alone.
    pub is_flat: bool,
}

pub struct Unpacked {
    /// The tree's name below the prefix.
    pub root: String,
    /// For each input.
    pub entries: Vec<Entries>,
    copies: Vec<Copied>,
}

/// A symlink that a copy stands in for.
struct Copied {
    input: usize,
    name: String,
    target: String,
}

impl Unpacked {
    /// A copy must be of its own artifact's files, or it would not follow their upgrade. `artifacts` names each input's.
    pub fn check_copies(&self, artifacts: &[&str]) -> Result<()> {
        for Copied { input, name, target } in &self.copies {
            let is_copied =
                |(file, entry): (&String, &Entry)| *entry != Entry::Folder && Path::new(file).starts_with(target);
            for (other, entries) in artifacts.iter().zip(&self.entries).filter(|(it, _)| **it != artifacts[*input]) {
                ensure!(
                    !entries.iter().any(is_copied),
                    "no copy can stand in for {name}, a link of {} to files of {other}; switch on Developer Mode, which \
                     lets users make symlinks",
                    artifacts[*input]
                );
            }
        }
        Ok(())
    }
}

/// An entry whose digest may still be in the making.
#[derive(Clone)]
enum Listed {
    Known(Entry),
    File { number: usize, size: u64, executable: bool },
}

struct Unpacker {
    tree: Tree,
    workers: Workers,
    digester: Rc<RefCell<Digester>>,
    files: usize,
}

/// `root` is a free name below the prefix.
pub fn unpack(home: &Home, root: &str, inputs: &[Input], threads: usize, report: &dyn Report) -> Result<Unpacked> {
    let check = |input: &Input| input.check().with_context(|| format!("cannot use {}", input.path.display()));
    let (checked, filled) =
        parallel::both(|| inputs.iter().try_for_each(check), || fill(&home.path(root), inputs, threads, report))?;
    // A wrong checksum explains whatever else went wrong.
    let (entries, copies) = checked.and(filled)?;
    let mut unpacked = Unpacked { root: root.to_owned(), entries, copies };
    for (input, entries) in inputs.iter().zip(&mut unpacked.entries) {
        if let Some(top) = wrapping_folder(entries.keys()).filter(|_| input.is_flat && entries.len() > 1) {
            unpacked.root = format!("{root}/{top}");
            let inner = |(name, entry): (String, Entry)| Some((name.split_once('/')?.1.to_owned(), entry));
            *entries = std::mem::take(entries).into_iter().filter_map(inner).collect();
        }
        let is_empty = input.is_flat && entries.values().all(|entry| *entry == Entry::Folder);
        ensure!(!is_empty, "{} holds no files; check what was downloaded", input.path.display());
        let is_reserved = entries.keys().any(|name| name.eq_ignore_ascii_case(HOME));
        ensure!(
            !is_reserved,
            "{} holds {HOME}, where a prefix keeps its record; pack it without",
            input.path.display()
        );
    }
    Ok(unpacked)
}

/// The names that `input` would install, but for its folders.
pub fn names(input: &Input, threads: usize) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let listed = if input.path.is_dir() {
        each_path(&input.path, &mut |name, path| {
            names.extend((path.is_symlink() || !path.is_dir()).then(|| text(&name)));
            Ok(())
        })
    } else {
        each_member(input, &Workers::new(threads)?, &mut |member, _| {
            names.extend((!matches!(member.kind, Kind::Dir)).then(|| text(&member.name)));
            Ok(())
        })
    };
    listed.with_context(|| format!("cannot use {}", input.path.display()))?;
    if input.is_flat && wrapping_folder(names.iter()).is_some() {
        names = names.iter().filter_map(|name| Some(name.split_once('/')?.1.to_owned())).collect();
    }
    Ok(names)
}

fn wrapping_folder<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<String> {
    let first_part = |name: &'a String| name.split('/').next().unwrap_or_default();
    let top = first_part(names.next()?);
    (!USUAL_FOLDERS.contains(&top) && names.all(|name| first_part(name) == top)).then(|| top.to_owned())
}

impl Input {
    fn check(&self) -> Result<()> {
        match &self.sha256 {
            _ if self.path.is_dir() => {}
            None => artifact::check_sidecars(&self.path)?,
            Some(stated) => {
                let found = Digest::of_file(&self.path)?.to_string();
                let remedy = "copy, push or build it again";
                ensure!(found == *stated, "its SHA-256 checksum is {found}, but its record says {stated}; {remedy}");
            }
        }
        Ok(())
    }
}

fn fill(root: &Path, inputs: &[Input], threads: usize, report: &dyn Report) -> Result<(Vec<Entries>, Vec<Copied>)> {
    let workers = Workers::new(threads)?;
    let tree = Tree::new(root, Times::Now, Limits::default(), &workers)?;
    let mut unpacker = Unpacker { tree, workers, digester: Rc::new(RefCell::new(Digester::start()?)), files: 0 };
    let mut lists = Vec::new();
    for input in inputs {
        let origin = Rc::from(input.path.file_name().unwrap_or_default().to_string_lossy());
        report.detail(&format!("unpacking {}", input.path.display()));
        lists.push(unpacker.add(input, &origin).with_context(|| format!("cannot use {}", input.path.display()))?);
    }
    let copies = unpacker.tree.complete()?;
    copies.warn_of_symlinks(report);
    let mut copied = Vec::new();
    for name in copies.symlinks.iter().map(text) {
        for (input, list) in lists.iter_mut().enumerate() {
            let Some(Listed::Known(Entry::Symlink(target))) = list.get(&name) else { continue };
            let target = tree::normalize(&format!("{name}/../{target}")).unwrap_or_default();
            list_copy(list, root, &name)?;
            copied.push(Copied { input, name: name.clone(), target });
        }
    }
    if let copies @ 1.. = copies.hardlinks {
        report.warn(&format!("the prefix's file system refuses hardlinks; made copies instead: {copies}"));
    }
    let digests = Rc::into_inner(unpacker.digester).context("an archive is still open")?.into_inner().finish()?;
    let complete = |(name, listed)| match listed {
        Listed::Known(entry) => (name, entry),
        Listed::File { number, size, executable } => (name, content::file(digests[number], size, executable)),
    };
    Ok((lists.into_iter().map(|list| list.into_iter().map(complete).collect()).collect(), copied))
}

impl Unpacker {
    fn add(&mut self, input: &Input, origin: &Rc<str>) -> Result<BTreeMap<String, Listed>> {
        let mut list = BTreeMap::new();
        if input.path.is_dir() {
            each_path(&input.path, &mut |name, path| {
                if let Found::Entry(entry) = content::read(path)? {
                    enter(&mut list, text(&name), Listed::Known(entry));
                }
                self.tree.add_copy(name, path.to_owned(), origin)
            })?;
            return Ok(list);
        }
        each_member(input, &self.workers.clone(), &mut |member, reader| {
            let name = text(&member.name);
            let listed = match &member.kind {
                Kind::Dir => Listed::Known(Entry::Folder),
                Kind::Symlink(target) => Listed::Known(Entry::Symlink(tree::name_of(target))),
                Kind::Hardlink(target) => list.get(&text(target)).cloned().with_context(|| {
                    format!("the hardlink `{}` points to `{target}`, which is not an earlier file of it", member.name)
                })?,
                &Kind::File { size } => {
                    let digester = Rc::clone(&self.digester);
                    reader.tap = Some(Box::new(move |offset, slice| digester.borrow_mut().piece(offset, slice)));
                    Listed::File { number: self.files, size, executable: cfg!(unix) && member.mode & 0o111 != 0 }
                }
            };
            self.tree.add_member(member, reader, origin)?;
            if let (Some(_), Listed::File { size, .. }) = (reader.tap.take(), &listed) {
                self.digester.borrow_mut().end_file(*size);
                self.files += 1;
            }
            enter(&mut list, name, listed);
            Ok(())
        })?;
        Ok(list)
    }
}

/// Lists the copy that stands in for the symlink `name`, because the record must say what is in the prefix.
fn list_copy(list: &mut BTreeMap<String, Listed>, root: &Path, name: &str) -> Result<()> {
    for copy in walkdir::WalkDir::new(tree::join(root, name)) {
        let path = copy?.into_path();
        if let Found::Entry(entry) = content::read(&path)? {
            list.insert(tree::name_of(path.strip_prefix(root)?.as_os_str()), Listed::Known(entry));
        }
    }
    Ok(())
}

fn enter(list: &mut BTreeMap<String, Listed>, name: String, listed: Listed) {
    for parent in tree::parents(&name) {
        if list.contains_key(parent) {
            break;
        }
        list.insert(parent.to_owned(), Listed::Known(Entry::Folder));
    }
    list.insert(name, listed);
}

fn text(name: &Name) -> String {
    tree::name_of(name.path().as_os_str())
}

/// Visits the members of an archive under their flattened names.
fn each_member(
    input: &Input,
    workers: &Workers,
    visit: &mut dyn FnMut(Member, &mut Reader) -> Result<()>,
) -> Result<()> {
    let open = || Reader::open(&input.path, Limits::default(), workers);
    if !input.is_flat {
        return Layout::Flatten.each_member(open, visit).map(drop);
    }
    let (mut reader, manifest_name) = (open()?, Manifest::name());
    while let Some(member) = reader.next_member()? {
        ensure!(member.name != manifest_name, "it is one artifact and no release; name its folder with --from");
        visit(member, &mut reader)?;
    }
    Ok(())
}

/// Like [`each_member`], for an artifact folder.
fn each_path(dir: &Path, visit: &mut dyn FnMut(Name, &Path) -> Result<()>) -> Result<()> {
    Layout::Flatten.each_path(&Part::open(dir, &Silent)?, |name, path| visit(name, &path))
}
