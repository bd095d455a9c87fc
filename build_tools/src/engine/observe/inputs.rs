//! What a build was seen to use outside its folders, in a form that another machine can check.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::source_uses::SourceUses;
use crate::base::hash::Digest;

/// A path may start with `~` for the home folder, or with `@` for the project.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    /// A file's content.
    Read(String),
    /// That, and where the file really lies, since programs find their other parts from there.
    Run(String),
    /// What kind of thing is there.
    Look(String),
    /// A symlink's target.
    Link(String),
    /// The names in a folder that match one of these patterns.
    Listing(String, Vec<String>),
    /// Where PATH leads for this name.
    Search(String),
    Variable(String),
    Processor,
    /// The names that match a pattern of the second list, in the folders of the first as seen from each folder of PATH.
    AlongPath(Vec<String>, Vec<String>),
}

pub const UNOBSERVABLE: &str = "builds cannot be observed here";

/// A digest of what was found, if anything.
pub type State = Option<Digest>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Observations {
    /// Sorted.
    pub inputs: Vec<(Input, State)>,
    /// Why the build may have used more.
    pub gap: Option<String>,
    /// A file that the build may have seen in two states.
    pub unsteady: Option<String>,
    pub source_uses: SourceUses,
}

impl Observations {
    /// Whether a file of the source that git ignores counts for the build.
    pub fn may_have_used(&self, name: &str) -> bool {
        self.gap.is_some() || self.source_uses.may_include(name)
    }

    pub fn add(&mut self, other: &Observations) {
        let mut all = BTreeMap::from_iter(std::mem::take(&mut self.inputs));
        for (input, state) in &other.inputs {
            if all.entry(input.clone()).or_insert(*state) != state {
                self.unsteady.get_or_insert_with(|| input.subject());
            }
        }
        self.inputs.extend(all);
        self.source_uses.merge(&other.source_uses);
        self.gap = self.gap.take().or(other.gap.clone());
        self.unsteady = self.unsteady.take().or(other.unsteady.clone());
    }
}

impl Input {
    pub fn path(&self) -> Option<&str> {
        match self {
            Input::Read(it) | Input::Run(it) | Input::Look(it) | Input::Link(it) | Input::Listing(it, _) => Some(it),
            Input::Search(_) | Input::Variable(_) | Input::Processor | Input::AlongPath(..) => None,
        }
    }

    /// Its name in a sentence.
    pub fn subject(&self) -> String {
        match self {
            Input::Listing(folder, _) => format!("the list of files in {folder}"),
            Input::Search(name) => format!("the {name} on PATH"),
            Input::Variable(name) => format!("the variable {name}"),
            Input::AlongPath(..) => "the list of packages that PATH leads to".to_owned(),
            Input::Processor => "the processor".to_owned(),
            _ => self.path().unwrap_or_default().to_owned(),
        }
    }

    pub fn with_path(&self, path: String) -> Input {
        match self {
            Input::Read(_) => Input::Read(path),
            Input::Run(_) => Input::Run(path),
            Input::Look(_) => Input::Look(path),
            Input::Link(_) => Input::Link(path),
            Input::Listing(_, patterns) => Input::Listing(path, patterns.clone()),
            other => other.clone(),
        }
    }
}
