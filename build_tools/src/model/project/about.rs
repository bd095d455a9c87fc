//! The keys of a recipe that describe what it builds: its version, its licence and a summary.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use spdx::{Expression, ParseMode};

use super::recipe::{Build, Recipe};
use crate::base::files;

#[derive(Clone, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "a version is a text in quotes, such as \"1.2\", or a table of those by channel")]
pub(crate) enum Version {
    Always(String),
    ByChannel(IndexMap<String, String>),
}

/// What stands at the top of a recipe, and so speaks of the whole component.
#[derive(Default)]
pub(crate) struct Heading {
    version: Option<Version>,
    summary: Option<String>,
}

impl Version {
    pub fn on(&self, channel: &str) -> Option<String> {
        match self {
            Version::Always(version) => Some(version.clone()),
            Version::ByChannel(versions) => versions.get(channel).cloned(),
        }
    }
}

impl Heading {
    /// Takes these keys out of `top`. The `builds` that lack one inherit it.
    pub(super) fn take(top: &mut Build, builds: &mut IndexMap<String, Build>) -> Result<Heading> {
        let license = top.license.take().as_deref().map(canonical).transpose()?;
        let heading = Heading { version: top.version.take(), summary: top.summary.take() };
        let files = std::mem::take(&mut top.license_files);
        for build in builds.values_mut() {
            build.version = build.version.take().or(heading.version.clone());
            build.license = build.license.take().or(license.clone());
            if build.license_files.is_empty() && build.source.is_some() {
                build.license_files = files.clone();
            }
        }
        Ok(heading)
    }
}

impl Build {
    pub(super) fn settle_licence(&mut self) -> Result<()> {
        self.license = self.license.as_deref().map(canonical).transpose()?;
        ensure!(self.license_files.is_empty() || self.source.is_some(), "`license_files` needs a `source`; drop it");
        for file in &self.license_files {
            let is_inside = !file.is_empty() && files::is_inner_path(Path::new(file));
            ensure!(is_inside, "`license_files`: `{file}` must be a path in the source, without `..`");
        }
        Ok(())
    }
}

impl Recipe {
    pub(crate) fn version(&self, channel: &str) -> Option<String> {
        self.heading.version.as_ref().or(self.builds[0].version.as_ref())?.on(channel)
    }

    pub(crate) fn summary(&self) -> Option<String> {
        self.heading.summary.clone().or(self.builds[0].summary.clone())
    }

    pub(crate) fn license(&self) -> Option<String> {
        all_of(self.builds.values().map(|build| build.license.as_deref()))
    }
}

/// The expression for a work of parts with these licences. It is unknown if one of them is.
pub(crate) fn all_of<'a>(licenses: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    let distinct: IndexSet<&str> = licenses.collect::<Option<_>>()?;
    let term = |it: &&str| if distinct.len() > 1 && it.contains(" OR ") { format!("({it})") } else { (*it).to_owned() };
    Some(Vec::from_iter(distinct.iter().map(term)).join(" AND ")).filter(|it| !it.is_empty())
}

/// As SPDX spells it today. Older spellings such as `GPL-2.0+` are accepted, but nothing is guessed from `GPL`.
pub(crate) fn canonical(license: &str) -> Result<String> {
    let spelled = Vec::from_iter(license.split_whitespace()).join(" ");
    let mode = ParseMode { allow_deprecated: true, allow_postfix_plus_on_gpl: true, ..ParseMode::STRICT };
    let problem =
        || format!("`license`: {license:?} is no SPDX expression; write one such as \"MIT\" or \"LicenseRef-MyOwn\"");
    Expression::parse_mode(&spelled, mode).with_context(problem)?;
    let mended = Expression::canonicalize(&spelled).ok().flatten().unwrap_or(spelled);
    ensure!(Expression::parse(&mended).is_ok() && !mended.contains("NOASSERTION"), problem());
    Ok(mended)
}
