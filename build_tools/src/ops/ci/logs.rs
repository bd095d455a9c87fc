//! The logs that one build wrote, for a CI system that keeps no build folder.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::base::tree::Fingerprint;
use crate::engine::Layout;
use crate::model::plan::Plan;

/// How much of a log's end is shown; a browser labours on more.
const TAIL: u64 = 256 << 10;

pub struct Logs {
    dirs: Vec<(String, PathBuf)>,
    before: HashMap<PathBuf, Option<Fingerprint>>,
}

impl Logs {
    /// Call it before the build.
    pub fn watch(plan: &Plan, layout: &Layout) -> Logs {
        let dirs: Vec<_> = plan.components.keys().map(|name| (name.clone(), layout.logs(name))).collect();
        let files = dirs.iter().flat_map(|(_, dir)| oldest_first(dir));
        Logs { before: files.map(|file| (file.clone(), Fingerprint::of_path(&file))).collect(), dirs }
    }

    /// The title and text of each log written since.
    pub fn written(&self) -> impl Iterator<Item = (String, String)> {
        let files =
            self.dirs.iter().flat_map(|(name, dir)| oldest_first(dir).into_iter().map(move |file| (name, file)));
        files.filter(|(_, file)| self.before.get(file) != Some(&Fingerprint::of_path(file))).map(|(name, file)| {
            let text = tail(&file).unwrap_or_else(|error| format!("cannot read {}: {error}", file.display()));
            (format!("{name}: {}", file.file_stem().unwrap_or_default().display()), text)
        })
    }
}

fn oldest_first(dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort_by_cached_key(|file| (file.metadata().and_then(|it| it.modified()).ok(), file.clone()));
    files
}

fn tail(path: &Path) -> std::io::Result<String> {
    let mut file = File::open(path)?;
    let skipped = file.metadata()?.len().saturating_sub(TAIL);
    file.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    file.take(TAIL).read_to_end(&mut bytes)?;
    let notice = if skipped > 0 { format!("(the start is only in {})\n", path.display()) } else { String::new() };
    Ok(notice + String::from_utf8_lossy(&bytes).trim_end())
}
