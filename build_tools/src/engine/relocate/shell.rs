//! Paths in scripts: the interpreter of any script, and the text of a shell's. No line changes its number.

use super::text::{Edit, Site};
use crate::base::tree;

const VARIABLE: &str = "rockwright_prefix";
/// Linux reads no more of the first line.
const LONGEST_SHEBANG: usize = 255;

#[derive(Clone, Copy)]
enum Quoting {
    Bare,
    Double,
    Single,
    /// No variable can be used there.
    Literal,
}

#[derive(PartialEq)]
enum Open {
    Double,
    Parenthesis,
    Backtick,
}

/// `holds` tells whether the finished tree has a name.
pub fn edits(name: &str, text: &[u8], sites: &[Site], is_executable: bool, holds: &dyn Fn(&str) -> bool) -> Vec<Edit> {
    let Some(first_line) = text.strip_prefix(b"#!").and_then(|rest| str::from_utf8(line(rest)).ok()) else {
        return Vec::new();
    };
    let mut words = first_line.split_whitespace().skip_while(|word| word.ends_with("/env") || *word == "-S").peekable();
    let is_shell = words.peek().is_some_and(|it| ["sh", "bash", "dash", "ksh"].contains(&tree::split(it).1));
    let (in_first, in_body) = sites.split_at(sites.partition_point(|site| site.range.start < first_line.len() + 2));
    let mut edits = Vec::new();
    if let [site] = in_first
        && words.next().is_some_and(|program| program.as_bytes().starts_with(&text[site.range.clone()]))
        && let (_, interpreter) = site.whole(text)
        && holds(&interpreter)
    {
        edits.extend(shebang(name, &interpreter, words).map(|new| (0..first_line.len() + 2, new)));
    }
    // A file that others read with `.` cannot tell its own path.
    let is_program = is_executable && (!name.ends_with(".sh") || tree::split(name).0.ends_with("bin"));
    if is_shell && is_program && !in_body.is_empty() {
        edits.extend(body(name, text, in_body).unwrap_or_default());
    }
    edits
}

fn shebang<'a>(name: &'a str, interpreter: &str, args: impl Iterator<Item = &'a str>) -> Option<String> {
    let words: String = args.map(|arg| format!(" {arg}")).collect();
    let words = tree::relative(tree::split(name).0, interpreter) + &words;
    let is_plain = words.chars().all(|c| c.is_ascii_alphanumeric() || " /._+-=".contains(c));
    let run = format!(r#"s=$(command -p readlink -f "$0");exec "${{s%/*}}"/{words} "$0" "$@""#);
    Some(format!("#!/usr/bin/env -S /bin/sh -c '{run}'")).filter(|new| is_plain && new.len() <= LONGEST_SHEBANG)
}

/// `None` for a script whose quotes we cannot follow.
fn body(name: &str, text: &[u8], sites: &[Site]) -> Option<Vec<Edit>> {
    let mut lines = text.split_inclusive(|byte| *byte == b'\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line.trim_ascii_start()))
    });
    // Code that starts with a quote is also Python's, which an addition would break.
    let (start, _) = (lines.clone().find(|(_, line)| line.first().is_some_and(|it| *it != b'#')))
        .filter(|(_, line)| !b"'\"".contains(&line[0]))?;
    // What follows may be in the language to which the script hands itself, or data that it reads from itself.
    let is_last = |at: usize, line: &[u8]| {
        let hands_over = (line.starts_with(b"exec ") || (line.starts_with(b"eval ") && contains(line, b"exec ")))
            && contains(line, b"$0");
        text[at] == b'e' && (hands_over || (line.starts_with(b"exit") && reads_itself(&text[..at])))
    };
    let end = lines.find(|(at, line)| is_last(*at, line)).map_or(text.len(), |(at, it)| at + it.len());
    let (quotings, up) = (quotings(&text[..end])?, "/*".repeat(name.split('/').count()));
    let mend = |site: &Site| {
        let (variable, folder) = (format!("${{{VARIABLE}}}"), format!("/{}", site.folder));
        let top = match quotings.get(site.range.start)? {
            Quoting::Bare => format!("\"{variable}\""),
            Quoting::Double => variable,
            Quoting::Single => format!("'\"{variable}\"'"),
            Quoting::Literal => return None,
        };
        Some((site.range.clone(), top + folder.trim_end_matches('/')))
    };
    let find =
        format!(r#"{VARIABLE}=$(command -p readlink -f -- "${{BASH_SOURCE:-$0}}"); {VARIABLE}=${{{VARIABLE}%{up}}}; "#);
    let edits = Vec::from_iter(sites.iter().filter_map(mend));
    (!edits.is_empty()).then(|| [edits, vec![(start..start, find)]].concat())
}

