//! The `rocm-base` builder: copies libraries out of the ROCm base, with what they need in a private folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Builder, conda_paths};
use crate::base::hash::{Digest, Hasher};
use crate::base::report::Report;
use crate::base::{elf, files, os, tree};
use crate::engine::build_env::BuildEnv;
use crate::engine::relocate::{PREFIX, is_system_library};
use crate::host::licences::Owners;
use crate::host::{Host, rocm};
use crate::model::project::recipe::{Import, ImportedLibrary};
use crate::model::record::Ingredient;

/// Only the base's own libraries look here, so that a program keeps the host's zlib or libelf.
pub const PRIVATE_DIR: &str = "lib/rocm_base";
/// A process has one C++ library, so if the base needs a newer one than the compiler's, everything looks here.
pub const TOOLCHAIN_DIR: &str = "lib/rocm_base/toolchain";
const LICENCE_DIR: &str = "share/licenses/rocm_base";

#[derive(Serialize, Deserialize)]
pub struct Listing {
    entries: BTreeMap<String, Content>,
    base: PathBuf,
    pub digest: Digest,
    /// The packages of its libraries, in JSON, since a probe is kept in a format that cannot flatten.
    ingredients: String,
}

#[derive(Serialize, Deserialize)]
enum Content {
    CopyOf(PathBuf),
    Symlink(String),
    Text(String),
}

struct Lister<'a> {
    prefix: &'a Path,
    host: &'a Host,
    entries: BTreeMap<String, Content>,
    watched: &'a mut Vec<PathBuf>,
}

pub struct RocmBase;

impl Builder for RocmBase {
    fn install(&self, env: &BuildEnv, destination: &Path) -> Result<()> {
        env.unit
            .job
            .import
            .iter()
            .try_for_each(|listing| listing.install(&destination.join(PREFIX.trim_start_matches('/'))))
    }
}

impl Listing {
    pub fn of(import: &Import, host: &Host) -> Result<Listing> {
        let prefix =
            &host.base.as_ref().context("the recipe imports no library; add one to `import.libraries`")?.prefix;
        let compilers = (&host.c.identity, host.cxx.as_ref().map(|cxx| &cxx.identity));
        host.probes.ask(&("import with its packages", prefix, import, compilers), |watched| {
            watched.extend(rocm::library_dirs(prefix));
            let mut lister = Lister { prefix, host, entries: BTreeMap::new(), watched };
            let libraries: Vec<PathBuf> =
                import.libraries.iter().map(|it| lister.add_library(it)).collect::<Result<_>>()?;
            libraries.iter().try_for_each(|library| lister.add_needs(library))?;
            import.optional.iter().try_for_each(|path| lister.add_all(path))?;
            let ingredients = serde_json::to_string(&lister.add_licences()?)?;
            let mut hasher = Hasher::default();
            for (name, content) in &lister.entries {
                hasher.field(name);
                match content {
                    Content::CopyOf(path) => {
                        lister.watched.push(path.clone());
                        hasher.field(conda_paths::digest(path, prefix)?.as_bytes());
                    }
                    Content::Symlink(text) | Content::Text(text) => hasher.field(text),
                }
            }
            Ok(Listing { entries: lister.entries, base: prefix.clone(), digest: hasher.finish(), ingredients })
        })
    }

    pub fn ingredients(&self) -> Vec<Ingredient> {
        serde_json::from_str(&self.ingredients).unwrap_or_default()
    }

    pub fn warn_of_its_cxx_library(&self, report: &dyn Report) {
        if self.entries.keys().any(|name| name.starts_with(&format!("{TOOLCHAIN_DIR}/libstdc++"))) {
            report.warn(&format!(
                "the ROCm base brings a newer C++ library than the compiler's. The tree's own programs use it, but your \
                 C++ programs may fail to link or load the base's libraries, and so the debug agent\n  run them with \
                 {TOOLCHAIN_DIR} on LD_LIBRARY_PATH, or build with --rocm-base source"
            ));
        }
    }

    fn install(&self, root: &Path) -> Result<()> {
        for (name, content) in &self.entries {
            let path = tree::join(root, name);
            files::create_parent(&path)?;
            match content {
                Content::CopyOf(from) => conda_paths::copy(from, &self.base, &path)?,
                Content::Symlink(target) => os::symlink(Path::new(target), &path)?,
                Content::Text(text) => files::write(&path, text)?,
            }
        }
        Ok(())
    }
}

