//! The extractor: fills a fresh folder from archives and other trees without ever following a link.
//!
//! Every path is checked against a table of what has been added, and links are made only after the last file, so no
//! write can pass through one, even where the file system takes two spellings for one name.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Result, anyhow, bail, ensure};
use tempfile::TempDir;

use super::deferred::{Cursors, Deferred, OpenArchive};
use super::disk::Disk;
use super::file_writer::{FileWriter, NewFile};
use super::{Kind, Limit, Limits, Member, Name, Reader, Workers, write_error};
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::{files, names, os, process, tree};

/// Whether files get their members' time stamps.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    Keep,
    Now,
}

/// Who supplied a path, for the message when two disagree.
type Origin = Rc<str>;

#[derive(Clone, PartialEq)]
enum Node {
    Dir,
    /// An index into [`Tree::inodes`].
    File(usize),
    Symlink(Rc<Path>),
}

struct Inode {
    /// Where it was written; `None` for a rival, which lies in `rivals_dir`.
    name: Option<Name>,
    executable: bool,
    /// Itself, or an earlier inode that proved equal and stands in for it.
    same_as: usize,
}

/// A second file for a name, to be compared with the first once both are written.
struct Rival {
    name: Name,
    inodes: [usize; 2],
    origins: [Origin; 2],
}

/// The links that had to become copies.
#[derive(Default)]
pub(crate) struct Copies {
    pub hardlinks: usize,
    pub symlinks: Vec<Name>,
}

impl Copies {
    pub fn warn_of_symlinks(&self, report: &dyn Report) {
        if !self.symlinks.is_empty() {
            let list = names::bullet_list(&self.symlinks);
            report.warn(&format!("symlinks need Developer Mode, so copies stand in for:{list}"));
        }
    }
}

pub struct Tree {
    // First, so that it has stopped before `rivals_dir` is removed.
    writer: FileWriter,
    root: PathBuf,
    times: Times,
    limits: Limits,
    nodes: HashMap<Name, (Node, Origin)>,
    implied_dirs: u64,
    inodes: Vec<Inode>,
    /// The inodes that are not on disk.
    deferred: BTreeMap<usize, (NewFile, Deferred)>,
    links: Vec<Name>,
    rivals: Vec<Rival>,
    rivals_dir: Option<TempDir>,
    disk: Disk,
}

impl Tree {
    /// `root` must be empty or absent.
    pub fn new(root: &Path, times: Times, limits: Limits, workers: &Workers) -> Result<Tree> {
        files::create_dir(root)?;
        ensure!(fs::read_dir(root)?.next().is_none(), "{} is not empty", root.display());
        Ok(Tree {
            writer: FileWriter::new(workers),
            root: root.to_owned(),
            times,
            limits,
            nodes: HashMap::from([(Name::default(), (Node::Dir, Origin::from("the output")))]),
            implied_dirs: 0,
            inodes: Vec::new(),
            deferred: BTreeMap::new(),
            links: Vec::new(),
            rivals: Vec::new(),
            rivals_dir: None,
            disk: Disk::default(),
        })
    }

    /// Adds the current member of `reader`, whose name and hardlink target the caller may have changed.
    pub fn add_member(&mut self, member: Member, reader: &mut Reader, origin: &Origin) -> Result<()> {
        self.add(member, origin, |writer, new, size| writer.extract(new, size, reader))
    }

    /// Like [`Tree::add_member`], but a file stays in `archive` if that allows it. [`Tree::take_deferred`] must follow.
    pub(crate) fn defer_member(
        &mut self,
        member: Member,
        reader: &mut Reader,
        archive: &Arc<OpenArchive>,
        origin: &Origin,
    ) -> Result<()> {
        let (mut file, mut whole) = (Deferred::empty(archive, member.mode & 0o111 != 0), None);
        let inode = self.inodes.len();
        self.add(member, origin, |writer, new, size| {
            reader.defer(size, &mut file)?;
            match file.size {
                0 => writer.extract(new, size, reader)?,
                _ if file.size < size => new.write_deferred(&file, &mut Cursors::default(), Some(reader))?,
                _ => whole = Some((inode, (new, file))),
            }
            Ok(())
        })?;
        self.deferred.extend(whole);
        Ok(())
    }

    /// The files that stay in their archives. Those that must be compared or linked are written after all.
    pub(crate) fn take_deferred(&mut self) -> Result<Vec<(Name, Deferred)>> {
        let mut wanted = BTreeSet::from_iter(self.rivals.iter().flat_map(|rival| rival.inodes));
        for name in &self.links {
            if let Node::File(inode) = self.nodes[name].0 {
                wanted.insert(inode);
            }
        }
        let mut cursors = Cursors::default();
        for (new, file) in wanted.iter().filter_map(|inode| self.deferred.remove(inode)) {
            new.write_deferred(&file, cursors.keep_only_for(&file), None)?;
        }
        Ok(std::mem::take(&mut self.deferred).into_values().map(|(new, file)| (new.name, file)).collect())
    }

