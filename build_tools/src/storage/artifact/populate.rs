//! Fills a tree from artifact archives and folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::staging::Staging;
use super::{Manifest, Part, sidecar, work_dir};
use crate::base::archive::{Kind, Limits, Name, Reader, Times, Tree, Workers};
use crate::base::parallel;
use crate::base::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `<out>/<basedir>/<path>`
    Basedirs,
    /// `<out>/<path>`
    Flatten,
    /// By basedir; each is replaced whole and gets TheRock's `<basedir>.prebuilt` marker.
    Bootstrap,
}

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
    let copies = tree.finish()?;
    if copies > 0 {
        report.warn(&format!("the file system of {} refuses hardlinks; made copies instead: {copies}", out.display()));
    }
    Ok(())
}

fn add_part(tree: &mut Tree, part: Part, layout: Layout, origin: &Rc<str>) -> Result<Manifest> {
    for name in &part.members {
        tree.add_copy(destination(name, &part.manifest, layout)?, part.root.join(name.path()), origin)?;
    }
    Ok(part.manifest)
}

fn add_archive(
    tree: &mut Tree,
    open: impl Fn() -> Result<Reader>,
    layout: Layout,
    origin: &Rc<str>,
) -> Result<Manifest> {
    let mut reader = open()?;
    // `tar -c .` puts the manifest anywhere, which costs a second pass.
    let (manifest, mut manifest_ahead) = Manifest::seek(&mut reader)?;
    if manifest_ahead {
        reader = open()?;
    }
    let manifest_name = Manifest::name();
    while let Some(mut member) = reader.next_member()? {
        let name = &member.name;
        if *name == manifest_name {
            ensure!(std::mem::take(&mut manifest_ahead), "it holds {name} twice; pack each artifact on its own");
            continue;
        }
        match &mut member.kind {
            Kind::Dir if manifest.locate(name).is_none() && manifest.leads_to_basedir(name) => continue,
            Kind::Hardlink(target) => {
                *target = destination(target, &manifest, layout).with_context(|| format!("the hardlink `{name}`"))?;
            }
            _ => {}
        }
        member.name = destination(name, &manifest, layout)?;
        tree.add_member(member, &mut reader, origin)?;
    }
    Ok(manifest)
}

fn destination(name: &Name, manifest: &Manifest, layout: Layout) -> Result<Name> {
    let (_, below) = manifest.locate(name).with_context(|| {
        format!("`{name}` is outside the basedirs that {} lists; pack it with `artifact pack`", Manifest::name())
    })?;
    unreserved(if layout == Layout::Flatten { below } else { name.clone() })
}

fn unreserved(name: Name) -> Result<Name> {
    ensure!(!work_dir::is_reserved(&name), "`{name}` has the name of Rockwright's work folders; rename it");
    Ok(name)
}
