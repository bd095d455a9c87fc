//! Locks between processes. Each lasts until its file is dropped, and the system releases it after a kill.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::report::Report;
use super::{os, process};

/// How often the lock's folder may vanish while we make the file.
const MOST_TRIES: usize = 100;

/// Makes the file if need be. Its holder may remove it again, with its folder.
pub fn exclusive(path: &Path, report: &dyn Report) -> Result<File> {
    let open = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        // Windows cannot lock a file that is open only for appending.
        File::options().create(true).write(true).truncate(false).open(path)
    };
    let is_there = |opened: &io::Result<File>| !is_absent(opened);
    let open = || std::iter::repeat_with(open).take(MOST_TRIES).find(is_there).unwrap_or_else(open).map(Some);
    let mut file = acquire(path, open, File::try_lock, report)?.context("the lock has vanished")?;
    // Only for the message to those who wait, so a full disk must not stop us.
    let _ = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
    Ok(file)
}

/// Needs no right to write. `None` if there is no such file.
pub fn shared(path: &Path, report: &dyn Report) -> Result<Option<File>> {
    let open = || Some(File::open(path)).filter(|opened| !is_absent(opened)).transpose();
    acquire(path, open, File::try_lock_shared, report)
}

fn is_absent(opened: &io::Result<File>) -> bool {
    opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

fn acquire(
    path: &Path,
    open: impl Fn() -> io::Result<Option<File>>,
    try_lock: fn(&File) -> Result<(), TryLockError>,
    report: &dyn Report,
) -> Result<Option<File>> {
    let failure = || format!("cannot lock {}", path.display());
    let id = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| os::file_id(&metadata));
    let mut has_told = false;
    while let Some(file) = open().with_context(failure)? {
        match try_lock(&file) {
            Ok(()) if id(file.metadata()) == id(fs::metadata(path)) => return Ok(Some(file)),
            // Its last holder has removed it.
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error).with_context(failure),
            Err(TryLockError::WouldBlock) => {
                if !std::mem::replace(&mut has_told, true) {
                    let id = fs::read_to_string(path).unwrap_or_default().replace("process", "");
                    let holder =
                        if id.is_empty() { "another process".into() } else { format!("process {}", id.trim()) };
                    report.warn(&format!("waiting for {holder}, which holds {}", path.display()));
                }
                process::sleep(Duration::from_millis(50))?;
            }
        }
    }
    Ok(None)
}
