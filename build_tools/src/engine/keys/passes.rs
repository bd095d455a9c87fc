//! Remembers that a unit's tests passed, as an entry without files in the caches. It holds while all that the build and
//! the tests used outside is the same.

use anyhow::Result;

use super::inputs::Inputs;
use super::sharing::Evidence;
use crate::base::hash::Digest;
use crate::base::tree::{Folder, Rules};
use crate::engine::unit::Unit;
use crate::model::case::Case;
use crate::storage::cache::Condition;

type Pass = (Evidence, Vec<Case>);

/// As [`Unit::cache_keys`]. The recipe's words on tests count only here, so a change of them compiles nothing.
fn keys(unit: &Unit) -> Result<[Digest; 2]> {
    let (recipe, mut inputs) = (unit.job.recipe, Inputs::default());
    inputs.add("the tests", serde_json::to_string(&(&recipe.check, &recipe.make_check))?);
    unit.job.add_recipe_files(recipe.check.iter().chain(&recipe.make_check).flatten(), &mut inputs)?;
    Ok(unit.cache_keys()?.map(|key| Digest::of(format!("{key} {}", inputs.key()))))
}

fn accept(unit: &Unit, condition: &Condition) -> Option<Vec<Case>> {
    let (evidence, cases): Pass = condition.read()?;
    evidence.serves(unit.job).then_some(cases)
}

pub fn find(unit: &Unit) -> Result<Option<Vec<Case>>> {
    let (session, keys) = (unit.job.session, keys(unit)?);
    let local = keys.into_iter().flat_map(|key| session.cache.conditions(key)).find_map(|it| accept(unit, &it));
    let Some(remote) = session.options.remote_cache.as_ref().filter(|_| local.is_none()) else { return Ok(local) };
    let pulled = remote.pull_where(keys[0], &|it| accept(unit, it).is_some(), &session.cache, session.report)?;
    Ok(pulled.and_then(|condition| accept(unit, &condition)))
}

/// Before the tests run again, so that no earlier pass outlives a failure.
pub fn forget(unit: &Unit) -> Result<()> {
    let session = unit.job.session;
    let earlier = keys(unit)?.into_iter().flat_map(|key| session.cache.conditions(key));
    earlier.filter(|it| accept(unit, it).is_some()).for_each(|it| session.cache.forget(&it));
    Ok(())
}

pub fn keep(unit: &Unit, evidence: Evidence, cases: Vec<Case>) -> Result<()> {
    let (session, [shared, private]) = (unit.job.session, keys(unit)?);
    if let Some(what) = &evidence.observations.unsteady {
        session.report.note(&format!("{}: the pass is not remembered, because {what} changed meanwhile", unit.task()));
        return Ok(());
    }
    let is_shared = evidence.flaw(unit).is_none();
    let condition = Condition::new(if is_shared { shared } else { private }, &(evidence, cases))?;
    let nothing = Folder::scan(&unit.dir.join("nothing"), Rules::Exact, None)?;
    session.cache.store_under(&condition, &nothing, session.report);
    let Some(remote) = session.options.remote_cache.as_ref().filter(|it| is_shared && it.takes_entries()) else {
        return Ok(());
    };
    let (holds, task) = (|it: &_| accept(unit, it).is_some(), format!("the tests of {}", unit.task()));
    remote.offer_under(&condition, &holds, (&nothing.root, &nothing.snapshot), &session.cache, &task, session.report)
}
