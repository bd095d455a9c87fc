//! Keeps a unit's warnings for as long as their files are not compiled again, and shows them at every build.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::diagnostics::{Diagnostic, counted, excerpt};
use super::paths::diagnostics_of;
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::process::trace;
use crate::engine::build_env::BuildEnv;
use crate::engine::builders::staleness::is_code;
use crate::engine::unit::Unit;

const FORMAT: u32 = 1;
const FILE: &str = "warnings";

/// With the key that they are of.
fn read(unit: &Unit) -> Result<Option<(Digest, Vec<Diagnostic>)>> {
    files::read_packed(&unit.dir.join(FILE), FORMAT)
}

/// After compiling. `changed` are the names that differ from the last run's, unless the build folder was empty.
pub fn update(env: &BuildEnv, changed: Option<&BTreeSet<String>>) -> Result<()> {
    let (unit, mut all) = (env.unit, diagnostics_of(env, "build"));
    all.retain(|it| !it.is_error && it.files.iter().any(|name| is_code(name)));
    if let (Some(changed), Some((_, earlier)), None) = (changed, read(unit)?, trace::obstacle()) {
        let compiled = env.observer.compilations();
        let is_over = |name: &String| changed.contains(name) || compiled.contains_key(name);
        let heads = HashSet::<String>::from_iter(all.iter().map(|it| it.head.clone()));
        all.extend(earlier.into_iter().filter(|it| !it.files.iter().any(is_over) && !heads.contains(&it.head)));
    }
    let file = unit.dir.join(FILE);
    if all.is_empty() { files::remove(&file) } else { files::write_packed(&file, FORMAT, &(unit.inputs.key(), all)) }
}

/// For the `units` of one build, if the developer works on its source. What they saved last comes first.
pub fn show(units: &[Unit]) -> Result<()> {
    let (mut all, mut heads) = (Vec::new(), HashSet::new());
    for unit in units {
        let own = read(unit)?.filter(|(key, _)| *key == unit.inputs.key()).into_iter().flat_map(|(_, all)| all);
        all.extend(own.filter(|it| heads.insert(it.head.clone())));
    }
    let Some((job, source)) = units.first().and_then(|unit| Some((unit.job, unit.job.source.as_ref()?))) else {
        return Ok(());
    };
    if all.is_empty() || !job.is_edited()? {
        return Ok(());
    }
    let time = |name: &String| source.path(name).metadata().and_then(|it| it.modified()).ok();
    all.sort_by_cached_key(|it| Reverse(it.files.iter().filter_map(time).max()));
    let (text, count) = excerpt(&all);
    let rest = if count < all.len() {
        format!("; {count} are shown, and -v shows all as they are compiled")
    } else {
        String::new()
    };
    job.session.report.diagnostics(&format!("{text}\n{}: {}{rest}", job.component, counted(all.len(), "warning")));
    Ok(())
}
