//! Files and processes on Unix.

use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

pub const STOP_SIGNALS: &[i32] =
    &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM, signal_hook::consts::SIGHUP];

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// The same for a link that will be moved, since Windows looks at the target.
pub(crate) fn symlink_bound_for(_place: &Path, target: &Path, link: &Path) -> io::Result<()> {
    symlink(target, link)
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Runs a rename or a removal, again and again where another program's open file can stand in its way.
pub fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    attempt()
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o111 != 0
}

/// Sets mode 0755 or 0644.
pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(if executable { 0o755 } else { 0o644 }))
}

/// The bytes that cannot be part of a file name, `/` aside.
pub const FORBIDDEN_IN_NAMES: &[u8] = b"\0";

/// A name as an archive stores it; `None` if this system cannot spell it.
pub fn name_from_bytes(bytes: &[u8]) -> Option<&std::ffi::OsStr> {
    Some(std::os::unix::ffi::OsStrExt::from_bytes(bytes))
}

/// Creates a file that must not exist, with the execute bits of `mode` and otherwise the umask's permissions.
pub fn create_new(path: &Path, mode: u32) -> io::Result<fs::File> {
    use std::os::unix::fs::OpenOptionsExt;
    fs::File::options().write(true).create_new(true).mode(0o666 | (mode & 0o111)).open(path)
}

/// Whether the file is known to have more than one name.
pub fn is_hardlinked(metadata: &Metadata) -> bool {
    metadata.nlink() > 1
}

pub(crate) fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// Equal for two names of one file; `None` where the system cannot tell.
pub fn file_id(metadata: &Metadata) -> Option<(u64, u64)> {
    Some((metadata.dev(), metadata.ino()))
}

/// Nanoseconds since the epoch of the last change to the file, which a program cannot set back.
pub fn change_time(metadata: &Metadata) -> i128 {
    i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec())
}

/// The same for the file at `path`, since on Windows its metadata does not tell.
pub(crate) fn change_time_at(_: &Path, metadata: &Metadata) -> i128 {
    change_time(metadata)
}

/// `text` such that a POSIX shell's rules for splitting words leave this system's paths whole.
pub(crate) fn literal_separators(text: &str) -> String {
    text.to_owned()
}

/// The spelling of `path` that may be longest.
pub(crate) fn long_form(path: &Path) -> io::Result<std::path::PathBuf> {
    Ok(path.to_owned())
}

pub fn os_string_from_bytes(bytes: Vec<u8>) -> std::ffi::OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes)
}

/// Keeps `file` open in every child, and gives its number there.
pub fn share_with_children(file: &fs::File) -> Option<i32> {
    rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty()).ok()?;
    Some(std::os::fd::AsRawFd::as_raw_fd(file))
}

/// Asks without opening it.
pub fn may_write(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK).is_ok()
}

/// The bytes that a user may still write on the file system of `path`.
pub fn free_space(path: &Path) -> Option<u64> {
    rustix::fs::statvfs(path).ok().map(|space| space.f_bavail.saturating_mul(space.f_frsize))
}

pub fn is_superuser() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Asks one process to end, or with `force` ends it.
pub fn stop_process(id: u32, force: bool) {
    if let Some(pid) = Pid::from_raw(id as i32) {
        let _ = kill_process(pid, if force { Signal::KILL } else { Signal::TERM });
    }
}

/// A process group that cannot outlive us. Its leader waits on a pipe from this process and kills the group when the
/// pipe closes, which covers `kill -9`, where no handler of ours runs.
pub struct ProcessTree {
    leader: Child,
}

impl ProcessTree {
    /// Makes `command` start inside a new tree.
    pub fn enclose(command: &mut Command) -> io::Result<ProcessTree> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' TERM; read -r _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        let leader = leader.map_err(|error| {
            let remedy = "check that this user may run it and write to /dev/null";
            io::Error::new(error.kind(), format!("cannot start /bin/sh: {error}; {remedy}"))
        })?;
        command.process_group(leader.id() as i32);
        Ok(ProcessTree { leader })
    }

    pub(crate) fn leader(&self) -> Option<u32> {
        Some(self.leader.id())
    }

    /// The child is in the group from its start.
    pub fn adopt(&self, _: &Child) {}

    pub fn stop(&self, force: bool) {
        let _ = kill_process_group(Pid::from_child(&self.leader), if force { Signal::KILL } else { Signal::TERM });
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.stop(true);
        let _ = self.leader.wait();
    }
}

pub(crate) fn open_file_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}
