//! Brings a git checkout to its pin and patches: a new one appears by rename, an old one moves only when that is safe.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::record::{Record, Step};
use super::transfer::Route;
use super::{Git, modules, short, superproject, transfer};
use crate::base::net::FailureKind;
use crate::base::{files, size};
use crate::sources::edits::Edits;
use crate::sources::locate::{Pin, Tree};
use crate::sources::session::Session;
use crate::sources::{FULL_HISTORY, edits, folder, locate};

/// Reads a few small files and starts no process.
pub fn is_current(session: &Session, tree: &Tree, pin: &Pin) -> Result<bool> {
    let git = Git::at(&tree.dir);
    Ok(Record::read(&git)?.is_some_and(|record| {
        holds_pin(&git, &record, tree, pin)
            && record.unfinished.is_none()
            && record.depth >= session.options.depth.unwrap_or(1)
            && record.folders == locate::widen(&record.folders, &pin.folders)
            && (record.nested || !locate::wants_nested(session))
            && !folder::is_emptied(&tree.dir)
    }))
}

/// Whether HEAD is on a branch, or on another commit than the one where we left it.
pub fn head_was_moved(dir: &Path) -> Result<bool> {
    let git = Git::at(dir);
    Ok(Record::read(&git)?.is_some_and(|record| head_text(&git) != record.head))
}

/// Whether HEAD was moved to a commit without the patches that we applied, as a bisection does.
pub fn lacks_patches(dir: &Path) -> Result<bool> {
    let git = Git::at(dir);
    let Some(record) = Record::read(&git)?.filter(|it| it.head != it.pin && head_text(&git) != it.head) else {
        return Ok(false);
    };
    if git.is_ancestor(&record.head, "HEAD")? {
        return Ok(false);
    }
    // A rebase or a cherry-pick gives them other ids.
    let compared = git.ask(&["cherry", "HEAD", &record.head, &record.pin])?;
    Ok(compared.is_none_or(|lines| lines.contains('+')))
}

fn head_text(git: &Git) -> String {
    fs::read_to_string(git.admin_dir().join("HEAD")).unwrap_or_default().trim().to_owned()
}

/// Whether the pin and the patches are those of the last fetch, whatever the developer has added since.
pub fn holds_pin(git: &Git, record: &Record, tree: &Tree, pin: &Pin) -> bool {
    // `git submodule update` goes back to the bare pin. A bisection may pass through it.
    let lost_patches =
        record.head != record.pin && head_text(git) == record.pin && !git.admin_dir().join("BISECT_LOG").exists();
    record.pin == pin.commit
        && record.patches == tree.patches.digest()
        && record.interrupted_move().is_none()
        && !lost_patches
}

/// Gives a few words on the outcome.
pub fn update(session: &Session, tree: &Tree, pin: &Pin, scratch: &Path) -> Result<String> {
    let git = Git::at(&tree.dir);
    let is_new = !git.exists();
    let before = git.packed_bytes();
    let previous = Record::read(&git)?;
    let record = if is_new { create(session, tree, pin, scratch) } else { advance(session, tree, pin, scratch) };
    let mut record = record.map_err(|error| transfer::explain(session, pin, error))?;

    if is_new && let Some(name) = &pin.submodule {
        superproject::activate(&session.project.root, name)?;
    }
    let may_be_marked = !is_new && previous.is_none_or(|old| !old.patches.is_empty() || old.unfinished.is_some());
    if may_be_marked || !tree.patches.0.is_empty() {
        mark_patched(session, tree, pin)?;
    }
    if tree.dir.join(".gitmodules").exists() {
        let pin = Pin { folders: record.folders.clone(), ..pin.clone() };
        let nested = locate::nested(session, tree, &pin, modules::at_commit(&git, &record.head)?);
        session.for_each(&nested.iter().collect::<Vec<_>>(), |tree| crate::sources::update(session, tree))?;
    }
    (record.nested, record.unfinished) = (locate::wants_nested(session), None);
    record.write(&git)?;
    let received = git.packed_bytes().saturating_sub(before);
    let received = if received > 0 { format!(", {} received", size::text(received)) } else { String::new() };
    Ok(format!("at {}{}{received}", short(&pin.commit), tree.patches.suffix()))
}

