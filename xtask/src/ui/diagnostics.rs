//! Colours a compiler's diagnostics as it would have on a terminal.

use super::{GREEN, RED, painted};

const MAGENTA: u8 = 35;
const CYAN: u8 = 36;
const PLAIN: u8 = 39;
const KINDS: [(&str, u8); 4] = [(" fatal error:", RED), (" error:", RED), (" warning:", MAGENTA), (" note:", CYAN)];

pub fn painted_line(line: &str) -> String {
    let (gutter, marks) = line.split_at(line.find('|').map_or(0, |at| at + 1));
    if marks.contains('^') && marks.chars().all(|c| " \t~^".contains(c)) {
        return format!("{gutter}{}", painted(marks, GREEN));
    }
    let kinds = KINDS.iter().filter_map(|&(kind, color)| Some((line.find(&format!(":{kind}"))? + 1, kind, color)));
    match kinds.min().filter(|_| !line.starts_with(' ')) {
        Some((at, kind, color)) => {
            format!("{} {}{}", painted(&line[..at], PLAIN), painted(&kind[1..], color), &line[at + kind.len()..])
        }
        None => line.to_owned(),
    }
}
