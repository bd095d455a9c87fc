//! Looks through every file of a finished tree for the paths that it must not depend on.

use std::path::Path;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use rayon::prelude::*;

use super::PREFIX;
use crate::base::names;
use crate::base::tree::Folder;
use crate::base::tree::rewriting::{self, searcher};
use crate::model::glob::Glob;
use crate::model::project::recipe::Build;

/// A compiler may store a string in pieces of eight bytes.
const PIECES: [&str; 2] = [PREFIX.split_at(8).0, PREFIX.split_at(16).0.split_at(8).1];

#[derive(Default)]
pub struct Leftovers {
    pub warnings: Vec<String>,
    pub note: Option<String>,
}

pub fn finds_prefix(recipe: &Build, name: &str) -> bool {
    recipe.finds_prefix.iter().any(|pattern| Glob::new(pattern).matches(name.as_bytes()))
}

/// Finds `work`, and the prefix in any form.
pub fn suspects(work: &Path) -> AhoCorasick {
    let wide = |zeros: usize| Vec::from_iter(PREFIX.bytes().map(|it| [it])).join(&vec![0; zeros][..]);
    searcher([work.as_os_str().as_encoded_bytes().to_vec(), PIECES[1].into(), wide(1), wide(3)])
}

/// `work` is the build folder as the build saw it.
pub fn find(folder: &Folder, work: &Path, recipe: &Build, may_name_work: bool) -> Result<Leftovers> {
    let suspects = suspects(work);
    let examine = |name: &String| {
        if may_name_work && finds_prefix(recipe, name) {
            return Ok((false, false));
        }
        let bytes = rewriting::read_if_holding(&folder.path(name), &suspects)?.unwrap_or_default();
        let (mut holds_work, mut holds_prefix) = (false, false);
        for found in suspects.find_iter(&bytes) {
            match found.pattern().as_usize() {
                0 => holds_work = true,
                1 => holds_prefix |= is_stale(&bytes, found.start(), recipe.rewrite_prefix),
                _ => holds_prefix = true,
            }
        }
        Ok((holds_work, holds_prefix && !finds_prefix(recipe, name)))
    };
    let all = Vec::from_iter(folder.snapshot.files().map(|(name, _)| name));
    let found = all.par_iter().map(|name| examine(name)).collect::<Result<Vec<_>>>()?;
    let (mut leftovers, mut manuals, mut stale) = (Leftovers::default(), Vec::new(), Vec::new());
    for (name, (holds_work, holds_prefix)) in all.into_iter().zip(found) {
        if holds_work && !may_name_work {
            leftovers.warnings.push(format!("{name} holds the build folder's path; `remove` it or patch the project"));
        }
        if rewriting::is_manual(name) { &mut manuals } else { &mut stale }
            .extend(holds_prefix.then_some(name.as_str()));
    }
    let remedy = match recipe.rewrite_prefix {
        true => "in a form that cannot be rewritten; patch the project",
        false => "which exists nowhere; add `rewrite_prefix = true` to the recipe",
    };
    let warning =
        |name| format!("{name} holds the prefix, {remedy}, or name the file in `finds_prefix` if it works anywhere");
    leftovers.warnings.extend(stale.into_iter().map(warning));
    leftovers.note = (!manuals.is_empty()).then(|| format!("manuals name {PREFIX}:{}", names::bullet_list(manuals)));
    Ok(leftovers)
}

/// Whether the second piece, at `at`, belongs to a prefix that will stay as it is.
fn is_stale(bytes: &[u8], at: usize, is_rewritten: bool) -> bool {
    let whole = &bytes[at.saturating_sub(PIECES[0].len())..];
    let Some(rest) = whole.strip_prefix(PREFIX.as_bytes()) else {
        let near = &bytes[at.saturating_sub(64)..bytes.len().min(at + 64)];
        return near.windows(PIECES[0].len()).any(|it| it == PIECES[0].as_bytes());
    };
    // The RUNPATH that we reserve is recorded with the link flags, and never opened.
    let is_reserved = rest.starts_with(b"/____");
    !(is_reserved || (is_rewritten && rewriting::placeholder_at(whole).is_some()))
}
