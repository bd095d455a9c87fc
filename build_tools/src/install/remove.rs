//! `rollback` and `uninstall`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::change::{Change, Tally};
use super::home::{HOME, Home, PREVIOUS, TRUSTED_KEYS};
use super::selection::inventory::Source;
use super::state::{Installed, State};
use super::{Options, bytecode, change, content, restore, rewritten};
use crate::base::report::Report;
use crate::base::tree::Entry;
use crate::base::{files, names, tree};
use crate::storage::signing::Keys;

/// Undoes the last change, which then becomes the one to roll back.
pub fn rollback(prefix: &Path, source: Option<&Source>, options: Options, report: &dyn Report) -> Result<Tally> {
    rollback_with(prefix, source, &source.map_or_else(Keys::default, Source::keys), options, report)
}

/// If `keys` has trusted ones, they count for what must be fetched, in place of those that the prefix remembers.
pub fn rollback_with(
    prefix: &Path,
    source: Option<&Source>,
    keys: &Keys,
    options: Options,
    report: &dyn Report,
) -> Result<Tally> {
    let home = Home::to_change(prefix, report)?;
    let (old, root) = (home.state()?, home.root.display());
    ensure!(home.path(PREVIOUS).exists(), "{root} has not changed since its first install; `uninstall` undoes that");
    let record = format!("{PREVIOUS}/state");
    let mut new = State::load(&home.path(&record))?
        .map_err(|why| anyhow!("{}\n  `install` the earlier build instead", home.damaged(&record, &why)))?;
    rewritten::adopt(&mut new, &old)?;

    let present = old.owned()?;
    let displaced: HashSet<&str> = present
        .iter()
        .filter(|(name, it)| *it.entry == Entry::Folder && home.is_displaced(name))
        .map(|it| *it.0)
        .collect();
    let is_displaced = |name: &str| tree::parents(name).any(|folder| displaced.contains(folder));
    // Only force puts a displaced folder back, and then it must be whole.
    let wanted = new.owned()?.into_iter().filter(|(name, it)| {
        present.get(name).is_none_or(|now| now.entry != it.entry) || (options.force && is_displaced(name))
    });
    let retired = |name: &str| Some(home.path(&format!("{PREVIOUS}/{}", change::retired_name(name))));
    // A file that was missing or modified at the time of the change has no copy.
    let mut lacking = restore::from_copies(&home, wanted.collect(), &retired)?;
    // Python makes its own again, and a file that was spared may be the earlier one once more.
    let is_in_place =
        |name: &str, entry| !is_displaced(name) && content::read(&home.path(name)).is_ok_and(|it| it.is(entry));
    lacking.retain(|(name, it)| !bytecode::is_cache(name) && !is_in_place(name, it.entry));
    match restore::from_sources(&home, lacking, source, keys, options, report) {
        Err(error) if options.force => report.warn(&format!("rolling back without some files: {error:#}")),
        gathered => gathered.context("some earlier files were not kept, and --force rolls back without them")?,
    }
    rewritten::stage(&home, &mut new, restore::STAGED, &rewritten::place(&home, &old), report)?;
    Change { home: &home, old: &old, new, staged: restore::STAGED, force: options.force }.apply(report)
}

/// Removes `components` and what only they needed, or with none named everything. Gives what went.
pub fn uninstall(
    prefix: &Path,
    components: &[String],
    force: bool,
    report: &dyn Report,
) -> Result<(Vec<String>, Tally)> {
    let mut home = Home::to_change(prefix, report)?;
    let old = home.state()?;
    names::check_known("installed component", components, old.artifacts.iter().map(|it| &it.record.name))?;
    let mut new = old.clone();
    new.artifacts.retain(|it| !components.is_empty() && !components.contains(&it.record.name));
    new.drop_orphans();
    let needs = |it: &Installed| {
        let dep = it.record.dependencies.keys().find(|dep| components.contains(dep))?;
        Some(format!("{} needs {dep}", it.label()))
    };
    let stranded = names::bullet_list(new.artifacts.iter().filter_map(needs));
    if !stranded.is_empty() {
        ensure!(force, "nothing was changed, because:{stranded}\n  name these too, or add --force");
        report.warn(&format!("uninstalling although:{stranded}"));
    }

    let gone = old.artifacts.iter().filter(|it| new.find(&it.record).is_none()).map(Installed::label).collect();
    let is_all = new.artifacts.is_empty();
    let tally = Change { home: &home, old: &old, new, staged: restore::STAGED, force: false }.apply(report)?;
    if is_all {
        files::remove(&home.path(TRUSTED_KEYS))?;
        let (root, ours) = (home.root.clone(), home.path(HOME));
        home.made.extend((!old.found.contains("")).then_some(root));
        drop(home);
        if ours.exists() {
            report.note(&format!("{} stays, because it holds saved files or ones that are in use", ours.display()));
        }
    }
    Ok((gone, tally))
}
