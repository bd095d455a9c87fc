//! The files of a source that git ignores. A build can see them, but no key holds them: they count only if it uses them.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::hash::Digest;
use crate::base::tree::{self, Entry, Snapshot};
use crate::sources::built;

/// Names with a digest of their content, sorted.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ignored(Vec<(String, Digest)>);

impl Ignored {
    /// Those of `snapshot`, which was read from `root` and has `overlay` over it.
    pub fn find(root: &Path, snapshot: &Snapshot, overlay: Option<&Snapshot>) -> Ignored {
        let tops = HashSet::from_iter(built::ignored(root));
        if tops.is_empty() {
            return Ignored::default();
        }
        let is_below =
            |name: &str, tops: &HashSet<String>| tree::parents(name).chain([name]).any(|it| tops.contains(it));
        // A use is seen under the name of either a link or its target, so both stay in the key. Emacs's locks lead nowhere.
        let links = snapshot.entries.iter().filter(|(name, _)| !tree::split(name).1.starts_with(".#"));
        let linked = links.filter_map(|(name, entry)| match entry {
            Entry::Symlink(target) => Some([Some(name.clone()), tree::normalize(&format!("{name}/../{target}"))]),
            _ => None,
        });
        let linked = HashSet::from_iter(linked.flatten().flatten());
        let is_laid_over = |name: &str| overlay.is_some_and(|overlay| overlay.entries.contains_key(name));
        let ignored = snapshot.entries.iter();
        let ignored =
            ignored.filter(|(name, _)| is_below(name, &tops) && !is_below(name, &linked) && !is_laid_over(name));
        let digest = |entry| Digest::of(postcard::to_stdvec(entry).unwrap_or_default());
        Ignored(ignored.map(|(name, entry)| (name.clone(), digest(entry))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn get(&self, name: &str) -> Option<Digest> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(name)).ok().map(|index| self.0[index].1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn those(&self, is_used: impl Fn(&str) -> bool) -> Ignored {
        Ignored(self.0.iter().filter(|(name, _)| is_used(name)).cloned().collect())
    }

    /// A sentence for each difference.
    pub fn changes_since(&self, old: &Ignored) -> Vec<String> {
        let present = self.0.iter().filter_map(|(name, digest)| match old.get(name) {
            None => Some((name, "added")),
            Some(before) => (before != *digest).then_some((name, "changed")),
        });
        let gone = old.0.iter().filter(|(name, _)| !self.has(name)).map(|(name, _)| (name, "removed"));
        present.chain(gone).map(|(name, how)| format!("source file {name}, which git ignores, was {how}")).collect()
    }
}
