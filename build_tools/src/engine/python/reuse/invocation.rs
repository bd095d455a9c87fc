//! A compiler's command line, taken apart into what may differ between variants and what may not.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::base::hash::Digest;

/// Stands for the variant's build folder.
pub const BUILD: &str = "\u{1}";

/// With these an object records macros, needs further files, or holds its own path.
const UNSHAREABLE: [&str; 10] = [
    "-g3",
    "-ggdb3",
    "-gsplit-dwarf",
    "--coverage",
    "-fprofile",
    "-ftest-coverage",
    "-save-temps",
    "-frecord-",
    "-fmodule",
    "@",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Invocation {
    dir: String,
    pub object: String,
    pub depfile: String,
    /// The left side of the depfile's rule.
    pub target: String,
    pub include_dirs: Vec<String>,
    /// `-DNAME=VALUE` and `-UNAME`.
    pub macros: Vec<String>,
    pub other: Vec<String>,
}

impl Invocation {
    /// `None` unless it compiles one object and writes a depfile.
    pub fn parse(command: &[OsString], build_dir: &str) -> Option<Invocation> {
        let neutral = |text: &str| text.replace(build_dir, BUILD);
        let words: Vec<String> = command.iter().map(|word| word.to_str().map(neutral)).collect::<Option<_>>()?;
        let mut parsed = Invocation { dir: neutral(std::env::current_dir().ok()?.to_str()?), ..Invocation::default() };
        let mut rest = words.into_iter();
        while let Some(word) = rest.next() {
            match word.as_str() {
                "-o" => parsed.object = rest.next()?,
                "-MF" => parsed.depfile = rest.next()?,
                "-MT" | "-MQ" => parsed.target = format!("{} {}", parsed.target, rest.next()?).trim().to_owned(),
                "-I" => parsed.include_dirs.push(rest.next()?),
                "-D" | "-U" => parsed.macros.push(word + &rest.next()?),
                _ if UNSHAREABLE.iter().any(|start| word.starts_with(start)) => return None,
                _ if word.starts_with("-I") => parsed.include_dirs.push(word[2..].to_owned()),
                _ if word.starts_with("-D") || word.starts_with("-U") => parsed.macros.push(word),
                _ => parsed.other.push(word),
            }
        }
        if parsed.target.is_empty() {
            parsed.target = parsed.object.clone();
        }
        let has = |flag: &str| parsed.other.iter().any(|word| word == flag);
        let is_shareable = has("-c") && (has("-MD") || has("-MMD")) && !has("-E") && !has("-S") && !has("-");
        (is_shareable && !parsed.object.is_empty() && !parsed.depfile.is_empty()).then_some(parsed)
    }

    /// The same for one object of every variant.
    pub fn output_id(&self) -> String {
        Digest::of(format!("{}\0{}", self.dir, self.object)).to_string()
    }
}
