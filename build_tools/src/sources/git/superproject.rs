//! The project's own repository: the pins that its index holds, and the marks that we leave in it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use super::modules::Module;
use super::{Git, modules};
use crate::base::parallel::locked;
use crate::sources::url;

const GITLINK_MODE: u32 = 0o160000;

/// Git fails rather than waits when two commands change an index at once.
static WRITING: Mutex<()> = Mutex::new(());

#[derive(Default)]
struct Facts {
    gitlinks: HashMap<String, String>,
    settings: HashMap<String, String>,
    branch: Option<String>,
}

impl Facts {
    fn read(root: &Path) -> Result<Facts> {
        // libgit2 needs no child process, but lacks some of git's formats: reftables, sparse indexes, partial clones.
        read_with_libgit2(root).or_else(|_| read_with_git(root))
    }

    fn address(&self, root: &Path) -> String {
        let remote = self.branch.as_ref().and_then(|branch| self.settings.get(&format!("branch.{branch}.remote")));
        let address = self.settings.get(&format!("remote.{}.url", remote.map_or("origin", String::as_str)));
        let root = root.to_string_lossy();
        address.map_or(root.to_string(), |address| url::resolve(address, &root))
    }
}

/// What a relative submodule address starts from: the project's remote, or else its folder.
pub fn address(root: &Path) -> Result<String> {
    Ok(if Git::at(root).exists() { Facts::read(root)? } else { Facts::default() }.address(root))
}

/// The submodules of the checkout at `root`, as `git submodule update` would see them; none outside a checkout.
pub fn submodules(root: &Path) -> Result<Vec<Module>> {
    if !Git::at(root).exists() {
        return Ok(Vec::new());
    }
    let facts = Facts::read(root)?;
    // A sparse checkout may leave the file out.
    let is_left_out = !facts.gitlinks.is_empty() && !root.join(".gitmodules").exists();
    let mut modules = if is_left_out { modules::at_commit(&Git::at(root), "HEAD")? } else { modules::in_folder(root)? };
    let setting = |name: String| facts.settings.get(&name).cloned();
    let base = facts.address(root);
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
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let branch = head.symbolic_target_bytes().and_then(|name| name.strip_prefix(b"refs/heads/"));
    Ok(Facts {
        gitlinks: links.map(|entry| (text(&entry.path), entry.id.to_string())).collect(),
        settings: modules::settings_of(&repository.config()?)?.into_iter().collect(),
        branch: branch.map(text),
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
    let _turn = locked(&WRITING);
    Git::at(root).configure(&[(&format!("submodule.{name}.active"), "true")])
}

/// Hides a patched submodule from `git add`, which would pin a commit that no remote has.
pub fn hide(root: &Path, path: &str, hidden: bool) -> Result<()> {
    let _turn = locked(&WRITING);
    let flag = if hidden { "--skip-worktree" } else { "--no-skip-worktree" };
    Git::at(root).read(&["update-index", flag, "--", path]).map(drop)
}
