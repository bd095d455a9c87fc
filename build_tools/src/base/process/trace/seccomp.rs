//! Installs the filter, and answers the calls that it stops.
// The kernel's interface for this has no safe wrapper that works without the libseccomp library.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, mpsc};

use anyhow::Result;
use libc::{seccomp_notif, seccomp_notif_resp};

use super::calls::{self, Argument, Call};
use super::{Answer, Process, Spawn, Tracer, Use};
use crate::base::parallel;
use crate::base::process::{self, Cmd};

const PAGE: usize = 4096;
/// The size that glibc's `realpath` gives to `readlink`.
const REALPATH_BUFFER: u64 = 1023;
/// The loader's system calls lie closer together than this, and other code farther away.
const LOADER_SIZE: u64 = 64 << 10;
/// `SECCOMP_IOCTL_NOTIF_SET_FLAGS`. From Linux 6.6 on, its flag 1 hands the processor straight to the other side.
const SET_FLAGS: libc::Ioctl = 0x4008_2104;

/// Why this machine allows no trace, found by trying one.
pub fn obstacle() -> Option<&'static str> {
    struct Trial(AtomicBool);
    impl Tracer for Trial {
        fn uses(&self, process: &Process, _: Use, path: &Path) -> Answer {
            self.0.fetch_or(process.is("sh") && path == Path::new("/dev/null"), Ordering::Relaxed);
            Answer::Allow
        }
    }
    if std::env::var_os("ROCKWRIGHT_NO_OBSERVING").is_some_and(|value| !value.is_empty()) {
        return Some("ROCKWRIGHT_NO_OBSERVING is set");
    }
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let (trial, mut command) = (Trial(false.into()), Cmd::new("/bin/sh").args(["-c", "test -e /dev/null"]).command);
        let ended = traced(&trial, |spawn| Ok(spawn(command.stderr(std::process::Stdio::null()), None)?.wait()?));
        ended.is_ok_and(|status| status.success()) && trial.0.into_inner()
    });
    let needs = "that needs Linux 5.5, seccomp notifications that nothing else listens to, and the right to read a \
                 child's memory";
    (!*WORKS).then_some(needs)
}

/// Calls `run` with a way to start one child, which `tracer` sees until `run` returns.
pub fn during<T>(tracer: &dyn Tracer, run: impl FnOnce(&Spawn) -> Result<T>) -> Result<T> {
    if obstacle().is_some() { run(&process::spawn) } else { traced(tracer, run) }
}

fn traced<T>(tracer: &dyn Tracer, run: impl FnOnce(&Spawn) -> Result<T>) -> Result<T> {
    let ((order, ordered), (start, started), (hand_over, listener)) =
        (mpsc::channel(), mpsc::channel(), mpsc::channel());
    let has_ended = &AtomicBool::new(false);
    // A filter belongs to one thread, and to the children that it starts.
    let filtered = move || {
        for (mut command, dir) in ordered {
            let dir: Option<PathBuf> = dir;
            let _ = start.send((spawn(&mut command, dir.as_deref(), &hand_over), command));
        }
        has_ended.store(true, Ordering::SeqCst);
        // Wakes the other thread.
        let _ = Path::new("/dev").exists();
    };
    let serving = move || listener.recv().map(|listener| serve(&listener, has_ended, tracer));
    let running = move || {
        run(&move |command, dir| {
            order.send((std::mem::replace(command, Command::new("")), dir.map(Path::to_owned)))?;
            let child;
            (child, *command) = started.recv()?;
            child
        })
    };
    let (_, inner) = parallel::both(serving, || parallel::both(filtered, running))?;
    inner?.1
}

/// If we are killed while the child waits for an answer, only the closing of every copy of the listener frees it. So it
/// closes its own before its first call that stops, and no two children begin with a copy of each other's.
fn spawn(command: &mut Command, dir: Option<&Path>, sender: &mpsc::Sender<OwnedFd>) -> Result<Child> {
    static STARTING: Mutex<()> = Mutex::new(());
    let dir = dir.map(|dir| std::ffi::CString::new(dir.as_os_str().as_bytes())).transpose()?;
    let (_turn, listener) = (STARTING.lock(), listen()?);
    let number = listener.as_raw_fd();
    sender.send(listener)?;
    // SAFETY: between fork and exec, this makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            libc::close(number);
            if dir.as_ref().is_none_or(|dir| libc::chdir(dir.as_ptr()) == 0) {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        });
    }
    Ok(command.spawn()?)
}

