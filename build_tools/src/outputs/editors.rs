//! The files in the build folder that lead editors and debuggers to the developer's sources.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Delivery;
use crate::base::files;
use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::tree::{self, Fingerprint};
use crate::engine::{Layout, Session, compile_commands, neutral_folder, shown};

const FORMAT: u32 = 1;
const GDBINIT: &str = "gdbinit";
const NOTES: &str = "delivered";

/// What is known of a component in `dist`, whether it was packed or not.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    pub sanitizers: BTreeSet<String>,
    /// Folders as debug information names them, and where they are.
    folders: Vec<(String, String)>,
}

pub fn notes(layout: &Layout) -> Result<BTreeMap<String, Notes>> {
    Ok(files::read_packed(&layout.shared(NOTES), FORMAT)?.unwrap_or_default())
}

pub fn gdbinit(layout: &Layout) -> PathBuf {
    layout.root.join(GDBINIT)
}

/// Shows that the file beside it is ours, and what that was made from.
fn stamp_of(file: &Path) -> PathBuf {
    file.with_file_name(format!(".{}.stamp", file.file_name().unwrap_or_default().display()))
}

fn write(file: &Path, inputs: Digest, content: impl FnOnce() -> Result<String>, report: &dyn Report) -> Result<()> {
    let (stamp, is_there) = (stamp_of(file), file.symlink_metadata().is_ok());
    if is_there && !stamp.exists() {
        report.note(&format!("{} is not from Rockwright, and stays as it is; remove it to get ours", shown(file)));
    } else if !is_there || files::read_packed(&stamp, FORMAT)? != Some(inputs) {
        files::write(&stamp, "")?;
        files::write(file, content()?)?;
        files::write_packed(&stamp, FORMAT, &inputs)?;
    }
    Ok(())
}

pub(super) fn remove(layout: &Layout) -> Result<()> {
    let ours =
        [layout.root.join(compile_commands::FILE), gdbinit(layout)].into_iter().filter(|it| stamp_of(it).exists());
    ours.flat_map(|file| [file.clone(), stamp_of(&file)]).try_for_each(|file| files::remove(&file))
}

/// Merges the lists of all units into a file in `dir`. Of two commands for one file, the later build's is taken.
pub fn merge_commands(layout: &Layout, dir: &Path, report: &dyn Report) -> Result<()> {
    let lists = walkdir::WalkDir::new(layout.compile_commands()).min_depth(2).into_iter().flatten();
    let lists = lists.filter_map(|list| Some((list.metadata().ok()?, list.into_path())));
    let mut lists = Vec::from_iter(lists.filter(|(_, path)| !path.to_string_lossy().contains(files::TEMP_PREFIX)));
    lists.sort_by_key(|(metadata, path)| (Reverse(metadata.modified().ok()), path.clone()));
    let file = dir.join(compile_commands::FILE);
    if lists.is_empty() && !stamp_of(&file).exists() {
        return Ok(());
    }
    let inputs = Vec::from_iter(lists.iter().map(|(metadata, _)| Fingerprint::of(metadata)));
    let merge = || {
        let (mut all, mut dialects) = (BTreeMap::new(), BTreeMap::new());
        for (_, list) in &lists {
            for mut command in compile_commands::read(list)? {
                command.name_dialect(&mut dialects);
                all.entry(command.file.clone()).or_insert(serde_json::to_string(&command)?);
            }
        }
        Ok(format!("[\n{}\n]\n", Vec::from_iter(all.into_values()).join(",\n")))
    };
    write(&file, Digest::of(serde_json::to_vec(&inputs)?), merge, report)
}

fn folders_of(session: &Session, component: &str) -> Vec<(String, String)> {
    let mut folders = Vec::new();
    for (name, build) in &session.plan.components[component].builds {
        let Some(source) = build.origin.as_ref().and_then(|origin| session.folder_of(origin)) else { continue };
        let neutral = neutral_folder(component, name);
        let units = std::fs::read_dir(session.layout.work_of(component).join(name)).into_iter().flatten().flatten();
        let build_dir = match build.recipe.is_in_source() {
            true => Some(source.clone()),
            false => units.filter(|it| it.path().join("folder").exists()).map(|it| it.path().join("build")).max(),
        };
        let places = [("source", Some(source.clone())), ("build", build_dir)].into_iter();
        let spelled = |path: PathBuf| tree::name_of(files::user_path(&path).unwrap_or(path).as_os_str());
        folders.extend(places.filter_map(|(part, path)| Some((format!("{neutral}/{part}"), spelled(path?)))));
    }
    folders
}

/// Notes what has gone into `dist`, and writes the file that tells GDB where its sources are.
pub fn note_delivery(session: &Session, delivery: &Delivery) -> Result<()> {
    let (layout, before) = (session.layout, notes(session.layout)?);
    let mut all = before.clone();
    for (name, staged) in &delivery.components {
        let sanitizers = super::making::sanitizers(staged.units.iter());
        all.insert(name.clone(), Notes { sanitizers, folders: folders_of(session, name) });
    }
    if all != before {
        files::write_packed(&layout.shared(NOTES), FORMAT, &all)?;
    }
    let quoted = |path: &str| path.replace('\\', r"\\").replace('"', "\\\"");
    let folders = all.values().flat_map(|notes| &notes.folders).filter(|(_, path)| !path.contains('\n'));
    let lines = folders.map(|(name, path)| format!("set substitute-path {name} \"{}\"\n", quoted(path)));
    let text = format!("# Rockwright writes this at each build. Give it to GDB with -x.\n{}", String::from_iter(lines));
    write(&gdbinit(layout), Digest::of(&text), || Ok(text), session.report)
}
