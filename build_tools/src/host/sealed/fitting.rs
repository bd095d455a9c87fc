//! Turns conda's environment of tools into a toolchain whose results need nothing of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::hash::Digest;
use crate::base::process::Cmd;
use crate::base::{elf, files, os};
use crate::host::environment;

/// Raised when this file starts to make another toolchain of the same packages.
const RULES: u32 = 1;

pub const USER: &str = "builder";
pub const HOST_NAME: &str = "sealed";
/// The folder of the tools that becomes `/etc`.
pub const ETC: &str = "etc/sealed";

/// The compiler's own libraries go in statically and stay hidden, so that another C++ library in the process never
/// meets them. How the paths of headers are shortened would depend on the C library under the compiler.
const SPECS: &str = "*cpp:\n+ -fno-canonical-system-headers\n\n*self_spec:\n+ -static-libgcc\n\n\
                     *link:\n+ --exclude-libs=libstdc++.a:libstdc++fs.a:libsupc++.a:libgcc.a:libgcc_eh.a\n\n";
const UNAME: &str = include_str!("uname.sh");
const OTHER_NAMES: [(&str, &str); 3] = [("sh", "bash"), ("lex", "flex"), ("pkg-config", "pkgconf")];

pub fn identity() -> String {
    Digest::of(format!("{RULES} {USER} {HOST_NAME} {SPECS} {}", UNAME.replace('\r', ""))).short()
}

pub fn fit(prefix: &Path) -> Result<()> {
    hide_libraries(prefix)?;
    link_statically(prefix)?;
    let bin = prefix.join("bin");
    for (name, target) in
        OTHER_NAMES.iter().filter(|(name, target)| bin.join(target).exists() && !bin.join(name).exists())
    {
        os::symlink(Path::new(target), &bin.join(name))?;
    }
    files::write(&prefix.join(ETC).join("passwd"), format!("{USER}:x:1000:1000::/nonexistent/home:/bin/sh\n"))?;
    files::write(&prefix.join(ETC).join("group"), format!("{USER}:x:1000:\n"))?;
    files::write(&prefix.join(ETC).join("hosts"), format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n"))?;
    // No namespace hides the kernel's release, and without namespaces nothing hides the rest.
    let says = |text: &str| format!("#!/bin/sh\necho {text}\n");
    let scripts = [
        ("uname", UNAME.replace("@host@", HOST_NAME)),
        ("hostname", says(HOST_NAME)),
        ("whoami", says(USER)),
        ("logname", says(USER)),
    ];
    for (name, script) in scripts {
        files::write(&bin.join(name), script.replace('\r', ""))?;
        os::set_executable(&bin.join(name), true)?;
    }
    Ok(())
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// What the linker takes for `-l`, and the loader never asks for.
fn is_only_for_linking(path: &Path) -> bool {
    let soname = elf::read(path).ok().flatten().map(|dynamic| dynamic.soname);
    let is_loaded = soname.is_some_and(|soname| soname.is_none_or(|soname| path.ends_with(soname)));
    path.extension().is_some_and(|kind| kind == "so") && !is_loaded
}

/// The tools' own zlib or ncurses must not be found by the projects that they build.
fn hide_libraries(prefix: &Path) -> Result<()> {
    let folders = ["include", "lib/cmake", "lib/pkgconfig", "share/pkgconfig"].map(|name| prefix.join(name));
    let is_linkable = |path: &PathBuf| is_only_for_linking(path) || path.extension().is_some_and(|kind| kind == "a");
    let libraries = Vec::from_iter(files_in(&prefix.join("lib")).into_iter().filter(is_linkable));
    let is_config = |path: &PathBuf| path.to_string_lossy().ends_with("-config") && !path.ends_with("pkg-config");
    let scripts = files_in(&prefix.join("bin")).into_iter().filter(is_config);
    folders.into_iter().chain(libraries).chain(scripts).try_for_each(|path| files::remove(&path))
}

/// Flags would not do: libtool names `-lstdc++` and `-lgcc_s` itself, and some projects ignore LDFLAGS.
fn link_statically(prefix: &Path) -> Result<()> {
    let gcc = |question| environment::clean(Cmd::new(prefix.join("bin/gcc"))).arg(question).read();
    let libgcc = PathBuf::from(gcc("-print-libgcc-file-name").context("the lock's `tools` must include gcc")?);
    let dir = libgcc.parent().unwrap_or(prefix);
    let is_shared = |path: &PathBuf| path.to_string_lossy().rsplit('/').next().is_some_and(|name| name.contains(".so"));
    // conda's specs lead every program to the environment's headers and libraries.
    let unwanted = ["specs", "conda.specs", "libiberty.a"].map(|name| dir.join(name));
    files_in(dir).into_iter().filter(is_shared).chain(unwanted).try_for_each(|path| files::remove(&path))?;
    files::write(&dir.join("libgcc_s.so"), "GROUP(-lgcc_eh -lgcc)\n")?;
    // GCC reads the file in place of its own specs, and takes exactly one empty line between two of them.
    files::write(&dir.join("specs"), format!("{}\n\n{SPECS}", gcc("-dumpspecs")?))
}
