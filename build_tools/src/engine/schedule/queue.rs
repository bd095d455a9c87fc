//! The tasks that are ready to run. Components are known by their position in the plan, and the sources that are
//! still to arrive by the numbers after those.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::parallel::locked;

/// Others wait for a stage, so that goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Step {
    Finish,
    Stage,
}

#[derive(Clone, Copy)]
pub struct Task {
    pub component: usize,
    pub step: Step,
}

pub struct Queue {
    dependents: Vec<Vec<usize>>,
    priorities: Vec<u64>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    ready: BinaryHeap<(Step, u64, Reverse<usize>)>,
    /// For each component, how many of its dependencies and sources are not there yet.
    unmet: Vec<usize>,
    /// Fetching counts as one.
    running: usize,
}

/// A task that a worker has taken. If it is dropped without [`Turn::end`], as by a panic, the task has failed.
pub struct Turn<'a> {
    pub task: Task,
    queue: &'a Queue,
    has_succeeded: bool,
}

impl Queue {
    pub fn new(deps: Vec<Vec<usize>>, sources: usize, priorities: Vec<u64>) -> Queue {
        let mut dependents = vec![Vec::new(); deps.len() + sources];
        for (component, deps) in deps.iter().enumerate() {
            deps.iter().for_each(|&dep| dependents[dep].push(component));
        }
        let free = (0..deps.len()).filter(|&component| deps[component].is_empty());
        let ready = free.map(|component| (Step::Stage, priorities[component], Reverse(component))).collect();
        let state = State { ready, unmet: deps.iter().map(Vec::len).collect(), running: usize::from(sources > 0) };
        Queue { dependents, priorities, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Dropping this tells the workers that no more sources will arrive.
    pub fn end_of_arrivals(&self) -> Turn<'_> {
        Turn { task: Task { component: 0, step: Step::Finish }, queue: self, has_succeeded: false }
    }

    /// A source has arrived, or a component is staged.
    pub fn arrive(&self, node: usize) {
        let mut state = locked(&self.state);
        for &dependent in &self.dependents[node] {
            state.unmet[dependent] -= 1;
            if state.unmet[dependent] == 0 {
                state.ready.push((Step::Stage, self.priorities[dependent], Reverse(dependent)));
                self.changed.notify_one();
            }
        }
    }

    /// Waits for the most urgent task. `None` once no task is ready and none can become so.
    pub fn next(&self) -> Option<Turn<'_>> {
        let state = locked(&self.state);
        let woken = self.changed.wait_while(state, |state| state.ready.is_empty() && state.running > 0);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        let (step, _, Reverse(component)) = state.ready.pop()?;
        state.running += 1;
        Some(Turn { task: Task { component, step }, queue: self, has_succeeded: false })
    }
}

impl Turn<'_> {
    pub fn end(mut self, has_succeeded: bool) {
        self.has_succeeded = has_succeeded;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let (queue, Task { component, step }) = (self.queue, self.task);
        let is_staged = self.has_succeeded && step == Step::Stage;
        is_staged.then(|| queue.arrive(component));
        let mut state = locked(&queue.state);
        state.ready.extend(is_staged.then_some((Step::Finish, 0, Reverse(component))));
        state.running -= 1;
        queue.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_chain_goes_first_and_a_failure_holds_back_only_its_dependents() {
        let queue = Queue::new(vec![vec![], vec![], vec![0], vec![1], vec![2, 3]], 0, vec![1, 9, 1, 5, 1]);
        let mut order = Vec::new();
        while let Some(turn) = queue.next() {
            let Task { component, step } = turn.task;
            order.push(format!("{step:?} {component}"));
            turn.end(component != 0);
        }
        assert_eq!(order, ["Stage 1", "Stage 3", "Stage 0", "Finish 1", "Finish 3"]);
    }
}
