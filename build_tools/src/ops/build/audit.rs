//! The end of `build --audit`: comparing a clean build with a store, and the verdict.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::base::parallel::locked;
use crate::base::report::Report;
use crate::base::tree::{Folder, Rules, Snapshot};
use crate::base::{files, names};
use crate::engine::Session;
use crate::model::record::Record;
use crate::storage::artifact::{self, Layout};
use crate::storage::catalog::Catalog;
use crate::storage::store::{Store, Wanted};

/// Fails if a cache, or `store`, held anything else than what the session has just built.
pub(super) fn conclude(session: &Session, store: Option<&Store>) -> Result<()> {
    let mut differing = locked(&session.differences).clone();
    differing.extend(store.map(|store| compare(session, store)).transpose()?.unwrap_or_default());
    differing.dedup();
    ensure!(
        differing.is_empty(),
        "the audit found differences in {}; the warnings name the files",
        differing.join(", ")
    );
    session.report.note("the audit found no difference");
    Ok(())
}

/// The artifacts of the selection that `store` has with other files.
fn compare(session: &Session, store: &Store) -> Result<Vec<String>> {
    let Session { plan, layout, report, .. } = session;
    let own_store = Store::in_folder(layout.artifacts());
    let (ours, theirs) = (Catalog::read(&own_store, *report)?.records, Catalog::read(store, *report)?.records);
    let mut differing = Vec::new();
    for own in ours.iter().filter(|record| plan.components.get(&record.name).is_some_and(|it| it.wanted)) {
        let name = format!("{}_{}", own.name, own.family);
        let other =
            theirs.iter().find(|it| (&it.name, &it.family, it.platform) == (&own.name, &own.family, own.platform));
        let differences = match other {
            Some(other) => {
                let scratch = layout.shared("audit");
                let [built, held] =
                    [(&own_store, own), (store, other)].map(|(store, it)| content(store, it, &scratch, *report));
                Vec::from_iter(built?.changes_since(&held?).map(|(file, how)| format!("{file} is {how}")))
            }
            None => vec!["the store has no such artifact".to_owned()],
        };
        if differences.is_empty() {
            report.note(&format!("{name}: equals what {store} holds"));
        } else {
            report.warn(&format!(
                "{name}: a clean build differs from what {store} holds:{}",
                names::bullet_list(differences)
            ));
            differing.push(name);
        }
    }
    Ok(differing)
}

fn content(store: &Store, record: &Record, scratch: &Path, report: &dyn Report) -> Result<Snapshot> {
    let wanted = Vec::from_iter(record.archives.iter().map(|it| Wanted { key: &it.file, sha256: Some(&it.sha256) }));
    files::remove(scratch)?;
    artifact::populate(&store.fetch(&wanted, report)?, scratch, Layout::Flatten, report)?;
    let snapshot = Folder::scan(scratch, Rules::Exact, None)?.snapshot;
    files::remove(scratch).map(|()| snapshot)
}
