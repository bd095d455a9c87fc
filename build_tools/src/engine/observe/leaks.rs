//! Warnings about what a build took from the host without saying so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::inputs::{Input, Observations};
use crate::base::{elf, names};
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::builders::staleness;
use crate::engine::{Session, layout, relocate};
use crate::host::packages;
use crate::host::requirements::Catalogue;

pub fn warn(env: &BuildEnv, observations: &Observations) -> Result<()> {
    let (task, Session { machine, report, .. }) = (env.unit.task(), env.unit.job.session);
    if env.seal.is_some() {
        return Ok(());
    }
    let (mut read, mut run) = (BTreeSet::new(), BTreeSet::new());
    for (input, _) in &observations.inputs {
        match input {
            Input::Read(name) if env.observer.has_used(&machine.path_of(name)) => read.insert(machine.path_of(name)),
            Input::Run(name) => run.insert(machine.path_of(name)),
            _ => false,
        };
    }
    let undeclared = undeclared(env, &read, &run)?;
    if !undeclared.is_empty() {
        report.warn(&format!(
            "{task}: the build used headers or static libraries of this machine that its recipe does not declare:{}\n  \
             add each library to the recipe's `host`, or switch it off with an argument",
            names::bullet_list(undeclared)
        ));
    }
    for soname in shadowed(env, &read) {
        report.warn(&format!(
            "{task}: it was built against this machine's copy of {soname}, but will load the one that a dependency \
             installs\n  let that dependency install its headers and link too, and take the library out of `host`"
        ));
    }
    Ok(())
}

/// One line for each package, or for each file that has none.
fn undeclared(env: &BuildEnv, read: &BTreeSet<PathBuf>, run: &BTreeSet<PathBuf>) -> Result<Vec<String>> {
    let Session { host, project, plan, .. } = env.unit.job.session;
    let is_compilers = |dir: &&Path| {
        !Path::new("/usr").starts_with(dir) && ["lib/gcc", "lib/clang"].iter().any(|it| dir.join(it).is_dir())
    };
    let mut own: Vec<PathBuf> = ["/usr/lib/gcc", "/usr/include/c++"].map(PathBuf::from).into();
    own.extend(
        run.iter().filter_map(|program| Some(layout::resolve(program).ancestors().find(is_compilers)?.to_owned())),
    );
    own.extend(env.unit.python.iter().flat_map(|python| python.includes.clone()).chain([project.root.clone()]));
    own.extend(host.hip.iter().filter(|_| env.unit.job.recipe.hip).map(|hip| hip.root.clone()));
    let own = Vec::from_iter(own.iter().map(|dir| layout::resolve(dir)));

    let is_code = |name: &str| (staleness::is_header(name) && !name.contains("/share/")) || name.ends_with(".a");
    let files = read.iter().filter(|path| is_code(&text(path))).map(|path| layout::resolve(path));
    let mut files = BTreeSet::from_iter(files.filter(|path| !own.iter().any(|dir| path.starts_with(dir))));
    packages::remove_c_library(&mut files);
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let catalogue = Catalogue::load(&project.root)?;
    let inherited = env.tree.components.iter().flat_map(|name| plan.components[*name].recipes());
    let declared =
        Vec::from_iter(inherited.chain([env.unit.job.recipe]).flat_map(|it| &it.host).map(|it| catalogue.get(it)));
    let is_declared = |file: &Path| declared.iter().any(|it| it.names_file(file));
    let owners = packages::owners(&files);
    let mut fine = BTreeSet::from_iter(declared.iter().flat_map(|it| it.apt.iter().chain(&it.dnf)));
    fine.extend(files.iter().filter(|file| is_declared(file)).filter_map(|file| owners.get(file)));
    let mut lines = BTreeMap::new();
    for file in files.iter().filter(|file| !is_declared(file)) {
        match owners.get(file) {
            Some(package) if fine.contains(package) || packages::comes_with_compiler(package) => {}
            Some(package) if package.contains("python") && env.unit.python.is_some() => {}
            Some(package) => {
                _ = lines.entry(package.clone()).or_insert(format!("{} (package {package})", file.display()))
            }
            None => _ = lines.insert(text(file), format!("{} (in no package)", file.display())),
        }
    }
    Ok(lines.into_values().collect())
}

/// The host's shared libraries that were declared or linked, and whose names the dependencies have too.
fn shadowed(env: &BuildEnv, read: &BTreeSet<PathBuf>) -> BTreeSet<String> {
    let job = env.unit.job;
    let declared = job.recipe.host.iter().filter_map(|name| job.session.host.found.get(name));
    let linked = read.iter().filter(|path| path.extension().is_some_and(|kind| kind == "so"));
    let linked = linked.filter_map(|path| elf::read(path).ok()??.soname);
    let is_in_tree = |soname: &String| {
        env.dep_prefixes.iter().any(|prefix| env.deps.snapshot.entries.contains_key(&format!("{prefix}lib/{soname}")))
    };
    let sonames = declared.flat_map(|found| found.sonames.clone()).chain(linked);
    sonames.filter(|soname| !relocate::is_system_library(soname) && is_in_tree(soname)).collect()
}
