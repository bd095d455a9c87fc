//! Finds the components in `dist` that were linked against a host library, and will load another component's copy.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;

use crate::base::report::Report;
use crate::base::tree::Snapshot;
use crate::base::{elf, files, libraries, tree};
use crate::engine::Layout;
use crate::model::plan::Plan;
use crate::model::record::Record;

pub(super) fn warn(
    plan: &Plan,
    layout: &Layout,
    root: &Path,
    components: &BTreeMap<String, Snapshot>,
    report: &dyn Report,
) -> Result<()> {
    let names =
        components.iter().flat_map(|(owner, files)| files.entries.keys().map(move |name| (name.as_str(), owner)));
    let owners: HashMap<&str, &String> = names.filter(|(name, _)| libraries::is_library(name)).collect();
    for (user, files) in components.iter().filter(|_| !owners.is_empty()) {
        let mut loaded = BTreeSet::new();
        for (name, _) in files.entries.iter().filter(|(name, entry)| libraries::is_loadable(name, entry)) {
            // The user may have damaged the file.
            let Ok(Some(dynamic)) = elf::read(&tree::join(root, name)) else { continue };
            let folders = Vec::from_iter(dynamic.runpath.iter().filter_map(|dir| libraries::runpath_folder(name, dir)));
            for library in dynamic.needed {
                let path = folders.iter().map(|dir| format!("{dir}/{library}")).find(|it| owners.contains_key(&**it));
                loaded.extend(path.filter(|it| !files.entries.contains_key(it)).map(|it| (owners[&*it], library, it)));
            }
        }
        for (owner, library, path) in loaded {
            let was_the_hosts = match plan.components.contains_key(user) {
                true => !plan
                    .all_deps(user)
                    .iter()
                    .any(|dep| components.get(*dep).is_some_and(|it| it.entries.contains_key(&path))),
                false => host_libraries(layout, user).contains(&library),
            };
            if was_the_hosts {
                report.warn(&format!(
                    "{user} was linked against the host's {library}, but will load the one of {owner} in the tree\n  \
                     add {owner} to the `artifact_deps` of {user}, or give that library another SONAME or folder"
                ));
            }
        }
    }
    Ok(())
}

/// By the records of a component that an earlier run has built.
fn host_libraries(layout: &Layout, name: &str) -> Vec<String> {
    let files = std::fs::read_dir(layout.artifacts()).into_iter().flatten().flatten();
    let is_own = |file: &String| file.starts_with(&format!("{name}_")) && file.ends_with(".json");
    let own = files.map(|entry| tree::name_of(&entry.file_name())).filter(is_own);
    let records =
        own.filter_map(|file| files::read_record::<Record>(&layout.artifacts().join(file), Record::FORMAT).ok()?);
    records.flat_map(|record| record.archives).flat_map(|archive| archive.host_libraries).collect()
}
