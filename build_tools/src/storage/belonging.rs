//! Whether artifacts come from builds that fit each other.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::catalog::Catalog;
use super::store::Store;
use crate::base::names;
use crate::base::net::FailureKind;
use crate::base::report::Report;
use crate::model::record::Record;

/// Fails unless `records` fit each other, and those that `store` holds.
pub fn check(records: &[&Record], store: &Store, report: &dyn Report) -> Result<()> {
    let keys = match store.folder().is_none_or(|dir| dir.exists()).then(|| store.entries("", report)).transpose() {
        Err(error) if FailureKind::of(&error) == Some(FailureKind::Login) => {
            report.warn(&format!("{store} may not be listed, so what it holds is not compared with these artifacts"));
            None
        }
        entries => entries?,
    };
    let held = Catalog::of_keys(store, keys.into_iter().flatten().map(|entry| entry.name).collect(), report)?.records;
    let mut mixes = BTreeSet::new();
    for ours in records {
        mixes.extend(records.iter().filter_map(|other| mix(ours, other)));
        let both_ways = held.iter().flat_map(|theirs| [mix(ours, theirs), mix(theirs, ours)]).flatten();
        mixes.extend(both_ways.map(|text| format!("{text}, and the store holds one of the two")));
    }
    ensure!(
        mixes.is_empty(),
        "these artifacts do not belong together, so nothing was written to {store}:{}\n  build them in one run, and \
         write to another --run-id or prefix if the store holds an older build",
        names::bullet_list(mixes)
    );
    Ok(())
}

pub(crate) fn mix(one: &Record, other: &Record) -> Option<String> {
    let [first, second] = [one, other].map(|record| record.making.architecture.as_ref());
    let differs_from =
        |build: &str| build != other.whole_build() || first.zip(second).is_some_and(|(first, second)| first != second);
    if one.platform != other.platform {
        None
    } else if one.name == other.name && one.family < other.family && differs_from(one.whole_build()) {
        Some(format!("{} and {} come from different builds", one.label(), other.label()))
    } else {
        let is_mixed = one.dependencies.get(&other.name).is_some_and(|build| differs_from(build));
        is_mixed.then(|| format!("{} was made against another build of {}", one.label(), other.label()))
    }
}