/// Tells the superproject, and TheRock's build, whether a submodule is patched.
pub fn mark_patched(session: &Session, tree: &Tree, pin: &Pin) -> Result<()> {
    if pin.submodule.is_none() {
        return Ok(());
    }
    let patched = !tree.patches.0.is_empty();
    superproject::hide(&session.project.root, &session.shown(&tree.dir), patched)?;
    let smrev = tree.dir.with_file_name(format!(".{}.smrev", tree.dir.file_name().unwrap_or_default().display()));
    match (session.project.is_therock(), patched) {
        (true, true) => {
            files::write(&smrev, format!("{}\n{}+PATCHED:{}\n", pin.url, pin.commit, tree.patches.therock_digest()))
        }
        (true, false) => files::remove(&smrev),
        (false, _) => Ok(()),
    }
}

fn create(session: &Session, tree: &Tree, pin: &Pin, scratch: &Path) -> Result<Record> {
    ensure!(
        folder::is_vacant(&tree.dir) || session.options.force,
        "{dir} holds files, but is not a git checkout\n  build from them with --source {}={dir}, or let `fetch \
         --force` move them aside",
        tree.name,
        dir = tree.dir.display()
    );
    let staged = scratch.join("tree");
    let record = match clone(session, tree, pin, scratch, true) {
        // A partial clone asks for each file by its hash, which this server does not allow.
        Err(error) if FailureKind::of(&error) == Some(FailureKind::Refused) => {
            clone(session, tree, pin, scratch, false)
        }
        result => result,
    }?;
    if !folder::is_vacant(&tree.dir) {
        ensure!(session.options.force, "files appeared in {} during the fetch; move them away", tree.dir.display());
        folder::set_aside(session, tree)?;
    }
    folder::move_in(&staged, &tree.dir)?;
    Ok(record)
}

fn clone(session: &Session, tree: &Tree, pin: &Pin, scratch: &Path, may_filter: bool) -> Result<Record> {
    files::reset_dir(scratch)?;
    let git = Git::init(&scratch.join("tree"), false, &pin.commit)?;
    git.configure(&[
        ("remote.origin.url", &pin.url),
        ("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"),
        // The same bytes for every user, in a form that libgit2 reads.
        ("core.autocrlf", "false"),
        ("core.eol", "lf"),
        ("core.splitIndex", "false"),
        ("index.sparse", "false"),
    ])?;
    let depth = session.options.depth.unwrap_or(1);
    let mut route = Route::choose(session, &tree.name, &git, &pin.url, pin, depth)?;
    // From a mirror we take every file of the commit, so that widening works once the mirror is gone.
    let filter = (may_filter && !pin.folders.is_empty() && !route.via_mirror()).then_some("blob:none");
    route.obtain_or_bypass(pin, depth, filter)?;
    if !pin.folders.is_empty() {
        git.configure(&[("core.sparseCheckout", "true"), ("core.sparseCheckoutCone", "true")])?;
        route.obtain_files(&pin.commit, &pin.folders, true)?;
        select_folders(&route, "set", &pin.folders)?;
    }
    let head = tree.patches.commit_onto(&route.link, &pin.commit, scratch)?;
    check_out(&route, &head)?;
    let (patches, folders) = (tree.patches.digest(), pin.folders.clone());
    let mut record =
        Record { url: pin.url.clone(), pin: pin.commit.clone(), patches, head, folders, depth, ..Record::default() };
    record.begin(&git, Step::Finishing)?;
    Ok(record)
}

