//! What `install` would take from a store, for those who pass it on in another form.

use anyhow::{Result, ensure};

use super::choose::{self, Request};
use super::inventory::{Inventory, Source};
use crate::base::names;
use crate::base::report::Report;
use crate::install::state::{Kind, State};
use crate::model::record::Record;
use crate::storage::belonging;
use crate::storage::store::Store;

/// Sorted by name, and each with only the archives that `request` takes.
pub(crate) fn records_to_ship(store: &Store, request: &Request, report: &dyn Report) -> Result<Vec<Record>> {
    let source = Source::Store(store.clone().into());
    let inventory = Inventory::read(&source, request.platform(), report)?;
    ensure!(inventory.kind == Kind::Recorded, "{store} holds archives without records, which only `build` writes");
    let is_left_out = |name| request.selection.as_ref().is_some_and(|it| it.without.contains(name));
    let gaps = names::bullet_list(inventory.gaps.iter().filter(|gap| !is_left_out(&gap.name)).map(|gap| &gap.text));
    ensure!(
        gaps.is_empty(),
        "some artifacts are not whole:{gaps}\n  build them again, or leave them out with --without"
    );
    let narrowed = |choice: choose::Choice| Record {
        archives: choice.archives.into_iter().cloned().collect(),
        ..choice.record.clone()
    };
    let mut records =
        Vec::from_iter(choose::choose(&inventory, request, &State::default(), report)?.into_iter().map(narrowed));
    records.sort_by(|a, b| (&a.name, &a.family).cmp(&(&b.name, &b.family)));
    let mixes = records.iter().flat_map(|one| records.iter().filter_map(|other| belonging::mix(one, other)));
    let mixes = names::bullet_list(mixes);
    ensure!(mixes.is_empty(), "these artifacts do not belong together:{mixes}\n  build them in one run");
    Ok(records)
}
