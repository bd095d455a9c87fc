//! `add`: from the address of a source to a component that can be built.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Project, Report};
use crate::base::hash::Digest;
use crate::base::names::{self, usage};
use crate::base::{files, process, tree};
use crate::model::project::addition::{self, Addition, Remote, quoted};
use crate::model::project::builders::{self, Detected};
use crate::model::project::topology::is_valid_name;
use crate::sources::trial::{self, Trial};
use crate::sources::{FetchOptions, Git};

/// Their build files are not the project's.
const SIDE_FOLDERS: [&str; 8] = ["test", "doc", "example", "sample", "bench", "contrib", "third", "."];

#[derive(Default)]
#[non_exhaustive]
pub struct AddOptions {
    /// With none, the project that holds the current folder. Where there is no project, one is started.
    pub root: Option<PathBuf>,
    /// With none, the address suggests one.
    pub name: Option<String>,
    /// A branch, tag or commit, which makes the source a git repository.
    pub revision: Option<String>,
    /// With none, the source's files decide.
    pub builder: Option<String>,
    /// The folder of the source in which the build starts.
    pub subdir: Option<PathBuf>,
    pub deps: Vec<String>,
    pub build_deps: Vec<String>,
    pub fetch: FetchOptions,
}

#[non_exhaustive]
pub struct Added {
    pub name: String,
    pub root: PathBuf,
    pub is_new_project: bool,
    /// The commit or the SHA-256; a folder has none.
    pub pin: Option<String>,
    /// The recipe's lines that choose the builder.
    pub builder: Vec<String>,
    /// The files that were written, from the root.
    pub written: Vec<PathBuf>,
}

/// `source` is a tarball's address or path, `debian:FILE`, a git repository's address, or a folder.
pub fn add(source: &str, options: &AddOptions, report: &dyn Report) -> Result<Added> {
    let AddOptions { root, deps, build_deps, .. } = options;
    let here = || files::user_path(root.as_deref().unwrap_or(Path::new(".")));
    let root = Project::locate(root.as_deref()).map_or_else(|_| here(), |(root, _)| Ok(root))?;
    let lock = Digest::of(root.as_os_str().as_encoded_bytes()).short();
    let _lock = files::lock(&files::cache_dir()?.join("adding").join(lock), report)?;
    let is_new_project = Project::locate(Some(&root)).is_err();
    let project = if is_new_project { Project::empty(&root) } else { Project::open(Some(&root))? };
    ensure!(!project.is_therock(), "{} is TheRock's own tree, which has no recipes; use --root", root.display());
    let artifacts = &project.topology.artifacts;
    names::check_known("component", deps.iter().chain(build_deps), artifacts.keys())?;

    let path = files::user_path(&crate::sources::url::file_path(source).unwrap_or_else(|| source.into()))?;
    let remote = remote_of(source, &path, options.revision.clone())?;
    let address = if path.exists() { path.to_string_lossy() } else { source.into() };
    let name = options.name.clone().or_else(|| addition::suggested_name(&address)).unwrap_or_default();
    ensure!(is_valid_name(&name), usage("name the component with --name, in lower-case letters, digits and `-`"));
    let is_taken = artifacts.contains_key(&name) || project.channels.is_on_a_channel(&name);
    ensure!(!is_taken, usage(format!("the project has a {name} already; choose another name with --name")));

    let trial = remote.map(|remote| try_out(&root, &name, &remote, options, report)).transpose()?;
    let (subdir, builder) = choose_builder(trial.as_ref().map_or(&path, |it| &it.top), options, report)?;
    let last_recipe = artifacts.values().rev().find_map(|artifact| artifact.recipe.as_deref()?.parent());
    let dir = last_recipe.unwrap_or(Path::new("recipes"));
    let text = |path: &Path| quoted(&tree::name_of(path.as_os_str()));
    let source = match trial {
        Some(_) if subdir.as_os_str().is_empty() => quoted(&name),
        Some(_) => format!("{{ name = \"{name}\", subdir = {} }}", text(&subdir)),
        None => {
            let relative = pathdiff::diff_paths(path.join(&subdir), root.join(dir)).unwrap_or(path.join(&subdir));
            format!("{{ path = {} }}", text(if relative.as_os_str().is_empty() { Path::new(".") } else { &relative }))
        }
    };
    if path.exists() && !path.starts_with(&root) {
        report.warn(&format!("{} lies outside the project, so other machines will not find it", path.display()));
    }
    process::check_interrupt()?;
    let addition = Addition {
        name: &name,
        source: trial.as_ref().map(|it| it.entry.as_str()),
        recipe_file: &dir.join(format!("recipe-{name}.toml")),
        recipe: format!("source = {source}\n{}\n", builder.join("\n")),
        deps,
        build_deps,
    };
    let written = addition.write(&root).context("nothing was added")?;
    let written = written.iter().map(|file| file.strip_prefix(&root).unwrap_or(file).to_owned()).collect();
    Ok(Added { name, root, is_new_project, pin: trial.map(|it| it.pin), builder, written })
}

