//! The values of options, and the error for a wrong one.

/// A mistake on the command line, which exits with status 2 instead of 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    UsageError(message.into()).into()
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

/// A boolean in any of CMake's spellings.
pub fn parse_switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "on" | "1" | "true" | "yes" | "y" => Some(true),
        "off" | "0" | "false" | "no" | "n" => Some(false),
        _ => None,
    }
}
