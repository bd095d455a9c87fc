//! Runs every component as soon as its sources have arrived and its dependencies are staged, the longest remaining chain first.

pub mod durations;
pub mod pool;
mod queue;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, anyhow};
use indexmap::{IndexMap, IndexSet};

use self::queue::{Queue, Step, Task};
use super::component::Component;
use super::logs::failure::StepFailed;
use super::{Cancelled, Failed, Outcome, Session, Staged};
use crate::base::parallel;
use crate::base::tree::Folder;
use crate::sources;

/// Gives the stage of a component that is done.
pub type Stages<'a> = dyn Fn(&str) -> Result<Arc<Staged>> + Sync + 'a;

/// Fills the stage of a component that has no builds, or that of one of its families.
pub(crate) type SupplyFamily<'a> = dyn Fn(&str, Option<&str>, &mut Folder) -> Result<Outcome> + Sync + 'a;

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
    /// Does `work` on all `items`, of which as many run at once as there are jobs, and one more to have its turn ready.
    pub(super) fn together<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let outcomes =
            parallel::map(items, self.pool.jobs + 1, |item| work(item).inspect_err(|_| self.note_failure()))?;
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        outcomes.into_iter().for_each(|it| it.map_or_else(|error| errors.push(error), |value| values.push(value)));
        if errors.is_empty() { Ok(values) } else { Err(combine(errors)) }
    }

    /// Stages every component of the plan, and gives each to `finish` while its dependents go ahead.
    pub(crate) fn stage_each<T: Send>(
        &self,
        supply: &SupplyFamily,
        finish: impl Fn(&str, &Staged, &Stages) -> Result<T> + Sync,
    ) -> Result<IndexMap<String, (Arc<Staged>, T)>> {
        let components = &self.plan.components;
        let stages: IndexMap<&str, OnceLock<Arc<Staged>>> =
            components.keys().map(|name| (name.as_str(), OnceLock::new())).collect();
        let names: Vec<&str> = stages.keys().copied().collect();
        let staged = |name: &str| stages[name].get().cloned().ok_or_else(|| anyhow!(Cancelled));
        let sources = IndexSet::<&str>::from_iter(self.fetch.iter().flat_map(|_| self.plan.sources()));
        let node_of = |source: &str| Some(components.len() + sources.get_index_of(source)?);
        let needs = components.values().map(|it| {
            let deps = it.deps.iter().filter_map(|dep| components.get_index_of(dep));
            deps.chain(it.sources().filter_map(node_of)).collect()
        });
        let priorities = components.keys().map(|name| self.durations.chain(name)).collect();
        let queue = Queue::new(needs.collect(), sources.len(), priorities);
        let fetch = || {
            let Some(options) = self.fetch.filter(|_| !sources.is_empty()) else { return Ok(()) };
            let _end = queue.end_of_arrivals();
            let arrived = |name: &str, folder: &Path| {
                self.sources[name].get_or_init(|| folder.to_owned());
                node_of(name).inspect(|node| queue.arrive(*node));
            };
            let is_awaited = || self.may_continue().is_ok();
            let fetched = sources::fetch_each(self.project, self.plan, options, self.report, &is_awaited, &arrived);
            fetched.map(drop).inspect_err(|_| self.note_failure())
        };

        let run = |task: Task, name: &str| -> Result<Option<T>> {
            self.may_continue()?;
            if task.step == Step::Finish {
                return finish(name, &*staged(name)?, &staged).map(Some);
            }
            let own = Arc::new(Component::new(self, name, &staged).update(supply)?);
            stages[name].get_or_init(|| own);
            Ok(None)
        };
        let worker = |(): &()| {
            let mut outcomes = Vec::new();
            while let Some(turn) = queue.next() {
                let (task, name) = (turn.task, names[turn.task.component]);
                let outcome = run(task, name).inspect_err(|_| self.note_failure()).map_err(|error| named(error, name));
                turn.end(outcome.is_ok());
                outcomes.extend(outcome.transpose().map(|outcome| (task.component, outcome)));
            }
            outcomes
        };
        // The spare workers restore and hash while the others hold the job slots, and wait in line for the next.
        let workers = (2 * self.pool.jobs + 2).min(components.len());
        let (fetched, outcomes) = parallel::both(fetch, || parallel::map(&vec![(); workers], workers, worker))?;
        self.durations.save();
        self.machine.save();
        if let Err(error) = self.cache.keep_within_limit() {
            self.report.warn(&format!("cannot shrink the cache: {error:#}"));
        }

        let (mut finished, mut errors) = (IndexMap::new(), Vec::from_iter(fetched.err()));
        for (index, outcome) in BTreeMap::from_iter(outcomes?.into_iter().flatten()) {
            let name = names[index];
            match outcome {
                Ok(value) => drop(finished.insert(name.to_owned(), (staged(name)?, value))),
                Err(error) => errors.push(error),
            }
        }
        if errors.is_empty() { Ok(finished) } else { Err(combine(errors)) }
    }
}

fn named(error: Error, component: &str) -> Error {
    let is_named = error.is::<StepFailed>() || error.is::<Failed>() || error.is::<Cancelled>();
    if is_named { error } else { error.context(component.to_owned()) }
}
