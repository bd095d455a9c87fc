//! Says which packages to install for the libraries that a machine lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::base::{os, process, toml_file};

/// `None` where there is neither apt nor dnf.
pub fn command<'a>(libraries: impl Iterator<Item = &'a str>) -> Result<Option<String>> {
    let table = table()?;
    let Some(manager) = ["apt-get", "dnf"].into_iter().find(|name| which::which(name).is_ok()) else { return Ok(None) };
    let package = |library: &str| match (table.get(library), manager) {
        (Some([apt, _]), "apt-get") => apt.clone(),
        (Some([_, dnf]), _) => dnf.clone(),
        (None, "apt-get") => debian_name(library),
        (None, _) => format!("{library}()(64bit)"),
    };
    let packages: BTreeSet<String> = libraries.map(package).collect();
    let words = (!os::is_superuser()).then_some("sudo").into_iter().chain([manager, "install"]);
    Ok((!packages.is_empty()).then(|| process::shell_line(words.chain(packages.iter().map(String::as_str)))))
}

fn table() -> Result<BTreeMap<String, [String; 2]>> {
    toml_file::parse(include_str!("host_packages.toml"), Path::new("host_packages.toml"))
}

/// The package that holds `library` on Debian, which for an uncommon one is a guess.
pub(crate) fn debian_package(library: &str) -> Result<String> {
    Ok(table()?.remove(library).map_or_else(|| debian_name(library), |[apt, _]| apt))
}

/// The rule of Debian's policy manual.
fn debian_name(soname: &str) -> String {
    let (stem, version) = soname.split_once(".so.").unwrap_or((soname.trim_end_matches(".so"), ""));
    let dash = if !version.is_empty() && stem.ends_with(|c: char| c.is_ascii_digit()) { "-" } else { "" };
    format!("{stem}{dash}{version}").replace('_', "-").to_lowercase()
}

#[cfg(test)]
mod tests {
    #[test]
    fn debian_names_follow_the_soname() {
        let names = ["libmpfr.so.6", "libstdc++.so.6", "libdrm_amdgpu.so.1", "libhsa-runtime64.so.1"];
        assert_eq!(names.map(super::debian_name), ["libmpfr6", "libstdc++6", "libdrm-amdgpu1", "libhsa-runtime64-1"]);
    }
}
