//! A prefix's journal: its file, and saving what users wrote between a kill and the undoing.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::home::{HOME, Home, NEXT, SAVING, WORK};
use super::state::State;
use super::{bytecode, content};
use crate::base::files::durable;
use crate::base::journal::{Journal, is_there};
use crate::base::report::Report;
use crate::base::{archive, files, process, tree};

const FORMAT: u32 = 1;
const JOURNAL: &str = ".rockwright/work/journal";

/// Both are names below the prefix.
#[derive(Serialize, Deserialize)]
pub struct Move {
    pub from: String,
    pub to: String,
}

pub fn exists(home: &Home) -> bool {
    home.path(JOURNAL).exists()
}

pub fn run(home: &Home, moves: &[Move]) -> Result<()> {
    durable::sync_tree(&home.path(WORK))?;
    let above = home.made.iter().filter_map(|dir| dir.parent());
    [&*home.path(HOME), &home.root].into_iter().chain(above).try_for_each(durable::sync)?;
    durable::write(&home.path(JOURNAL), &files::pack(FORMAT, &moves)?)?;
    journal(home, moves).run_durably(|index, error| {
        let Move { from, to } = &moves[index];
        refusal(&home.path(if is_ours(from) { to } else { from }), error)
    })
}

fn journal(home: &Home, moves: &[Move]) -> Journal {
    let moves = moves.iter().map(|Move { from, to }| (home.path(from), home.path(to))).collect();
    Journal { file: home.path(JOURNAL), moves }
}

fn refusal(path: &Path, error: io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::PermissionDenied => "make its folder writable, or run this as its owner",
        ErrorKind::CrossesDevices | ErrorKind::ResourceBusy => "a prefix must lie on one file system",
        _ => return archive::write_error(path.display(), error),
    };
    anyhow!("cannot change {}: {error}; {remedy}", path.display())
}

/// Undoes what a killed command began.
pub fn recover(home: &Home, report: &dyn Report) -> Result<()> {
    if !exists(home) {
        return Ok(());
    }
    let path = home.path(JOURNAL);
    let stays_inside = |it: &Move| [&it.from, &it.to].iter().all(|name| files::is_inner_path(&tree::path_of(name)));
    let remedy = "remove it, then run `install` again";
    let moves = files::read_vital_packed::<Vec<Move>>(&path, FORMAT, remedy)?.filter(|it| it.iter().all(stays_inside));
    let moves = moves.with_context(|| format!("{} is damaged; {remedy}", path.display()))?;
    let journal = journal(home, &moves);
    journal.undo()?;
    report.warn(&format!("undid an unfinished change to {}", home.root.display()));
    rescue(home, &moves, report)?;
    journal.sync_folders()?;
    journal.end().and_then(|()| journal.sync_end())
}

/// Gives back whatever undoing left in the work folder that we did not put there, such as what somebody wrote since
/// the kill. Content tells, because `mv` and `cp -p` keep old times and a copy of the prefix has new ones.
fn rescue(home: &Home, moves: &[Move], report: &dyn Report) -> Result<()> {
    let next = State::load(&home.path(NEXT))?.unwrap_or_default();
    let (owned, saved) = (next.owned()?, home.free_name("saved"));
    let placed = moves.iter().filter(|it| !is_ours(&it.to)).map(|it| (it.from.as_str(), it.to.as_str()));
    for (from, to) in placed.chain([(SAVING, "")]) {
        let entries = WalkDir::new(home.path(from)).follow_root_links(false).into_iter().flatten();
        for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
            let below = tree::name_of(entry.path().strip_prefix(home.path(from))?.as_os_str());
            let name = format!("{to}/{below}").trim_matches('/').to_owned();
            let is_intact = |ours| content::read(entry.path()).is_ok_and(|found| found.is(ours));
            if bytecode::is_cache(&name) || owned.get(&*name).is_some_and(|it| is_intact(it.entry)) {
                continue;
            }
            process::check_interrupt()?;
            let is_free = !is_there(&home.path(&name)) && !tree::parents(&name).any(|it| home.is_displaced(it));
            let place = home.path(&if is_free { name.clone() } else { format!("{saved}/{name}") });
            files::create_parent(&place)?;
            content::link_or_copy(entry.path(), &place).with_context(|| format!("cannot keep your {name}"))?;
            report.warn(&format!("your {name} is kept as {}", place.display()));
        }
    }
    Ok(())
}

fn is_ours(name: &str) -> bool {
    name.split('/').next() == Some(HOME)
}
