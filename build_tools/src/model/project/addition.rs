//! Writes a new component into a project's files. Text is only appended, so their comments and layout stay.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use super::{Project, TOPOLOGY_FILES, channels, template};
use crate::base::{files, toml_file, tree};

const ARCHIVE_ENDS: [&str; 7] = [".tar", "/tar.", ".tgz", ".tbz", ".txz", ".tzst", ".zip"];

/// Where a source that must be fetched comes from.
pub enum Remote {
    /// An address or a path.
    Tarball(String),
    /// A file of Debian's pool.
    Debian(String),
    Git {
        url: String,
        revision: Option<String>,
    },
}

pub struct Addition<'a> {
    pub name: &'a str,
    /// For a source that is fetched, its key and value.
    pub source: Option<&'a str>,
    /// From the project's root.
    pub recipe_file: &'a Path,
    pub recipe: String,
    pub deps: &'a [String],
    pub build_deps: &'a [String],
}

impl Addition<'_> {
    /// Starts a project if `root` has none. Gives the files that changed; after a failure, none has.
    pub fn write(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let found = Project::locate(Some(root)).ok().map(|(_, topology)| topology);
        let (name, mut changes) = (self.name, Vec::new());
        let mut entry = format!("[artifacts.{name}]\n");
        for (key, deps) in [("artifact_deps", self.deps), ("build_deps", self.build_deps)] {
            entry.extend((!deps.is_empty()).then(|| format!("{key} = {}\n", Value::from(deps.to_vec()))));
        }
        entry += &format!("recipe = {}\n", quoted(&tree::name_of(self.recipe_file.as_os_str())));
        if found.is_none() {
            let gitignore = root.join(".gitignore");
            changes.push((template::ignoring_local_files(&gitignore)?, gitignore));
            let dist =
                Some(as_name(&root.file_name().unwrap_or_default().to_string_lossy())).filter(|it| !it.is_empty());
            let dist = dist.unwrap_or_else(|| name.to_owned());
            entry = format!("[metadata]\ndist = \"{dist}\" # the merged tree is build/dist/{dist}\n\n{entry}");
        }
        if let Some(source) = self.source {
            // Short while `[sources]` is, or can be, the last table. It is already there if an earlier run was killed.
            let line = format!("{name}.{source}\n");
            let (new_table, own_table) = (format!("\n[sources]\n{line}"), format!("\n[sources.{name}]\n{source}\n"));
            let file = root.join(channels::FILE);
            changes.push((appended(&file, &["", &line, &new_table, &own_table], ["sources", name])?, file));
        }
        let recipe = root.join(self.recipe_file);
        let is_free = !recipe.exists() || fs::read(&recipe).is_ok_and(|text| text == self.recipe.as_bytes());
        ensure!(is_free, "{} exists already; move it away, or choose another name with --name", recipe.display());
        changes.push((self.recipe.clone().into_bytes(), recipe));
        // The topology brings the others into use, so it comes last.
        let topology = found.unwrap_or_else(|| root.join(TOPOLOGY_FILES[0]));
        changes.push((appended(&topology, &[&format!("\n{entry}")], ["artifacts", name])?, topology));
        changes.retain(|(content, file)| fs::read(file).ok().as_ref() != Some(content));
        write_all(&changes, || Project::open(Some(root)).map(drop))?;
        Ok(changes.into_iter().map(|(_, file)| file).collect())
    }
}

/// The content of `file` with the first of `forms` that gives `table.key` the value that the last one describes.
fn appended(file: &Path, forms: &[&str], [table, key]: [&str; 2]) -> Result<Vec<u8>> {
    let mut old = if file.exists() { String::from_utf8(files::read(file)?)? } else { String::new() };
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    old.extend((!old.is_empty() && !old.ends_with('\n')).then_some(line_end));
    let value = |text: &str| toml_file::plain(text).parse::<Table>().ok()?.get(table)?.get(key).cloned();
    let wanted = forms.last().and_then(|form| value(form));
    let forms = forms.iter().map(|form| if old.is_empty() { form.trim_start() } else { form });
    let new = forms.map(|form| old.clone() + &form.replace('\n', line_end)).find(|text| value(text) == wanted);
    new.map(String::into_bytes).with_context(|| {
        let cause = format!("it has another `{key}`, or its `{table}` is written in braces");
        format!("cannot add to {}: {cause}; choose another name with --name, or edit the file", file.display())
    })
}

/// Writes each file, and takes all of that back unless `check` then passes.
fn write_all(changes: &[(Vec<u8>, PathBuf)], check: impl Fn() -> Result<()>) -> Result<()> {
    let mut before = Vec::new();
    let written = changes.iter().try_for_each(|(content, file)| {
        let new_folders = Vec::from_iter(file.ancestors().skip(1).take_while(|dir| !dir.exists()));
        before.push((file, file.exists().then(|| files::read(file)).transpose()?, new_folders));
        files::write(file, content)
    });
    written.and_then(|()| check()).inspect_err(|_| {
        for (file, content, new_folders) in before.iter().rev() {
            let _ = content.as_ref().map_or_else(|| files::remove(file), |content| files::write(file, content));
            new_folders.iter().for_each(|dir| drop(fs::remove_dir(dir)));
        }
    })
}

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

pub fn mentions_archive(address: &str) -> bool {
    let path = address.split_once("://").map_or(address, |(_, rest)| rest.trim_start_matches(|c| c != '/'));
    !path.ends_with(".git") && ARCHIVE_ENDS.iter().any(|end| path.to_ascii_lowercase().contains(end))
}

/// The component that an address or a path suggests: its last part that is more than a version or a forge's word.
pub fn suggested_name(address: &str) -> Option<String> {
    let is_version = |text: &str| text.trim_start_matches(['v', 'V']).starts_with(|c: char| c.is_ascii_digit());
    let address = address.split(['?', '#']).next().unwrap_or_default();
    // GitHub and GitLab name an archive after its revision.
    let path = address.split_once("/archive/").filter(|_| address.contains("://")).map_or(address, |(path, _)| path);
    path.rsplit(['/', '\\', ':']).find_map(|part| {
        let ends = ARCHIVE_ENDS.iter().chain(&[".git"]).filter_map(|end| part.to_ascii_lowercase().find(end));
        let stem = &part[..ends.min().unwrap_or(part.len())];
        let version = stem.match_indices(['-', '_']).find(|(at, _)| is_version(&stem[at + 1..]));
        let name = as_name(&stem[..version.map_or(stem.len(), |(at, _)| at)]);
        let is_bare_version = is_version(stem) && stem[1..].chars().all(|c| !c.is_ascii_alphabetic());
        (!is_bare_version && !["", "download", "releases", "src", "source"].contains(&name.as_str())).then_some(name)
    })
}

fn as_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_in_the_usual_addresses() {
        for (address, name) in [
            ("https://host/gnu/gmp-6.3.0.tar.xz", "gmp"),
            ("https://host/org/cJSON/archive/refs/tags/v1.7.15.tar.gz", "cjson"),
            ("https://host/org/json-c/-/archive/main/json-c-main.zip?ref=x", "json-c"),
            ("https://host/org/lz4/releases/download/v1.9.4/source.tgz", "lz4"),
            ("https://host/files/pcre2-10.42.tar.bz2/download", "pcre2"),
            ("debian:libpng1.6_1.6.39.orig.tar.gz", "libpng1-6"),
            ("git@host:rocr_debug_agent.git", "rocr-debug-agent"),
            ("/srv/7zip/.git/", "7zip"),
        ] {
            assert_eq!(suggested_name(address).as_deref(), Some(name), "{address}");
        }
    }
}