fn contains(text: &[u8], part: &[u8]) -> bool {
    text.windows(part.len()).any(|it| it == part)
}

fn reads_itself(script: &[u8]) -> bool {
    let readers = ["sed ", "tail ", "awk ", "cat ", "grep ", "perl ", "< "];
    let reads = |line: &[u8]| contains(line, b"$0") && readers.iter().any(|it| contains(line, it.as_bytes()));
    script.split(|byte| *byte == b'\n').any(reads)
}

/// For each byte; `None` if something is left open, or if we cannot tell what closes it.
fn quotings(text: &[u8]) -> Option<Vec<Quoting>> {
    let (mut all, mut open, mut documents) = (Vec::new(), Vec::new(), Vec::<&[u8]>::new());
    while let Some(rest @ [_, ..]) = text.get(all.len()..) {
        let starts_word = text[..all.len()].last().is_none_or(|byte| b" \t\n;".contains(byte));
        let (length, quoting) = match rest {
            [b'\\', ..] => (2, Quoting::Literal),
            [mark @ (b'"' | b'`'), ..] => {
                let mark = if *mark == b'"' { Open::Double } else { Open::Backtick };
                if open.pop_if(|last| *last == mark).is_none() {
                    open.push(mark);
                }
                (1, Quoting::Bare)
            }
            [b'$', b'(', ..] => {
                open.push(Open::Parenthesis);
                (2, Quoting::Bare)
            }
            _ if open.last() == Some(&Open::Double) => (1, Quoting::Double),
            [b'(', ..] if !open.is_empty() => {
                open.push(Open::Parenthesis);
                (1, Quoting::Bare)
            }
            [b'c', b'a', b's', b'e', b' ', ..]
                if (starts_word || text[..all.len()].ends_with(b"("))
                    && open.ends_with(&[Open::Double, Open::Parenthesis]) =>
            {
                return None;
            }
            [b')', ..] => {
                open.pop_if(|last| *last == Open::Parenthesis);
                (1, Quoting::Bare)
            }
            [b'$', b'\'', ..] => (1 + quoted_length(&rest[1..])?, Quoting::Literal),
            [b'\'', inner @ ..] => (2 + inner.iter().position(|byte| *byte == b'\'')?, Quoting::Single),
            [b'#', ..] if starts_word => (line(rest).len(), Quoting::Double),
            [b'<', b'<', b'<', ..] => (3, Quoting::Bare),
            [b'<', b'<', after @ ..] => {
                let word = after.strip_prefix(b"-").unwrap_or(after).trim_ascii_start();
                documents.extend(word.split(|byte| b" \t\n;|&<>)".contains(byte)).next());
                (2, Quoting::Bare)
            }
            [b'\n', ..] => {
                all.push(Quoting::Bare);
                for word in documents.drain(..) {
                    let end = Vec::from_iter(word.iter().copied().filter(|byte| !b"'\"\\".contains(byte)));
                    let lines = text[all.len()..].split_inclusive(|byte| *byte == b'\n');
                    let count = 1 + lines.clone().position(|line| line.trim_ascii() == end)?;
                    let document = &text[all.len()..][..lines.take(count).map(<[u8]>::len).sum()];
                    let may_quote =
                        document.contains(&b'\'') && (document.contains(&b'`') || contains(document, b"$("));
                    let quoting = if end == word && !may_quote { Quoting::Double } else { Quoting::Literal };
                    all.resize(all.len() + document.len(), quoting);
                }
                continue;
            }
            _ => (1, Quoting::Bare),
        };
        all.resize(all.len() + length, quoting);
    }
    open.is_empty().then_some(all)
}

/// The first, without its end.
pub fn line(text: &[u8]) -> &[u8] {
    text.split(|byte| *byte == b'\n').next().unwrap_or_default()
}

/// Of the string that the first byte opens and closes, in which a backslash protects the next byte.
pub fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}
