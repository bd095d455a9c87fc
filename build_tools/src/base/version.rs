//! Dotted version numbers.

use std::fmt;

use serde::Deserialize;

/// Compares number by number; trailing zeros do not count.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Version(Vec<u64>);

impl Version {
    /// The leading numbers of `text`: `6.3.3-74` gives 6.3.3.
    pub fn parse(text: &str) -> Option<Version> {
        let numeric = text.trim().split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let parts: Vec<u64> = numeric.split('.').map_while(|part| part.parse().ok()).collect();
        (!parts.is_empty()).then_some(Version(parts))
    }

    pub fn parts(&self) -> &[u64] {
        &self.0
    }

    pub fn at_least(&self, other: &Version) -> bool {
        let length = self.0.len().max(other.0.len());
        let padded =
            |version: &Version| (0..length).map(|i| version.0.get(i).copied().unwrap_or(0)).collect::<Vec<_>>();
        padded(self) >= padded(other)
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Version, String> {
        Version::parse(&text).ok_or_else(|| format!("`{text}` is not a version; write it like \"6.3\""))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(u64::to_string).collect::<Vec<_>>().join("."))
    }
}
