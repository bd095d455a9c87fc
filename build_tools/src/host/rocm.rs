//! The ROCm base: finding an installed one, checking its version, or making one from conda-forge.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;

use super::conda::Environment;
pub use crate::base::libraries::library_dirs;
use crate::base::report::{Report, Silent};
use crate::base::version::Version;
use crate::base::{files, toml_file};
use crate::model::plan::{BaseChoice, Origin, Plan, base};
use crate::model::project::Project;
use crate::model::project::channels::Channel;
use crate::model::project::recipe::ImportedLibrary;

const NONE_INSTALLED: &str = "none is installed";

/// `features/rocm-base.toml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Settings {
    places: Vec<PathBuf>,
    conda: Vec<String>,
    /// Tried before `conda`, in this order.
    conda_newer: Vec<Vec<String>>,
    /// The release of the base that is built from source.
    from_source: Option<Version>,
    dated_by: String,
    releases: BTreeMap<String, Version>,
}

impl Settings {
    fn load(root: &Path) -> Result<Settings> {
        toml_file::load_optional(&root.join("features/rocm-base.toml"))
    }

    /// The newest first.
    fn environments(&self) -> Result<Vec<Environment<'_>>> {
        let pins = self.conda_newer.iter().chain([&self.conda]).filter(|it| !it.is_empty());
        pins.map(|it| Environment::new(it)).collect()
    }
}

pub struct Base {
    pub prefix: PathBuf,
    version: Option<Version>,
}

/// A caller's own way to turn a named base that is a tarball or a folder of artifacts into a prefix.
pub type Unpack = fn(&Path, &dyn Report) -> Result<PathBuf>;

pub struct Search<'a> {
    unpack: Option<Unpack>,
    only: Option<BaseChoice>,
    settings: Settings,
    libraries: Vec<&'a ImportedLibrary>,
    channel: &'a Channel,
}

/// The real file behind `lib<name>.so`.
pub fn find_library(prefix: &Path, name: &str) -> Option<PathBuf> {
    library_dirs(prefix).iter().find_map(|dir| dir.join(format!("lib{name}.so")).canonicalize().ok())
}

