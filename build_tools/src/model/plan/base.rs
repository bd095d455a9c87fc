//! The choice of ROCm base, and the components that it puts into a plan or keeps out of it.

use anyhow::{Result, ensure};

use super::{Selection, Wish};
use crate::base::names;
use crate::model::project::topology::{Artifact, Topology};

/// Where the ROCm base comes from. Without a choice it is an installed one, or else conda-forge's.
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub enum BaseChoice {
    /// The components that the topology names in `from_source`.
    Source,
    Conda,
    Installed,
}

impl BaseChoice {
    pub const ALL: [BaseChoice; 3] = [BaseChoice::Source, BaseChoice::Conda, BaseChoice::Installed];

    pub fn named(name: &str) -> Option<BaseChoice> {
        BaseChoice::ALL.into_iter().find(|choice| choice.name().eq_ignore_ascii_case(name))
    }

    /// As it is typed after `--rocm-base`.
    pub fn name(self) -> &'static str {
        match self {
            BaseChoice::Source => "source",
            BaseChoice::Conda => "conda",
            BaseChoice::Installed => "installed",
        }
    }
}

/// The components that import a base and can be replaced by others.
pub(crate) fn replaceable(topology: &Topology) -> impl Iterator<Item = (&String, &Artifact)> {
    topology.artifacts.iter().filter(|(_, artifact)| !artifact.from_source.is_empty())
}

/// Switching off a base that is `displaced` switches off what takes its place.
pub(super) fn wish(topology: &Topology, selection: &Selection, displaced: &[String], name: &str) -> Result<Wish> {
    for base in displaced.iter().filter(|base| topology.artifacts[*base].from_source.iter().any(|part| part == name)) {
        if let refusal @ Wish::Refused(_) = selection.wish(topology, base)? {
            return Ok(refusal);
        }
    }
    selection.wish(topology, name)
}

/// What a dependency on `dep` means.
pub(super) fn on<'a>(topology: &'a Topology, dep: &'a String, base: Option<BaseChoice>) -> &'a [String] {
    match &topology.artifacts[dep].from_source[..] {
        parts @ [_, ..] if base == Some(BaseChoice::Source) => parts,
        _ => std::slice::from_ref(dep),
    }
}

/// The components of the base that is not chosen.
pub(super) fn displaced(topology: &Topology, selection: &Selection, base: Option<BaseChoice>) -> Result<Vec<String>> {
    let (names, other): (Vec<String>, _) = if base == Some(BaseChoice::Source) {
        let names: Vec<String> = replaceable(topology).map(|(name, _)| name.clone()).collect();
        let problem = "no component of this project has a `from_source` list; add one, or drop --rocm-base source";
        ensure!(!names.is_empty(), names::usage(problem));
        (names, "installed or --rocm-base conda")
    } else {
        (replaceable(topology).flat_map(|(_, artifact)| artifact.from_source.clone()).collect(), "source")
    };
    for name in &names {
        let problem = format!("{name} is no part of the chosen ROCm base; leave it out, or use --rocm-base {other}");
        ensure!(selection.wish(topology, name)? != Wish::Named, names::usage(problem));
    }
    Ok(names)
}
