//! What we last made of a checkout, kept in its `.git` folder so that the two come and go together.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Git;
use crate::base::files;

const FORMAT: u32 = 1;
const FILE: &str = "rockwright.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub url: String,
    pub pin: String,
    /// The digest of the patches, and the commit that they gave.
    pub patches: String,
    pub head: String,
    pub folders: Vec<String>,
    pub depth: u32,
    /// Its own submodules were fetched too.
    pub nested: bool,
    /// Set while we change the checkout, so that the next run can finish after a kill.
    pub unfinished: Option<Step>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Fetching,
    /// The files are a mixture of HEAD's and this commit's.
    Moving(String),
    /// Only submodules and marks remain.
    Finishing,
}

impl Record {
    pub fn read(git: &Git) -> Result<Option<Record>> {
        files::read_record(&git.admin_dir().join(FILE), FORMAT)
    }

    pub fn write(&self, git: &Git) -> Result<()> {
        files::write_record(&git.admin_dir().join(FILE), FORMAT, self)
    }

    pub fn begin(&mut self, git: &Git, step: Step) -> Result<()> {
        self.unfinished = Some(step);
        self.write(git)
    }

    pub fn interrupted_move(&self) -> Option<&str> {
        match &self.unfinished {
            Some(Step::Moving(target)) => Some(target),
            _ => None,
        }
    }
}