/// `None` for a folder that is built as it is. `path` is what `source` would mean on this machine.
fn remote_of(source: &str, path: &Path, revision: Option<String>) -> Result<Option<Remote>> {
    let local = || path.to_str().map(str::to_owned).context("the path is not UTF-8; rename it");
    let is_repository = || revision.is_some() || source.starts_with("file://") || is_bare(path);
    let remote = match source.strip_prefix("debian:") {
        _ if path.is_file() => Remote::Tarball(local()?),
        _ if path.is_dir() && !is_repository() => return Ok(None),
        _ if path.is_dir() => return Ok(Some(Remote::Git { url: local()?, revision })),
        Some(file) => Remote::Debian(file.to_owned()),
        None if source.starts_with("file://") => {
            bail!("there is no file or folder {}; correct the address", path.display())
        }
        None if !source.contains(':') => {
            bail!("there is no file or folder {}; an address starts with its scheme, such as https://", path.display())
        }
        None if is_web(source) && addition::mentions_archive(source) => Remote::Tarball(source.to_owned()),
        None if source.starts_with("ftp://") => bail!(usage("ftp is not supported; most such servers also have https")),
        None => return Ok(Some(Remote::Git { url: source.to_owned(), revision })),
    };
    ensure!(revision.is_none(), usage("a tarball has no revisions; drop --rev"));
    Ok(Some(remote))
}

fn is_bare(dir: &Path) -> bool {
    !Git::at(dir).exists() && Git::bare(dir).exists() && dir.join("objects").is_dir()
}

fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}

/// A web address that tells nothing of its kind is tried as a repository, and then as a tarball.
fn try_out(root: &Path, name: &str, remote: &Remote, options: &AddOptions, report: &dyn Report) -> Result<Trial> {
    let fetch = |remote| trial::fetch(root, name, remote, &options.fetch, report);
    match (fetch(remote), remote) {
        (Err(as_git), Remote::Git { url, revision: None }) if is_web(url) && !url.ends_with(".git") => {
            let tarball = Remote::Tarball(url.clone());
            let as_tarball = trial::fetch(root, name, &tarball, &options.fetch, report);
            as_tarball.map_err(|error| anyhow::anyhow!("as a repository: {as_git:#}\nas a tarball: {error:#}"))
        }
        (result, _) => result,
    }
}

/// The folder of the source at `top` in which the build starts, and the recipe's lines for its builder.
fn choose_builder(top: &Path, options: &AddOptions, report: &dyn Report) -> Result<(PathBuf, Vec<String>)> {
    let wanted = options.builder.as_deref();
    let counts = |file: &str| wanted.is_none() || builders::detect(|it| it == file).map(|it| it.kind.name()) == wanted;
    let detect = |dir: &Path| builders::detect(|file| counts(file) && top.join(dir).join(file).is_file());
    let start = options.subdir.clone().unwrap_or_default();
    ensure!(
        files::is_inner_path(&start) && top.join(&start).is_dir(),
        usage(format!("the source has no folder {}; correct --subdir", start.display()))
    );
    if wanted == Some("script") {
        return Ok((start, vec!["builder = \"script\"".to_owned(), "commands = []".to_owned()]));
    }
    if let Some(found) = detect(&start) {
        return Ok((start, found.keys()));
    }
    let is_aside = |name: &str| SIDE_FOLDERS.iter().any(|it| name.to_ascii_lowercase().starts_with(it));
    let walk = walkdir::WalkDir::new(top.join(&start)).min_depth(1).max_depth(2).sort_by_file_name().into_iter();
    let dirs = walk.filter_entry(|it| it.file_type().is_dir() && !is_aside(&it.file_name().to_string_lossy()));
    let dirs = dirs.flatten().filter_map(|it| Some(it.path().strip_prefix(top).ok()?.to_owned()));
    let mut below: Vec<(PathBuf, Detected)> = dirs.filter_map(|dir| detect(&dir).map(|found| (dir, found))).collect();
    below.dedup_by(|inner, outer| inner.0.starts_with(&outer.0));
    let files = below.iter().map(|(dir, found)| dir.join(found.file).display().to_string());
    match &below[..] {
        [(dir, found)] if options.subdir.is_none() => {
            report.note(&format!(
                "the source's top has no build file for this, so {} is used",
                files.collect::<String>()
            ));
            Ok((dir.clone(), found.keys()))
        }
        [] => bail!(
            "the source has no build file of {}\n  name its folder with --subdir, or pass `--builder script` and write \
             the commands into the recipe",
            wanted.unwrap_or("CMake, autotools, Meson or make")
        ),
        _ => bail!(
            "the source has build files only in subfolders; choose one with --subdir:{}",
            names::bullet_list(files)
        ),
    }
}
