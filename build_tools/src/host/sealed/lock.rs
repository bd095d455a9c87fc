//! `features/toolchain.lock`: what was asked of conda-forge, and the exact packages that answer it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::{files, toml_file};

const FILE: &str = "features/toolchain.lock";
const FORMAT: u32 = 1;
const HEADING: &str = "# The toolchain of `build --sealed`. Edit only the `asked` lists; `lock` writes the rest.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    format: u32,
    pub bubblewrap: Packages,
    pub tools: Packages,
    /// By version, such as `3.12`.
    #[serde(default)]
    pub pythons: IndexMap<String, Packages>,
    /// Those of `features/toolchains.toml`.
    #[serde(default)]
    pub toolchains: IndexMap<String, Packages>,
}

/// One environment.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Packages {
    pub asked: Vec<String>,
    /// The `asked` that `packages` answer.
    #[serde(default)]
    pub answered: Vec<String>,
    #[serde(default)]
    pub packages: Vec<Package>,
}

/// Written as `FILE SHA256`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Package {
    pub name: String,
    pub version: String,
    pub build: String,
    pub file: String,
    pub sha256: String,
}

impl TryFrom<String> for Package {
    type Error = String;

    fn try_from(line: String) -> Result<Package, String> {
        let parsed = || {
            let (file, sha256) = line.split_once(' ')?;
            let stem = file.strip_suffix(".conda").or(file.strip_suffix(".tar.bz2"))?;
            let [build, version, name] = <[&str; 3]>::try_from(Vec::from_iter(stem.rsplitn(3, '-'))).ok()?;
            let is_plain = !file.starts_with('-') && file.chars().all(|c| c.is_alphanumeric() || "._+-!".contains(c));
            let is_hash = sha256.len() == 64 && sha256.bytes().all(|it| it.is_ascii_hexdigit());
            let [name, version, build, file, sha256] = [name, version, build, file, sha256].map(str::to_owned);
            (is_plain && is_hash).then_some(Package { name, version, build, file, sha256 })
        };
        parsed().ok_or_else(|| {
            format!("`{line}` is not a package's file and its SHA-256; restore the line, or delete it and run `lock`")
        })
    }
}

impl From<Package> for String {
    fn from(package: Package) -> String {
        format!("{} {}", package.file, package.sha256)
    }
}

impl Lock {
    pub fn path(root: &Path) -> PathBuf {
        root.join(FILE)
    }

    /// The project's lock, or else the one in `default`.
    pub fn load(root: &Path, default: &str) -> Result<Lock> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = Lock::path(root);
        let text = if path.exists() || default.is_empty() { &toml_file::read_text(&path)? } else { default };
        files::ensure_known_format(&path, toml_file::parse::<Versioned>(text, &path)?.format, FORMAT)?;
        let lock: Lock = toml_file::parse(text, &path)?;
        for version in lock.pythons.keys() {
            let minor = version.strip_prefix("3.").filter(|minor| minor.parse::<u8>().is_ok());
            minor.with_context(|| format!("{FILE}: name the Python `{version}` by its version, such as \"3.12\""))?;
        }
        Ok(lock)
    }

    pub fn save(&self, root: &Path) -> Result<()> {
        files::write(&Lock::path(root), format!("{HEADING}{}", toml::to_string_pretty(self)?))
    }

    pub fn environments(&mut self) -> impl Iterator<Item = (String, &mut Packages)> {
        let pythons = self.pythons.iter_mut().map(|(version, it)| (format!("python{version}"), it));
        let own = [("bubblewrap".to_owned(), &mut self.bubblewrap), ("tools".to_owned(), &mut self.tools)];
        own.into_iter().chain(pythons).chain(self.toolchains.iter_mut().map(|(name, it)| (name.clone(), it)))
    }
}

impl Packages {
    pub fn find(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    pub fn ensure_answered(&self, name: &str) -> Result<()> {
        let is_current = self.asked == self.answered && !self.packages.is_empty();
        ensure!(is_current, "{FILE}: the packages of `{name}` do not answer what it asks for now; run `lock`");
        Ok(())
    }
}
