//! Finds what a mistyped name was meant to be.

use std::collections::BTreeSet;

use super::{clipped, usage};

const MOST_CHOICES: usize = 100;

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
