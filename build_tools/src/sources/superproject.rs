//! The project's own repository: the pins that its index holds, and the marks that we leave in it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::git::Git;
use super::modules::{self, Module};
use super::url;

const GITLINK_MODE: u32 = 0o160000;

/// Git fails rather than waits when two commands change an index at once.
static WRITING: Mutex<()> = Mutex::new(());

#[derive(Default)]
struct Facts {
    gitlinks: HashMap<String, String>,
    settings: HashMap<String, String>,
    branch: Option<String>,
}

/// The submodules of the checkout at `root`, as `git submodule update` would see them; none outside a checkout.
pub fn submodules(root: &Path) -> Result<Vec<Module>> {
    if !Git::at(root).exists() {
        return Ok(Vec::new());
    }
    let mut modules = modules::in_folder(root)?;
    // libgit2 needs no child process, but lacks some of git's formats: reftables, sparse indexes, partial clones.
    let facts = read_with_libgit2(root).or_else(|_| read_with_git(root))?;
    let setting = |name: String| facts.settings.get(&name).cloned();
    let remote = facts.branch.as_ref().and_then(|branch| setting(format!("branch.{branch}.remote")));
    let root = root.to_string_lossy();
    let base = setting(format!("remote.{}.url", remote.as_deref().unwrap_or("origin")));
    let base = base.map_or(root.to_string(), |base| url::resolve(&base, &root));
    for module in &mut modules {
        module.commit = facts.gitlinks.get(&module.path).cloned();
        module.url =
            url::resolve(&setting(format!("submodule.{}.url", module.name)).unwrap_or(module.url.clone()), &base);
        module.branch = setting(format!("submodule.{}.branch", module.name)).or(module.branch.take());
        if module.branch.as_deref() == Some(".") {
            module.branch = facts.branch.clone();
        }
    }
    Ok(modules)
}

fn read_with_libgit2(root: &Path) -> Result<Facts, git2::Error> {
    let repository = git2::Repository::open(root)?;
    let index = repository.index()?;
    let links = index.iter().filter(|entry| entry.mode == GITLINK_MODE);
    let head = repository.find_reference("HEAD")?;
    let branch = head.symbolic_target_bytes().and_then(|name| name.strip_prefix(b"refs/heads/"));
    Ok(Facts {
        gitlinks: links
            .map(|entry| (String::from_utf8_lossy(&entry.path).into_owned(), entry.id.to_string()))
            .collect(),
        settings: modules::settings_of(&repository.config()?)?.into_iter().collect(),
        branch: branch.map(|name| String::from_utf8_lossy(name).into_owned()),
    })
}

fn read_with_git(root: &Path) -> Result<Facts> {
    let git = Git::at(root);
    Ok(Facts {
        gitlinks: modules::parse_gitlinks(&git.read(&["ls-files", "-z", "--stage"])?),
        settings: modules::parse_settings(&git.read(&["config", "--null", "--list"])?).into_iter().collect(),
        branch: git.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])?,
    })
}

/// Lets `git submodule` see a checkout that we made. Its `url` stays unset, so that `.gitmodules` keeps its say.
pub fn activate(root: &Path, name: &str) -> Result<()> {
    let _turn = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
    Git::at(root).configure(&[(&format!("submodule.{name}.active"), "true")])
}

/// Hides a patched submodule from `git add`, which would pin a commit that no remote has.
pub fn hide(root: &Path, path: &str, hidden: bool) -> Result<()> {
    let _turn = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
    let flag = if hidden { "--skip-worktree" } else { "--no-skip-worktree" };
    Git::at(root).read(&["update-index", flag, "--", path]).map(drop)
}
