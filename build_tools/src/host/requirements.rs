//! The host's tools, libraries and data files that recipes ask for by name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::compiler::Compiler;
use super::probes::Probes;
use super::{environment, probes};
use crate::base::{process, toml_file};
use crate::model::plan::{Component, Plan};
use crate::model::project::recipe::Build;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Requirement {
    pub tool: Option<String>,
    pub library: Option<String>,
    header: Option<String>,
    /// Further libraries of the same package.
    also_links: Vec<String>,
    /// The places of a data file, of which the first that exists counts.
    files: Vec<PathBuf>,
    /// The data file is not compiled in, so its content is no input of a build.
    read_at_run_time: bool,
    pub apt: Vec<String>,
    pub dnf: Vec<String>,
    /// conda-forge's package of a tool, where it is not named as the entry is.
    pub(super) conda: Option<String>,
    /// RHEL and its rebuilds have the `dnf` packages only in EPEL.
    pub(super) epel: bool,
}

impl Requirement {
    pub(crate) fn is_data(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether `file` is its header or its static library, or lies in its header's own folder.
    pub(crate) fn names_file(&self, file: &Path) -> bool {
        let mut libraries = self.library.iter().chain(&self.also_links);
        let has_header = |header: &String| {
            let own_folder = header.split(['/', '.']).next().unwrap_or_default();
            file.ends_with(header) || file.parent().is_some_and(|dir| dir.iter().any(|part| part == own_folder))
        };
        self.header.iter().any(has_header) || libraries.any(|name| file.ends_with(format!("lib{name}.a")))
    }

    pub(crate) fn data_file(&self) -> Option<&PathBuf> {
        self.files.iter().find(|path| path.is_file())
    }
}

/// A requirement that the host meets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Found {
    pub identity: String,
    /// The shared libraries that a program using it may need.
    pub sonames: Vec<String>,
}

pub struct Catalogue(BTreeMap<String, Requirement>);

/// What `build` declares, and what its builder needs.
pub fn of_build<'a>(component: &Component, build: &'a Build) -> Vec<&'a str> {
    build.tools(!component.deps.is_empty()).into_iter().chain(build.host.iter().map(String::as_str)).collect()
}

/// All that fetching and building `plan` asks of a host that has nothing yet.
pub fn of_plan(plan: &Plan) -> Vec<&str> {
    let mut names = Vec::from_iter(crate::sources::needs_git(plan).then_some("git"));
    for component in plan.components.values() {
        names.extend(component.builds.values().flat_map(|build| of_build(component, &build.recipe)));
    }
    names
}

type Entries = BTreeMap<String, Requirement>;

fn built_in() -> Result<Entries> {
    toml_file::parse(include_str!("requirements.toml"), Path::new("requirements.toml"))
}

/// The `host` entry that declares the library `soname`.
pub(crate) fn name_for(soname: &str) -> String {
    let stem = soname.split(".so").next().unwrap_or(soname);
    let is_it = |entry: &Requirement| entry.library.is_some() && entry.library.as_deref() == stem.strip_prefix("lib");
    built_in().into_iter().flatten().find(|(_, entry)| is_it(entry)).map_or(stem.to_owned(), |(name, _)| name)
}

impl Catalogue {
    pub fn load(root: &Path) -> Result<Catalogue> {
        let mut entries = built_in()?;
        entries.extend(toml_file::load_optional::<Entries>(&root.join("features/host-packages.toml"))?);
        for (name, entry) in &entries {
            ensure!(
                !entry.is_data() || (entry.tool.is_none() && entry.library.is_none()),
                "features/host-packages.toml: `{name}` has `files` beside `tool` or `library`; make two entries of it"
            );
            ensure!(
                entry.files.iter().all(|path| path.has_root()),
                "features/host-packages.toml: the `files` of `{name}` must be absolute paths"
            );
        }
        Ok(Catalogue(entries))
    }

    /// An unlisted `libx` is the library `x`, and any other unlisted name a tool in a package of that name.
    pub fn get(&self, name: &str) -> Requirement {
        let library = name.strip_prefix("lib").filter(|_| !name.starts_with("libtool"));
        self.0.get(name).cloned().unwrap_or_else(|| Requirement {
            library: library.map(str::to_owned),
            apt: vec![format!("{name}{}", if library.is_some() { "-dev" } else { "" })],
            dnf: vec![format!("{name}{}", if library.is_some() { "-devel" } else { "" })],
            ..Requirement::default()
        })
    }

    /// apt's or else dnf's packages for these requirements, sorted.
    pub fn packages(&self, names: &[&str], is_apt: bool) -> Vec<String> {
        let packages = names.iter().map(|name| self.get(name)).flat_map(|it| if is_apt { it.apt } else { it.dnf });
        packages.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The libraries of prebuilt components that the host has, since their dependents may link them too.
    pub fn find_inherited(&self, plan: &Plan, compiler: &Compiler, probes: &Probes) -> Result<Vec<(String, Found)>> {
        let names = plan.components.values().flat_map(|component| &component.prebuilt).flat_map(|build| &build.host);
        let mut found = Vec::new();
        for name in names.filter(|name| self.get(name).library.is_some()) {
            found.extend(self.find(name, Some(compiler), probes)?.map(|met| (name.clone(), met)));
        }
        Ok(found)
    }

    pub fn find(&self, name: &str, compiler: Option<&Compiler>, probes: &Probes) -> Result<Option<Found>> {
        let requirement = self.get(name);
        if requirement.is_data() {
            let Some(file) = requirement.data_file() else { return Ok(None) };
            let identity = if requirement.read_at_run_time { String::new() } else { probes.digest(file)?.short() };
            return Ok(Some(Found { identity, sonames: Vec::new() }));
        }
        let Some(library) = &requirement.library else {
            let Ok(tool) = which::which(requirement.tool.as_deref().unwrap_or(name)) else { return Ok(None) };
            return Ok(Some(Found { identity: probes.digest(&tool)?.short(), sonames: Vec::new() }));
        };
        let Some(compiler) = compiler else {
            // The compiler is on the list of what is missing, so a guess is enough to complete that list.
            let is_there = requirement.header.is_some_and(|header| Path::new("/usr/include").join(header).exists());
            return Ok(is_there.then(Found::default));
        };
        let mut args = Vec::new();
        for (name, flags) in environment::keyed().iter().filter(|(name, _)| matches!(**name, "CPPFLAGS" | "LDFLAGS")) {
            args.extend(process::shell_words(flags, name)?);
        }
        args.extend([library].into_iter().chain(&requirement.also_links).map(|library| format!("-l{library}")));
        probes.ask_tracing(&("traced library", &compiler.identity, &requirement.header, &args), |watched, tracer| {
            let include = requirement.header.iter().map(|header| format!("#include <stdio.h>\n#include <{header}>\n"));
            let code = include.collect::<String>() + "int main(void) { return 0; }\n";
            let (command, dir) = (compiler.command().trace(tracer), tempfile::tempdir()?);
            let Ok(linked) = compiler.link_by(command, dir.path(), &code, &args)? else { return Ok(None) };
            let identity = probes::content_of(&linked.inputs)?.short();
            watched.extend(linked.inputs);
            Ok(Some(Found { identity, sonames: linked.needed }))
        })
    }
}
