//! The system calls that a trace stops at, and the filter that picks them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use libc::{c_long, sock_filter};

use super::Use;

/// A path among a call's arguments: the position of the folder's descriptor, if there is one, and of the text.
pub type Argument = (Option<usize>, usize);

#[derive(Clone, Copy)]
pub enum Call {
    Uses(Use, Argument),
    /// With the position of the flags.
    Open(Argument, usize),
    /// The flags lie behind a pointer.
    OpenHow,
    Stat(usize),
    /// With the position of the flags.
    ChangeAt(usize),
    /// With the position of the flags, if it has any.
    Rename(Argument, Argument, Option<usize>),
    Link(Argument, Argument),
    List,
    Connect,
    SetSignal,
    Exit,
    /// After these a path may mean another file than it does to us.
    ChangeRoot,
}

const FIRST: Argument = (None, 0);
const SECOND: Argument = (None, 1);
const AT: Argument = (Some(0), 1);
const FCHMODAT2: c_long = 452;

const CALLS: &[(c_long, Call)] = &[
    (libc::SYS_openat, Call::Open(AT, 2)),
    (libc::SYS_newfstatat, Call::Stat(3)),
    (libc::SYS_statx, Call::Stat(2)),
    (libc::SYS_readlinkat, Call::Uses(Use::LookAtLink, AT)),
    (libc::SYS_faccessat, Call::Uses(Use::Look, AT)),
    (libc::SYS_faccessat2, Call::Uses(Use::Look, AT)),
    (libc::SYS_chdir, Call::Uses(Use::Look, FIRST)),
    (libc::SYS_execve, Call::Uses(Use::Run, FIRST)),
    (libc::SYS_execveat, Call::Uses(Use::Run, AT)),
    (libc::SYS_exit_group, Call::Exit),
    (libc::SYS_rt_sigaction, Call::SetSignal),
    (libc::SYS_getdents64, Call::List),
    (libc::SYS_openat2, Call::OpenHow),
    (libc::SYS_mkdirat, Call::Uses(Use::Create, AT)),
    (libc::SYS_mknodat, Call::Uses(Use::Create, AT)),
    (libc::SYS_symlinkat, Call::Uses(Use::CreateLink, (Some(1), 2))),
    (libc::SYS_unlinkat, Call::Uses(Use::Remove, AT)),
    (RENAMEAT, Call::Rename(AT, (Some(2), 3), None)),
    (libc::SYS_renameat2, Call::Rename(AT, (Some(2), 3), Some(4))),
    (libc::SYS_linkat, Call::Link(AT, (Some(2), 3))),
    (libc::SYS_truncate, Call::Uses(Use::Change, FIRST)),
    (libc::SYS_fchmodat, Call::Uses(Use::Change, AT)),
    (FCHMODAT2, Call::ChangeAt(3)),
    (libc::SYS_fchownat, Call::ChangeAt(4)),
    (libc::SYS_utimensat, Call::ChangeAt(3)),
    (libc::SYS_setxattr, Call::Uses(Use::Change, FIRST)),
    (libc::SYS_connect, Call::Connect),
    (libc::SYS_chroot, Call::ChangeRoot),
    (libc::SYS_pivot_root, Call::ChangeRoot),
    (libc::SYS_mount, Call::ChangeRoot),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Call)] = &[
    (libc::SYS_readlink, Call::Uses(Use::LookAtLink, FIRST)),
    (libc::SYS_access, Call::Uses(Use::Look, FIRST)),
    (libc::SYS_stat, Call::Uses(Use::Look, FIRST)),
    (libc::SYS_lstat, Call::Uses(Use::LookAtLink, FIRST)),
    (libc::SYS_open, Call::Open(FIRST, 1)),
    (libc::SYS_getdents, Call::List),
    (libc::SYS_creat, Call::Uses(Use::Overwrite, FIRST)),
    (libc::SYS_mkdir, Call::Uses(Use::Create, FIRST)),
    (libc::SYS_mknod, Call::Uses(Use::Create, FIRST)),
    (libc::SYS_symlink, Call::Uses(Use::CreateLink, SECOND)),
    (libc::SYS_unlink, Call::Uses(Use::Remove, FIRST)),
    (libc::SYS_rmdir, Call::Uses(Use::Remove, FIRST)),
    (libc::SYS_rename, Call::Rename(FIRST, SECOND, None)),
    (libc::SYS_link, Call::Link(FIRST, SECOND)),
    (libc::SYS_chmod, Call::Uses(Use::Change, FIRST)),
    (libc::SYS_chown, Call::Uses(Use::Change, FIRST)),
    (libc::SYS_lchown, Call::Uses(Use::ChangeLink, FIRST)),
    (libc::SYS_utime, Call::Uses(Use::Change, FIRST)),
    (libc::SYS_utimes, Call::Uses(Use::Change, FIRST)),
    (libc::SYS_futimesat, Call::Uses(Use::Change, AT)),
];
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[(c_long, Call)] = &[];

const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
/// As the kernel's audit names them.
pub const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

fn all() -> impl Iterator<Item = &'static (c_long, Call)> {
    CALLS.iter().chain(OLDER_CALLS)
}

pub fn find(number: i32) -> Option<Call> {
    static BY_NUMBER: LazyLock<BTreeMap<c_long, Call>> = LazyLock::new(|| all().copied().collect());
    BY_NUMBER.get(&number.into()).copied()
}

/// A classic BPF program over `seccomp_data`: the call's number at 0, the architecture at 4, the arguments from 16.
pub fn filter() -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |test: u32, value: u32, count: u8| step(libc::BPF_JMP | test, value, 0, count);
    let end = |action: u32| step(libc::BPF_RET, action, 0, 0);
    let (stop, allow) = (end(libc::SECCOMP_RET_USER_NOTIF), end(libc::SECCOMP_RET_ALLOW));

    let mut program = vec![load(4), step(libc::BPF_JMP | libc::BPF_JEQ, ARCHITECTURE, 1, 0), stop, load(0)];
    for &(number, call) in all() {
        let body = match call {
            // This is how the C library spells `fstat`, of a file that we saw opened.
            Call::Stat(3) => {
                vec![load(16 + 8 * 3), skip_unless(libc::BPF_JEQ, libc::AT_EMPTY_PATH as u32, 1), allow, stop]
            }
            Call::SetSignal => vec![load(16), skip_unless(libc::BPF_JEQ, libc::SIGCHLD as u32, 1), stop, allow],
            _ => vec![stop],
        };
        program.push(skip_unless(libc::BPF_JEQ, number as u32, body.len() as u8));
        program.extend(body);
    }
    // A ring opens files without a system call. Its users fall back on the ordinary ones.
    let no_such_call = end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    program.extend([skip_unless(libc::BPF_JEQ, libc::SYS_io_uring_setup as u32, 1), no_such_call, allow]);
    program
}
