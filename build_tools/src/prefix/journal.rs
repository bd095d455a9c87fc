//! Makes a list of renames happen wholly or not at all.
//!
//! The list is written first and removed last. While it exists the change has not happened, and whoever holds the lock
//! undoes it. Undoing needs no free space, and reads from the files which moves were made, so it can be killed too.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::bytecode;
use super::home::{HOME, Home};
use crate::report::Report;
use crate::{archive, files, process, tree};

const FORMAT: u32 = 1;
const JOURNAL: &str = ".rockwright/work/journal";

/// Both are names below the prefix. `from` exists before the first move, and `to` is free when its turn comes.
#[derive(Serialize, Deserialize)]
pub struct Move {
    pub from: String,
    pub to: String,
}

pub fn exists(home: &Home) -> bool {
    home.path(JOURNAL).exists()
}

pub fn run(home: &Home, moves: &[Move]) -> Result<()> {
    files::write_packed(&home.path(JOURNAL), FORMAT, &moves)?;
    let done = moves.iter().try_for_each(|Move { from, to }| {
        process::check_interrupt()?;
        let shown = if is_ours(from) { to } else { from };
        fs::rename(home.path(from), home.path(to)).map_err(|error| archive::write_error(format!("`{shown}`"), error))
    });
    let end = || files::remove(&home.path(JOURNAL));
    let Err(error) = done.and_then(|()| end()) else { return Ok(()) };
    undo(home, moves).and_then(|()| end()).with_context(|| format!("{error:#}")).and(Err(error))
}

/// Undoes what a killed command began.
pub fn recover(home: &Home, report: &dyn Report) -> Result<()> {
    if !exists(home) {
        return Ok(());
    }
    let path = home.path(JOURNAL);
    let stays_inside = |it: &Move| [&it.from, &it.to].iter().all(|name| files::is_inner_path(&tree::path_of(name)));
    let moves = files::read_packed::<Vec<Move>>(&path, FORMAT)?.filter(|moves| moves.iter().all(stays_inside));
    let moves = moves.with_context(|| format!("{} is damaged; remove it, then run `install` again", path.display()))?;
    undo(home, &moves)?;
    report.warn(&format!("undid an unfinished change to {}", home.root.display()));
    rescue(home, &moves, report)?;
    files::remove(&path)
}

fn undo(home: &Home, moves: &[Move]) -> Result<()> {
    for Move { from, to } in moves.iter().rev() {
        let (from, to) = (home.path(from), home.path(to));
        if !is_there(&from) && is_there(&to) {
            files::rename(&to, &from).context("cannot restore the prefix; the next command will try again")?;
        }
    }
    Ok(())
}

/// Gives back what somebody wrote since the kill to the files and folders that undoing it took away.
fn rescue(home: &Home, moves: &[Move], report: &dyn Report) -> Result<()> {
    let begun = fs::metadata(home.path(JOURNAL))?.modified()?;
    let saved = home.free_name("saved");
    for Move { from, to } in moves.iter().filter(|it| !is_ours(&it.to)) {
        for entry in WalkDir::new(home.path(from)).follow_root_links(false).into_iter().flatten() {
            let below = tree::name_of(entry.path().strip_prefix(home.path(from))?.as_os_str());
            let name = if below.is_empty() { to.clone() } else { format!("{to}/{below}") };
            let is_later = entry.metadata().is_ok_and(|found| found.modified().is_ok_and(|time| time > begun));
            if entry.file_type().is_dir() || !is_later || bytecode::is_cache(&name) {
                continue;
            }
            let is_free = !is_there(&home.path(&name)) && files::create_parent(&home.path(&name)).is_ok();
            let place = home.path(&if is_free { name.clone() } else { format!("{saved}/{name}") });
            files::create_parent(&place)?;
            fs::hard_link(entry.path(), &place)
                .or_else(|_| fs::copy(entry.path(), &place).map(drop))
                .with_context(|| format!("cannot keep {name}, which was written since"))?;
            report.warn(&format!("{name} was written since, and is kept as {}", place.display()));
        }
    }
    Ok(())
}

fn is_ours(name: &str) -> bool {
    name.split('/').next() == Some(HOME)
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
