//! Runs every component as soon as its dependencies are staged, the longest remaining chain first.

pub mod durations;
pub mod pool;

use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, anyhow};
use indexmap::IndexMap;

use super::component::Component;
use super::failure::StepFailed;
use super::{Cancelled, Failed, Outcome, Session, Staged};
use crate::base::tree::Folder;

/// Gives a component's stage, waiting for it if need be.
pub type Stages<'a> = dyn Fn(&str) -> Result<Arc<Staged>> + Sync + 'a;

/// Fills the stage of a component that has no builds.
pub type Supply<'a> = dyn Fn(&str, &mut Folder) -> Result<Outcome> + Sync + 'a;

/// One error for all the failures among `errors`; what was only stopped is left out.
fn combine(mut errors: Vec<Error>) -> Error {
    errors.retain(|error| !error.is::<Cancelled>());
    let mut messages: Vec<String> = errors.iter().map(|error| format!("{error:#}")).collect();
    messages.dedup();
    match errors.pop() {
        None => Cancelled.into(),
        Some(only) if messages.len() == 1 => only,
        Some(_) => Failed(messages.join("\nerror: ")).into(),
    }
}

impl Session<'_> {
    /// Does `work` on all `items` at once. Threads are cheap beside builds, and the pool limits the real work.
    pub(super) fn together<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let work = |item| work(item).inspect_err(|_| self.note_failure());
        if let [only] = items {
            return Ok(vec![work(only)?]);
        }
        let outcomes: Vec<Result<T>> = std::thread::scope(|scope| {
            let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        outcomes
            .into_iter()
            .for_each(|outcome| outcome.map_or_else(|error| errors.push(error), |value| values.push(value)));
        if errors.is_empty() { Ok(values) } else { Err(combine(errors)) }
    }

    /// Stages every component of the plan, and gives each to `finish` while its dependents go ahead.
    pub fn stage_all<T: Send>(
        &self,
        supply: &Supply,
        finish: impl Fn(&str, &Staged, &Stages) -> Result<T> + Sync,
    ) -> Result<IndexMap<String, (Arc<Staged>, T)>> {
        let results: IndexMap<&str, OnceLock<Option<Arc<Staged>>>> =
            self.plan.components.keys().map(|name| (name.as_str(), OnceLock::new())).collect();
        let staged = |name: &str| results[name].wait().clone().ok_or(anyhow!(Cancelled));
        let names: Vec<&String> = self.plan.components.keys().collect();
        let finished = self.together(&names, |&name| {
            let _wake_dependents = Settle(&results[name.as_str()]);
            let work = || {
                self.plan.components[name].deps.iter().try_for_each(|dep| staged(dep).map(drop))?;
                let own = Arc::new(Component::new(self, name, &staged).update(supply)?);
                results[name.as_str()].get_or_init(|| Some(Arc::clone(&own)));
                let value = finish(name, &own, &staged)?;
                Ok((name.clone(), (own, value)))
            };
            work().map_err(|error: Error| match error {
                _ if error.is::<StepFailed>() || error.is::<Failed>() || error.is::<Cancelled>() => error,
                _ => error.context(name.clone()),
            })
        });
        if let Err(error) = self.cache.keep_within_limit() {
            self.report.warn(&format!("cannot shrink the cache: {error:#}"));
        }
        Ok(finished?.into_iter().collect())
    }
}

/// Marks a component as failed, unless it has a result, however its thread ends.
struct Settle<'a>(&'a OnceLock<Option<Arc<Staged>>>);

impl Drop for Settle<'_> {
    fn drop(&mut self) {
        self.0.get_or_init(|| None);
    }
}
