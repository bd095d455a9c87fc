//! Lists the files that `init` writes, as Rust source that embeds them.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The debug-tools project. `include` in Cargo.toml must cover these.
const PROJECT: [&str; 6] = [".gitmodules", "base", "debug-tools", "features", "patches", "third-party"];
const EXAMPLE: [&str; 2] = ["features", "parts"];

fn main() -> io::Result<()> {
    let variable = |name| env::var_os(name).map(PathBuf::from).ok_or_else(|| io::Error::other("run this with cargo"));
    let modules = fs::read_to_string(".gitmodules")?;
    let settings = modules.lines().filter_map(|line| line.split_once('='));
    let submodules: Vec<&Path> =
        settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| Path::new(path.trim())).collect();

    for (list, top, names) in [("project.rs", "", &PROJECT[..]), ("example.rs", "example", &EXAMPLE[..])] {
        let mut files = Vec::new();
        for path in names.iter().map(|name| Path::new(top).join(name)).filter(|path| path.exists()) {
            collect(path, &submodules, &mut files)?;
        }
        files.sort();
        let entries = files.iter().map(|file| entry(file, top)).collect::<io::Result<String>>()?;
        fs::write(variable("OUT_DIR")?.join(list), format!("&[\n{entries}]"))?;
    }
    Ok(())
}

fn collect(path: PathBuf, submodules: &[&Path], files: &mut Vec<PathBuf>) -> io::Result<()> {
    if submodules.contains(&path.as_path()) {
        return Ok(());
    }
    // Cargo scans all of a watched folder at every run, and would compile again after each fetch.
    if !submodules.iter().any(|submodule| submodule.starts_with(&path)) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    if !path.is_dir() {
        files.push(path);
        return Ok(());
    }
    for child in fs::read_dir(&path)? {
        let name = child?.file_name().to_string_lossy().into_owned();
        let is_debris = name.starts_with(['.', '#']) || name.ends_with('~');
        if !is_debris {
            collect(path.join(name), submodules, files)?;
        }
    }
    Ok(())
}

fn entry(file: &Path, top: &str) -> io::Result<String> {
    let source = format!("/{}", file.to_string_lossy().replace('\\', "/"));
    let path = source[1 + top.len()..].trim_start_matches('/');
    let content = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {source:?}))");
    Ok(format!("File {{ path: {path:?}, executable: {}, content: {content} }},\n", is_executable(file)?))
}

#[cfg(unix)]
fn is_executable(file: &Path) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::mode(&fs::metadata(file)?) & 0o100 != 0)
}

#[cfg(not(unix))]
fn is_executable(file: &Path) -> io::Result<bool> {
    Ok(fs::read(file)?.starts_with(b"#!"))
}
