//! Gathers single entries of a state into a fresh tree: from copies at hand, or else from where they were installed from.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::home::{Home, WORK};
use super::selection::inventory::{Inventory, Source};
use super::state::{Kind, Owned};
use super::{Options, content, rewritten, trust, unpack};
use crate::base::report::Report;
use crate::base::tree::Entry;
use crate::base::{archive, files, names, os, tree};
use crate::model::record::{ArchiveRecord, Record};
use crate::storage::signing::Keys;

pub const STAGED: &str = ".rockwright/work/restored";

pub type Wanted<'a> = Vec<(&'a str, Owned<'a>)>;

/// Makes the folders and links of `wanted`, and the files that `copy_of` finds intact. Gives the other files.
pub fn from_copies<'a>(
    home: &Home,
    wanted: Wanted<'a>,
    copy_of: &dyn Fn(&str) -> Option<PathBuf>,
) -> Result<Wanted<'a>> {
    let mut lacking = Vec::new();
    for (name, owned) in wanted {
        let path = home.path(&format!("{STAGED}/{name}"));
        files::create_parent(&path)?;
        let made = match (owned.entry, copy_of(name)) {
            (Entry::Folder, _) => fs::create_dir_all(&path),
            (Entry::Symlink(target), _) => os::symlink_bound_for(&home.path(name), &tree::path_of(target), &path),
            (file, Some(copy)) if content::read(&copy)?.is(file) => content::link_or_copy(&copy, &path),
            _ => {
                lacking.push((name, owned));
                continue;
            }
        };
        made.map_err(|error| archive::write_error(format_args!("`{name}`"), error))?;
    }
    Ok(lacking)
}

/// Takes each file from `named`, or from its artifact's own source. Any build will do that has the very same file.
pub fn from_sources(
    home: &Home,
    wanted: Wanted,
    named: Option<&Source>,
    given_keys: &Keys,
    options: Options,
    report: &dyn Report,
) -> Result<()> {
    let mut by_source: BTreeMap<&str, Wanted> = BTreeMap::new();
    for (name, owned) in wanted {
        by_source.entry(if named.is_some() { "" } else { &owned.artifact.source }).or_default().push((name, owned));
    }
    for (index, (location, wanted)) in by_source.into_iter().enumerate() {
        let first = wanted[0].1.artifact;
        let is_tarball = first.kind == Kind::Tarball;
        let source =
            if let Some(named) = named { named } else { &Source::open(location, is_tarball, options.offline)? };
        let source = &source.guarded_by(&trust::keys_in_force(&home.root, given_keys)?)?;
        let inventory = Inventory::read(source, first.record.platform, report)
            .with_context(|| format!("cannot restore {}; name a store that has it with --from", first.label()))?;
        let is_wanted = |record: &&Record| wanted.iter().any(|(_, it)| it.artifact.record.label() == record.label());
        inventory.records.iter().filter(is_wanted).try_for_each(Record::check_trust)?;
        let mut archives: Vec<&ArchiveRecord> =
            wanted.iter().filter_map(|(_, it)| archive_for(&inventory, it)).collect();
        archives.sort_by_key(|archive| &archive.file);
        archives.dedup_by_key(|archive| &archive.file);

        let inputs = inventory.inputs(&archives, report)?;
        let unpacked = unpack::unpack(home, &format!("{WORK}/source-{index}"), &inputs, options.threads, report)?;
        let copy_of = |name: &str| {
            let is_there = unpacked.entries.iter().any(|entries| entries.contains_key(name));
            is_there.then(|| home.path(&format!("{}/{name}", unpacked.root)))
        };
        for (name, owned) in &wanted {
            if let (Some(holder), Some(copy)) = (owned.part.rewritten.get(*name), copy_of(name)) {
                rewritten::redo(name, &copy, holder)?;
            }
        }
        let lacking = from_copies(home, wanted, &copy_of)?;
        ensure!(
            lacking.is_empty(),
            "{} does not hold the installed build of:{}\n  name a store that does with --from, or `install` its build",
            source.location(),
            names::bullet_list(lacking.iter().map(|(name, it)| format!("{name} ({})", it.artifact.label())))
        );
    }
    Ok(())
}

fn archive_for<'a>(inventory: &'a Inventory, Owned { artifact, part, .. }: &Owned) -> Option<&'a ArchiveRecord> {
    if inventory.kind == Kind::Tarball {
        return inventory.records.first()?.archives.first();
    }
    let record =
        inventory.records.iter().find(|it| it.name == artifact.record.name && it.family == artifact.record.family)?;
    record.archives.iter().find(|archive| archive.component == part.component && inventory.holds(archive))
}
