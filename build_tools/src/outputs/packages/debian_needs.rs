//! From the libraries and symbol versions that files need to the Debian packages that have them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::libraries::{HostNeeds, library_dirs};
use crate::base::report::Report;
use crate::host::packages;
use crate::install;

const OF_GLIBC: [&str; 10] =
    ["libc", "libm", "libdl", "libpthread", "librt", "libutil", "libresolv", "libanl", "libmvec", "libthread_db"];
/// The last number of `GLIBCXX_3.4.N` and of `CXXABI_1.3.N` that each release of GCC defines.
const OF_GCC: [(u64, [u64; 2]); 12] = [
    (5, [21, 9]),
    (6, [22, 10]),
    (7, [24, 11]),
    (8, [25, 11]),
    (9, [28, 12]),
    (10, [28, 12]),
    (11, [29, 13]),
    (12, [30, 13]),
    (13, [32, 14]),
    (14, [33, 15]),
    (15, [34, 15]),
    (16, [u64::MAX; 2]),
];

pub fn is_of_glibc(library: &str) -> bool {
    library.starts_with("ld-linux") || library.split(".so").next().is_some_and(|stem| OF_GLIBC.contains(&stem))
}

/// The package of each library.
pub struct Packages(BTreeMap<String, String>);

impl Packages {
    /// Debian's naming rule has exceptions, so where dpkg is at hand it has the last word.
    pub fn of<'a>(libraries: impl Iterator<Item = &'a String>, report: &dyn Report) -> Result<Packages> {
        let libraries = BTreeSet::from_iter(libraries.filter(|library| !is_of_glibc(library)));
        let dirs = library_dirs(Path::new("/usr"));
        let file_of = |library: &str| dirs.iter().find_map(|dir| dunce::canonicalize(dir.join(library)).ok());
        let has_dpkg = which::which("dpkg-query").is_ok();
        let files = BTreeSet::<PathBuf>::from_iter(libraries.iter().filter(|_| has_dpkg).flat_map(|it| file_of(it)));
        let owners = if files.is_empty() { Default::default() } else { packages::owners(&files) };
        let mut found = BTreeMap::new();
        for library in libraries {
            let (guess, owner) =
                (package_name(&install::debian_package(library)?), file_of(library).and_then(|it| owners.get(&it)));
            if owner.is_none() {
                report
                    .warn(&format!("no package of this machine has {library}; taking it that Debian calls it {guess}"));
            }
            // A package that was renamed for 64-bit times provides its older name.
            let name = owner.filter(|owner| owner.trim_end_matches("t64") != guess).cloned().unwrap_or(guess);
            found.insert(library.clone(), name);
        }
        Ok(Packages(found))
    }

    pub fn required(&self, needs: &HostNeeds) -> BTreeSet<String> {
        let last = |family| needs.highest(family).and_then(|version| version.parts().get(2).copied()).unwrap_or(0);
        let gcc = OF_GCC.iter().find(|(_, most)| last("GLIBCXX") <= most[0] && last("CXXABI") <= most[1]);
        let relation = |library: &String| {
            let name = self.0.get(library).map_or("libc6", String::as_str);
            let oldest = match name {
                "libc6" => needs.highest("GLIBC").map(|version| version.to_string()),
                "libstdc++6" => gcc.map(|(release, _)| release.to_string()),
                "libgcc-s1" => needs.highest("GCC").map(|version| version.parts()[0].to_string()),
                _ => None,
            };
            oldest.map_or(name.to_owned(), |oldest| format!("{name} (>= {oldest})"))
        };
        needs.required.keys().map(relation).collect()
    }
}

/// Debian keeps `libpython3.X.so.1.0` in `libpython3.X`.
pub fn optional(needs: &HostNeeds) -> BTreeSet<String> {
    needs.optional.iter().filter_map(|library| library.split(".so").next()).map(package_name).collect()
}

/// A file may ask for a library of any name, which must stay one word of a control file.
fn package_name(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c), "-")
}
