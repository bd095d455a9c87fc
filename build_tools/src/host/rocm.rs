//! The ROCm base: choosing an installed one, checking its version, or making one from conda-forge.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::hash::Digest;
use crate::process::{self, Cmd};
use crate::project::channels::Channel;
use crate::project::recipe::ImportedLibrary;
use crate::report::Report;
use crate::version::Version;
use crate::{files, toml_file};

const CONDA_MARKER: &str = ".rockwright-complete.json";

/// `features/rocm-base.toml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Settings {
    places: Vec<PathBuf>,
    conda: Vec<String>,
    dated_by: String,
    releases: BTreeMap<String, Version>,
}

pub struct Base {
    pub prefix: PathBuf,
    version: Option<Version>,
}

/// Turns a named base that is a tarball or a folder of artifacts into a prefix. That work lies above this module.
pub type Unpack = fn(&Path, &dyn Report) -> Result<PathBuf>;

pub struct Search<'a> {
    unpack: Option<Unpack>,
    settings: Settings,
    libraries: Vec<&'a ImportedLibrary>,
    channel: &'a Channel,
}

/// The folders of `prefix` in which libraries may lie.
pub fn library_dirs(prefix: &Path) -> [PathBuf; 3] {
    [prefix.join(format!("lib/{}-linux-gnu", std::env::consts::ARCH)), prefix.join("lib64"), prefix.join("lib")]
}

/// The real file behind `lib<name>.so`.
pub fn find_library(prefix: &Path, name: &str) -> Option<PathBuf> {
    library_dirs(prefix).iter().find_map(|dir| dir.join(format!("lib{name}.so")).canonicalize().ok())
}

