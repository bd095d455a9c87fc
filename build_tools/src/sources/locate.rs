//! Turns the names of sources into the folders that we manage and what each should hold.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::git::modules::Module;
use super::git::record::Record;
use super::git::{Git, superproject};
use super::patches::Series;
use super::session::Session;
use super::{patches, tarball, url};
use crate::base::names::check_known;
use crate::model::project::channels::{FIRST_CHANNEL, GitSource, Repository, Source, Tarball, is_abbreviation};

/// One managed folder. Several sources may lie in it.
#[derive(Clone)]
pub struct Tree {
    pub name: String,
    pub dir: PathBuf,
    pub patches: Series,
    pub upstream: Upstream,
    /// The names of the sources in it.
    pub sources: Vec<String>,
}

#[derive(Clone)]
pub enum Upstream {
    Git(Pin),
    Tarball(Tarball),
}

#[derive(Clone, Default)]
pub struct Pin {
    pub url: String,
    pub branch: Option<String>,
    /// Abbreviated only if the project writes it so, and it has not been fetched yet.
    pub commit: String,
    /// The folders to check out; none means the whole tree.
    pub folders: Vec<String>,
    /// Its name in `.gitmodules`, if the project's index holds the pin.
    pub submodule: Option<String>,
    /// A submodule of another source.
    pub is_nested: bool,
}

pub struct Located {
    pub trees: Vec<Tree>,
    /// The top folder of each source.
    pub folders: HashMap<String, PathBuf>,
}

pub fn locate(session: &Session, names: &[&str]) -> Result<Located> {
    let Session { project, channel, .. } = session;
    let is_submodule = |name: &&str| match channel.sources.get(*name) {
        Some(Source::Git(part)) => !channel.repositories.contains_key(&part.repository),
        other => matches!(other, Some(Source::Submodule(_)) | None),
    };
    let modules = if names.iter().any(is_submodule) { superproject::submodules(&project.root)? } else { Vec::new() };
    let mut located = Located { trees: Vec::new(), folders: HashMap::new() };
    for name in names {
        let Some(tree) = tree_of(session, &modules, name)? else { continue };
        let folder = match channel.sources.get(*name) {
            Some(Source::Git(GitSource { folder: Some(folder), .. })) => tree.dir.join(folder.trim_end_matches('/')),
            _ => tree.dir.clone(),
        };
        located.folders.insert((*name).to_owned(), folder);
        match (located.trees.iter_mut().find(|other| other.dir == tree.dir), &tree.upstream) {
            (None, _) => located.trees.push(tree),
            (Some(Tree { name, upstream: Upstream::Git(first), sources, .. }), Upstream::Git(second))
                if *name == tree.name =>
            {
                sources.extend(tree.sources);
                first.folders = widen(&first.folders, &second.folders);
            }
            (Some(other), _) => bail!("{} and {name} share the folder {}; rename one", other.name, tree.dir.display()),
        }
    }
    Ok(located)
}

/// The least selection of folders that covers both.
pub fn widen(first: &[String], second: &[String]) -> Vec<String> {
    if first.is_empty() || second.is_empty() {
        return Vec::new();
    }
    first.iter().chain(second.iter().filter(|folder| !first.contains(folder))).cloned().collect()
}

/// Whether `path` lies in the selection `folders`.
pub fn covers(folders: &[String], path: &str) -> bool {
    folders.is_empty() || folders.iter().any(|folder| std::path::Path::new(path).starts_with(folder))
}

