//! Files and processes on Windows.

use std::fs::Metadata;
use std::io;
use std::os::windows::fs::{MetadataExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use win32job::{ExtendedLimitInfo, Job};

use super::windows_rules;

pub const STOP_SIGNALS: &[i32] = &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM];

const PRIVILEGE_NOT_HELD: i32 = 1314;

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    let is_dir = link.parent().is_some_and(|parent| parent.join(target).is_dir());
    // A link with `/` in its target is made without complaint, and leads nowhere.
    let target: std::path::PathBuf = target.components().collect();
    match if is_dir { symlink_dir(&target, link) } else { symlink_file(&target, link) } {
        Err(error) if error.raw_os_error() == Some(PRIVILEGE_NOT_HELD) => {
            windows_rules::stand_in_for_symlink(&target, link)
        }
        outcome => outcome,
    }
}

use crate::base::parallel::locked;

/// A link to a folder counts as a folder here.
pub fn remove_file(path: &Path) -> io::Result<()> {
    patiently(|| std::fs::remove_file(path).or_else(|error| std::fs::remove_dir(path).map_err(|_| error)))
}

pub fn patiently<T>(attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    windows_rules::while_in_use(Duration::from_secs(5), attempt)
}

pub fn is_executable(_: &Metadata) -> bool {
    false
}

pub fn set_executable(_: &Path, _: bool) -> io::Result<()> {
    Ok(())
}

pub const FORBIDDEN_IN_NAMES: &[u8] = b"\0\\:";

pub fn name_from_bytes(bytes: &[u8]) -> Option<&std::ffi::OsStr> {
    str::from_utf8(bytes).ok().filter(|name| !windows_rules::is_reserved(name)).map(std::ffi::OsStr::new)
}

pub fn create_new(path: &Path, _mode: u32) -> io::Result<std::fs::File> {
    std::fs::File::create_new(path)
}

pub fn is_hardlinked(_: &Metadata) -> bool {
    false
}

pub fn file_id(_: &Metadata) -> Option<(u64, u64)> {
    None
}

pub fn change_time(metadata: &Metadata) -> i128 {
    const UNIX_EPOCH_IN_TICKS: i128 = 116_444_736_000_000_000;
    (i128::from(metadata.last_write_time()) - UNIX_EPOCH_IN_TICKS) * 100
}

pub fn os_string_from_bytes(bytes: Vec<u8>) -> std::ffi::OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

pub fn share_with_children(_: &std::fs::File) -> Option<i32> {
    None
}

pub fn may_write(path: &Path) -> bool {
    tempfile::tempfile_in(path).is_ok()
}

pub fn free_space(_: &Path) -> Option<u64> {
    None
}

pub fn is_superuser() -> bool {
    false
}

pub fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

/// Ends the process and its descendants; console programs have no gentler way.
pub fn stop_process(id: u32, _force: bool) {
    let mut taskkill = Command::new("taskkill");
    let _ = taskkill.args(["/T", "/F", "/PID", &id.to_string()]).stdout(Stdio::null()).stderr(Stdio::null()).status();
}

/// A job object, which ends its processes when its last handle closes, so also when we are killed.
pub struct ProcessTree(Mutex<Option<Job>>);

impl ProcessTree {
    pub fn enclose(_: &mut Command) -> io::Result<ProcessTree> {
        let mut limits = ExtendedLimitInfo::new();
        // A daemon such as sccache's asks to break away.
        limits.limit_kill_on_job_close().limit_breakaway_ok();
        Ok(ProcessTree(Mutex::new(Some(Job::create_with_limit_info(&limits)?))))
    }

    /// Takes in the child that the enclosed command became, and all that it starts from now on.
    pub fn adopt(&self, child: &Child) {
        if let Some(job) = &*locked(&self.0) {
            // This fails for a child that has ended already.
            let _ = job.assign_process(child.as_raw_handle() as isize);
        }
    }

    pub(crate) fn leader(&self) -> Option<u32> {
        None
    }

    pub fn stop(&self, _force: bool) {
        locked(&self.0).take();
    }
}

pub(crate) fn link_count(_: &Metadata) -> u64 {
    1
}
