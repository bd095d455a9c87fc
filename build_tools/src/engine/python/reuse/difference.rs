//! Decides, without running the preprocessor, whether another variant's object is the one that we would compile.
//!
//! Variants may differ in macros and in include folders. A macro can only matter to a file that spells its name,
//! and a folder only if it holds a header that is asked for. Any other difference means compiling.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use aho_corasick::AhoCorasick;

use super::invocation::Invocation;
use super::{Content, Memory, Record};
use crate::base::hash::Digest;
use crate::base::tree::Fingerprint;

/// `None`, like `false`, means compiling.
pub fn is_harmless(memory: &Memory, record: &Record, now: &Invocation) -> Option<bool> {
    let before = &record.invocation;
    (before.other == now.other).then_some(())?;
    let mut macros: BTreeSet<String> = BTreeSet::new();
    for flag in differing(&before.macros, &now.macros)? {
        macros.insert(leading_name(&flag.as_bytes()[2..]).to_owned());
    }
    let dirs = differing(&before.include_dirs, &now.include_dirs)?;
    let (added, removed): (Vec<&String>, Vec<&String>) =
        dirs.into_iter().partition(|dir| now.include_dirs.contains(dir));
    let common_flags =
        now.macros.iter().filter(|flag| before.macros.contains(flag)).map(|flag| format!("{}\n", &flag[2..]));
    let mut texts = vec![common_flags.collect::<String>().into_bytes()];
    let mut shared = Vec::new();
    for (name, content) in &record.read {
        let path = memory.local(name);
        (!removed.iter().any(|dir| Path::new(name).starts_with(dir))).then_some(())?;
        match content {
            Content::Shared(fingerprint) => {
                shared.push((Fingerprint::of_path(&path)? == *fingerprint).then_some(path)?)
            }
            Content::Generated(digest) => {
                let text = fs::read(path).ok()?;
                let is_same = Digest::of(&text) == *digest;
                texts.push(if is_same { text } else { common_lines(&memory.blob(*digest)?, &text, &mut macros)? });
            }
        }
    }
    let new_headers: Vec<String> = added.iter().flat_map(|dir| headers_in(&memory.local(dir))).collect();
    let old_headers = removed.iter().flat_map(|dir| headers_in(&memory.local(dir)));
    let headers: Vec<String> = old_headers.chain(new_headers.iter().cloned()).collect();
    if is_shadowed(memory, record, now, &added, &new_headers) {
        return Some(false);
    }
    texts.extend(shared.iter().map(|path| fs::read(path).ok()).collect::<Option<Vec<_>>>()?);
    Some(!mentions(&texts, &macros, &headers)?)
}

