//! Staging as it was before each GPU family had a stage.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use crate::base::tree::Folder;
use crate::engine::{Outcome, Session, Staged, Stages};

pub type Supply<'a> = dyn Fn(&str, &mut Folder) -> Result<Outcome> + Sync + 'a;

impl Session<'_> {
    #[doc(hidden)]
    pub fn stage_all<T: Send>(
        &self,
        supply: &Supply,
        finish: impl Fn(&str, &Staged, &Stages) -> Result<T> + Sync,
    ) -> Result<IndexMap<String, (Arc<Staged>, T)>> {
        self.stage_each(&|name, _, stage| supply(name, stage), finish)
    }
}