fn listen() -> io::Result<OwnedFd> {
    let mut filter = calls::filter();
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` and `filter` outlive the calls, and a result that is not negative is a new descriptor.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
        let install = |flags: libc::c_ulong| {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
        };
        let listener = match install(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            // Linux before 5.19 lacks that flag.
            -1 => install(flags),
            listener => listener,
        };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        libc::ioctl(listener as i32, SET_FLAGS, 1usize);
        Ok(OwnedFd::from_raw_fd(listener as i32))
    }
}

fn serve(listener: &OwnedFd, has_ended: &AtomicBool, tracer: &dyn Tracer) {
    let (listener, mut processes) = (listener.as_raw_fd(), HashMap::new());
    let is_passing = || matches!(io::Error::last_os_error().raw_os_error(), Some(libc::EINTR | libc::ENOENT));
    while !has_ended.load(Ordering::SeqCst) {
        // SAFETY: all zeros are a valid request, and the kernel fills in no more than one.
        let mut request: seccomp_notif = unsafe { std::mem::zeroed() };
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut request) } < 0 {
            if is_passing() { continue } else { return }
        }
        let (error, flags) = match answer(&request, &mut processes, tracer) {
            Ok(Answer::ReadOnly) => (-libc::EROFS, 0),
            Ok(Answer::Absent) => (-libc::ENOENT, 0),
            Ok(Answer::Unreachable) => (-libc::ENETUNREACH, 0),
            outcome => {
                // The others are a bad pointer or descriptor, or a process that is gone: the call fails too.
                if outcome.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
                    tracer.misses("one of its programs does not let itself be read");
                }
                (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32)
            }
        };
        let mut response = seccomp_notif_resp { id: request.id, val: 0, error, flags };
        // SAFETY: the kernel only reads the response.
        while unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) } < 0 {
            match io::Error::last_os_error().kind() {
                io::ErrorKind::Interrupted => {}
                io::ErrorKind::NotFound => break,
                // Linux before 5.5 cannot let a call go on. Closing the listener makes it fail.
                _ => return,
            }
        }
    }
}

fn answer(request: &seccomp_notif, processes: &mut HashMap<u32, Process>, tracer: &dyn Tracer) -> io::Result<Answer> {
    let (id, args, place) = (request.pid, request.data.args, request.data.instruction_pointer);
    let call = calls::find(request.data.nr).filter(|_| request.data.arch == calls::ARCHITECTURE);
    let uses: &[(Use, Argument)] = match call {
        Some(Call::Uses(what, argument)) => &[(what, argument)],
        Some(Call::Open(argument, flags)) => &uses_of_open(args[flags] as i32, argument),
        Some(Call::OpenHow) => &uses_of_open(i32::from_ne_bytes(read(id, args[2])?), (Some(0), 1)),
        Some(Call::Stat(flags)) if args[flags] as i32 & libc::AT_SYMLINK_NOFOLLOW != 0 => {
            &[(Use::LookAtLink, (Some(0), 1))]
        }
        Some(Call::Stat(_)) => &[(Use::Look, (Some(0), 1))],
        Some(Call::ChangeAt(flags)) if args[flags] as i32 & libc::AT_SYMLINK_NOFOLLOW != 0 => {
            &[(Use::ChangeLink, (Some(0), 1))]
        }
        Some(Call::ChangeAt(_)) => &[(Use::Change, (Some(0), 1))],
        Some(Call::Rename(from, to, flags)) => {
            let spares = flags.is_some_and(|at| args[at] as u32 & libc::RENAME_NOREPLACE != 0);
            &[(Use::Read, from), (Use::Move, from), (if spares { Use::Create } else { Use::Replace }, to)]
        }
        Some(Call::Link(from, to)) => &[(Use::Read, from), (Use::Hardlink, from), (Use::Create, to)],
        Some(Call::List | Call::Connect) => &[],
        Some(Call::SetSignal) => return restart_after_handler(id, args[1]).map(|()| Answer::Allow),
        Some(Call::Exit) => {
            processes.remove(&id).inspect(|_| tracer.ends(id));
            return Ok(Answer::Allow);
        }
        Some(Call::ChangeRoot) | None => {
            tracer.misses(if call.is_some() {
                "it changes its mounts or its root"
            } else {
                "it runs a 32-bit program"
            });
            return Ok(Answer::Allow);
        }
    };
    let process = processes.entry(id).or_insert_with(|| {
        let process = Process::of(id);
        tracer.starts(&process);
        process
    });
    process.is_loading &= place.abs_diff(process.loader) < LOADER_SIZE;
    match call {
        // GCC tries to shorten the path of every system header, one part at a time, which is most of a build's calls.
        // When that fails it goes on with the path as it is, as it does with -fno-canonical-system-headers.
        Some(Call::Uses(Use::LookAtLink, (_, text)))
            if process.gcc_folder.is_some() && args[text + 2] == REALPATH_BUFFER =>
        {
            return Ok(Answer::Absent);
        }
        Some(Call::List) => return Ok(tracer.uses(process, Use::List, &folder_of(id, args[0] as i32)?)),
        Some(Call::Connect) => match i32::from(u16::from_ne_bytes(read(id, args[1])?)) {
            libc::AF_INET | libc::AF_INET6 => return Ok(tracer.connects(process, None)),
            libc::AF_UNIX => {
                return Ok(
                    tracer.connects(process, Some(&path_at(process, libc::AT_FDCWD, args[1] + 2)?.unwrap_or_default()))
                );
            }
            _ => {}
        },
        _ => {}
    }
    for (index, &(what, (folder, text))) in uses.iter().enumerate() {
        if index > 0 && uses[index - 1] == uses[index] {
            continue;
        }
        let Some(path) = path_at(process, folder.map_or(libc::AT_FDCWD, |at| args[at] as i32), args[text])? else {
            continue;
        };
        // The first thing that glibc's loader does.
        if path.as_os_str() == "/etc/ld.so.preload" {
            (process.is_loading, process.loader) = (true, place);
        }
        match tracer.uses(process, what, &path) {
            Answer::Allow => {}
            refusal => return Ok(refusal),
        }
    }
    if matches!(uses, [(Use::Run, _)]) {
        processes.remove(&id).inspect(|_| tracer.ends(id));
    }
    Ok(Answer::Allow)
}

/// One use stands twice.
fn uses_of_open(flags: i32, argument: Argument) -> [(Use, Argument); 2] {
    let has = |flag: i32| flags & flag == flag;
    let uses = match flags & libc::O_ACCMODE {
        _ if has(libc::O_PATH) || has(libc::O_DIRECTORY) => [Use::Look; 2],
        _ if has(libc::O_TRUNC) => [Use::Overwrite; 2],
        _ if has(libc::O_CREAT | libc::O_EXCL) => [Use::Create; 2],
        libc::O_RDONLY if !has(libc::O_CREAT) => [Use::Read; 2],
        libc::O_WRONLY => [Use::Change; 2],
        _ => [Use::Read, Use::Change],
    };
    uses.map(|what| (what, argument))
}

/// A stopped call fails with EINTR if a signal's handler runs meanwhile, which no program expects of `stat`. dash has
/// such a handler for its children's end, so we add SA_RESTART to the `sigaction` that the kernel is about to read.
fn restart_after_handler(id: u32, action: u64) -> io::Result<()> {
    let address = action.wrapping_add(8);
    let mut flags = (i32::from_ne_bytes(read(id, address)?) | libc::SA_RESTART).to_ne_bytes();
    transfer(libc::process_vm_writev, id, address, &mut flags)
}

fn folder_of(id: u32, descriptor: i32) -> io::Result<PathBuf> {
    let name = if descriptor == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{descriptor}") };
    std::fs::read_link(format!("/proc/{id}/{name}"))
}

/// Where a path such as `/proc/self/cwd/name` or `/dev/fd/3/name` leads for the process `id`.
fn behind_descriptor(id: u32, path: &Path) -> Option<PathBuf> {
    let text = path.as_os_str().as_bytes();
    let own =
        ["/proc/self/", "/proc/thread-self/", "/dev/"].iter().find_map(|top| text.strip_prefix(top.as_bytes()))?;
    let mut rest = Path::new(OsStr::from_bytes(own)).iter();
    let folder = match rest.next()?.to_str()? {
        "fd" => folder_of(id, rest.next()?.to_str()?.parse().ok()?),
        "cwd" => folder_of(id, libc::AT_FDCWD),
        "root" => std::fs::read_link(format!("/proc/{id}/root")),
        _ => return None,
    };
    rest.clone().next()?;
    Some(folder.ok().filter(|it| it.has_root())?.join(rest))
}

/// `None` for an empty one, which means the descriptor itself.
fn path_at(process: &Process, folder: i32, address: u64) -> io::Result<Option<PathBuf>> {
    let (mut text, mut length) = ([0; PAGE], 0);
    while length < PAGE {
        // The next page may not exist.
        let from = address.wrapping_add(length as u64);
        let end = PAGE.min(length + (PAGE - from as usize % PAGE).min(256));
        transfer(libc::process_vm_readv, process.id, from, &mut text[length..end])?;
        length = end;
        let Ok(found) = std::ffi::CStr::from_bytes_until_nul(&text[..length]) else { continue };
        let path = Path::new(OsStr::from_bytes(found.to_bytes()));
        return Ok(match (found.to_bytes().first(), &process.gcc_folder) {
            (None, _) => None,
            (Some(b'/'), _) => Some(behind_descriptor(process.id, path).unwrap_or_else(|| path.to_owned())),
            (_, Some(fixed)) if folder == libc::AT_FDCWD => Some(fixed.join(path)),
            _ => Some(folder_of(process.id, folder)?.join(path)),
        });
    }
    Ok(None)
}

fn read<const N: usize>(id: u32, address: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    transfer(libc::process_vm_readv, id, address, &mut bytes).map(|()| bytes)
}

type Transfer = unsafe extern "C" fn(i32, *const libc::iovec, u64, *const libc::iovec, u64, u64) -> isize;

fn transfer(call: Transfer, id: u32, address: u64, bytes: &mut [u8]) -> io::Result<()> {
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // SAFETY: `ours` is exactly `bytes`, and the kernel checks the other address.
    if unsafe { call(id as i32, &ours, 1, &theirs, 1, 0) } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
