//! Files and processes on Windows.

use std::fs::Metadata;
use std::io;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandleEx,
};

use super::windows_rules;
pub(crate) use super::windows_rules::literal_separators;
use crate::base::parallel::locked;

pub const STOP_SIGNALS: &[i32] = &[signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM];

const PRIVILEGE_NOT_HELD: i32 = 1314;

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    symlink_bound_for(link, target, link)
}

/// For a link that will be moved to `place`, where its target may lie already. A link to a folder is of another kind here.
pub(crate) fn symlink_bound_for(place: &Path, target: &Path, link: &Path) -> io::Result<()> {
    let is_dir = [link, place].iter().any(|it| it.with_file_name(target).is_dir());
    // A link with `/` in its target is made without complaint, and leads nowhere.
    let target = PathBuf::from(target.to_string_lossy().replace('/', "\\"));
    match if is_dir { symlink_dir(&target, link) } else { symlink_file(&target, link) } {
        // Wine reports success for a link that it has not made.
        Ok(()) if !link.is_symlink() => windows_rules::stand_in_for_symlink(&target, link),
        Err(error) if error.raw_os_error() == Some(PRIVILEGE_NOT_HELD) => {
            windows_rules::stand_in_for_symlink(&target, link)
        }
        outcome => outcome,
    }
}

/// A link to a folder counts as a folder here.
pub fn remove_file(path: &Path) -> io::Result<()> {
    patiently(|| {
        std::fs::remove_file(path).or_else(|error| {
            // Only NTFS on a recent Windows removes a read-only file.
            let _ = (!path.is_symlink()).then(|| set_executable(path, false));
            std::fs::remove_dir(path).map_err(|_| error)
        })
    })
}

pub fn patiently<T>(attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    windows_rules::while_in_use(Duration::from_secs(5), attempt)
}

pub fn is_executable(_: &Metadata) -> bool {
    false
}

/// There is no such bit, but as on Unix the file is writable afterwards.
#[expect(clippy::permissions_set_readonly_false, reason = "on Windows it gives nobody a right")]
pub fn set_executable(path: &Path, _: bool) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    if !permissions.readonly() {
        return Ok(());
    }
    permissions.set_readonly(false);
    std::fs::set_permissions(path, permissions)
}

/// The spelling that passes `MAX_PATH`, which the standard library makes itself but other crates do not.
pub(crate) fn long_form(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    Ok(match (path.components().next(), path.to_str()) {
        (Some(Component::Prefix(start)), Some(text)) => match start.kind() {
            Prefix::Disk(_) => format!(r"\\?\{text}").into(),
            Prefix::UNC(..) => format!(r"\\?\UNC{}", &text[1..]).into(),
            _ => path,
        },
        _ => path,
    })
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

/// Only the modification time, which a program can set back. [`change_time_at`] has the true one.
pub fn change_time(metadata: &Metadata) -> i128 {
    since_epoch(metadata.last_write_time().into())
}

#[allow(unsafe_code)]
pub(crate) fn change_time_at(path: &Path, metadata: &Metadata) -> i128 {
    let file =
        std::fs::File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    let (mut info, size) = (FILE_BASIC_INFO::default(), size_of::<FILE_BASIC_INFO>() as u32);
    // SAFETY: the handle is open, and `info` has the type and the size that this class is answered with.
    let is_known = file.is_ok_and(|file| unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut info).cast(), size) != 0
    });
    // FAT keeps none.
    if is_known && info.ChangeTime > 0 { since_epoch(info.ChangeTime.into()) } else { change_time(metadata) }
}

fn since_epoch(ticks: i128) -> i128 {
    const UNIX_EPOCH_IN_TICKS: i128 = 116_444_736_000_000_000;
    (ticks - UNIX_EPOCH_IN_TICKS) * 100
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

pub(crate) fn open_file_limit() -> usize {
    usize::MAX
}
