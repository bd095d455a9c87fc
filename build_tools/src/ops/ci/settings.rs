//! `features/ci.toml`: tiers of GPU families, build variants, and the files whose change rebuilds nothing.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::base::{names, toml_file};
use crate::model::project::Project;
use crate::model::project::families::Family;
use crate::model::project::topology::{Platform, is_valid_name};

pub const RELEASE: &str = "release";
const FILE: &str = "features/ci.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// GPU targets.
    linux_only: Vec<String>,
    pub ignore: Vec<String>,
    tiers: IndexMap<String, Vec<String>>,
    variants: IndexMap<String, Variant>,
}

/// An empty list sets no limit.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Variant {
    pub args: Vec<String>,
    platforms: Vec<Platform>,
    families: Vec<String>,
    #[serde(skip)]
    targets: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let ignore = ["**/*.md", "LICENSE", "docs/**"].map(str::to_owned).into();
        Settings { linux_only: Vec::new(), ignore, tiers: IndexMap::new(), variants: IndexMap::new() }
    }
}

impl Settings {
    pub fn load(project: &Project) -> Result<Settings> {
        let file = project.root.join(FILE);
        let mut settings: Settings = toml_file::load_optional(&file)?;
        settings.resolve(project).with_context(|| file.display().to_string())?;
        Ok(settings)
    }

    fn resolve(&mut self, project: &Project) -> Result<()> {
        let targets_of = |typed: &[String]| -> Result<Vec<String>> {
            if typed.is_empty() {
                return Ok(Vec::new());
            }
            // The mistake is in the file, not on the command line.
            let families = project.families.resolve(typed).map_err(|error| anyhow::anyhow!("{error}"))?;
            Ok(families.into_iter().flat_map(|family| family.targets).collect())
        };
        self.linux_only = targets_of(&self.linux_only)?;
        for (name, families) in &self.tiers {
            ensure!(!targets_of(families)?.is_empty(), "the tier `{name}` has no GPU family; name one");
        }
        self.variants.entry(RELEASE.to_owned()).or_default();
        for (name, variant) in &mut self.variants {
            ensure!(is_valid_name(name), "`{name}` is not a valid name; use lower-case letters, digits and `-`");
            variant.targets = targets_of(&variant.families)?;
        }
        Ok(())
    }

    /// The families of a tier and of those before it.
    pub fn tier(&self, name: &str) -> Result<Vec<String>> {
        let last = self.tiers.keys().position(|tier| tier.eq_ignore_ascii_case(name));
        let last = last.ok_or_else(|| names::usage(names::unknown("tier", name, self.tiers.keys())))?;
        Ok(self.tiers.values().take(last + 1).flatten().cloned().collect())
    }

    pub fn variant(&self, name: &str) -> Result<(&str, &Variant)> {
        let found = self.variants.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let found = found.ok_or_else(|| names::usage(names::unknown("variant", name, self.variants.keys())))?;
        Ok((found.0, found.1))
    }

    /// Why `family` gets no job there.
    pub fn obstacle(&self, family: &Family, platform: Platform, variant: &Variant) -> Option<&'static str> {
        if platform != Platform::Linux && family.targets.iter().any(|target| self.linux_only.contains(target)) {
            return Some("it is Linux-only");
        }
        let is_covered = variant.targets.is_empty() || family.targets.iter().all(|it| variant.targets.contains(it));
        (!is_covered).then_some("the variant does not cover it")
    }
}

impl Variant {
    pub fn supports(&self, platform: Platform) -> bool {
        self.platforms.is_empty() || self.platforms.contains(&platform)
    }
}
