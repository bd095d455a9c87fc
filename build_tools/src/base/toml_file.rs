//! Reads the TOML files that people write, with errors that give file, line and the nearest valid key.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use super::{files, names};

const SIZE_LIMIT: u64 = 8 << 20;
/// What web pages and word processors put for a space and for quotes.
const LOOKALIKES: [char; 5] = ['\u{a0}', '‘', '’', '“', '”'];
const LOOKALIKE_HINT: &str = "\n  this line has a no-break space or typographic quotes; type plain ones";

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&read_text(path)?, path)
}

/// Like [`load`], but an absent file gives the default value.
pub fn load_optional<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    if path.exists() { load(path) } else { Ok(T::default()) }
}

/// A hand-written text file, without its byte-order mark and with LF line ends.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = files::read_start(path, SIZE_LIMIT + 1)?;
    ensure!(bytes.len() as u64 <= SIZE_LIMIT, "{} is larger than 8 MiB; is it the right file?", path.display());
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.with_context(|| format!("{} is not UTF-8; save it as UTF-8", path.display()))?;
    Ok(plain(&text))
}

pub(crate) fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// `path` only names the text in errors.
pub fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let message = with_suggestion(error.message().trim());
        let Some(before) = error.span().and_then(|span| text.get(..span.start)) else {
            return anyhow!("{}: {message}", path.display());
        };
        let line = before.matches('\n').count();
        let quoted = text.lines().nth(line).unwrap_or_default();
        let hint = if quoted.contains(LOOKALIKES) {
            LOOKALIKE_HINT
        } else if quoted.contains('\\') && ["escape", "unicode"].iter().any(|word| message.contains(word)) {
            "\n  write a text with backslashes, such as a Windows path, in single quotes"
        } else {
            ""
        };
        anyhow!("{}:{}: {message}\n  {}{hint}", path.display(), line + 1, names::clipped(quoted.trim()))
    })
}

/// serde lists every valid key or value after an unknown one; put the likely one first.
fn with_suggestion(message: &str) -> String {
    let what = match message.split(" `").next() {
        Some("unknown field") => "key",
        Some("unknown variant") => "value",
        _ => return message.to_owned(),
    };
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let Some((typed, valid)) = quoted.split_first() else { return message.to_owned() };
    match names::nearest(typed, valid) {
        Some((name, _)) => format!("unknown {what} `{}`; the nearest valid {what} is `{name}`", names::clipped(typed)),
        None => message.to_owned(),
    }
}
