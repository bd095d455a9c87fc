//! Which of the system's packages a file belongs to.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::probes::Probes;
use super::{PROBE_TIME, environment};
use crate::base::process::Cmd;

/// The starts of the names of the packages that a C and C++ compiler is useless without.
const WITH_COMPILER: [&str; 12] = [
    "libc6-dev",
    "linux-libc-dev",
    "libstdc++",
    "libgcc",
    "libc++",
    "libclang",
    "libcrypt-dev",
    "glibc",
    "kernel-headers",
    "gcc",
    "clang",
    "compiler-rt",
];

pub fn comes_with_compiler(package: &str) -> bool {
    WITH_COMPILER.iter().any(|start| package.starts_with(start))
}

/// Spares most builds the question to dpkg, which reads the lists of all packages. Where no package manager can tell the
/// C library's files from others, all of `/usr/include` and `/usr/lib` go.
pub fn remove_c_library(files: &mut BTreeSet<PathBuf>) {
    if files.is_empty() {
        return;
    }
    let Ok(lists) = std::fs::read_dir("/var/lib/dpkg/info") else {
        let is_systems = |file: &Path| ["/usr/include", "/usr/lib", "/usr/lib64"].iter().any(|it| file.starts_with(it));
        return files.retain(|file| !is_systems(file) || which::which("rpm").is_ok());
    };
    for name in lists.flatten().filter_map(|entry| entry.file_name().into_string().ok()) {
        if name.ends_with(".list") && WITH_COMPILER[..2].iter().any(|start| name.starts_with(start)) {
            let list = std::fs::read_to_string(Path::new("/var/lib/dpkg/info").join(name)).unwrap_or_default();
            let listed = std::collections::HashSet::<&str>::from_iter(list.lines());
            files.retain(|file| !file.to_str().is_some_and(|name| listed.contains(name)));
        }
    }
}

/// `files` have no symlink in their paths.
pub fn owners(files: &BTreeSet<PathBuf>) -> HashMap<PathBuf, String> {
    let remembered = Probes::open().and_then(|probes| {
        probes.ask(&("dpkg's owners", files), |watched| {
            let owners = dpkgs_owners(files);
            watched.extend((!owners.is_empty()).then(|| PathBuf::from("/var/lib/dpkg/status")));
            Ok(owners)
        })
    });
    let mut owners = remembered.unwrap_or_else(|_| dpkgs_owners(files));
    if owners.is_empty() {
        let format = "[%{=NAME} %{FILENAMES}\\n]";
        for line in ask("rpm", &["-qf", "--queryformat", format], files.iter().cloned().collect()).lines() {
            let owned = line.split_once(' ').filter(|(_, file)| files.contains(Path::new(file)));
            owners.extend(owned.map(|(package, file)| (file.into(), package.to_owned())));
        }
    }
    owners
}

fn ask(program: &str, args: &[&str], files: Vec<PathBuf>) -> String {
    let output = environment::clean(Cmd::new(program)).args(args).args(files).timeout(PROBE_TIME).output();
    output.map(|output| output.stdout).unwrap_or_default()
}

fn dpkgs_owners(files: &BTreeSet<PathBuf>) -> HashMap<PathBuf, String> {
    // Where /lib is a link into /usr, dpkg may know a file by either name.
    let older_names = files.iter().filter_map(|file| Some(Path::new("/lib").join(file.strip_prefix("/usr/lib").ok()?)));
    let mut owners = HashMap::new();
    for line in ask("dpkg-query", &["-S"], files.iter().cloned().chain(older_names).collect()).lines() {
        let Some((packages, file)) = line.split_once(": ").filter(|_| !line.starts_with("diversion")) else { continue };
        let file = if files.contains(Path::new(file)) { file.to_owned() } else { format!("/usr{file}") };
        owners.insert(file.into(), packages.split([':', ',']).next().unwrap_or_default().to_owned());
    }
    owners
}