fn advance(session: &Session, tree: &Tree, pin: &Pin, scratch: &Path) -> Result<Record> {
    let git = Git::at(&tree.dir);
    let mut record = Record::read(&git)?.unwrap_or_default();
    if record.unfinished.is_some() {
        // Our own git was killed; the lock on the tree shows that it runs no more.
        files::remove(&git.admin_dir().join("index.lock"))?;
        files::remove(&git.admin_dir().join("HEAD.lock"))?;
        files::remove(&git.common_dir().join("shallow.lock"))?;
    }
    let head = git.commit_of("HEAD")?;
    let had = if git.is_shallow() || head.is_none() { record.depth.max(1) } else { FULL_HISTORY };
    let depth = had.max(session.options.depth.unwrap_or(1));
    let origin = origin(&git, &record, pin)?;
    let mut route = Route::choose(session, &tree.name, &git, &origin, pin, depth)?;
    if depth > had || !git.has(&pin.commit)? {
        let settled = record.clone();
        record.begin(&git, settled.unfinished.clone().unwrap_or(Step::Fetching))?;
        let fetched = route.obtain_or_bypass(pin, depth, None);
        record = settled;
        record.write(&git)?;
        fetched?;
    }
    edits::keep_own_pin(session, tree, &git, &record, &pin.commit)?;
    (record.url, record.depth) = (pin.url.clone(), depth);
    if folder::is_emptied(&tree.dir) {
        // Without --force this writes only the files that are missing.
        git.ask(&["checkout-index", "--all", "--quiet", "--index"])?;
    }

    if !pin.folders.is_empty() {
        // The developer may have chosen folders too.
        let listing = git.setting("core.quotePath=false").ask(&["sparse-checkout", "list"])?;
        record.folders = listing.unwrap_or_default().lines().map(str::to_owned).collect();
    }
    let folders = locate::widen(&record.folders, &pin.folders);
    route.obtain_files(&pin.commit, &folders, false)?;

    if session.options.force || !holds_pin(&git, &record, tree, pin) {
        let target = tree.patches.commit_onto(&route.link, &pin.commit, scratch)?;
        match &head {
            Some(head) if !session.options.force && is_built_on(&git, &record, pin, head, &target)? => {}
            Some(head) => {
                let dropped = edits::check_nested_move(session, tree, head, &target, scratch)?;
                make_way(session, tree, pin, &record, head, scratch)?;
                dropped.iter().try_for_each(|inner| folder::set_aside(session, inner))?;
                record.begin(&git, Step::Moving(target.clone()))?;
                check_out(&route, &target)?;
            }
            None => check_out(&route, &target)?,
        }
        (record.pin, record.patches, record.head) = (pin.commit.clone(), tree.patches.digest(), target);
    }
    record.begin(&git, Step::Finishing)?;

    if folders != record.folders {
        session.report.step(&tree.name, "widening the checkout");
        select_folders(&route, if folders.is_empty() { "disable" } else { "add" }, &folders)?;
        record.folders = folders;
    }
    Ok(record)
}

/// The address of `origin`, which follows the pin's unless the developer chose another.
fn origin(git: &Git, record: &Record, pin: &Pin) -> Result<String> {
    match git.ask(&["config", "--get", "remote.origin.url"])? {
        Some(url) if url != record.url || url == pin.url => Ok(url),
        _ => git.configure(&[("remote.origin.url", &pin.url)]).map(|()| pin.url.clone()),
    }
}

/// Whether HEAD already is `target`, or that plus only the developer's commits, so that nothing has to move.
fn is_built_on(git: &Git, record: &Record, pin: &Pin, head: &str, target: &str) -> Result<bool> {
    if record.interrupted_move().is_some() || !git.is_ancestor(target, head)? {
        return Ok(false);
    }
    let ahead = git.read(&["rev-list", "--count", &format!("{target}..{head}")])?;
    Ok(ahead == edits::local_commits(git, record, &pin.commit)?.len().to_string())
}

/// Leaves the files exactly as HEAD has them, or fails because that would lose work.
fn make_way(session: &Session, tree: &Tree, pin: &Pin, record: &Record, head: &str, scratch: &Path) -> Result<()> {
    let git = Git::at(&tree.dir);
    let marks = [("rebase-merge", "rebase"), ("rebase-apply", "rebase or `git am`"), ("BISECT_LOG", "bisection")];
    if let Some((_, what)) = marks.iter().find(|(mark, _)| git.admin_dir().join(mark).exists()) {
        let place = session.shown(&tree.dir);
        ensure!(session.options.force, "{place} must move, but is in the middle of a {what}; end that, or use --force");
    }
    let edits = Edits::find(&git, record, &pin.commit, scratch)?;
    if !edits.is_empty() {
        ensure!(session.options.force, edits.refusal(session, tree, short(&pin.commit)));
        edits::save(session, tree, &git, head).context("cannot save your work, so it was left in place")?;
    } else if record.interrupted_move().is_some() {
        edits::stage_all(&git)?;
    } else {
        return Ok(());
    }
    git.read(&["reset", "--quiet", "--hard"]).map(drop)
}

fn check_out(route: &Route, commit: &str) -> Result<()> {
    let args = ["checkout", "--quiet", "--progress", "--detach", "--no-overwrite-ignore", commit, "--"];
    route.link.with_files(&args).map(drop)
}

fn select_folders(route: &Route, action: &str, folders: &[String]) -> Result<()> {
    let args: Vec<&str> = ["sparse-checkout", action].into_iter().chain(folders.iter().map(String::as_str)).collect();
    route.link.with_files(&args).map(drop)
}
