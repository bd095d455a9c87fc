//! Moves a pin: first the checkout with its patches, and only then the gitlink and `features/sources.toml`.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use toml::de::{DeTable, DeValue};

use super::git::link::Link;
use super::git::{Git, checkout};
use super::locate::{Pin, Tree, Upstream};
use super::session::Session;
use super::{FetchOptions, folder, locate, url};
use crate::base::files;
use crate::base::report::Report;
use crate::model::project::Project;
use crate::model::project::channels::{Channel, Source, is_commit_id};

pub struct Moved {
    /// The submodule or repository, which may hold more sources than the named one.
    pub name: String,
    pub from: String,
    pub to: String,
}

/// `revision` is a commit, a branch or a tag of the remote; by default the tracked branch.
pub fn move_to(
    project: &Project,
    channel: &Channel,
    name: &str,
    revision: Option<&str>,
    options: &FetchOptions,
    report: &dyn Report,
) -> Result<Moved> {
    let session = Session { project, channel, options, report };
    let (tree, old) = locate::checkout_named(&session, name)?;
    ensure!(
        project.topology.external_source(name).is_none(),
        "{name} is pinned in the topology; edit its `commit` there"
    );
    super::check_git(&tree)?;
    let commit = resolve(&session, &tree, &old, revision)?;
    let keys = match channel.sources.get(&tree.name) {
        Some(Source::Submodule(_)) => vec!["sources", &tree.name, "submodule", "commit"],
        _ => vec!["repositories", &tree.name, "commit"],
    };

    let pin = Pin { commit: commit.clone(), ..old.clone() };
    let tree = Tree { upstream: Upstream::Git(pin.clone()), ..tree.clone() };
    super::update(&session, &tree).with_context(|| format!("the pin of {} stays as it was", tree.name))?;
    if pin.submodule.is_some() {
        let entry = format!("160000,{commit},{}", session.shown(&tree.dir));
        Git::at(&project.root).read(&["update-index", "--cacheinfo", &entry])?;
        checkout::mark_patched(&session, &tree, &pin)?;
    }
    let file = project.root.join("features/sources.toml");
    if file.exists() {
        // Only the value is replaced, so that comments and layout stay.
        let mut text = String::from_utf8(files::read(&file)?)?;
        let in_channel = [&["channels", &channel.name], &keys[..]].concat();
        if let Some(span) = span_of(&text, &in_channel).or_else(|| span_of(&text, &keys)) {
            text.replace_range(span, &format!("\"{commit}\""));
            files::write(&file, text)?;
        }
    }
    Ok(Moved { name: tree.name, from: old.commit, to: commit })
}

fn span_of(text: &str, keys: &[&str]) -> Option<Range<usize>> {
    let document = DeTable::parse(text).ok()?;
    let (last, tables) = keys.split_last()?;
    let table =
        tables.iter().try_fold(document.get_ref(), |table, key| DeValue::as_table(table.get(*key)?.get_ref()))?;
    Some(table.get(*last)?.span())
}

fn resolve(session: &Session, tree: &Tree, pin: &Pin, revision: Option<&str>) -> Result<String> {
    let revision = revision.or(pin.branch.as_deref()).unwrap_or("HEAD");
    if is_commit_id(revision) {
        return Ok(revision.to_ascii_lowercase());
    }
    let address = match (session.options.offline, &session.options.mirror) {
        (false, _) => pin.url.clone(),
        (true, Some(mirror)) => url::of_file(&url::mirror_path(mirror, &pin.url)),
        (true, None) => bail!("only the remote knows `{revision}`; drop --offline, or give a full commit id"),
    };
    // In git's order of preference; the `^{}` line names the commit behind an annotated tag.
    let refs = ["{0}^{}", "{0}", "refs/tags/{0}^{}", "refs/tags/{0}", "refs/heads/{0}"]
        .map(|form| form.replace("{0}", revision));
    let workspace = folder::Workspace::acquire(session, tree)?;
    let link = Link { session, task: &tree.name, git: Git::at(&workspace.dir), partial: false };
    let args: Vec<&str> = ["ls-remote", "--", &address].into_iter().chain(refs.iter().map(String::as_str)).collect();
    let listing =
        link.remote(&args).with_context(|| format!("cannot ask {} for `{revision}`", url::shown(&address)))?;
    let tip = |name: &String| listing.lines().find_map(|line| line.strip_suffix(&format!("\t{name}")));
    if let Some(commit) = refs.iter().find_map(tip) {
        return Ok(commit.to_owned());
    }
    let git = Git::at(&tree.dir);
    let is_abbreviation = git.exists() && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    let known = if is_abbreviation { git.commit_of(revision)? } else { None };
    known.with_context(|| {
        format!("{} has no branch or tag `{revision}`; name one, or give the commit's full id", url::shown(&address))
    })
}
