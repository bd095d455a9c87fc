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
/// It shares no folder with the prefix, so that an attempt to make it is not taken for an install without DESTDIR.
pub const HOME: &str = "/no-home";
pub const HOST_NAME: &str = "sealed";
/// The folder of the tools that becomes `/etc`.
pub const ETC: &str = "etc/sealed";
pub const SYSROOT: &str = "x86_64-conda-linux-gnu/sysroot";
/// The library of `redirect.c`.
pub const REDIRECT: &str = "libexec/redirect.so";
/// A process must have one unwinder, and glibc itself loads this one.
pub const UNWINDER: &str = "libgcc_s.so.1";

const SPECS: &str = concat!(
    // How the paths of headers are shortened would depend on the C library under the compiler.
    "*cpp:\n+ -fno-canonical-system-headers\n\n",
    // The C++ library goes in statically and stays hidden, so that another one in the process never meets it.
    "*link:\n+ --exclude-libs=libstdc++.a:libstdc++fs.a:libsupc++.a:libgcc.a:libgcc_eh.a\n\n",
    // Since glibc 2.34 these are part of libc, and projects no longer name them.
    "*lib:\n+ %{!static:%{!static-pie:--push-state --as-needed -lpthread -ldl -lrt --pop-state}}\n\n",
);
const REDIRECT_SOURCE: &str = include_str!("redirect.c");
const UNAME: &str = include_str!("uname.sh");
const OTHER_NAMES: [(&str, &str); 3] = [("sh", "bash"), ("lex", "flex"), ("pkg-config", "pkgconf")];

pub fn identity() -> String {
    Digest::of(format!("{RULES} {USER} {HOST_NAME} {SPECS} {UNAME} {REDIRECT_SOURCE}").replace('\r', "")).short()
}

pub fn fit(prefix: &Path) -> Result<()> {
    hide_libraries(prefix)?;
    link_statically(prefix)?;
    files::write(&prefix.join("libexec/redirect.c"), REDIRECT_SOURCE)?;
    let tools = format!("-DTOOLS={:?}", prefix.join("bin"));
    gcc(prefix)
        .dir(prefix)
        .args(["-O2", "-Wall", "-Werror", "-shared", "-fPIC", "libexec/redirect.c", "-o", REDIRECT, &tools])
        .read()?;
    let bin = prefix.join("bin");
    for (name, target) in
        OTHER_NAMES.iter().filter(|(name, target)| bin.join(target).exists() && !bin.join(name).exists())
    {
        os::symlink(Path::new(target), &bin.join(name))?;
    }
    for name in ["getconf", "getent", "iconv", "locale"] {
        let program = Path::new("..").join(SYSROOT).join("usr/bin").join(name);
        if bin.join(&program).exists() && !bin.join(name).exists() {
            os::symlink(&program, &bin.join(name))?;
        }
    }
    files::write(&prefix.join(ETC).join("passwd"), format!("{USER}:x:1000:1000::{HOME}:/bin/sh\n"))?;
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

fn gcc(prefix: &Path) -> Cmd<'static> {
    environment::clean(Cmd::new(prefix.join("bin/gcc")))
}

/// Flags would not do: libtool names `-lstdc++` and `-lgcc_s` itself, and some projects ignore LDFLAGS.
fn link_statically(prefix: &Path) -> Result<()> {
    let ask = |question| gcc(prefix).arg(question).read().context("the lock's `tools` must include gcc");
    let libgcc = PathBuf::from(ask("-print-libgcc-file-name")?);
    let dir = libgcc.parent().unwrap_or(prefix);
    // The programs that a build makes load it from there.
    files::write(&prefix.join(SYSROOT).join("lib64").join(UNWINDER), files::read(&dir.join(UNWINDER))?)?;
    // Without it `ar` cannot index objects for link-time optimisation.
    let plugin =
        files::read(Path::new(&ask("-print-prog-name=lto-wrapper")?).with_file_name("liblto_plugin.so").as_path())?;
    files::write(&prefix.join("lib/bfd-plugins/liblto_plugin.so"), plugin)?;
    let is_shared =
        |path: &PathBuf| path.file_name().is_some_and(|it| it != UNWINDER && it.to_string_lossy().contains(".so"));
    // conda's specs lead every program to the environment's headers and libraries.
    let unwanted = ["specs", "conda.specs", "libiberty.a"].map(|name| dir.join(name));
    files_in(dir).into_iter().filter(is_shared).chain(unwanted).try_for_each(|path| files::remove(&path))?;
    // All but the unwinder comes from the static libgcc, since an old machine's lacks newer functions.
    files::write(&dir.join("libgcc_s.so"), format!("GROUP(-lgcc AS_NEEDED({UNWINDER}))\n"))?;
    // GCC reads the file in place of its own specs, and takes exactly one empty line between two of them.
    files::write(&dir.join("specs"), format!("{}\n\n{SPECS}", ask("-dumpspecs")?))
}
