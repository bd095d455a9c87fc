//! How long tasks took in earlier runs, which gives the critical path and the time left.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::files;
use crate::base::hash::Digest;
use crate::base::parallel::locked;
use crate::model::plan::Plan;
use crate::model::project::Project;

const FORMAT: u32 = 1;

/// The seconds that each component's tasks took to compile in an empty build folder.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    components: BTreeMap<String, BTreeMap<String, u64>>,
}

pub struct Durations {
    file: PathBuf,
    stored: Stored,
    /// The seconds of the longest chain of components that waits for each.
    waiting: HashMap<String, u64>,
    measured: Mutex<Vec<(String, String, u64)>>,
}

impl Durations {
    pub fn load(project: &Project, plan: &Plan) -> Result<Durations> {
        let file = files::cache_dir()?.join("durations").join(Digest::of(project.topology.dist()).short());
        let stored: Stored = files::read_record(&file, FORMAT).ok().flatten().unwrap_or_default();
        let mut durations = Durations { file, stored, waiting: HashMap::new(), measured: Mutex::default() };
        for (name, component) in plan.components.iter().rev() {
            let chain = durations.chain(name).saturating_add(1);
            for dep in &component.deps {
                let longest = durations.waiting.entry(dep.clone()).or_default();
                *longest = chain.max(*longest);
            }
        }
        Ok(durations)
    }

    pub fn expected(&self, component: &str, task: &str) -> Option<Duration> {
        Some(Duration::from_secs(*self.stored.components.get(component)?.get(task)?))
    }

    /// The seconds from the component's start to the end of all that waits for it.
    pub fn chain(&self, component: &str) -> u64 {
        let own = self.stored.components.get(component).and_then(|tasks| tasks.values().max()).unwrap_or(&0);
        own.saturating_add(*self.waiting.get(component).unwrap_or(&0))
    }

    /// The seconds from the task's start to the end of all that waits for it.
    pub fn priority(&self, component: &str, task: &str) -> u64 {
        let own = self.expected(component, task).unwrap_or_default().as_secs();
        own.saturating_add(*self.waiting.get(component).unwrap_or(&0))
    }

    pub fn record(&self, component: &str, task: &str, took: Duration) {
        let mut measured = locked(&self.measured);
        measured.push((component.to_owned(), task.to_owned(), took.as_secs()));
    }

    /// These are only estimates, so those that are lost to a kill, a race or a full disk do no harm.
    pub fn save(&self) {
        let measured = std::mem::take(&mut *locked(&self.measured));
        if measured.is_empty() {
            return;
        }
        let mut stored: Stored = files::read_record(&self.file, FORMAT).ok().flatten().unwrap_or_default();
        for (component, task, seconds) in measured {
            stored.components.entry(component).or_default().insert(task, seconds);
        }
        let _ = files::write_record(&self.file, FORMAT, &stored);
    }
}

/// "about 4 min left", or nothing once the estimate has run out.
pub fn time_left(expected: Duration, elapsed: Duration) -> Option<String> {
    match expected.checked_sub(elapsed)?.as_secs() {
        0 => None,
        seconds @ 1..90 => Some(format!("about {seconds} s left")),
        seconds => Some(format!("about {} min left", seconds.saturating_add(30) / 60)),
    }
}