fn tree_of(session: &Session, modules: &[Module], name: &str) -> Result<Option<Tree>> {
    let Session { project, channel, .. } = session;
    let own_dir = |name: &str| {
        let [dir, earlier] = [&channel.name, FIRST_CHANNEL].map(|it| project.root.join("sources").join(it).join(name));
        // What the first release fetched may hold edits.
        let stays = channel.name.is_empty() && (tarball::is_unpacked(&earlier) || Git::at(&earlier).exists());
        if stays { earlier } else { dir }
    };
    let recorded = |url: &str, branch: &Option<String>, commit: &str| Pin {
        url: url::resolve(url, &project.root.to_string_lossy()),
        branch: branch.clone(),
        commit: commit.to_ascii_lowercase(),
        ..Pin::default()
    };
    let sources = vec![name.to_owned()];
    let (name, dir, mut upstream) = match channel.sources.get(name) {
        Some(Source::Tarball(tarball)) => (name, own_dir(name), Upstream::Tarball(tarball.clone())),
        Some(Source::Submodule(copy)) => {
            let copied = recorded(&copy.url, &copy.branch, &copy.commit);
            let module = modules.iter().find(|module| module.path == copy.path.trim_end_matches('/'));
            let module = module.or_else(|| modules.iter().find(|module| module.name == name));
            let pin = module.map_or(Ok(copied.clone()), |module| pin_of(module, &copied.commit))?;
            (name, project.root.join(module.map_or(&copy.path, |module| &module.path)), Upstream::Git(pin))
        }
        Some(Source::Git(part)) => {
            let Some(Repository { url, branch, commit }) = channel.repositories.get(&part.repository) else {
                // A folder of one of TheRock's submodules.
                return Ok(tree_of(session, modules, &part.repository)?.map(|tree| Tree { sources, ..tree }));
            };
            let folders = part.folder.iter().map(|folder| folder.trim_end_matches('/').to_owned()).collect();
            let pin = Pin { folders, ..recorded(url, branch, commit) };
            (part.repository.as_str(), own_dir(&part.repository), Upstream::Git(pin))
        }
        Some(Source::Unavailable(reason)) => bail!("{name} is not available{}: {reason}", channel.mention()),
        None => match (project.topology.external_source(name), modules.iter().find(|module| module.name == name)) {
            (Some(source), _) => {
                (name, project.root.join(&source.path), Upstream::Git(recorded(&source.origin, &None, &source.commit)))
            }
            (None, Some(module @ Module { commit: Some(commit), .. })) => {
                (name, project.root.join(&module.path), Upstream::Git(pin_of(module, commit)?))
            }
            (None, _) if modules.is_empty() => bail!(
                "{name} has no recorded pin, because {} is not a git checkout with submodules; clone the \
                 project instead",
                project.root.display()
            ),
            // TheRock's topology has named a submodule that never existed.
            (None, _) => {
                session.report.warn(&format!("skipping {name}: this checkout has no such submodule"));
                return Ok(None);
            }
        },
    };
    if let Upstream::Git(pin) = &mut upstream
        && is_abbreviation(&pin.commit)
        && let Some(record) = Record::read(&Git::at(&dir))?.filter(|record| record.pin.starts_with(&pin.commit))
    {
        pin.commit = record.pin;
    }
    let patches = if session.options.apply_patches { Series::load(session, name)? } else { Series::default() };
    Ok(Some(Tree { name: name.to_owned(), dir, patches, upstream, sources }))
}

/// `fallback` serves where `git add` has dropped the gitlink of a missing folder.
fn pin_of(module: &Module, fallback: &str) -> Result<Pin> {
    module.check().context(".gitmodules")?;
    Ok(Pin {
        url: module.url.clone(),
        branch: module.branch.clone(),
        commit: module.commit.clone().unwrap_or_else(|| fallback.to_owned()),
        submodule: module.commit.is_some().then(|| module.name.clone()),
        ..Pin::default()
    })
}

/// The submodules that `commit` of a source brings along.
pub fn nested(session: &Session, tree: &Tree, pin: &Pin, modules: Vec<Module>) -> Vec<Tree> {
    let wanted = |module: &Module| wants_nested(session) && !module.on_request && covers(&pin.folders, &module.path);
    let trees = modules.into_iter().filter(wanted).map(|module| Tree {
        sources: Vec::new(),
        name: format!("{}/{}", tree.name, module.path),
        dir: tree.dir.join(&module.path),
        patches: Series::default(),
        upstream: Upstream::Git(Pin {
            url: url::resolve(&module.url, &pin.url),
            branch: module.branch.filter(|branch| branch != "."),
            commit: module.commit.unwrap_or_default(),
            is_nested: true,
            ..Pin::default()
        }),
    });
    trees.collect()
}

pub fn wants_nested(session: &Session) -> bool {
    session.options.nested.unwrap_or(!session.project.is_therock())
}

/// The git checkout that a user means by `name`: a source, a repository of the channel, or any submodule of TheRock.
pub fn checkout_named(session: &Session, name: &str) -> Result<(Tree, Pin)> {
    let Session { project, channel, .. } = session;
    let in_repository = |source: &Source| matches!(source, Source::Git(part) if part.repository == name);
    let mut names: Vec<&str> =
        channel.sources.iter().filter(|(_, source)| in_repository(source)).map(|(name, _)| name.as_str()).collect();
    if names.is_empty() {
        let modules = if project.is_therock() { superproject::submodules(&project.root)? } else { Vec::new() };
        let known = channel.sources.keys().chain(channel.repositories.keys()).chain(project.topology.sources());
        check_known("source", [&name.to_owned()], known.chain(modules.iter().map(|module| &module.name)))?;
        names.push(name);
    }
    let tree = locate(session, &names)?.trees.pop().with_context(|| format!("{name} has no pin in this checkout"))?;
    match tree.upstream.clone() {
        Upstream::Git(pin) => Ok((tree, pin)),
        Upstream::Tarball(_) => bail!(
            "{name} is a tarball{}, so it has no commits\n  its pin is the file and the `sha256` in \
             features/sources.toml, and its patches are the diffs in {}",
            channel.mention(),
            session.shown(&patches::folder(session, name))
        ),
    }
}
