//! What a step says to GitHub Actions: workflow commands, outputs and its summary. Text that we pass on stays text.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::base::hash::Digest;

pub const END_GROUP: &str = "::endgroup::";

pub fn is_running() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// One line, such as an `error` annotation or the start of a `group`.
pub fn command(name: &str, message: &str) -> String {
    format!("::{name}::{}", message.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}

/// `text` with nothing that the runner would obey: `::` at the start of a line, or `##[` anywhere.
pub fn inert(text: &str) -> String {
    let lines = text.split_inclusive(['\n', '\r']).map(|line| {
        // The runner overlooks blanks and invisible characters.
        let is_command = line.chars().filter(char::is_ascii_graphic).take(2).eq([':', ':']);
        format!("{}{}", if is_command { "| " } else { "" }, line.replace("##[", "##\\["))
    });
    lines.collect()
}

/// Appends to `GITHUB_OUTPUT`, if that is set.
pub fn set_outputs(outputs: &[(String, String)]) -> Result<()> {
    append("GITHUB_OUTPUT", &outputs.iter().map(|(name, value)| assignment(name, value)).collect::<String>())
}

/// Appends to `GITHUB_STEP_SUMMARY`, if that is set.
pub fn add_summary(markdown: &str) -> Result<()> {
    append("GITHUB_STEP_SUMMARY", &format!("{markdown}\n\n"))
}

fn assignment(name: &str, value: &str) -> String {
    if !value.contains(['\n', '\r']) {
        return format!("{name}={value}\n");
    }
    // No text holds its own hash.
    let end = Digest::of(value);
    format!("{name}<<{end}\n{value}\n{end}\n")
}

fn append(variable: &str, text: &str) -> Result<()> {
    let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from) else {
        return Ok(());
    };
    // What an earlier command wrote may lack its line end.
    let is_open = path.is_file() && std::fs::read(&path).is_ok_and(|old| old.last().is_some_and(|&last| last != b'\n'));
    let file = File::options().create(true).append(true).open(&path);
    let written = file.and_then(|mut file| file.write_all([if is_open { "\n" } else { "" }, text].concat().as_bytes()));
    written.with_context(|| format!("cannot append to {}; check {variable}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_start_a_second_command() {
        assert_eq!(command("error", "100%0A\r\n::add-mask::x"), "::error::100%250A%0D%0A::add-mask::x");
    }

    #[test]
    fn passed_on_text_holds_no_command() {
        assert_eq!(
            inert("std::vector\n  ::error::a\r::b::\nx ##[error]"),
            "std::vector\n|   ::error::a\r| ::b::\nx ##\\[error]"
        );
        assert_eq!(inert("\u{feff}::error::a"), "| \u{feff}::error::a");
    }

    #[test]
    fn an_output_of_several_lines_cannot_set_another() {
        assert_eq!(assignment("a", "b=c"), "a=b=c\n");
        let end = Digest::of("b\nEOF\nc=d");
        assert_eq!(assignment("a", "b\nEOF\nc=d"), format!("a<<{end}\nb\nEOF\nc=d\n{end}\n"));
    }
}
