//! The licence texts of installed files, from the package manager that put them there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::{PROBE_TIME, environment, packages, rocm};
use crate::base::hash::Digest;
use crate::base::process::Cmd;
use crate::base::tree;
use crate::model::record::Ingredient;

pub struct Package {
    pub name: String,
    /// Each text by a relative name.
    pub texts: BTreeMap<String, PathBuf>,
}

#[derive(Deserialize)]
struct CondaRecord {
    name: String,
    version: Option<String>,
    build: Option<String>,
    license: Option<String>,
    sha256: Option<String>,
    files: BTreeSet<PathBuf>,
    extracted_package_dir: Option<PathBuf>,
}

/// Knows the packages of a prefix that may be a conda environment, and the system's.
pub struct Owners {
    prefix: PathBuf,
    conda: Vec<CondaRecord>,
}

impl Owners {
    pub fn of(prefix: &Path) -> Owners {
        let records = prefix.join("conda-meta").read_dir().into_iter().flatten().flatten();
        let conda = records.filter_map(|it| serde_json::from_slice(&std::fs::read(it.path()).ok()?).ok()).collect();
        Owners { prefix: prefix.canonicalize().unwrap_or(prefix.to_owned()), conda }
    }

    /// `file` has no symlink in its path.
    pub fn package_of(&self, file: &Path) -> Option<Package> {
        self.conda_record(file).and_then(|record| self.of_conda_record(record)).or_else(|| by_system(file))
    }

    /// The conda package of the library `file`, or else the library itself.
    pub(crate) fn ingredient(&self, file: &Path) -> Result<Ingredient> {
        let mut it = Ingredient { role: "import".to_owned(), ..Ingredient::default() };
        if let Some(record) = self.conda_record(file) {
            (it.name, it.conda_build) = (record.name.clone(), record.build.clone());
            (it.source.version, it.source.license) = (record.version.clone(), record.license.clone());
            it.source.pin = record.sha256.clone().unwrap_or_default();
        } else {
            let name = tree::name_of(file.file_name().unwrap_or_default());
            it.name = name.split(".so").next().unwrap_or_default().to_owned();
            it.source.version = rocm::library_version(file).map(|version| version.to_string());
            it.source.pin = Digest::of_file(file)?.to_string();
        }
        Ok(it)
    }

    fn conda_record(&self, file: &Path) -> Option<&CondaRecord> {
        let relative = file.strip_prefix(&self.prefix).ok()?;
        self.conda.iter().find(|record| record.files.contains(relative))
    }

    pub(crate) fn conda_package(&self, name: &str) -> Option<Package> {
        self.of_conda_record(self.conda.iter().find(|record| record.name == name)?)
    }

    fn of_conda_record(&self, record: &CondaRecord) -> Option<Package> {
        let installed = record.files.iter().filter(|file| file.starts_with("share/licenses"));
        let mut texts = by_file_name(installed.map(|file| self.prefix.join(file)));
        // Most packages leave their texts in conda's download cache.
        if let Some(dir) = record.extracted_package_dir.as_ref().map(|dir| dir.join("info/licenses")) {
            for entry in walkdir::WalkDir::new(&dir).into_iter().flatten().filter(|it| it.file_type().is_file()) {
                texts.insert(tree::name_of(entry.path().strip_prefix(&dir).ok()?.as_os_str()), entry.into_path());
            }
        }
        Some(Package { name: record.name.clone(), texts })
    }
}

fn by_system(file: &Path) -> Option<Package> {
    let name = packages::owners(&BTreeSet::from([file.to_owned()])).remove(file)?;
    let by_rpm =
        environment::clean(Cmd::new("rpm")).args(["-qf", "--licensefiles"]).arg(file).timeout(PROBE_TIME).read();
    let by_dpkg = Path::new("/usr/share/doc").join(&name).join("copyright");
    let texts = by_file_name(by_rpm.unwrap_or_default().lines().map(PathBuf::from).chain([by_dpkg]));
    Some(Package { name, texts })
}

fn by_file_name(paths: impl IntoIterator<Item = PathBuf>) -> BTreeMap<String, PathBuf> {
    paths.into_iter().filter(|it| it.is_file()).filter_map(|it| Some((tree::name_of(it.file_name()?), it))).collect()
}
