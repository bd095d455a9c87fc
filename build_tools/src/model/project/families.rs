//! `features/gpu-families.toml`: the GPU families that target-specific components are built for.

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use crate::base::names;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Families {
    default: Vec<String>,
    aliases: IndexMap<String, String>,
    families: IndexMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Family {
    pub name: String,
    pub targets: Vec<String>,
}

impl Families {
    /// The families that `typed` names, in any case; with none named, the default ones.
    pub fn resolve(&self, typed: &[String]) -> Result<Vec<Family>> {
        let names = if typed.is_empty() { &self.default } else { typed };
        Ok(Vec::from_iter(names.iter().map(|name| self.find(name)).collect::<Result<IndexSet<_>>>()?))
    }

    /// Every target of every family.
    pub(crate) fn targets(&self) -> IndexSet<&String> {
        self.families.values().flatten().collect()
    }

    fn find(&self, typed: &str) -> Result<Family> {
        let alias = self.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(typed));
        let wanted = alias.map_or(typed, |(_, family)| family);
        if let Some((name, targets)) = self.families.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)) {
            return Ok(Family { name: name.clone(), targets: targets.clone() });
        }
        // Every target is also a family of its own.
        let targets = self.targets();
        match targets.iter().find(|target| target.eq_ignore_ascii_case(wanted)) {
            Some(&target) => Ok(Family { name: target.clone(), targets: vec![target.clone()] }),
            None => bail!(names::usage(names::unknown("GPU family", wanted, self.families.keys().chain(targets)))),
        }
    }
}
