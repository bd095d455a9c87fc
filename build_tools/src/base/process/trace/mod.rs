//! Sees the files that a child and all its descendants use, and can refuse them one.
//!
//! On Linux a seccomp filter stops each such system call until we have answered. That needs no privilege and no
//! namespace, sees static programs too, and leaves the child free to use ptrace.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod calls;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod seccomp;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use self::seccomp::{during, obstacle};

/// What a system call does with a path.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Use {
    Look,
    /// Looks at a symlink itself.
    LookAtLink,
    Read,
    List,
    Run,
    /// Writes a file whose old content is lost.
    Overwrite,
    /// Writes into a file, or changes its mode or times.
    Change,
    /// The same for a symlink itself.
    ChangeLink,
    /// Gives it another name, through which it could be written.
    Hardlink,
    /// Makes a file or folder, unless the name is taken.
    Create,
    /// The same for a symlink.
    CreateLink,
    /// Puts another file or folder in its place.
    Replace,
    Remove,
    /// Takes it away to another name.
    Move,
}

impl Use {
    pub fn only_reads(self) -> bool {
        matches!(self, Use::Look | Use::LookAtLink | Use::Read | Use::List | Use::Run)
    }
}

#[derive(PartialEq)]
pub enum Answer {
    Allow,
    ReadOnly,
    Absent,
    Unreachable,
}

pub trait Tracer: Sync {
    /// `path` is absolute, and not yet used.
    fn uses(&self, process: &Process, what: Use, path: &Path) -> Answer;
    /// With no `socket`, to the network.
    fn connects(&self, _process: &Process, _socket: Option<&Path>) -> Answer {
        Answer::Allow
    }
    fn starts(&self, _process: &Process) {}
    /// The process exits, or becomes another program.
    fn ends(&self, _id: u32) {}
    /// Something happens that cannot be seen.
    fn misses(&self, _why: &str) {}
    /// The child or a descendant was asked to stop, and did not.
    fn kills(&self) {}
}

pub struct Process {
    pub id: u32,
    pub args: Vec<String>,
    /// The dynamic loader is still gathering the program's libraries.
    pub is_loading: bool,
    /// Where the loader's code lies.
    loader: u64,
    /// For GCC's compiler proper, which makes most calls: its working folder, which it never leaves.
    gcc_folder: Option<PathBuf>,
    program: OnceCell<PathBuf>,
}

impl Process {
    fn of(id: u32) -> Process {
        let line = std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
        let args = Vec::from_iter(String::from_utf8_lossy(&line).split('\0').map(str::to_owned));
        let is_gcc = ["/cc1", "/cc1plus"].iter().any(|end| args[0].ends_with(end));
        let gcc_folder = is_gcc.then(|| std::fs::read_link(format!("/proc/{id}/cwd")).ok()).flatten();
        Process { id, args, is_loading: false, loader: 0, gcc_folder, program: OnceCell::new() }
    }

    /// With symlinks resolved; for a script, its interpreter.
    pub fn program(&self) -> &Path {
        self.program.get_or_init(|| std::fs::read_link(format!("/proc/{}/exe", self.id)).unwrap_or_default())
    }

    pub fn folder(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.id)).ok()
    }

    /// Whether the program, or the script that it runs, has this file name.
    pub fn is(&self, name: &str) -> bool {
        let script = self.args.get(1).filter(|it| it.contains('/') && self.args[0].ends_with("sh"));
        self.args.iter().take(1).chain(script).any(|it| Path::new(it).ends_with(name)) || self.program().ends_with(name)
    }
}

/// Starts a command in a folder.
pub type Spawn<'a> = dyn Fn(&mut Command, Option<&Path>) -> anyhow::Result<Child> + 'a;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub fn during<T>(_: &dyn Tracer, run: impl FnOnce(&Spawn) -> anyhow::Result<T>) -> anyhow::Result<T> {
    run(&super::spawn)
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub fn obstacle() -> Option<&'static str> {
    Some("that needs Linux on x86-64 or AArch64")
}
