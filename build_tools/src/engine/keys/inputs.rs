//! The labelled inputs of a build. One list gives both its key and the reason that it runs again.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::hash::{Digest, Hasher};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs(IndexMap<String, String>);

impl Inputs {
    /// An empty value is the same as none.
    pub fn add(&mut self, label: impl Into<String>, value: impl ToString) {
        self.0.extend(Some((label.into(), value.to_string())).filter(|(_, value)| !value.is_empty()));
    }

    pub fn get(&self, label: &str) -> Option<&str> {
        self.0.get(label).map(String::as_str)
    }

    /// Those whose labels have this `start`, by the rest of the label.
    pub fn starting_with<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (String, String)> + 'a {
        self.0.iter().filter_map(move |(label, value)| Some((label.strip_prefix(start)?.to_owned(), value.clone())))
    }

    pub fn key(&self) -> Digest {
        let mut hasher = Hasher::default();
        self.0.iter().flat_map(|(label, value)| [label, value]).for_each(|text| hasher.field(text));
        hasher.finish()
    }

    /// Each label whose value differs from `old`'s, with a sentence that says how.
    pub fn changes_since<'a>(&'a self, old: &'a Inputs) -> impl Iterator<Item = (&'a str, String)> {
        let labels = self.0.keys().chain(old.0.keys().filter(|label| !self.0.contains_key(*label)));
        labels.filter(|label| self.get(label) != old.get(label)).map(|label| {
            let (old, new) = (old.get(label).unwrap_or_default(), self.get(label).unwrap_or_default());
            (label.as_str(), format!("{label} changed{}", contrast(old, new)))
        })
    }
}

/// The words in which two values differ; nothing for digests, which tell a reader nothing.
fn contrast(old: &str, new: &str) -> String {
    let (old, new): (Vec<_>, Vec<_>) = (old.split_whitespace().collect(), new.split_whitespace().collect());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let middle = |words: &[&str]| words[head..words.len() - tail].join(" ");
    let is_digest = |text: &str| text.len() >= 12 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match (middle(&old), middle(&new)) {
        (old, new) if is_digest(&old) || is_digest(&new) => String::new(),
        (old, new) if old.is_empty() => format!(": `{new}` is new"),
        (old, new) if new.is_empty() => format!(": `{old}` is gone"),
        (old, new) => format!(" from `{old}` to `{new}`"),
    }
}
