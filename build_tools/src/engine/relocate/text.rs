//! Makes a text file find the tree from its own place. All work is on bytes, so that any encoding passes unharmed.

use std::ops::Range;

use super::{PREFIX, Tree, cmake, shell};
use crate::base::tree;
use crate::base::tree::rewriting::{self, searcher};

/// An absolute path in a text that means a folder of the finished tree.
pub struct Site<'a> {
    pub range: Range<usize>,
    pub folder: &'a str,
}

pub type Edit = (Range<usize>, String);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    PkgConfig,
    Cmake,
    LinkerScript,
    Other,
}

impl Kind {
    pub fn of(name: &str, text: &[u8]) -> Kind {
        let links = || searcher(["GROUP(", "GROUP (", "INPUT(", "INPUT ("]).is_match(text);
        match name.rsplit('.').next() {
            Some("pc") => Kind::PkgConfig,
            Some("cmake") => Kind::Cmake,
            Some("so" | "a" | "ld" | "lds") if links() => Kind::LinkerScript,
            _ => Kind::Other,
        }
    }
}

impl Site<'_> {
    /// The way here from the folder of the file `name`, after `own_folder`.
    pub fn way_from(&self, name: &str, own_folder: &str) -> String {
        format!("{own_folder}/{}", tree::relative(tree::split(name).0, self.folder)).trim_end_matches('/').to_owned()
    }

    /// The end of the whole path that starts here, and the name that it means.
    pub fn whole(&self, text: &[u8]) -> (usize, String) {
        let end = word_end(text, self.range.end);
        let rest = String::from_utf8_lossy(&text[self.range.end..end]);
        (end, tree::normalize(&[self.folder, &rest].concat()).unwrap_or_default())
    }
}

fn word_end(text: &[u8], from: usize) -> usize {
    from + text[from..].iter().take_while(|byte| !b" \t\r\n\"'`;,()\\".contains(byte)).count()
}

fn apply(text: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    edits.dedup();
    let (mut result, mut end) = (Vec::new(), 0);
    for (range, new) in edits {
        if range.start >= end {
            result.extend(&text[end..range.start]);
            result.extend(tree::path_of(&new).as_os_str().as_encoded_bytes());
            end = range.end;
        }
    }
    [&result, &text[end..]].concat()
}

impl Tree<'_> {
    pub(super) fn mended_text(&self, name: &str, text: &[u8], is_executable: bool) -> Vec<u8> {
        let kind = Kind::of(name, text);
        let text = self.without_our_flags(text, kind);
        let mut sites = self.sites(&text);
        let edits = match kind {
            Kind::PkgConfig => sites.iter().map(|it| (it.range.clone(), it.way_from(name, "${pcfiledir}"))).collect(),
            Kind::Cmake => cmake::edits(name, &text, &sites),
            // The linker looks for a relative name beside the script.
            Kind::LinkerScript => {
                let is_folder =
                    |site: &&Site| text[..site.range.start].windows(10).rev().take(4).any(|it| it == b"SEARCH_DIR");
                let files =
                    sites.iter().filter(|site| !is_folder(site)).map(|site| (site.range.start, site.whole(&text)));
                files.map(|(start, (end, meant))| (start..end, tree::relative(tree::split(name).0, &meant))).collect()
            }
            Kind::Other => {
                sites.retain(|site| !self.is_only_for_building(&site.whole(&text).1));
                shell::edits(name, &text, &sites, is_executable, &|name| self.holds(name))
            }
        };
        let text = apply(&text, edits);
        if !self.build.recipe.rewrite_prefix {
            return text;
        }
        let left = self.sites(&text).into_iter().filter(|site| !self.is_only_for_building(&site.whole(&text).1));
        apply(&text, left.map(|site| (site.range, super::binary::placeholder_for(site.folder))).collect())
    }

    fn is_only_for_building(&self, name: &str) -> bool {
        !self.holds(name) && self.around.deps.path(name).is_file()
    }

    /// Flags that a project copied from ours have no meaning elsewhere.
    fn without_our_flags(&self, text: &[u8], kind: Kind) -> Vec<u8> {
        let mapped = if kind == Kind::Other { tree::name_of(self.build.work.as_os_str()) } else { String::new() };
        let ours = searcher([format!("-ffile-prefix-map={mapped}"), format!("-Wl,-rpath,{PREFIX}/____")]);
        apply(text, ours.find_iter(text).map(|it| (it.start()..word_end(text, it.end()), String::new())).collect())
    }

    fn sites(&self, text: &[u8]) -> Vec<Site<'_>> {
        let tops = searcher(self.tops.iter().map(|(top, _)| tree::path_of(top).into_os_string().into_encoded_bytes()));
        let site = |found: aho_corasick::Match| {
            let goes_on = text.get(found.end()).is_some_and(|it| it.is_ascii_alphanumeric() || b"_-".contains(it));
            // A placeholder of another length is none of the tops, though it starts like one.
            let is_other = rewriting::placeholder_at(&text[found.start()..]).is_some_and(|it| it != found.len());
            // A dependency's program prints its prefix with the padding.
            let slashes = text[..found.start()].iter().rev().take_while(|byte| **byte == b'/').count();
            let start = found.start() - if slashes > 3 { slashes } else { 0 };
            (!goes_on && !is_other).then(|| Site { range: start..found.end(), folder: &self.tops[found.pattern()].1 })
        };
        tops.find_iter(text).filter_map(site).collect()
    }
}
