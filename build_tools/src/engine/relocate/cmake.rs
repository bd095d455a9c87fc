//! Paths in CMake files. A function or macro runs in its caller's file, so it must be told the folder of its own.

use super::text::{Edit, Site};
use crate::base::hash::Digest;

const OWN_FOLDER: &str = "${CMAKE_CURRENT_LIST_DIR}";

#[derive(Clone, Copy)]
enum Place {
    Top,
    /// In the function or macro that starts at this offset.
    Body(usize),
    /// In a bracket argument, where no variable is expanded.
    Literal,
}

pub fn edits(name: &str, text: &[u8], sites: &[Site]) -> Vec<Edit> {
    let (places, mut edits) = (places(text), Vec::new());
    let variable = format!("_rockwright_{}", Digest::of(name).short());
    for site in sites {
        match places[site.range.start] {
            Place::Top => edits.push((site.range.clone(), site.way_from(name, OWN_FOLDER))),
            Place::Body(start) => edits.extend([
                (start..start, format!("set({variable} \"{OWN_FOLDER}\" CACHE INTERNAL \"\")\n")),
                (site.range.clone(), site.way_from(name, &format!("${{{variable}}}"))),
            ]),
            Place::Literal => {}
        }
    }
    edits
}

/// For each byte.
fn places(text: &[u8]) -> Vec<Place> {
    let (mut places, mut bodies, mut depth) = (Vec::new(), Vec::new(), 0);
    while let Some(rest @ [first, ..]) = text.get(places.len()..) {
        let starts_argument = text[..places.len()].last().is_some_and(|it| it.is_ascii_whitespace() || *it == b'(');
        if let Some(length) = bracket_length(rest).filter(|_| starts_argument) {
            places.resize(places.len() + length, Place::Literal);
            continue;
        }
        let length = match first {
            b'#' => 1 + bracket_length(&rest[1..]).unwrap_or_else(|| super::shell::line(&rest[1..]).len()),
            b'"' => super::shell::quoted_length(rest).unwrap_or(rest.len()),
            b'\\' => 2,
            b'(' | b')' => {
                depth += if *first == b'(' { 1 } else { -1 };
                1
            }
            _ => rest.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_').count().max(1),
        };
        match &*rest.get(..length).filter(|_| depth == 0).unwrap_or_default().to_ascii_lowercase() {
            b"function" | b"macro" => bodies.push(places.len()),
            b"endfunction" | b"endmacro" => drop(bodies.pop()),
            _ => {}
        }
        places.resize(places.len() + length, bodies.first().map_or(Place::Top, |start| Place::Body(*start)));
    }
    places
}

/// Of the `[=[ ... ]=]` with which `text` starts.
fn bracket_length(text: &[u8]) -> Option<usize> {
    let signs = text.strip_prefix(b"[")?.iter().take_while(|byte| **byte == b'=').count();
    text.get(signs + 1).filter(|byte| **byte == b'[')?;
    let end = format!("]{}]", "=".repeat(signs));
    Some(text.windows(end.len()).position(|it| it == end.as_bytes()).map_or(text.len(), |at| at + end.len()))
}
