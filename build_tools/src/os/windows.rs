//! Files and processes on Windows.

use std::fs::Metadata;
use std::io;
use std::os::windows::fs::{MetadataExt, symlink_dir, symlink_file};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

pub const STOP_SIGNALS: &[i32] = &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM];

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    let is_dir = link.parent().is_some_and(|parent| parent.join(target).is_dir());
    if is_dir { symlink_dir(target, link) } else { symlink_file(target, link) }
}

pub fn is_executable(_: &Metadata) -> bool {
    false
}

pub fn set_executable(_: &Path, _: bool) -> io::Result<()> {
    Ok(())
}

pub const FORBIDDEN_IN_NAMES: &[u8] = b"\0\\:";

pub fn name_from_bytes(bytes: &[u8]) -> Option<&std::ffi::OsStr> {
    str::from_utf8(bytes).ok().map(std::ffi::OsStr::new)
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

/// Holds nothing, because [`stop_process`] already reaches descendants.
pub struct ProcessTree;

impl ProcessTree {
    pub fn enclose(_: &mut Command) -> io::Result<ProcessTree> {
        Ok(ProcessTree)
    }

    pub fn stop(&self, _force: bool) {}
}
