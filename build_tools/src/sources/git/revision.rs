//! Finds the commit that a branch, a tag or an abbreviated id stands for.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Git;
use super::link::Link;
use super::transfer::Route;
use crate::base::net::FailureKind;
use crate::model::project::channels::is_commit_id;
use crate::sources::locate::{Pin, Tree};
use crate::sources::session::Session;
use crate::sources::{FULL_HISTORY, url};

pub struct Resolved {
    pub commit: String,
    pub is_branch: bool,
}

/// Asks the remote of `pin`, or offline the mirror.
pub fn resolve(session: &Session, tree: &Tree, pin: &Pin, revision: &str, scratch: &Path) -> Result<Resolved> {
    if is_commit_id(revision) {
        return Ok(Resolved { commit: revision.to_ascii_lowercase(), is_branch: false });
    }
    let address = match (session.options.offline, &session.options.mirror) {
        (false, _) => pin.url.clone(),
        (true, Some(mirror)) => url::of_file(&url::mirror_path(mirror, &pin.url)),
        (true, None) if Path::new(pin.url.trim_start_matches("file://")).is_absolute() => pin.url.clone(),
        (true, None) => bail!("only the remote knows `{revision}`; drop --offline, or give a full commit id"),
    };
    // In git's order of preference; the `^{}` line names the commit behind an annotated tag.
    let refs = ["{0}^{}", "{0}", "refs/tags/{0}^{}", "refs/tags/{0}", "refs/heads/{0}"]
        .map(|form| form.replace("{0}", revision));
    let link = Link { session, task: &tree.name, git: Git::at(scratch), partial: false };
    let args: Vec<&str> = ["ls-remote", "--", &address].into_iter().chain(refs.iter().map(String::as_str)).collect();
    let listing =
        link.remote(&args).with_context(|| format!("cannot ask {} for `{revision}`", url::shown(&address)))?;
    let tip = |name: &String| listing.lines().find_map(|line| line.strip_suffix(&format!("\t{name}")));
    if let Some((name, commit)) = refs.iter().find_map(|name| Some((name, tip(name)?))) {
        return Ok(Resolved { commit: commit.to_owned(), is_branch: *name == refs[4] });
    }
    ensure!(
        revision.len() >= 4 && revision.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "{} has no branch or tag `{revision}`; name one, or give a commit's id",
        url::shown(&address)
    );
    let commit = expand(session, tree, &Pin { commit: revision.to_ascii_lowercase(), ..pin.clone() }, scratch)?;
    Ok(Resolved { commit, is_branch: false })
}

/// The full id of an abbreviated pin: from the checkout, from the mirror, or else from the remote's whole history,
/// since no server looks one up.
pub fn expand(session: &Session, tree: &Tree, pin: &Pin, scratch: &Path) -> Result<String> {
    let (start, address) = (&pin.commit, url::shown(&pin.url));
    // Git would prefer a tag of this name.
    let find = |git: &Git| Ok::<_, anyhow::Error>(git.commit_of(start)?.filter(|id| id.starts_with(start)));
    for git in [Git::at(&tree.dir)].into_iter().chain(session.mirror_of(&pin.url)).filter(Git::exists) {
        if let Some(commit) = find(&git)? {
            return Ok(commit);
        }
    }
    ensure!(!session.options.offline, "only the remote knows `{start}`; drop --offline, or give a full commit id");
    session.report.step(&tree.name, &format!("looking for {start} in the history of {address}"));
    let git = Git::init(&scratch.join("history"), true, start)?;
    git.configure(&[("remote.origin.url", &pin.url)])?;
    let route = Route::direct(session, &tree.name, &git, pin);
    let fetch = |filter| route.fetch(FULL_HISTORY, filter, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]);
    match fetch(Some("tree:0")) {
        Err(error) if FailureKind::of(&error) == Some(FailureKind::Refused) => fetch(None),
        result => result,
    }
    .with_context(|| format!("cannot ask {address} for `{start}`"))?;
    find(&git)?
        .with_context(|| format!("{address} has no commit that starts with {start}, or several; give the full id"))
}