impl<'a> Search<'a> {
    pub fn new(root: &Path, libraries: Vec<&'a ImportedLibrary>, channel: &'a Channel) -> Result<Search<'a>> {
        let settings = toml_file::load_optional(&root.join("features/rocm-base.toml"))?;
        Ok(Search { unpack: None, settings, libraries, channel })
    }

    pub fn unpacking(self, unpack: Option<Unpack>) -> Search<'a> {
        Search { unpack, ..self }
    }

    /// A base that the user named must do; the usual places are only tried. The inner error says why none does.
    pub fn choose(&self, named: Option<&Path>, report: &dyn Report) -> Result<Result<Base, String>> {
        let variable = std::env::var_os("ROCM_PATH").filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some((path, origin)) =
            named.map(|it| (it, "--rocm-path")).or(variable.as_deref().map(|it| (it, "ROCM_PATH")))
        {
            let path = files::user_path(path)?;
            let prefix = self.unpack.map_or(Ok(path.clone()), |unpack| unpack(&path, report))?;
            return match self.inspect(&prefix) {
                Ok(base) => Ok(Ok(self.accept(base, &format!("from {origin}"), report))),
                Err(fault) => bail!(
                    "the ROCm base {} (from {origin}) {fault}\n  name another with --rocm-path, or name none and use \
                     --install-deps",
                    path.display()
                ),
            };
        }
        let mut passed_over = Vec::new();
        let conda = self.conda_prefix()?;
        let made = conda.join(CONDA_MARKER).exists().then_some(&conda);
        for prefix in self.settings.places.iter().chain(made) {
            match self.inspect(prefix) {
                Ok(base) => {
                    let origin = if *prefix == conda { "from conda-forge" } else { "found on this machine" };
                    let others: String = passed_over.iter().map(|fault| format!("; {fault}")).collect();
                    return Ok(Ok(self.accept(base, &format!("{origin}{others}"), report)));
                }
                Err(fault) if self.libraries.iter().any(|library| find_library(prefix, &library.name).is_some()) => {
                    passed_over.push(format!("{} {fault}", prefix.display()));
                }
                Err(_) => {}
            }
        }
        Ok(Err(if passed_over.is_empty() { "none is installed".to_owned() } else { passed_over.join("; ") }))
    }

    /// The error completes the sentence "this base ...".
    fn inspect(&self, prefix: &Path) -> Result<Base, String> {
        if !prefix.is_dir() {
            return Err("is no folder".to_owned());
        }
        let version = self.version_of(prefix);
        if let (Some(version), Some(range)) = (&version, &self.channel.rocm_base)
            && !version.at_least(&range.oldest)
        {
            let channel = &self.channel.name;
            return Err(format!("is ROCm {version}, but channel `{channel}` needs at least {}", range.oldest));
        }
        for library in &self.libraries {
            if find_library(prefix, &library.name).is_none() {
                return Err(format!("has no lib{}.so", library.name));
            }
            if !prefix.join("include").join(&library.header).exists() {
                return Err(format!("has no include/{}; its `dev` files are needed", library.header.display()));
            }
        }
        Ok(Base { prefix: prefix.to_owned(), version })
    }

    fn accept(&self, base: Base, origin: &str, report: &dyn Report) -> Base {
        let version = base.version.as_ref().map_or("of unknown version".to_owned(), Version::to_string);
        report.note(&format!("ROCm base: {version} in {} ({origin})", base.prefix.display()));
        if let Some(range) = &self.channel.rocm_base
            && !base.version.as_ref().is_some_and(|version| version.at_least(&range.made_for))
        {
            report.warn(&format!(
                "channel `{}` was made for ROCm {}, and the base is {version}; if the build fails, name a newer one \
                 with --rocm-path",
                self.channel.name, range.made_for
            ));
        }
        base
    }

    fn version_of(&self, prefix: &Path) -> Option<Version> {
        let stated = || Version::parse(&toml_file::read_text(&prefix.join(".info/version")).ok()?);
        let of_conda_package = || {
            let package = format!("{}-", self.settings.conda.first()?.split('=').next()?);
            let mut records = std::fs::read_dir(prefix.join("conda-meta")).ok()?.flatten();
            records.find_map(|record| Version::parse(record.file_name().to_str()?.strip_prefix(&package)?))
        };
        let of_library = || {
            let version = library_version(&find_library(prefix, &self.settings.dated_by)?)?;
            // AMD's packages end the file name with the release: 1.14.60303 is ROCm 6.3.3.
            if let Some(code) = version.parts().get(2).filter(|code| **code >= 10_000) {
                return Version::parse(&format!("{}.{}.{}", code / 10_000, code / 100 % 100, code % 100));
            }
            let reached = |first: &String| Version::parse(first).is_some_and(|first| version.at_least(&first));
            let releases = self.settings.releases.iter().filter(|(first, _)| reached(first));
            releases.map(|(_, release)| release).max_by_key(|release| release.parts()).cloned()
        };
        stated().or_else(of_conda_package).or_else(of_library)
    }

    fn conda_prefix(&self) -> Result<PathBuf> {
        Ok(files::cache_dir()?.join("conda").join(Digest::of(self.settings.conda.join(" ")).short()))
    }

    /// Makes the pinned environment, which [`Search::choose`] then finds.
    pub fn install(&self, report: &dyn Report) -> Result<()> {
        let remedy = "name a ROCm installation with --rocm-path";
        ensure!(!self.settings.conda.is_empty(), "features/rocm-base.toml pins no `conda` packages; {remedy}");
        let on_path = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok());
        // An activated shell knows these only as functions.
        let tool =
            on_path.or_else(|| ["MAMBA_EXE", "CONDA_EXE"].into_iter().find_map(std::env::var_os).map(PathBuf::from));
        let tool = tool.with_context(|| {
            format!("making a ROCm base needs micromamba, mamba or conda on the PATH; install one, or {remedy}")
        })?;
        let prefix = self.conda_prefix()?;
        let _lock = files::lock(&prefix.with_extension("lock"), report)?;
        if prefix.join(CONDA_MARKER).exists() {
            return Ok(());
        }
        // An environment cannot be moved into place, so a marker says that it is whole.
        files::remove(&prefix)?;
        let command = Cmd::new(tool).args(["create", "--yes", "--quiet", "--prefix"]).arg(&prefix);
        let command = command.args(["--override-channels", "--channel", "conda-forge"]).args(&self.settings.conda);
        report.announce(&command.line());
        let status = command.show()?;
        ensure!(
            status.success(),
            "making the ROCm base failed ({}); try again, or {remedy}",
            process::describe(status)
        );
        files::write_record(&prefix.join(CONDA_MARKER), 1, &serde_json::json!({ "packages": self.settings.conda }))
    }
}

/// The numbers after `.so.` in a library's file name.
pub fn library_version(library: &Path) -> Option<Version> {
    Version::parse(library.file_name()?.to_str()?.split_once(".so.")?.1)
}