impl Lister<'_> {
    /// Adds the file or folder `relative` of the base, if it is there.
    fn add_all(&mut self, relative: &Path) -> Result<()> {
        self.watched.push(self.prefix.join(relative));
        for entry in walkdir::WalkDir::new(self.prefix.join(relative)).follow_links(true).into_iter().flatten() {
            let name = tree::name_of(entry.path().strip_prefix(self.prefix)?.as_os_str());
            match entry.file_type().is_file() {
                true => drop(self.entries.insert(name, Content::CopyOf(entry.into_path()))),
                false => self.watched.push(entry.into_path()),
            }
        }
        Ok(())
    }

    /// Also writes down the libraries for which there is no text, so that whoever ships the tree can add it. Gives
    /// the libraries' packages, or where they have none the libraries themselves.
    fn add_licences(&mut self) -> Result<Vec<Ingredient>> {
        let mut ingredients = Vec::new();
        let (owners, mut index, mut texts) = (Owners::of(self.prefix), String::new(), BTreeMap::new());
        for (name, content) in self.entries.iter().filter(|(name, _)| name.starts_with("lib/")) {
            let Content::CopyOf(library) = content else { continue };
            let ingredient = owners.ingredient(library)?;
            if !ingredients.contains(&ingredient) {
                ingredients.push(ingredient);
            }
            let Some(package) = owners.package_of(library).filter(|package| !package.texts.is_empty()) else {
                index += &format!("{name}: no licence text was found\n");
                continue;
            };
            index += &format!("{name}: {}\n", package.name);
            for (text, path) in package.texts {
                texts.insert(format!("{LICENCE_DIR}/{}/{text}", package.name), Content::CopyOf(path));
            }
        }
        self.entries.extend(texts);
        self.entries.insert(format!("{LICENCE_DIR}/INDEX.txt"), Content::Text(index));
        Ok(ingredients)
    }

    fn add_library(&mut self, library: &ImportedLibrary) -> Result<PathBuf> {
        let ImportedLibrary { name, header, cmake_target } = library;
        let real =
            rocm::find_library(self.prefix, name).with_context(|| format!("the ROCm base has no lib{name}.so"))?;
        let link_name = format!("lib{name}.so");
        let soname = elf::read(&real)?.and_then(|it| it.soname).unwrap_or(link_name.clone());
        self.entries.insert(format!("lib/{link_name}"), Content::Symlink(soname.clone()));
        self.entries.insert(format!("lib/{soname}"), Content::CopyOf(real.clone()));
        let own_folder = header.parent().filter(|folder| *folder != Path::new(""));
        self.add_all(&Path::new("include").join(own_folder.unwrap_or(header)))?;

        // The base's own CMake files name its prefix and further packages of it.
        let config = format!(
            "get_filename_component(_prefix \"${{CMAKE_CURRENT_LIST_DIR}}/../../..\" ABSOLUTE)\n\
             if(NOT TARGET {cmake_target})\n  add_library({cmake_target} SHARED IMPORTED)\n  \
             set_target_properties({cmake_target} PROPERTIES\n    IMPORTED_LOCATION \"${{_prefix}}/lib/{soname}\"\n    \
             IMPORTED_SONAME \"{soname}\"\n    INTERFACE_INCLUDE_DIRECTORIES \"${{_prefix}}/include\")\nendif()\n\
             unset(_prefix)\n"
        );
        let version = rocm::library_version(&real).map_or("0".to_owned(), |version| version.to_string());
        let version_check = format!(
            "set(PACKAGE_VERSION \"{version}\")\nif(NOT PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)\n  \
             set(PACKAGE_VERSION_COMPATIBLE TRUE)\nendif()\n"
        );
        self.entries.insert(format!("lib/cmake/{name}/{name}-config.cmake"), Content::Text(config));
        self.entries.insert(format!("lib/cmake/{name}/{name}-config-version.cmake"), Content::Text(version_check));
        Ok(real)
    }

    fn add_needs(&mut self, library: &Path) -> Result<()> {
        let dynamic = elf::read(library)?.unwrap_or_default();
        let own_dir = library.parent().unwrap_or(library).to_string_lossy();
        let runpath =
            dynamic.runpath.iter().map(|dir| dir.replace("${ORIGIN}", &own_dir).replace("$ORIGIN", &own_dir).into());
        let dirs: Vec<PathBuf> = runpath.chain(rocm::library_dirs(self.prefix)).collect();
        let compiler = self.host.cxx.as_ref().unwrap_or(&self.host.c);
        for needed in &dynamic.needed {
            if ["lib", PRIVATE_DIR, TOOLCHAIN_DIR]
                .iter()
                .any(|dir| self.entries.contains_key(&format!("{dir}/{needed}")))
            {
                continue;
            }
            let in_base = dirs.iter().find_map(|dir| dir.join(needed).canonicalize().ok());
            let (dir, path) = if !is_system_library(needed) {
                let found = in_base.or_else(|| compiler.library(needed)).with_context(|| {
                    format!(
                        "{} needs {needed}, which is not installed; install it, or use another --rocm-path",
                        library.display()
                    )
                })?;
                (PRIVATE_DIR, found)
            } else {
                let is_runtime = needed.starts_with("libstdc++") || needed.starts_with("libgcc_s");
                let Some(bases) = in_base.filter(|_| is_runtime) else { continue };
                let versions = |path: &Path| elf::read(path).map(|dynamic| dynamic.unwrap_or_default().versions);
                let compilers = compiler.library(needed).map_or(Ok(Vec::new()), |path| versions(&path))?;
                if versions(&bases)?.iter().all(|version| compilers.contains(version)) {
                    continue;
                }
                (TOOLCHAIN_DIR, bases)
            };
            self.entries.insert(format!("{dir}/{needed}"), Content::CopyOf(path.clone()));
            self.add_needs(&path)?;
        }
        Ok(())
    }
}
