//! One component of an artifact, as a list of files on disk: in their stages, or in an artifact folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, ensure};

use super::populate::{ReadOptions, finish_tree};
use super::staging::Staging;
use super::{Manifest, work_dir};
use crate::base::archive::disk::{Found, children, walk};
use crate::base::archive::{Name, Times, Tree, Workers};
use crate::base::names;
use crate::base::report::Report;

pub struct Part {
    pub component: String,
    pub(super) root: PathBuf,
    pub(super) manifest: Manifest,
    /// Relative to `root`, in archive order: by manifest line, then by name.
    pub(super) members: Vec<Name>,
}

impl Part {
    /// Adds the folders between the members and their basedirs, so a part packs alike from a stage and from a copy.
    pub(super) fn new(component: &str, root: &Path, manifest: Manifest, members: BTreeSet<Name>) -> Part {
        let mut ordered = BTreeSet::new();
        for member in members {
            let mut next = Some(member);
            while let Some(name) = next
                && let Some((line, _)) = manifest.locate(&name)
            {
                next = name.parent().filter(|_| ordered.insert((line, name)));
            }
        }
        let members = ordered.into_iter().map(|(_, name)| name).collect();
        Part { component: component.to_owned(), root: root.to_owned(), manifest, members }
    }

    /// A component with no basedirs.
    pub fn empty(component: &str) -> Part {
        Part::new(component, Path::new(""), Manifest::default(), BTreeSet::new())
    }

    /// The content of an artifact folder. Its `component` is the one in the folder's name, if that has one.
    pub fn open(dir: &Path, report: &dyn Report) -> Result<Part> {
        ensure!(dir.is_dir(), "{} is not a folder; `artifact split` makes artifact folders", dir.display());
        let manifest = Manifest::load(dir)?;
        let (mut members, mut strays) = (BTreeSet::new(), Vec::new());
        for Found { name, is_dir } in walk(dir)? {
            if manifest.locate(&name).is_some() {
                members.insert(name);
            } else if manifest.leads_to_basedir(&name) {
                ensure!(is_dir, "`{name}` in {} is a symlink or file, but must be a folder", dir.display());
            } else if !is_dir && name != Manifest::name() {
                strays.push(name);
            }
        }
        if !strays.is_empty() {
            let (dir, list) = (dir.display(), names::bullet_list(strays));
            report.warn(&format!("leaving out files of {dir} that are in no basedir of its manifest:{list}"));
        }
        let full_name = dir.file_name().unwrap_or_default().to_string_lossy();
        Ok(Part::new(full_name.split('_').nth(1).unwrap_or_default(), dir, manifest, members))
    }

    /// Every file, link and folder, relative to the root and so starting with its basedir.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.members.iter().map(|name| name.path().to_owned()).collect()
    }

    /// Fails unless `dir` is absent, empty or an artifact folder.
    fn check_replaceable(dir: &Path) -> Result<()> {
        let entries = if dir.exists() { children(dir, &Name::default())? } else { Vec::new() };
        let has = |name: Name| entries.iter().any(|entry| entry.name == name);
        ensure!(
            has(Manifest::name()) || entries.iter().all(|entry| work_dir::is_reserved(&entry.name)),
            "{} holds files but is not an artifact folder; remove it or choose another",
            dir.display()
        );
        Ok(())
    }

    /// Fails as [`Part::write_dir`] would for a `dir` that it may not replace.
    pub fn check_output(dir: &Path, report: &dyn Report) -> Result<()> {
        // A killed run may have taken the manifest away, and this puts it back.
        let _staging = Staging::begin(dir, report)?;
        Part::check_replaceable(dir)
    }

    /// Makes `dir`, which must be absent, empty or an artifact folder, an artifact folder with a copy of this part.
    pub fn write_dir(&self, dir: &Path, options: &ReadOptions, report: &dyn Report) -> Result<()> {
        let staging = Staging::begin(dir, report)?;
        Part::check_replaceable(dir)?;
        let mut tree = Tree::new(&staging.root(), Times::Keep, options.limits, &Workers::new(options.threads)?)?;
        let origin = Rc::from(format!("the component {}", self.component));
        for name in &self.members {
            tree.add_copy(name.clone(), self.root.join(name.path()), &origin)?;
        }
        tree.add_bytes(Manifest::name(), &self.manifest.text(), &origin)?;
        finish_tree(tree, dir, report)?;
        staging.commit(&BTreeSet::from([Name::default()]), &BTreeSet::from([Manifest::name()]))
    }
}
