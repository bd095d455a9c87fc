//! Names as people type them: lists, switches, typos and the errors they cause.

use std::collections::BTreeSet;
use std::fmt;

pub const MOST_BULLETS: usize = 10;
const MOST_CHOICES: usize = 100;

/// A mistake on the command line, which exits with status 2 instead of 1.
#[derive(Debug)]
pub struct UsageError(pub String);

impl fmt::Display for UsageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    UsageError(message.into()).into()
}

/// As much of a name or a line as a message quotes.
pub fn clipped(text: &str) -> String {
    let mut letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let start: String = letters.by_ref().take(120).collect();
    if letters.next().is_some() { start + "…" } else { start }
}

/// The candidate that `typed` most resembles, with their similarity from 0 to 1.
pub fn nearest<'a>(typed: &str, candidates: &[&'a str]) -> Option<(&'a str, f64)> {
    let typed = clipped(typed).to_lowercase();
    let scored = candidates.iter().map(|name| (*name, strsim::jaro_winkler(&typed, &clipped(name).to_lowercase())));
    scored.rev().max_by(|a, b| a.1.total_cmp(&b.1))
}

/// "unknown `what` `typed`", with the likely intention or else the choices.
pub fn unknown<S: AsRef<str>>(what: &str, typed: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let typed = clipped(typed);
    match nearest(&typed, &known) {
        Some((name, similarity)) if similarity > 0.8 => format!("unknown {what} `{typed}`; did you mean `{name}`?"),
        Some(_) if known.len() > MOST_CHOICES => format!("unknown {what} `{typed}`; none has a similar name"),
        Some(_) => format!("unknown {what} `{typed}`; choose from: {}", known.join(", ")),
        None => format!("unknown {what} `{typed}`; this project defines none"),
    }
}

/// A usage error for the first of `typed` that is not among `known`.
pub fn check_known<'a>(
    what: &str,
    typed: impl IntoIterator<Item = &'a String>,
    known: impl IntoIterator<Item = &'a String>,
) -> anyhow::Result<()> {
    let known: BTreeSet<&String> = known.into_iter().collect();
    match typed.into_iter().find(|name| !known.contains(name)) {
        Some(name) => Err(usage(unknown(what, name, known))),
        None => Ok(()),
    }
}

/// The items of a list separated by `;` (as in CMake) or `,`.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split([';', ',']).map(str::trim).filter(|item| !item.is_empty())
}

/// The items of an option that may be repeated.
pub fn split_lists(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|list| split_list(list)).map(str::to_owned).collect()
}

/// [`split_lists`] where none means all, which an unset variable in a script must not.
pub fn split_choice(kind: &str, lists: &[String]) -> anyhow::Result<Vec<String>> {
    let items = split_lists(lists);
    anyhow::ensure!(items.is_empty() == lists.is_empty(), usage(format!("name a {kind}, or none for all")));
    Ok(items)
}

/// For HTML and XML, also inside double quotes.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A boolean in any of CMake's spellings.
pub fn parse_switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "on" | "1" | "true" | "yes" | "y" => Some(true),
        "off" | "0" | "false" | "no" | "n" => Some(false),
        _ => None,
    }
}

/// Up to ten `items`, one per indented line, then a count of the rest.
pub fn bullet_list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut text: String =
        items.by_ref().take(MOST_BULLETS).map(|item| format!("\n  {}", shortened(item.to_string()))).collect();
    let rest = items.count();
    if rest > 0 {
        text += &format!("\n  and {rest} more");
    }
    text
}

/// Cuts the middle out of a line that a file made absurdly long, since the remedy stands at its end.
fn shortened(mut line: String) -> String {
    const KEPT: usize = 4096;
    if line.len() > 2 * KEPT {
        line.replace_range(line.floor_char_boundary(KEPT)..line.ceil_char_boundary(line.len() - KEPT), "…");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_gets_a_suggestion_and_a_far_one_the_choices() {
        let known = ["rocgdb", "amd-dbgapi"];
        assert_eq!(unknown("component", "rocgbd", known), "unknown component `rocgbd`; did you mean `rocgdb`?");
        assert_eq!(unknown("component", "zzz", known), "unknown component `zzz`; choose from: rocgdb, amd-dbgapi");
    }
}
