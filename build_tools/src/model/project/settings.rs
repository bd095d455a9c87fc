//! `rockwright.local.toml`: the options that one user gives to commands in one checkout.

use std::path::Path;

use anyhow::{Result, bail};
use serde::de::IgnoredAny;
use toml::de::{DeTable, DeValue};

use crate::base::toml_file;

pub const FILE_NAME: &str = "rockwright.local.toml";

pub struct Entry {
    /// The tables around the key, which name a command; none for every command.
    pub command: Vec<String>,
    pub key: String,
    /// As they would be typed.
    pub values: Vec<String>,
    pub line: usize,
}

/// An absent file has no entries.
pub fn load(file: &Path) -> Result<Vec<Entry>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    let text = toml_file::read_text(file)?;
    // For its wording of syntax errors.
    toml_file::parse::<IgnoredAny>(&text, file)?;
    let document = DeTable::parse(&text)?;
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let (mut entries, mut tables) = (Vec::new(), vec![(Vec::new(), document.get_ref())]);
    while let Some((command, table)) = tables.pop() {
        for (key, value) in table {
            let line = 1 + line_ends.partition_point(|end| *end < key.span().start);
            let key = key.get_ref().to_string();
            let values = match value.get_ref() {
                DeValue::Table(inner) => {
                    tables.push(([&command[..], &[key]].concat(), inner));
                    continue;
                }
                DeValue::Array(items) => items.iter().map(|item| as_typed(item.get_ref())).collect(),
                single => as_typed(single).map(|text| vec![text]),
            };
            let Some(values) = values else {
                bail!("{}:{line}: `{key}` must be a text, a number, true, false or a list of texts", file.display());
            };
            entries.push(Entry { command: command.clone(), key, values, line });
        }
    }
    Ok(entries)
}

fn as_typed(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(|it| it.to_string()),
        DeValue::Float(number) => Some(number.as_str().to_owned()),
        DeValue::Boolean(on) => Some(on.to_string()),
        DeValue::Datetime(_) | DeValue::Array(_) | DeValue::Table(_) => None,
    }
}