    /// Adds a copy of the file or symlink `source`, or an empty folder for a folder. Two names of one file stay so.
    pub fn add_copy(&mut self, name: Name, source: PathBuf, origin: &Origin) -> Result<()> {
        let member = self.disk.member(name, &source)?;
        self.add(member, origin, |writer, new, _| writer.copy(new, source))
    }

    fn add(
        &mut self,
        member: Member,
        origin: &Origin,
        fill: impl FnOnce(&mut FileWriter, NewFile, u64) -> Result<()>,
    ) -> Result<()> {
        let Member { name, kind, mode, mtime } = member;
        match kind {
            Kind::Dir => self.add_dir(name, origin),
            Kind::Symlink(target) => self.add_link(name, Node::Symlink(Path::new(&target).into()), origin),
            Kind::Hardlink(target) => match self.nodes.get(&target) {
                Some((node @ (Node::File(_) | Node::Symlink(_)), _)) => self.add_link(name, node.clone(), origin),
                _ => bail!("the hardlink `{name}` points to `{target}`, which is not an earlier file of the archive"),
            },
            Kind::File { size } => {
                let mtime = mtime.filter(|_| self.times == Times::Keep);
                let new = NewFile { mtime, ..self.place_file(name, mode, origin)? };
                fill(&mut self.writer, new, size)
            }
        }
    }

    /// Adds a file that is no older than any added before it.
    pub fn add_bytes(&mut self, name: Name, content: &[u8], origin: &Origin) -> Result<()> {
        self.writer.flush()?;
        let new = self.place_file(name, 0o644, origin)?;
        new.write(|file| file.write_all(content).map_err(|error| new.error(error)))
    }

    pub fn add_dir(&mut self, name: Name, origin: &Origin) -> Result<()> {
        if self.claim(&name, Node::Dir, origin)? { self.create_dir(&name) } else { Ok(()) }
    }

    /// Completes the tree, and gives the number of hardlinks that had to become copies.
    pub fn finish(self) -> Result<usize> {
        self.complete().map(|copies| copies.hardlinks)
    }

    pub(crate) fn complete(mut self) -> Result<Copies> {
        self.writer.flush()?;
        for Rival { name, inodes, origins } in std::mem::take(&mut self.rivals) {
            let [a, b] = inodes.map(|inode| self.stand_in(inode));
            let same_mode = self.inodes[a].executable == self.inodes[b].executable;
            if a != b && !(same_mode && Digest::of_file(&self.path_of(a))? == Digest::of_file(&self.path_of(b))?) {
                return Err(conflict(&name, &origins[0], &origins[1]));
            }
            self.inodes[a.max(b)].same_as = a.min(b);
        }
        let mut copies = Copies::default();
        // Equal files become one, so that each source's hardlinks hold whichever of them supplied a name first.
        for (index, Inode { name, same_as, .. }) in self.inodes.iter().enumerate() {
            if let Some(name) = name.as_ref().filter(|_| *same_as != index) {
                let path = self.path_of(index);
                files::remove(&path)?;
                copies.hardlinks +=
                    self.link_to(index, &path).map_err(|error| write_error(format_args!("`{name}`"), error))?;
            }
        }
        for name in self.links_in_order() {
            process::check_interrupt()?;
            let path = self.root.join(name.path());
            let made = match &self.nodes[name].0 {
                Node::File(inode) => self.link_to(*inode, &path).map(|copied| copies.hardlinks += copied),
                Node::Symlink(target) => os::symlink(target, &path)
                    .map(|()| copies.symlinks.extend((cfg!(windows) && !path.is_symlink()).then(|| name.clone()))),
                Node::Dir => Ok(()),
            };
            made.map_err(|error| write_error(format_args!("the link `{name}`"), error))?;
        }
        Ok(copies)
    }

