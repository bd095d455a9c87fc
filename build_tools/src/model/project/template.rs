//! Writes a new project from files that the program carries.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{TOPOLOGY_FILES, settings};
use crate::base::{files, names, os};

pub struct File {
    /// From the project's root, with `/` between folders.
    pub path: &'static str,
    pub executable: bool,
    pub content: &'static [u8],
}

/// Other files in `dir` stay. Nothing is written if one would be replaced, unless `force` is set.
pub fn write(template: &[File], dir: &Path, force: bool) -> Result<()> {
    ensure!(dir.is_dir() || !dir.exists(), "{} is not a folder; name a new one", dir.display());
    let differs = |file: &&File| {
        let path = dir.join(file.path);
        path.symlink_metadata().is_ok() && !fs::read(&path).is_ok_and(|content| content == file.content)
    };
    let in_the_way: Vec<&str> = template.iter().filter(differs).map(|file| file.path).collect();
    ensure!(
        force || in_the_way.is_empty(),
        "{} already has these files, with other content:{}\n  name another folder, or replace them with --force",
        dir.display(),
        names::bullet_list(in_the_way)
    );
    let gitignore = dir.join(".gitignore");
    files::write(&gitignore, ignoring_local_files(&gitignore)?)?;
    // The topology makes the folder a project, so it comes last.
    let (topology, rest): (Vec<&File>, Vec<&File>) = template.iter().partition(|file| file.path == TOPOLOGY_FILES[0]);
    for file in rest.into_iter().chain(topology) {
        let path = dir.join(file.path);
        // Writing through a link would change a file outside the project.
        if path.is_symlink() {
            files::remove(&path)?;
        }
        files::write(&path, file.content)?;
        if file.executable {
            os::set_executable(&path, true).with_context(|| format!("cannot make {} executable", path.display()))?;
        }
    }
    Ok(())
}

/// The content of `gitignore`, with the patterns that every project needs.
pub(super) fn ignoring_local_files(gitignore: &Path) -> Result<Vec<u8>> {
    let mut content = if gitignore.exists() { files::read(gitignore)? } else { Vec::new() };
    for pattern in ["/build/", "/sources/", settings::FILE_NAME] {
        if !String::from_utf8_lossy(&content).lines().any(|line| line.trim() == pattern) {
            content.extend(content.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            content.extend(format!("{pattern}\n").bytes());
        }
    }
    Ok(content)
}
