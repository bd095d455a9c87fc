//! The build folder of a project that builds inside its source. Each unit has a copy of the view to itself.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{FORMAT, Source};
use crate::base::files;
use crate::base::tree::{self, Fingerprint, Folder, Rules, Times, Transfer};
use crate::engine::unit::Unit;

/// Each file as we left it.
type Record = HashMap<String, Option<Fingerprint>>;

fn record_file(unit: &Unit) -> PathBuf {
    unit.dir.join("copied")
}

fn record(unit: &Unit) -> Record {
    files::read_packed(&record_file(unit), FORMAT).ok().flatten().unwrap_or_default()
}

fn fingerprint(unit: &Unit, name: &str) -> Option<Fingerprint> {
    Fingerprint::of_path(&tree::join(&unit.build_dir(), name))
}

/// Fills the empty build folder.
pub fn lay(source: &Source, unit: &Unit) -> Result<()> {
    let (view, snapshot) = (source.view(), source.snapshot()?);
    let mut copy = Folder::scan(&unit.build_dir(), Rules::Exact, None)?;
    copy.sync(snapshot, &|name, _| tree::join(view, name), Transfer::Copy(Times::Original))?;
    let record = Record::from_iter(snapshot.files().map(|(name, _)| (name.clone(), fingerprint(unit, name))));
    files::write_packed(&record_file(unit), FORMAT, &record)
}

/// The first of `names` that a build has written to, and would not think of writing again.
pub fn rewritten<'n>(unit: &Unit, names: &'n [String]) -> Option<&'n String> {
    let record = names.first().map(|_| record(unit))?;
    names.iter().find(|name| record.get(*name) != Some(&fingerprint(unit, name)))
}

/// Gives the files `names` their new content and a new time stamp, or removes them.
pub fn update(source: &Source, unit: &Unit, names: &[String]) -> Result<()> {
    let Some(mut record) = names.first().map(|_| record(unit)) else { return Ok(()) };
    for name in names {
        let to = tree::join(&unit.build_dir(), name);
        let from = tree::join(source.view(), name);
        if to.is_dir() || from.is_dir() {
            continue;
        }
        files::remove(&to)?;
        if !from.is_file() {
            continue;
        }
        files::create_parent(&to)?;
        std::fs::copy(from, &to).with_context(|| format!("cannot write {}", to.display()))?;
        record.insert(name.clone(), fingerprint(unit, name));
    }
    files::write_packed(&record_file(unit), FORMAT, &record)
}
