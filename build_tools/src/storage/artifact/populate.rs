//! Fills a tree from artifact archives and folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::staging::Staging;
use super::{Layout, Manifest, Part, sidecar, work_dir};
use crate::base::archive::{Limits, Member, Name, Reader, Times, Tree, Workers};
use crate::base::parallel;
use crate::base::report::Report;

#[derive(Clone, Copy)]
pub struct ReadOptions {
    pub limits: Limits,
    pub threads: usize,
}

impl Default for ReadOptions {
    fn default() -> ReadOptions {
        ReadOptions { limits: Limits::default(), threads: Workers::available() }
    }
}

/// Puts all `inputs` into `out`, replacing files of the same name; after an error `out` is as it was.
pub fn populate(inputs: &[PathBuf], out: &Path, layout: Layout, report: &dyn Report) -> Result<()> {
    populate_with(inputs, out, layout, &ReadOptions::default(), report)
}

pub fn populate_with(
    inputs: &[PathBuf],
    out: &Path,
    layout: Layout,
    options: &ReadOptions,
    report: &dyn Report,
) -> Result<()> {
    let staging = Staging::begin(out, report)?;
    let (mut tree, mut basedirs) = gather(inputs, &staging.root(), layout, options, report)?;
    if layout != Layout::Bootstrap {
        basedirs.clear();
    }
    let markers: BTreeSet<Name> = basedirs.iter().map(|basedir| basedir.with_suffix(".prebuilt")).collect();
    let origin = Rc::from("the bootstrap layout");
    basedirs.iter().try_for_each(|basedir| tree.add_dir(unreserved(basedir.clone())?, &origin))?;
    markers.iter().try_for_each(|marker| tree.add_bytes(marker.clone(), b"", &origin))?;
    finish_tree(tree, out, report)?;
    staging.commit(&basedirs, &markers)
}

/// Starts a tree in the fresh folder `root` with all `inputs`, and gives their basedirs.
pub(super) fn gather(
    inputs: &[PathBuf],
    root: &Path,
    layout: Layout,
    options: &ReadOptions,
    report: &dyn Report,
) -> Result<(Tree, BTreeSet<Name>)> {
    let workers = Workers::new(options.threads)?;
    let mut tree = Tree::new(root, Times::Now, options.limits, &workers)?;
    let mut basedirs = BTreeSet::new();
    for input in inputs {
        let origin = Rc::from(input.display().to_string());
        let manifest = if input.is_dir() {
            Part::open(input, report).and_then(|part| add_part(&mut tree, part, layout, &origin))
        } else {
            let open = || Reader::open(input, options.limits, &workers);
            // The tree is not in place yet, so the checksum can be taken meanwhile. A wrong one explains any other error.
            let (checked, added) =
                parallel::both(|| sidecar::check(input), || add_archive(&mut tree, open, layout, &origin))?;
            checked.and(added)
        };
        for basedir in manifest.with_context(|| format!("cannot use {origin}"))?.basedirs() {
            report.detail(&format!("{origin}: {basedir}"));
            basedirs.insert(basedir.clone());
        }
    }
    Ok((tree, basedirs))
}

pub(super) fn finish_tree(tree: Tree, out: &Path, report: &dyn Report) -> Result<()> {
    let copies = tree.complete()?;
    copies.warn_of_symlinks(report);
    if let copies @ 1.. = copies.hardlinks {
        report.warn(&format!("the file system of {} refuses hardlinks; made copies instead: {copies}", out.display()));
    }
    Ok(())
}

fn add_part(tree: &mut Tree, part: Part, layout: Layout, origin: &Rc<str>) -> Result<Manifest> {
    layout.each_path(&part, |name, path| tree.add_copy(unreserved(name)?, path, origin))?;
    Ok(part.manifest)
}

fn add_archive(
    tree: &mut Tree,
    open: impl Fn() -> Result<Reader>,
    layout: Layout,
    origin: &Rc<str>,
) -> Result<Manifest> {
    let (manifest, is_repeated) = layout.each_member(open, |member, reader| {
        tree.add_member(Member { name: unreserved(member.name)?, ..member }, reader, origin)
    })?;
    ensure!(!is_repeated, "it holds {} twice; pack each artifact on its own", Manifest::name());
    Ok(manifest)
}

fn unreserved(name: Name) -> Result<Name> {
    ensure!(!work_dir::is_reserved(&name), "`{name}` has the name of Rockwright's work folders; rename it");
    Ok(name)
}