/// What is in only one of the lists, provided that the rest has the same order in both.
fn differing<'a>(a: &'a [String], b: &'a [String]) -> Option<Vec<&'a String>> {
    let split =
        |list: &'a [String], other: &[String]| -> (Vec<_>, Vec<_>) { list.iter().partition(|it| other.contains(it)) };
    let ((common_a, only_a), (common_b, only_b)) = (split(a, b), split(b, a));
    (common_a == common_b).then(|| [only_a, only_b].concat())
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn leading_name(text: &[u8]) -> &str {
    str::from_utf8(&text[..text.iter().take_while(|byte| is_name_byte(byte)).count()]).unwrap_or_default()
}

fn trailing_name(text: &[u8]) -> &str {
    str::from_utf8(&text[text.len() - text.iter().rev().take_while(|byte| is_name_byte(byte)).count()..])
        .unwrap_or_default()
}

/// The lines that two versions of a header share, if all the others only set or unset macros, which are noted.
fn common_lines(old: &[u8], new: &[u8], macros: &mut BTreeSet<String>) -> Option<Vec<u8>> {
    let (old, new) = (str::from_utf8(old).ok()?, str::from_utf8(new).ok()?);
    (old.lines().count() == new.lines().count()).then_some(())?;
    let mut common = String::new();
    for (old, new) in old.lines().zip(new.lines()) {
        if old != new {
            (!common.ends_with("\\\n")).then_some(())?;
            macros.extend([macro_set_by(old)?.to_owned(), macro_set_by(new)?.to_owned()]);
        } else {
            common += new;
        }
        common.push('\n');
    }
    Some(common.into_bytes())
}

fn macro_set_by(line: &str) -> Option<&str> {
    let line = line.trim();
    let line = line.strip_prefix("/*").and_then(|inner| inner.strip_suffix("*/")).unwrap_or(line).trim();
    (!line.ends_with('\\') && !line.contains("/*") && !line.contains("*/")).then_some(())?;
    let directive = line.strip_prefix('#')?.trim_start();
    let rest = directive.strip_prefix("define").or(directive.strip_prefix("undef"))?;
    Some(leading_name(rest.trim_start().as_bytes())).filter(|name| !name.is_empty())
}

fn headers_in(dir: &Path) -> Vec<String> {
    let entries =
        walkdir::WalkDir::new(dir).follow_links(true).into_iter().flatten().filter(|it| it.file_type().is_file());
    entries.filter_map(|entry| Some(entry.path().strip_prefix(dir).ok()?.to_string_lossy().into_owned())).collect()
}

/// Whether a file that was read may now be found in an `added` folder instead.
fn is_shadowed(memory: &Memory, record: &Record, now: &Invocation, added: &[&String], new_headers: &[String]) -> bool {
    let first_added = now.include_dirs.iter().position(|dir| added.contains(&dir)).unwrap_or(now.include_dirs.len());
    let (earlier, later) = now.include_dirs.split_at(first_added);
    let new_headers: BTreeSet<&str> = new_headers.iter().map(String::as_str).collect();
    record.read.iter().any(|(name, _)| {
        let mut splits =
            name.match_indices('/').map(|(at, _)| (&name[..at], &name[at + 1..])).chain([(".", name.as_str())]);
        splits.any(|(dir, header)| {
            let is_listed = |dirs: &[String]| dirs.iter().any(|it| memory.local(it) == memory.local(dir));
            let below_listed =
                || Path::new(name).is_relative() || now.include_dirs.iter().any(|it| Path::new(name).starts_with(it));
            new_headers.contains(header) && !is_listed(earlier) && (is_listed(later) || !below_listed())
        })
    })
}

/// Whether a text names one of `macros`, can paste one together with `##`, asks for one of `headers` by `__has_include`,
/// or has the assembler read a file, which no depfile names.
fn mentions(texts: &[Vec<u8>], macros: &BTreeSet<String>, headers: &[String]) -> Option<bool> {
    let search = AhoCorasick::new(
        ["##", "__has_include", ".incbin", ".include "].into_iter().chain(macros.iter().map(String::as_str)),
    )
    .ok()?;
    let mut other_halves = BTreeSet::new();
    for text in texts {
        for found in search.find_overlapping_iter(text) {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            match found.pattern().as_usize() {
                0 => {
                    let (left, right) =
                        (trailing_name(before.trim_ascii_end()), leading_name(after.trim_ascii_start()));
                    let halves = macros.iter().flat_map(|name| [name.strip_prefix(left), name.strip_suffix(right)]);
                    other_halves.extend(halves.flatten().filter(|half| !half.is_empty() && !macros.contains(*half)));
                }
                1 => {
                    let line = String::from_utf8_lossy(after.split(|&byte| byte == b'\n').next()?);
                    if line.split(['<', '>', '"']).any(|piece| headers.iter().any(|header| header == piece)) {
                        return Some(true);
                    }
                }
                2 | 3 => return Some(true),
                _ if is_whole_name(before, after) => return Some(true),
                _ => {}
            }
        }
    }
    let search = AhoCorasick::new(&other_halves).ok()?;
    let has_half = |text: &Vec<u8>| {
        search.find_overlapping_iter(text).any(|it| is_whole_name(&text[..it.start()], &text[it.end()..]))
    };
    Some(!other_halves.is_empty() && texts.iter().any(has_half))
}

fn is_whole_name(before: &[u8], after: &[u8]) -> bool {
    !before.last().is_some_and(is_name_byte) && !after.first().is_some_and(is_name_byte)
}
