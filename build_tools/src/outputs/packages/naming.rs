//! The name and version of a release, as each format spells them.

use anyhow::{Result, bail, ensure};

use crate::base::names::usage;
use crate::outputs::release;

pub struct Naming {
    /// Of the metapackage, and the start of all others.
    pub name: String,
    /// As the user typed it.
    pub version: String,
}

/// The words that make a version come before its numbers alone, and their spelling in a wheel.
const EARLY: [(&str, &str); 7] =
    [("alpha", "a"), ("beta", "b"), ("pre", "rc"), ("rc", "rc"), ("a", "a"), ("b", "b"), ("c", "rc")];

impl Naming {
    pub fn new(name: &str, version: &str) -> Result<Naming> {
        release::check_version(version)?;
        let is_bounded =
            without_v(version).starts_with(|c: char| c.is_ascii_digit()) && version.ends_with(char::is_alphanumeric);
        let rule = "must start with a digit, and end with a digit or a letter";
        ensure!(is_bounded, usage(format!("the version `{version}` {rule}, as 7.1.0 and 7.1.0rc1 do")));
        let is_plain = name.len() > 1 && name.starts_with(|c: char| c.is_ascii_lowercase());
        ensure!(
            is_plain && crate::model::project::topology::is_valid_name(name),
            usage(format!(
                "`{name}` cannot name a package; give --name two or more lower-case letters, digits or `-`, a letter first"
            ))
        );
        Ok(Naming { name: name.to_owned(), version: version.to_owned() })
    }

    /// What the packages of this release, and of no other, start with.
    pub fn stem(&self) -> String {
        format!("{}-{}", self.name, self.version.to_lowercase().replace(['_', '~'], "-"))
    }

    /// Below the root of the system.
    pub fn folder(&self) -> String {
        format!("opt/{}", self.stem())
    }

    fn numbers_and_rest(&self) -> (&str, &str) {
        let version = without_v(&self.version);
        let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
        version.split_at(version[..end].trim_end_matches('.').len())
    }

    /// For dpkg and rpm, which sort `~` before the end of a version, and keep `-` for their own use.
    pub fn for_system(&self) -> String {
        let (numbers, rest) = self.numbers_and_rest();
        let rest = rest.replace(['-', '_'], ".");
        let word = rest.trim_start_matches(['.', '~']);
        match &*word.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default().to_lowercase() {
            "dev" => format!("{numbers}~~{word}"),
            first if EARLY.iter().any(|it| it.0 == first) => format!("{numbers}~{}", word.replace(".dev", "~dev")),
            _ => format!("{numbers}{rest}"),
        }
    }

    /// In the normal form of PEP 440.
    pub fn for_python(&self) -> Result<String> {
        let plain =
            |digits: &str| Some(digits.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0").to_owned();
        let (numbers, rest) = self.numbers_and_rest();
        let rest = rest.to_lowercase().replace(['-', '_', '~'], ".");
        let (mut rest, local) = rest.split_once('+').map_or((&*rest, None), |(rest, local)| (rest, Some(local)));
        let mut version = Vec::from_iter(numbers.split('.').map(plain)).join(".");
        for words in [&EARLY[..], &[("post", ".post")], &[("dev", ".dev")]] {
            let start = rest.strip_prefix('.').unwrap_or(rest);
            let Some((after, word)) = words.iter().find_map(|it| Some((start.strip_prefix(it.0)?, it.1))) else {
                continue;
            };
            let after = after.strip_prefix('.').unwrap_or(after);
            rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
            version += &format!("{word}{}", plain(&after[..after.len() - rest.len()]));
        }
        let is_whole = |text: &str| text.split('.').all(|part| !part.is_empty() && !part.contains('+'));
        if !rest.is_empty() || !is_whole(numbers) || !local.is_none_or(is_whole) {
            bail!(usage(format!(
                "pip cannot read the version `{}`; use one such as 7.1.0, 7.1.0rc1 or 7.1.0+mine",
                self.version
            )));
        }
        let part = |part: &str| if part.bytes().all(|it| it.is_ascii_digit()) { plain(part) } else { part.to_owned() };
        version.extend(local.map(|local| format!("+{}", Vec::from_iter(local.split('.').map(part)).join("."))));
        Ok(version)
    }
}

/// As a tag has it.
fn without_v(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

#[test]
fn a_version_is_spelled_for_each_format() {
    for (typed, system, python) in [
        ("7.1.0", "7.1.0", Some("7.1.0")),
        ("7.1.0-rc1", "7.1.0~rc1", Some("7.1.0rc1")),
        ("7.1.0a20260102", "7.1.0~a20260102", Some("7.1.0a20260102")),
        ("7.1.0.dev0+AB_01", "7.1.0~~dev0+AB.01", Some("7.1.0.dev0+ab.1")),
        ("2026.01~beta.2.post3", "2026.01~beta.2.post3", Some("2026.1b2.post3")),
        ("1.0-custom", "1.0.custom", None),
        ("v1a1.dev2", "1~a1~dev2", Some("1a1.dev2")),
        ("1..0", "1..0", None),
    ] {
        let naming = Naming::new("tools", typed).unwrap();
        assert_eq!((naming.for_system().as_str(), naming.for_python().ok().as_deref()), (system, python));
    }
}