impl<'a> Search<'a> {
    pub fn new(root: &Path, libraries: Vec<&'a ImportedLibrary>, channel: &'a Channel) -> Result<Search<'a>> {
        Ok(Search { unpack: None, only: None, settings: Settings::load(root)?, libraries, channel })
    }

    /// For an installed base that would spare `project` the building of one.
    pub(crate) fn installed(project: &'a Project, channel: &'a Channel) -> Result<Search<'a>> {
        let recipes = base::replaceable(&project.topology).filter_map(|(name, _)| project.recipes.get(name));
        let imports = recipes.flat_map(|recipe| recipe.builds.values()).flat_map(|build| &build.import);
        let search = Search::new(&project.root, imports.flat_map(|import| &import.libraries).collect(), channel)?;
        Ok(search.only(Some(BaseChoice::Installed)))
    }

    pub fn unpacking(self, unpack: Option<Unpack>) -> Search<'a> {
        Search { unpack, ..self }
    }

    /// Looks only for this kind of base.
    pub(crate) fn only(self, only: Option<BaseChoice>) -> Search<'a> {
        Search { only, ..self }
    }

    /// A base that the user named must do; the usual places are only tried. The inner error says why none does.
    pub fn choose(&self, named: Option<&Path>, report: &dyn Report) -> Result<Result<Base, String>> {
        let is_conda = self.only == Some(BaseChoice::Conda);
        let variable = path_variable().filter(|_| !is_conda);
        if let Some((path, origin)) =
            named.map(|it| (it, "--rocm-path")).or(variable.as_deref().map(|it| (it, "ROCM_PATH")))
        {
            let path = files::user_path(path)?;
            let prefix = self.unpack.unwrap_or(crate::install::unpack_base)(&path, report)?;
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
        let mut made = self.settings.environments()?;
        made.retain(|environment| environment.is_made() && self.only != Some(BaseChoice::Installed));
        let places = self.settings.places.iter().filter(|_| !is_conda).map(|place| (place, "found on this machine"));
        for (prefix, origin) in places.chain(made.iter().map(|it| (&it.prefix, "from conda-forge"))) {
            match self.inspect(prefix) {
                Ok(base) => {
                    let others: String = passed_over.iter().map(|fault| format!("; {fault}")).collect();
                    return Ok(Ok(self.accept(base, &format!("{origin}{others}"), report)));
                }
                Err(fault) if self.libraries.iter().any(|library| find_library(prefix, &library.name).is_some()) => {
                    passed_over.push(format!("{} {fault}", prefix.display()));
                }
                Err(_) => {}
            }
        }
        let none = if is_conda { "conda-forge's is not fetched" } else { NONE_INSTALLED };
        Ok(Err(if passed_over.is_empty() { none.to_owned() } else { passed_over.join("; ") }))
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
        warn_if_older(self.channel, base.version.as_ref(), report);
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

    /// Makes the newest pinned environment that the channel serves, which [`Search::choose`] then finds.
    pub fn install(&self, report: &dyn Report) -> Result<()> {
        let make = || {
            let environments = self.settings.environments()?;
            let (oldest, newer) =
                environments.split_last().context("features/rocm-base.toml pins no `conda` packages")?;
            for environment in newer {
                if environment.is_made() || environment.is_served()? {
                    return environment.make("ROCm base", report);
                }
                report.note(&format!("conda-forge does not serve {} here", environment.packages.join(" ")));
            }
            oldest.make("ROCm base", report)
        };
        make().map_err(|error| {
            anyhow!("cannot make a ROCm base: {error:#}, or name a ROCm installation with --rocm-path")
        })
    }
}

pub(crate) fn path_variable() -> Option<PathBuf> {
    std::env::var_os("ROCM_PATH").filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Says so if `plan` builds its base.
pub(crate) fn announce_source_base(project: &Project, plan: &Plan, report: &dyn Report) -> Result<()> {
    let parts = base::replaceable(&project.topology).flat_map(|(_, artifact)| &artifact.from_source);
    let parts: Vec<_> = parts.filter_map(|name| plan.components.get_key_value(name)).collect();
    let mut builds = parts.iter().flat_map(|(_, component)| component.builds.values()).peekable();
    if builds.peek().is_none() {
        return Ok(());
    }
    let is_as_pinned = builds.all(|build| matches!(build.origin, Some(Origin::Managed(_))));
    let version = Settings::load(&project.root)?.from_source.filter(|_| is_as_pinned);
    let names: Vec<&str> = parts.iter().map(|(name, _)| name.as_str()).collect();
    let release = version.as_ref().map(|version| format!("{version} ")).unwrap_or_default();
    let installed = Search::installed(project, &plan.channel)?.choose(None, &Silent).ok().and_then(Result::err);
    let passed_over = installed.filter(|why| why != NONE_INSTALLED).map(|why| format!("; {why}")).unwrap_or_default();
    report.note(&format!("ROCm base: {release}from source ({}{passed_over})", names.join(", ")));
    version.inspect(|version| warn_if_older(&plan.channel, Some(version), report));
    Ok(())
}

fn warn_if_older(channel: &Channel, version: Option<&Version>, report: &dyn Report) {
    if let Some(range) = channel.rocm_base.as_ref().filter(|it| !version.is_some_and(|own| own.at_least(&it.made_for)))
    {
        report.warn(&format!(
            "channel `{}` was made for ROCm {}, and the base is {}; if the build fails, name a newer one with --rocm-path",
            channel.name,
            range.made_for,
            version.map_or("of unknown version".to_owned(), Version::to_string)
        ));
    }
}

/// The numbers after `.so.` in a library's file name.
pub fn library_version(library: &Path) -> Option<Version> {
    Version::parse(library.file_name()?.to_str()?.split_once(".so.")?.1)
}
