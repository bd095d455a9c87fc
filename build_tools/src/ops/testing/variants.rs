//! The Python variants of a component that a tree holds, and whether each one's Python is on this machine.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::harness::isolated;
use crate::base::version::Version;
use crate::base::{process, tree};
use crate::ops::machine::Lack;

pub(super) const WITHOUT_PYTHON: &str = "pynone";

pub(super) struct Variant {
    pub name: String,
    pub usable: Result<(), Lack>,
}

/// Newest first, and `pynone` last. `program` is a path in the tree, with `@variant@` in its file name.
pub(super) fn find(root: &Path, program: &str, limit: Duration) -> Result<Vec<Variant>> {
    let (dir, file) = tree::split(program);
    let (before, after) = file.split_once("@variant@").unwrap_or((file, ""));
    let mut found = Vec::new();
    for entry in std::fs::read_dir(root.join(dir)).into_iter().flatten().flatten() {
        let file = entry.file_name().to_string_lossy().into_owned();
        let Some(name) = file.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)) else { continue };
        let version = name.strip_prefix("py").and_then(Version::parse);
        if version.is_some() || name == WITHOUT_PYTHON {
            let usable = if version.is_some() { has_its_python(&entry.path(), limit) } else { Ok(()) };
            found.push((version.map(|it| it.parts().to_vec()), Variant { name: name.to_owned(), usable }));
        }
    }
    process::check_interrupt()?;
    found.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.name.cmp(&b.1.name)));
    Ok(found.into_iter().map(|(_, variant)| variant).collect())
}

/// Only the loader's word that libpython is absent counts. Any other fault is for the tests to find.
fn has_its_python(program: &Path, limit: Duration) -> Result<(), Lack> {
    let said = isolated(program).arg("--version").timeout(limit).output();
    let said = said.map(|output| output.stderr).unwrap_or_default();
    let absent = said.split_once(": cannot open shared object").and_then(|(before, _)| before.rsplit(' ').next());
    let Some(library) = absent.filter(|library| library.starts_with("libpython")) else { return Ok(()) };
    Err(Lack::new("python", format!("its Python is not on this machine (no {library})"), "install that Python"))
}
