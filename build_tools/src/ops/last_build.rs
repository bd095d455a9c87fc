//! The command line of a build folder's last build, so that `explain` and `shell` need not be given it again.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::files;
use crate::engine::Layout;
use crate::model::plan::{BaseChoice, Plan};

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
}

impl LastBuild {
    pub fn in_folder(layout: &Layout) -> Result<Option<LastBuild>> {
        files::read_record(&layout.shared(FILE), FORMAT)
    }

    pub(super) fn remember(layout: &Layout, plan: &Plan, args: Vec<String>) -> Result<()> {
        let dir = std::env::current_dir()?.to_string_lossy().into_owned().into();
        let last = LastBuild { dir, args, on_source_base: plan.base == Some(BaseChoice::Source) };
        files::write_record(&layout.shared(FILE), FORMAT, &last)
    }
}
