//! From a compiled build folder to a relocated tree: the builder's install, the recipe's steps, and the checks.

use std::cell::Cell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::build_env::BuildEnv;
use super::build_env::seal::as_seen;
use super::builders::rocm_base;
use super::python::embed;
use super::relocate::{self, Maker, Surroundings, debug_info, leftovers};
use super::stage::licences;
use super::unit::Unit;
use crate::base::tree::{Folder, Rules, Times, Transfer};
use crate::base::{files, names, tree};
use crate::model::project::recipe::{Action, Step};

const STEP: &str = "install";

/// The folder that holds the unit's tree until it moves into the stage.
pub fn destination(unit: &Unit) -> PathBuf {
    unit.dir.join("install")
}

pub fn install(env: &BuildEnv) -> Result<Folder> {
    let (unit, job) = (env.unit, env.unit.job);
    let destination = destination(unit);
    let root = destination.join(job.prefix().trim_start_matches('/'));
    env.begin(STEP)?;
    env.observer.begin_install();
    files::remove(&destination)?;
    files::create_dir(&root)?;
    files::create_dir(&unit.build_dir())?;
    job.builder.install(env, &destination)?;
    files::open_up_folders(&destination);
    let under = job.recipe.install_under.as_ref().map(|under| env.fill(under)).transpose()?;
    if let Some(under) = &under {
        let aside = root.with_extension("moving");
        files::rename(&root, &aside)?;
        files::rename(&aside, &inside(&root, under)?)?;
    }
    for step in unit.steps() {
        take_step(env, &step.map_texts(|text| env.fill(text))?, &root)?;
    }
    licences::install(env, &root)?;
    let everything =
        walkdir::WalkDir::new(&destination).into_iter().filter_entry(|entry| entry.path() != root).flatten();
    let strays = everything.filter(|entry| !entry.file_type().is_dir());
    let strays: Vec<_> =
        strays.filter_map(|it| Some(format!("/{}", it.path().strip_prefix(&destination).ok()?.display()))).collect();
    ensure!(
        strays.is_empty(),
        "files are installed outside the prefix:{}\n  point the project's option for them below @prefix@",
        names::bullet_list(strays)
    );
    let folder = relocate(env, &root, under.as_deref().unwrap_or_default())?;
    let splits = job.session.options.split_debug && job.import.is_none();
    if splits && cfg!(windows) {
        let why = "--split-debug works only on Linux, so the debug information stays where the compiler put it";
        job.session.report.warn(&format!("{}: {why}", unit.task()));
    }
    if splits { debug_info::split(env, STEP, folder) } else { Ok(folder) }
}

/// Tells of `warnings`, and of the paths that are left in the unit's finished files.
pub fn warn(unit: &Unit, folder: &Folder, mut warnings: Vec<String>) -> Result<()> {
    let (job, task) = (unit.job, unit.task());
    if job.import.is_none() {
        let work = as_seen(job.session, &job.session.layout.work);
        let left = leftovers::find(folder, &work, job.recipe, job.is_personal())?;
        left.note.inspect(|note| job.session.report.note(&format!("{task}: {note}")));
        warnings.extend(left.warnings);
        if !warnings.is_empty() {
            job.session.report.warn(&format!("{task}:{}", names::bullet_list(warnings)));
        }
    }
    Ok(())
}

fn inside(root: &Path, name: &str) -> Result<PathBuf> {
    let is_inside = files::is_inner_path(Path::new(name)) && !name.is_empty();
    ensure!(is_inside, "`{name}` must be a path below the installed tree; correct the recipe");
    let mut parts = Path::new(name).iter().filter(|part| *part != ".");
    parts.try_for_each(|part| tree::check_name(part, name))?;
    Ok(root.join(name))
}

fn take_step(env: &BuildEnv, step: &Step, root: &Path) -> Result<()> {
    let is_present = |path: &Path| {
        let is_there = path.symlink_metadata().is_ok();
        ensure!(
            is_there || step.optional,
            "a step needs {}, which is not there; correct it or mark it `optional`",
            path.display()
        );
        Ok(is_there)
    };
    match step.action()? {
        Action::Copy { from, to } => {
            let is_hidden =
                env.seal.as_ref().is_some_and(|seal| !seal.shows(&super::layout::resolve(&root.join(from))));
            ensure!(
                !is_hidden,
                "the seal hides this machine's {from}; keep a copy beside the recipe, as `@recipe_dir@/FILE`"
            );
            env.observer.reads(&root.join(from));
            if is_present(&root.join(from))? { copy(env, &root.join(from), &inside(root, to)?) } else { Ok(()) }
        }
        Action::Move { from, to } if is_present(&inside(root, from)?)? => {
            files::rename(&root.join(from), &inside(root, to)?)
        }
        Action::Move { .. } => Ok(()),
        Action::Remove(path) => files::remove(&inside(root, path)?),
        Action::Run(words) => {
            let command = env.command(crate::base::process::program_in(root, &words[0])).args(&words[1..]).dir(root);
            env.run(STEP, command.env("DESTDIR", destination(env.unit)))
        }
    }
}

