//! Names that differ only in case, which Windows takes for one.

use std::collections::HashMap;

#[derive(Default)]
pub struct Spellings<'a>(HashMap<String, &'a str>);

impl<'a> Spellings<'a> {
    /// Gives the other spelling that was added before, if any.
    pub fn add(&mut self, name: &'a str) -> Option<&'a str> {
        self.0.insert(folded(name), name).filter(|other| *other != name)
    }

    pub fn other_than(&self, name: &str) -> Option<&'a str> {
        self.0.get(&folded(name)).copied().filter(|other| *other != name)
    }
}

/// Letter by letter, so that `ß` is not `SS`.
fn folded(name: &str) -> String {
    let upper = |letter: char| Some(letter.to_uppercase()).filter(|it| it.len() == 1).and_then(|mut it| it.next());
    name.chars().map(|letter| upper(letter).unwrap_or(letter)).collect()
}

pub fn clash(one: &str, other: &str) -> anyhow::Error {
    anyhow::anyhow!("{one} and {other} differ only in case, so Windows takes them for one; rename one, or leave it out")
}
