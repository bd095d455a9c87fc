//! Runs every component as soon as its dependencies are staged, the longest remaining chain first.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, anyhow};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::component::Component;
use super::failure::StepFailed;
use super::{Cancelled, Failed, Layout, Session, Staged};
use crate::files;
use crate::plan::Plan;

const DURATIONS_FORMAT: u32 = 1;

/// How many seconds each task took when it last started from an empty build folder, by component.
#[derive(Default, Serialize, Deserialize)]
struct Durations {
    components: BTreeMap<String, BTreeMap<String, u64>>,
}

pub struct Priorities {
    durations: Durations,
    /// The seconds of the longest chain of components that waits for each.
    waiting: HashMap<String, u64>,
}

impl Priorities {
    pub fn load(plan: &Plan, layout: &Layout) -> Priorities {
        let stored = files::read_record(&layout.shared("durations.json"), DURATIONS_FORMAT);
        let durations: Durations = stored.ok().flatten().unwrap_or_default();
        let mut waiting: HashMap<String, u64> = HashMap::new();
        for (name, component) in plan.components.iter().rev() {
            let own = durations.components.get(name).and_then(|tasks| tasks.values().max()).map_or(1, |it| it + 1);
            let chain = own + waiting.get(name).unwrap_or(&0);
            for dep in &component.deps {
                let longest = waiting.entry(dep.clone()).or_default();
                *longest = chain.max(*longest);
            }
        }
        Priorities { durations, waiting }
    }

    pub fn of(&self, component: &str, task: &str) -> u64 {
        let own = self.durations.components.get(component).and_then(|tasks| tasks.get(task));
        own.unwrap_or(&0) + self.waiting.get(component).unwrap_or(&0)
    }
}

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
        finish: impl Fn(&str, &Staged, &dyn Fn(&str) -> Result<Arc<Staged>>) -> Result<T> + Sync,
    ) -> Result<IndexMap<String, (Arc<Staged>, T)>> {
        let results: IndexMap<&str, OnceLock<Option<Arc<Staged>>>> =
            self.plan.components.keys().map(|name| (name.as_str(), OnceLock::new())).collect();
        let staged = |name: &str| results[name].wait().clone().ok_or(anyhow!(Cancelled));
        let names: Vec<&String> = self.plan.components.keys().collect();
        let finished = self.together(&names, |&name| {
            let _wake_dependents = Settle(&results[name.as_str()]);
            let work = || {
                self.plan.components[name].deps.iter().try_for_each(|dep| staged(dep).map(drop))?;
                let own = Arc::new(Component::new(self, name, &staged).update()?);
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