    /// On Windows a symlink comes after the links at, above and below its target: it must know a file from a folder,
    /// and a copy that stands in for it must be whole.
    fn links_in_order(&self) -> Vec<&Name> {
        if cfg!(unix) {
            return self.links.iter().collect();
        }
        let mut unmade = BTreeSet::from_iter(self.links.iter().map(Name::path));
        let (mut waiting, mut put_off, mut order) = (VecDeque::from_iter(&self.links), 0, Vec::new());
        while let Some(name) = waiting.pop_front() {
            unmade.remove(name.path());
            let target = match &self.nodes[name].0 {
                Node::Symlink(target) => {
                    tree::normalize(&tree::name_of(name.path().with_file_name(&**target).as_os_str()))
                }
                _ => None,
            };
            let must_wait = target.as_deref().map(Path::new).is_some_and(|target| {
                let below = unmade.range(target..).next().is_some_and(|next| next.starts_with(target));
                below || target.ancestors().any(|above| unmade.contains(above))
            });
            // Links that lead in a circle would wait for ever.
            if must_wait && put_off <= waiting.len() {
                unmade.insert(name.path());
                waiting.push_back(name);
                put_off += 1;
            } else {
                order.push(name);
                put_off = 0;
            }
        }
        order
    }

    fn path_of(&self, inode: usize) -> PathBuf {
        match &self.inodes[inode].name {
            Some(name) => self.root.join(name.path()),
            None => self.rivals_dir.as_ref().map_or(&*self.root, TempDir::path).join(inode.to_string()),
        }
    }

    fn stand_in(&self, mut inode: usize) -> usize {
        while self.inodes[inode].same_as != inode {
            inode = self.inodes[inode].same_as;
        }
        inode
    }

    /// Gives 1 if the file system refused a link and the file was copied.
    fn link_to(&self, inode: usize, path: &Path) -> io::Result<usize> {
        let inode = self.stand_in(inode);
        let (source, executable) = (&self.path_of(inode), self.inodes[inode].executable);
        if fs::hard_link(source, path).is_ok() {
            return Ok(0);
        }
        let (mut source, mut copy) = (File::open(source)?, os::create_new(path, if executable { 0o755 } else { 0 })?);
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(source.metadata()?.modified()?).map(|()| 1)
    }

    fn add_link(&mut self, name: Name, node: Node, origin: &Origin) -> Result<()> {
        if self.claim(&name, node, origin)? {
            self.links.push(name);
        }
        Ok(())
    }

    fn place_file(&mut self, name: Name, mode: u32, origin: &Origin) -> Result<NewFile> {
        let index = self.inodes.len();
        let is_first = self.claim(&name, Node::File(index), origin)?;
        if !is_first && self.rivals_dir.is_none() {
            let dir = TempDir::new_in(&self.root).map_err(|error| write_error(format_args!("`{name}`"), error))?;
            self.rivals_dir = Some(dir);
        }
        self.inodes.push(Inode { name: is_first.then(|| name.clone()), executable: mode & 0o111 != 0, same_as: index });
        Ok(NewFile { path: self.path_of(index), name, mode, mtime: None })
    }

    /// Enters `name` in the table, with its parents on disk. `false` if something that may be equal has the name.
    fn claim(&mut self, name: &Name, node: Node, origin: &Origin) -> Result<bool> {
        match (self.nodes.get(name), &node) {
            (None, _) => {
                self.create_parents(name, origin)?;
                self.nodes.insert(name.clone(), (node, Rc::clone(origin)));
                return Ok(true);
            }
            (Some((first, _)), _) if *first == node => {}
            (Some((Node::File(first), first_origin)), Node::File(second)) => self.rivals.push(Rival {
                name: name.clone(),
                inodes: [*first, *second],
                origins: [Rc::clone(first_origin), Rc::clone(origin)],
            }),
            (Some((_, first_origin)), _) => return Err(conflict(name, first_origin, origin)),
        }
        Ok(false)
    }

    fn create_parents(&mut self, name: &Name, origin: &Origin) -> Result<()> {
        let mut missing = Vec::new();
        let mut next = name.parent();
        while let Some(parent) = next {
            match self.nodes.get(&parent) {
                Some((Node::Dir, _)) => break,
                Some((Node::Symlink(_), from)) => {
                    bail!("`{name}` would be written through the symlink `{parent}` from {from}, which is never done")
                }
                Some((Node::File(_), from)) => return Err(conflict(&parent, from, origin)),
                None => next = parent.parent(),
            }
            missing.push(parent);
        }
        self.implied_dirs += missing.len() as u64;
        self.limits.check(Limit::Members, self.implied_dirs)?;
        for dir in missing.into_iter().rev() {
            self.create_dir(&dir)?;
            self.nodes.insert(dir, (Node::Dir, Rc::clone(origin)));
        }
        Ok(())
    }

    fn create_dir(&self, name: &Name) -> Result<()> {
        fs::create_dir(self.root.join(name.path())).map_err(|error| write_error(format_args!("`{name}`"), error))
    }
}

fn conflict(name: &Name, first: &str, second: &str) -> anyhow::Error {
    if first == second {
        return anyhow!("{first} holds `{name}` twice, and the two differ; pack it again with one of them");
    }
    anyhow!("`{name}` differs between {first} and {second}; leave one of them out, or give each its own output")
}
