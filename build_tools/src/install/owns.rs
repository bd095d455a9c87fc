//! `owns`: which artifact a file belongs to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::home::Home;
use super::selection::inventory::{Inventory, Source};
use super::{is_prefix, unpack};
use crate::base::report::Report;
use crate::base::{files, libraries, tree};
use crate::model::project::topology::Platform;
use crate::model::record::{ArchiveRecord, Record};

/// Where ROCm usually is, after `ROCM_PATH` and the PATH.
const USUAL_PREFIX: &str = "/opt/rocm";

#[derive(Serialize)]
pub struct Owner {
    /// Below the prefix.
    pub path: String,
    pub artifact: String,
    pub family: String,
    pub component: String,
    pub archive: String,
    pub build: String,
    /// `None` for an answer from a store.
    pub prefix: Option<PathBuf>,
}

fn owner(path: &str, record: &Record, component: &str, archive: &str, prefix: Option<&Path>) -> Owner {
    Owner {
        path: path.to_owned(),
        artifact: record.name.clone(),
        family: record.family.clone(),
        component: component.to_owned(),
        archive: archive.to_owned(),
        build: record.build.clone(),
        prefix: prefix.map(Path::to_owned),
    }
}

/// Whether `query` is the end of `name`. `libx.so` also stands for `libx.so.1`.
fn fits(name: &str, query: &str) -> bool {
    let is_end = |name: &str| name.strip_suffix(query).is_some_and(|start| start.is_empty() || start.ends_with('/'));
    let mut shorter = name.rmatch_indices('.').map(|(index, _)| &name[..index]);
    is_end(name) || (libraries::is_library(query) && libraries::is_library(name) && shorter.any(is_end))
}

/// The owners of a path, which need not exist, or of a bare file name; and the prefix that was asked.
pub fn owners_in_prefix(query: &Path, named: Option<&Path>, report: &dyn Report) -> Result<(Vec<Owner>, PathBuf)> {
    let (path, text) = (files::user_path(query)?, tree::name_of(query.as_os_str()));
    let named = named.map(files::user_path).transpose()?;
    // As typed, then past the links on the way, then past a link of its own.
    let via_folder = path.parent().and_then(|dir| Some(dir.canonicalize().ok()?.join(path.file_name()?)));
    let spellings = [Some(path.clone()), via_folder, path.canonicalize().ok()];
    let is_asked =
        |dir: &Path| named.as_ref().map_or(is_prefix(dir), |it| it.canonicalize().ok() == dir.canonicalize().ok());
    let inside = spellings.iter().flatten().filter(|_| text.contains('/')).find_map(|path| {
        let prefix = path.ancestors().skip(1).find(|dir| is_asked(dir))?;
        Some((prefix.to_owned(), tree::name_of(path.strip_prefix(prefix).ok()?.as_os_str())))
    });
    let remedy = "name one with --prefix, or a store with --from";
    let prefix = inside.as_ref().map(|(prefix, _)| prefix.clone()).or(named).or_else(usual_prefix);
    let prefix = prefix.with_context(|| format!("no installed prefix is found for {}; {remedy}", query.display()))?;
    let home = Home::to_read(&prefix, report)?;
    let state = home.state()?;
    let real = path.canonicalize().ok().zip(prefix.canonicalize().ok());
    let real = real.and_then(|(path, prefix)| Some(tree::name_of(path.strip_prefix(prefix).ok()?.as_os_str())));
    let search = |is_it: &dyn Fn(&str) -> bool| {
        let mut owners = Vec::new();
        for (artifact, part) in state.parts() {
            let names = part.entries.keys().filter(|name| is_it(name));
            owners.extend(names.map(|it| owner(it, &artifact.record, &part.component, &part.file, Some(&prefix))));
        }
        owners
    };
    let owners = match &inside {
        Some((_, exact)) => Some(search(&|name| name == exact))
            .filter(|owners| !owners.is_empty())
            .unwrap_or_else(|| search(&|name| Some(name) == real.as_deref())),
        None => search(&|name| fits(name, &text)),
    };
    Ok((owners, prefix))
}

fn usual_prefix() -> Option<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter_map(|dir| Some(dir.parent()?.to_owned()));
    let dirs = here.ancestors().map(Path::to_owned).chain(std::env::var_os("ROCM_PATH").map(PathBuf::from));
    dirs.chain(on_path).chain([USUAL_PREFIX.into()]).find(|dir| is_prefix(dir))
}

/// Records list their libraries. For anything else archives are read, the likely ones first.
pub fn owners_in_store(query: &Path, source: &Source, threads: usize, report: &dyn Report) -> Result<Vec<Owner>> {
    let inventory = Inventory::read(source, Platform::HOST, report)?;
    let query = tree::name_of(query.file_name().unwrap_or_default());
    let all = inventory.records.iter().flat_map(|record| record.archives.iter().map(move |archive| (record, archive)));
    let (likely, others): (Vec<(&Record, &ArchiveRecord)>, Vec<_>) =
        all.partition(|(_, archive)| matches!(archive.component.as_str(), "lib" | "run"));
    let mut owners = Vec::new();
    for round in [likely, others] {
        for (record, archive) in round {
            let names = match archive.libraries.clone().filter(|_| libraries::is_library(&query)) {
                Some(names) => names,
                None if inventory.holds(archive) => unpack::names(&inventory.inputs(&[archive], report)?[0], threads)?,
                None => Vec::new(),
            };
            let names = names.iter().filter(|name| fits(name, &query));
            owners.extend(names.map(|name| owner(name, record, &archive.component, &archive.file, None)));
        }
        if !owners.is_empty() {
            break;
        }
    }
    Ok(owners)
}
