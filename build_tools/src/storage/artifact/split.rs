//! Applies a descriptor to the trees it names, and finds what would be lost.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{Descriptor, Glob, Manifest, Part};
use crate::base::archive::Name;
use crate::base::archive::disk::{Found, walk};
use crate::base::names;
use crate::model::glob::any_matches;
use crate::model::manifest::parse_basedir;

pub struct Split {
    /// One for each component that declares a basedir, parents first.
    pub parts: Vec<Part>,
    /// Missing basedirs, paths claimed in two basedirs, and unclaimed files, each with its remedy.
    pub problems: Vec<String>,
    /// A message on patterns that match nothing, which loses no file.
    pub(crate) idle: Option<String>,
}

struct Stage {
    basedir: Name,
    /// `None` if the folder is missing.
    entries: Option<Vec<Found>>,
}

/// Lists each component's files below `root` and copies nothing. `name` is the artifact's.
pub fn split(root: &Path, descriptor: &Descriptor, name: &str) -> Result<Split> {
    ensure!(!name.is_empty(), names::usage("the artifact's name must not be empty"));
    let mut stages = IndexMap::new();
    for text in descriptor.basedirs() {
        let basedir = parse_basedir(text.as_bytes())?;
        let dir = root.join(basedir.path());
        stages.insert(text, Stage { basedir, entries: dir.is_dir().then(|| walk(&dir)).transpose()? });
    }
    let mut parts = Vec::new();
    let mut missing = BTreeSet::new();
    // For each component, the paths below a basedir that it took: as in TheRock, a claim holds for all basedirs.
    let mut claims: Vec<HashSet<&Name>> = Vec::new();
    // For each such path, the basedirs that offered it to a component.
    let mut offers: HashMap<&Name, BTreeSet<&Name>> = HashMap::new();
    for (component_name, component) in &descriptor.components {
        let kpack = [".kpm", "_*.kpack"].map(|end| Glob::new(&format!(".kpack/{name}_{component_name}{end}")));
        let (mut claimed, mut members) = (HashSet::new(), BTreeSet::new());
        for rule in &component.rules {
            let Stage { basedir, entries } = &stages[rule.basedir.as_str()];
            if entries.is_none() && !rule.optional {
                missing.insert(basedir);
            }
            for Found { name: path, is_dir } in entries.iter().flatten() {
                let forced = any_matches(&rule.force, path.bytes()) || any_matches(&kpack, path.bytes());
                if !forced && !rule.filter.accepts(path.bytes()) {
                    continue;
                }
                if !is_dir {
                    offers.entry(path).or_default().insert(basedir);
                }
                if !component.ancestors.iter().any(|&ancestor| claims[ancestor].contains(path)) && claimed.insert(path)
                {
                    members.insert(basedir.join(path));
                }
            }
        }
        claims.push(claimed);
        if !component.rules.is_empty() {
            let basedirs = component.rules.iter().map(|rule| stages[rule.basedir.as_str()].basedir.clone());
            parts.push(Part::new(component_name, root, Manifest::new(basedirs), members));
        }
    }
    let doubles: BTreeSet<_> = offers.into_iter().filter(|(_, basedirs)| basedirs.len() > 1).collect();
    let problems = problems(root, descriptor, &stages, &parts, &missing, &doubles);
    let idle = descriptor.idle_patterns(|basedir, glob| {
        stages[basedir].entries.as_ref().is_none_or(|entries| entries.iter().any(|it| glob.matches(it.name.bytes())))
    });
    Ok(Split { parts, problems, idle })
}

fn problems(
    root: &Path,
    descriptor: &Descriptor,
    stages: &IndexMap<&str, Stage>,
    parts: &[Part],
    missing: &BTreeSet<&Name>,
    doubles: &BTreeSet<(&Name, BTreeSet<&Name>)>,
) -> Vec<String> {
    let mut problems = Vec::new();
    if stages.is_empty() {
        problems.push("no basedir is declared; add a table such as [components.run.\"<basedir>\"]".to_owned());
    }
    for basedir in missing {
        let root = root.display();
        problems.push(format!("the basedir `{basedir}` is missing in {root}; build it, or mark it `optional = true`"));
    }
    let copies = |(path, basedirs): &(&Name, BTreeSet<&Name>)| -> Vec<Name> {
        basedirs.iter().map(|basedir| basedir.join(path)).collect()
    };
    if !doubles.is_empty() {
        let line = |double| copies(double).iter().map(Name::to_string).collect::<Vec<_>>().join(" and ");
        let list = names::bullet_list(doubles.iter().map(line));
        problems
            .push(format!("paths are claimed in two basedirs, and a tree holds only one; `exclude` the other:{list}"));
    }
    let reported: Vec<Name> = doubles.iter().flat_map(copies).collect();
    let accounted_for: HashSet<&Name> = parts.iter().flat_map(|part| &part.members).chain(&reported).collect();
    let mut unclaimed = BTreeSet::new();
    for Stage { basedir, entries } in stages.values() {
        let files = entries.iter().flatten().filter(|entry| !entry.is_dir);
        let watched = files.filter(|entry| descriptor.unmatched.accepts(entry.name.bytes()));
        unclaimed.extend(watched.map(|entry| basedir.join(&entry.name)).filter(|name| !accounted_for.contains(name)));
    }
    if !unclaimed.is_empty() {
        let list = names::bullet_list(&unclaimed);
        problems.push(format!(
            "files are unclaimed; `include` them in a component, or list them in `options.unmatched_exclude`:{list}"
        ));
    }
    problems
}
