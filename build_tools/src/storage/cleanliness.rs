//! Tells those who pass artifacts on that a clean build of a commit might not give the same.

use anyhow::{Result, ensure};

use crate::base::names;
use crate::base::report::Report;
use crate::model::record::Record;

/// Each known flaw, with its remedy.
pub fn flaws(record: &Record) -> Vec<String> {
    let (label, making, rebuild) = (record.label(), &record.making, format!("`build --rebuild {}`", record.name));
    let mut flaws = Vec::new();
    if record.sources.values().any(|source| source.dirty == Some(true)) {
        flaws.push(format!("{label} is of a dirty source; commit or drop the edits, then run {rebuild}"));
    }
    for inner in record.about.contains.iter().filter(|it| it.source.dirty == Some(true)) {
        flaws
            .push(format!("{label} was built with a dirty {}; commit or drop the edits, then build again", inner.name));
    }
    if making.in_place {
        flaws.push(format!("{label} was built in place; build it without --in-place, which may be a setting"));
    } else if making.incremental == Some(true) {
        flaws.push(format!("{label} is incremental; {rebuild} makes it from an empty folder"));
    }
    if making.unobserved == Some(true) {
        flaws.push(format!("{label} is unobserved; run {rebuild} where what a build reads can be observed"));
    }
    flaws
}

/// Warns of flaws. With `require_clean` they are an error, and so is a record that does not tell.
pub fn check(records: &[&Record], require_clean: bool, report: &dyn Report) -> Result<()> {
    let flaws = names::bullet_list(records.iter().flat_map(|record| flaws(record)));
    let silent = records.iter().filter(|record| record.making.incremental.is_none());
    let unknown = names::bullet_list(silent.map(|it| format!("{}: unknown, since no record tells", it.label())));
    ensure!(
        !require_clean || (flaws.is_empty() && unknown.is_empty()),
        "--require-clean refuses these artifacts, so nothing was changed:{flaws}{unknown}\n  build them again, or drop \
         the flag"
    );
    if !flaws.is_empty() {
        report.warn(&format!("a clean build may differ from these artifacts:{flaws}"));
    }
    for record in records.iter().filter(|it| it.making.builds.values().any(|build| build.build_type == "Debug")) {
        report.warn(&format!("{} is a Debug build, which is not optimised", record.label()));
    }
    Ok(())
}
