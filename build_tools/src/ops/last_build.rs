//! The command line of a build folder's last build, so that `explain`, `shell` and `run` need not be given it again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::base::process::shell_line;
use crate::base::{files, names};
use crate::engine::Layout;
use crate::host::environment;
use crate::model::plan::{BaseChoice, Origin, Plan};

const FORMAT: u32 = 1;
const FILE: &str = "last-build.json";

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct LastBuild {
    /// Where its relative paths start.
    pub dir: PathBuf,
    pub args: Vec<String>,
    #[serde(default)]
    pub on_source_base: bool,
    /// The variables for compilers that were set.
    #[serde(default)]
    variables: BTreeMap<String, String>,
}

fn variables() -> BTreeMap<String, String> {
    let compilers = ["CC", "CXX"].into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
    compilers.chain(environment::keyed()).map(|(name, value)| (name.to_owned(), value)).collect()
}

impl LastBuild {
    pub fn in_folder(layout: &Layout) -> Result<Option<LastBuild>> {
        files::read_record(&layout.shared(FILE), FORMAT)
    }

    /// Fails if its command line would build something else now, because a variable differs.
    pub fn check_variables(&self) -> Result<()> {
        let (then, now) = (&self.variables, variables());
        let Some(name) = then.keys().chain(now.keys()).find(|name| then.get(*name) != now.get(*name)) else {
            return Ok(());
        };
        let state = then.get(name).map_or(format!("no {name}"), |value| format!("{name}={}", shell_line([value])));
        bail!(names::usage(format!("the last build had {state}; give this command the same, or run `build` first")))
    }

    /// A command line that names a folder wrongly is not worth repeating.
    pub(super) fn remember(layout: &Layout, plan: &Plan, args: Vec<String>) -> Result<()> {
        let mut builds = plan.components.values().flat_map(|component| component.builds.values());
        if builds.any(|build| matches!(&build.origin, Some(Origin::Folder(folder)) if !folder.is_dir())) {
            return Ok(());
        }
        let dir = std::env::current_dir()?.to_string_lossy().into_owned().into();
        let last =
            LastBuild { dir, args, on_source_base: plan.base == Some(BaseChoice::Source), variables: variables() };
        files::write_record(&layout.shared(FILE), FORMAT, &last)
    }
}
