//! Makes a locked environment in the cache, from conda-forge or from a mirror.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use super::lock::{Package, Packages};
use super::{Isolation, fitting};
use crate::base::hash::Digest;
use crate::base::process::Cmd;
use crate::base::report::Report;
use crate::base::{files, names};
use crate::host::conda;

/// Where environments lie inside the seal.
pub const INSIDE: &str = "/sealed/tools";
const MIRROR_FOLDER: &str = "conda";

/// Where packages may come from.
#[derive(Clone, Default)]
pub struct Supply {
    pub install_deps: bool,
    pub offline: bool,
    pub mirror: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Locked {
    pub name: String,
    pub prefix: PathBuf,
    /// The same on every machine.
    pub identity: String,
    pub(super) packages: Vec<Package>,
    /// Its files speak of its place inside the seal, and not of `prefix`.
    is_for_inside: bool,
}

pub fn micromamba() -> Result<PathBuf> {
    let program = conda::program().ok().filter(|path| !path.ends_with("conda"));
    program.context("a sealed toolchain comes through micromamba or mamba, and neither is on the PATH; install one")
}

impl Locked {
    pub fn new(name: &str, packages: &Packages, isolation: &Isolation) -> Result<Locked> {
        packages.ensure_answered(name)?;
        let lines = Vec::from_iter(packages.packages.iter().cloned().map(String::from));
        let fitted = if name == "tools" { fitting::identity() } else { String::new() };
        let identity = Digest::of(lines.join("\n") + &fitted).short();
        let is_for_inside = matches!(isolation, Isolation::Namespaces(_));
        let folder = format!("{name}-{identity}{}", if is_for_inside { "-inside" } else { "" });
        // Compilers record real paths.
        let all = files::cache_dir()?.join("conda");
        files::create_dir(&all)?;
        let prefix = dunce::canonicalize(all)?.join(folder);
        Ok(Locked { name: name.to_owned(), prefix, identity, packages: packages.packages.clone(), is_for_inside })
    }

    pub fn tools(packages: &Packages, isolation: &Isolation) -> Result<Locked> {
        Locked::new("tools", packages, isolation)
    }

    pub fn inside(&self) -> PathBuf {
        Path::new(INSIDE).join(&self.name)
    }

    pub fn is_made(&self) -> bool {
        conda::is_made(&self.prefix)
    }

    pub fn has_program(&self, name: &str) -> bool {
        self.prefix.join("bin").join(name).is_file()
    }

    /// `programs` has the users of each.
    pub fn ensure_has(&self, programs: &IndexMap<String, String>) -> Result<()> {
        let missing = Vec::from_iter(programs.iter().filter(|(name, _)| !self.has_program(name)));
        ensure!(
            missing.is_empty(),
            "the sealed toolchain lacks what the build needs:{}\n  run `lock --keep`, which adds each tool's package",
            names::bullet_list(missing.iter().map(|(name, users)| format!("{name} (for {users})")))
        );
        Ok(())
    }

    pub fn provide(&self, supply: &Supply, report: &dyn Report) -> Result<()> {
        if self.is_made() {
            return Ok(());
        }
        let create = conda::create(&micromamba()?, &self.prefix);
        let create = if self.is_for_inside { create.arg("--relocate-prefix").arg(self.inside()) } else { create };
        let mirrored = supply.mirror.as_ref().filter(|dir| self.packages.iter().all(|it| in_mirror(dir, it).is_file()));
        let command = match mirrored {
            Some(dir) => {
                let archives = self.packages.iter().map(|it| checked(&in_mirror(dir, it), it));
                create.arg("--offline").args(archives.collect::<Result<Vec<_>>>()?)
            }
            None => {
                let remedy = match supply.offline {
                    true => "name with --mirror a folder that `mirror --sealed` has filled, or drop --offline",
                    false => "build with --install-deps, which takes it from conda-forge",
                };
                let name = &self.name;
                ensure!(
                    supply.install_deps && !supply.offline,
                    "the sealed toolchain's {name} is not fetched\n  {remedy}"
                );
                by_name(create, &self.packages)
            }
        };
        let names = Vec::from_iter(self.packages.iter().map(|it| it.name.clone()));
        let finish = || {
            self.verify()?;
            if self.name == "tools" { fitting::fit(&self.prefix) } else { Ok(()) }
        };
        let made = conda::make(&self.prefix, command, &names, finish, &self.name, report);
        made.with_context(|| {
            format!("cannot fetch the sealed toolchain's {}; if it is no longer served, run `lock`", self.name)
        })
    }

    /// micromamba has checked each archive against the hash that it records here.
    fn verify(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Record {
            sha256: String,
        }
        let differs = |it: &&Package| {
            let record =
                files::read(&self.prefix.join(format!("conda-meta/{}-{}-{}.json", it.name, it.version, it.build)));
            let record = record.ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
            record.is_none_or(|record| record.sha256 != it.sha256)
        };
        let wrong = Vec::from_iter(self.packages.iter().filter(differs).map(|it| &it.file));
        ensure!(wrong.is_empty(), "these packages are not those of the lock:{}", names::bullet_list(wrong));
        Ok(())
    }

    /// Adds the archives that the mirror `dir` lacks.
    pub fn mirror(&self, dir: &Path, offline: bool, report: &dyn Report) -> Result<()> {
        let missing =
            Vec::from_iter(self.packages.iter().filter(|it| checked(&in_mirror(dir, it), it).is_err()).cloned());
        if let Some(first) = missing.first() {
            ensure!(!offline, "the mirror lacks {}, and --offline is set", first.file);
            files::create_dir(&dir.join(MIRROR_FOLDER))?;
            let scratch = tempfile::tempdir_in(dir.join(MIRROR_FOLDER))?;
            let command = conda::create(&micromamba()?, &scratch.path().join("none")).arg("--download-only");
            conda::run(by_name(command.env("CONDA_PKGS_DIRS", scratch.path()), &missing), &self.name, report)?;
            let entries = walkdir::WalkDir::new(scratch.path()).into_iter();
            let fetched =
                Vec::from_iter(entries.filter_entry(|it| !it.path().join("info/index.json").exists()).flatten());
            for package in &missing {
                let archive = fetched.iter().find(|it| it.file_name() == &*package.file);
                let archive = archive.with_context(|| format!("micromamba did not leave {}", package.file))?;
                files::rename(&checked(archive.path(), package)?, &in_mirror(dir, package))?;
            }
        }
        report.done(&self.name, &format!("mirrored {} packages", self.packages.len()));
        Ok(())
    }
}

fn by_name(command: Cmd<'static>, packages: &[Package]) -> Cmd<'static> {
    let specs = packages.iter().map(|it| format!("{}={}={}[sha256={}]", it.name, it.version, it.build, it.sha256));
    command.arg("--no-deps").args(specs)
}

fn in_mirror(dir: &Path, package: &Package) -> PathBuf {
    dir.join(MIRROR_FOLDER).join(&package.file)
}

fn checked(archive: &Path, package: &Package) -> Result<PathBuf> {
    let is_right = Digest::of_file(archive)?.to_string() == package.sha256;
    ensure!(is_right, "{} does not have the lock's SHA-256; run `mirror --sealed` again", archive.display());
    Ok(std::path::absolute(archive)?)
}
