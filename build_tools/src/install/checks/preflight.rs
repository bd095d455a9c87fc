//! Reasons to refuse an install, which `--force` turns into warnings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};

use super::linking::Machine;
use super::{host_packages, linking};
use crate::base::names;
use crate::base::report::Report;
use crate::install::fill::Pending;

pub struct Preflight<'a> {
    pub force: bool,
    pub report: &'a dyn Report,
}

impl Preflight<'_> {
    pub fn raise(&self, what: &str, items: Vec<impl std::fmt::Display>, remedy: &str) -> Result<()> {
        match names::bullet_list(items) {
            list if list.is_empty() => {}
            list if self.force => self.report.warn(&format!("installing despite {what}:{list}")),
            list => bail!("nothing was changed, because of {what}:{list}\n  {remedy}\n  or add --force"),
        }
        Ok(())
    }

    fn lacking<'a>(&self, lines: Vec<String>, libraries: impl Iterator<Item = &'a str>) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let owns = "`rockwright owns LIBRARY --from STORE` tells if an artifact has one";
        let remedy =
            host_packages::command(libraries)?.map_or(owns.to_owned(), |it| format!("install: {it}\n  {owns}"));
        self.raise("libraries that this machine lacks", lines, &remedy)
    }

    /// By the records, before any download.
    pub fn check_host(&self, pending: &[Pending]) -> Result<()> {
        let mut users: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for Pending { archive, record } in pending {
            for library in &archive.host_libraries {
                users.entry(library).or_default().insert(record.label());
            }
        }
        let mut machine = Machine::new();
        users.retain(|library, _| !machine.has(library));
        let line = |(library, users): (&&str, &BTreeSet<_>)| {
            format!("{library} (for {})", Vec::from_iter(users.clone()).join(", "))
        };
        self.lacking(users.iter().map(line).collect(), users.keys().copied())
    }

    /// By the files, which lie in `staged` for now.
    pub fn check_links(&self, unresolved: &[linking::Unresolved], staged: &Path, prefix: &Path) -> Result<()> {
        let (mut lines, mut seen) = (Vec::new(), BTreeSet::new());
        for it in unresolved {
            if it.has_fallback {
                self.report.note(&crate::install::verify::fallback_note(it));
            } else if seen.insert((&it.library, &it.version)) {
                let line = format!("{} of {} {it}", it.file, it.artifact);
                lines.push(line.replace(&staged.display().to_string(), &prefix.display().to_string()));
            }
        }
        self.lacking(lines, seen.iter().filter(|(_, version)| version.is_none()).map(|(library, _)| library.as_str()))
    }
}