fn copy(env: &BuildEnv, from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        let real = |path: &Path| dunce::canonicalize(path).ok().filter(|_| !path.is_symlink());
        ensure!(
            real(to).is_none() || real(to) != real(from),
            "a step copies {} onto itself; name another file in `to`",
            from.display()
        );
        files::create_parent(to)?;
        files::remove(to)?;
        return std::fs::copy(from, to).map(drop).with_context(|| format!("cannot copy {}", from.display()));
    }
    if !from.starts_with(&env.unit.job.dir) || env.unit.job.name_in_source(from).is_some() {
        let entries = walkdir::WalkDir::new(from).into_iter().filter_entry(|it| it.file_name() != ".git").flatten();
        entries.for_each(|entry| env.observer.reads(entry.path()));
    }
    let origin = Folder::scan(from, Rules::Source { skip: &[] }, None)?;
    let mut target = Folder::scan(to, Rules::Exact, None)?;
    let mut wanted = target.snapshot.clone();
    origin.snapshot.entries.iter().for_each(|(name, entry)| wanted.insert(name, entry.clone()));
    wanted.regroup();
    target.sync(&wanted, &|name, _| tree::join(from, name), Transfer::Copy(Times::Any))
}

fn relocate(env: &BuildEnv, root: &Path, under: &str) -> Result<Folder> {
    let (unit, job) = (env.unit, env.unit.job);
    let super::Session { host, plan, layout, report, .. } = job.session;
    let mut library_dirs = vec![rocm_base::TOOLCHAIN_DIR.to_owned()];
    library_dirs.extend(tree::normalize(&format!("./{under}/lib")));
    library_dirs.extend(env.dep_prefixes.iter().map(|prefix| format!("{prefix}lib")));
    library_dirs.extend(job.import.iter().map(|_| rocm_base::PRIVATE_DIR.to_owned()));
    // A dependency's link flags may bring its host libraries along.
    let deps = env.tree.components.iter().map(|name| &plan.components[*name]);
    let inherited = deps.flat_map(|dep| dep.recipes()).flat_map(|recipe| &recipe.host);
    let declared = job.recipe.host.iter().chain(inherited).filter_map(|name| host.found.get(name));
    let mut host_libraries: HashSet<String> = declared.flat_map(|found| found.sonames.clone()).collect();
    host_libraries.extend(host.hip.iter().filter(|_| job.recipe.hip).flat_map(|hip| hip.sonames.clone()));
    match unit.python {
        Some(python) if python.is_system => {
            host_libraries.insert(python.soname.clone());
            env.seal
                .iter()
                .try_for_each(|_| embed::mark_as_unbound(python, &root.join(embed::installed_dir(unit, python))))?;
        }
        Some(python) => {
            library_dirs.push(embed::installed_dir(unit, python));
            embed::link_library(python, &root.join(embed::installed_dir(unit, python)))?;
        }
        None => {}
    }
    let libpython = unit.python.map(|python| python.libpython.as_path());
    let (host_libraries, library_dirs) = (&host_libraries, &library_dirs);
    let installed = env.tree.as_installed();
    let deps = installed.as_ref().unwrap_or(env.deps);
    env.seal.iter().try_for_each(|seal| relocate::sealed::neutralise(seal, root))?;
    let around = Surroundings { deps, under, work: &layout.work, host_libraries, library_dirs, libpython };
    let [seen_root, seen_deps, work] = [root, &deps.root, &layout.work].map(|path| as_seen(job.session, path));
    let has_patched = Cell::new(false);
    let patchelf = |file: &Path, runpath: &str| {
        let remedy = "link with $LDFLAGS, which reserve room, or add \"patchelf\" to the recipe's `host`";
        let is_there = env.seal.is_some() || which::which("patchelf").is_ok();
        ensure!(is_there, "the new one does not fit, and patchelf is missing; {remedy}");
        if !has_patched.replace(true) && env.seal.is_none() && !job.recipe.host.iter().any(|name| name == "patchelf") {
            report.warn(&format!(
                "{}: a RUNPATH needs patchelf, which the recipe does not declare; {remedy}",
                unit.task()
            ));
        }
        env.run(STEP, env.command("patchelf").args(["--set-rpath", runpath]).arg(file))
    };
    let maker = Maker { root: &seen_root, deps: &seen_deps, work: &work, recipe: job.recipe, patchelf: &patchelf };
    let (folder, mut warnings) = relocate::mend(root, &around, &maker)?;
    if let Some(seal) = &env.seal {
        relocate::sealed::check_portable(&folder, &deps.snapshot)?;
        warnings.extend(relocate::sealed::find_leftovers(env, seal, &folder)?);
    }
    warn(unit, &folder, warnings)?;
    let texts = licences::folder_of(job.component);
    let is_empty =
        folder.snapshot.entries.iter().all(|(name, it)| *it == tree::Entry::Folder || name.starts_with(&texts));
    ensure!(!is_empty, "nothing was installed; the project needs an install rule that honours DESTDIR");
    Ok(folder)
}
