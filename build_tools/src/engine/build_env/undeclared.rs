//! After a sealed step has failed: what it missed, and the line that would declare it.

use std::path::Path;

use indexmap::IndexSet;

use super::BuildEnv;
use crate::host::requirements::Catalogue;

/// What compilers, linkers, pkg-config and CMake put before and after the name of what they cannot find.
const MISSING_LIBRARY: [(&str, &str); 6] = [
    ("fatal error: ", ": No such file"),
    ("fatal error: '", "' file not found"),
    ("cannot find -l", ":"),
    ("Package '", "' not found"),
    ("Could NOT find ", " "),
    ("Dependency \"", "\" not found"),
];

/// `said` are the lines that tell of the failure.
pub fn remedies(env: &BuildEnv, said: &[String]) -> Vec<String> {
    if env.seal.is_none() {
        return Vec::new();
    }
    let (job, missed) = (env.unit.job, env.observer.take_missed());
    let project = job.session.project;
    let recipe = project.topology.artifacts[job.component].recipe.clone().unwrap_or_default();
    let recipe = recipe.display();
    let words = said.iter().flat_map(|line| line.split(|c: char| c.is_whitespace() || ":'\"`(),<>=".contains(c)));
    let words = IndexSet::<&str>::from_iter(words.map(|word| word.trim_end_matches('.')));
    let mut remedies = IndexSet::new();
    for word in words {
        if missed.programs.contains(word) {
            remedies.insert(format!(
                "the seal has no program `{word}`; add `host = [\"{word}\"]` to {recipe}, and run `lock --keep`"
            ));
        } else if missed.files.contains(Path::new(word)) && Path::new(word).is_file() {
            remedies.insert(format!(
                "the seal hides this machine's {word}; call a program by its name alone, and keep any other file in the \
                 source, or beside {recipe} as `@recipe_dir@/FILE`"
            ));
        }
    }
    let named = |line: &'_ str, (before, after): (&str, &str)| {
        Some(line.split_once(before)?.1.split_once(after)?.0.split('\'').next()?.to_owned())
    };
    let catalogue = Catalogue::load(&project.root).ok();
    for name in said.iter().filter_map(|line| MISSING_LIBRARY.iter().find_map(|signs| named(line, *signs))) {
        let is_meant = |entry: &&String| {
            let requirement = catalogue.as_ref().map(|it| it.get(entry)).unwrap_or_default();
            entry.eq_ignore_ascii_case(&name)
                || requirement.library.as_ref() == Some(&name)
                || requirement.names_file(Path::new(&name))
        };
        remedies.insert(match project.topology.artifacts.values().flat_map(|it| &it.bundles).find(is_meant) {
            Some(entry) => {
                format!("the seal has no {name}; add `host = [\"{entry}\"]` to {recipe}, for the bundled copy")
            }
            None => format!(
                "the seal has no {name}; if another project provides it, build that as a component, and add \
                 `artifact_deps = [\"NAME\"]` to {}'s entry in the topology",
                job.component
            ),
        });
    }
    remedies
        .extend(missed.network.then(|| "the seal has no network; pin what the build downloads as a source".to_owned()));
    remedies.into_iter().collect()
}
