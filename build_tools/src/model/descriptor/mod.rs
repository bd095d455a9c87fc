//! Artifact descriptors: the rules that sort the files of install trees into components.

mod file;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use indexmap::{IndexMap, IndexSet};

use self::file::{Optional, Strings};
use super::glob::{Glob, any_matches};
use super::manifest::parse_basedir;
use crate::base::{names, toml_file};

const LIB: &[&str] = &["**/*.dll", "**/*.dylib", "**/*.dylib.*", "**/*.so", "**/*.so.*"];
const DBG: &[&str] = &[".build-id/**/*.debug"];
const DEV: &[&str] =
    &["**/*.a", "**/*.lib", "**/cmake/**", "**/include/**", "**/share/modulefiles/**", "**/pkgconfig/**"];
const DOC: &[&str] = &["**/share/doc/**"];

/// The built-in components with their default includes; each extends the one before it.
const BUILT_IN: [(&str, &[&str]); 6] =
    [("lib", LIB), ("run", &[]), ("dbg", DBG), ("dev", DEV), ("doc", DOC), ("test", &[])];

#[derive(Clone, Debug)]
pub struct Descriptor {
    /// Parents come before their children.
    pub(crate) components: IndexMap<String, Component>,
    pub(crate) unmatched: Filter,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Component {
    /// Indices into [`Descriptor::components`].
    pub ancestors: BTreeSet<usize>,
    pub rules: Vec<Rule>,
}

/// What one component takes from one basedir.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub basedir: String,
    pub filter: Filter,
    pub force: Vec<Glob>,
    pub optional: bool,
    /// The `include` and `force_include` patterns that the file spells out.
    written: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    include: Vec<Glob>,
    exclude: Vec<Glob>,
}

impl Filter {
    pub fn accepts(&self, path: &[u8]) -> bool {
        (self.include.is_empty() || any_matches(&self.include, path)) && !any_matches(&self.exclude, path)
    }
}

impl Descriptor {
    pub fn load(path: &Path) -> Result<Descriptor> {
        Descriptor::resolve(toml_file::load(path)?).with_context(|| path.display().to_string())
    }

    /// Ships every file: `run` takes whatever does not look like a library, debug file, development file or manual.
    pub fn default_for(basedir: &str) -> Descriptor {
        let dbg = [".build-id/**", "lib/debug/**"].as_slice();
        let doc = [DOC, &["share/info/**", "share/man/**"]].concat();
        let filters = [
            ("lib", LIB, [dbg, DOC].concat()),
            ("run", &[], [dbg, DEV, &doc].concat()),
            ("dbg", dbg, Vec::new()),
            ("dev", DEV, doc.clone()),
            ("doc", &doc, Vec::new()),
        ];
        // `split` refuses a basedir that does not parse.
        let basedir = parse_basedir(basedir.as_bytes()).map_or(basedir.to_owned(), |name| name.to_string());
        let components = filters.into_iter().enumerate().map(|(index, (name, include, exclude))| {
            let filter = Filter { include: globs(include), exclude: globs(&exclude) };
            let rule =
                Rule { basedir: basedir.clone(), filter, force: Vec::new(), optional: false, written: Vec::new() };
            (name.to_owned(), Component { ancestors: (0..index).collect(), rules: vec![rule] })
        });
        Descriptor { components: components.collect(), unmatched: Filter::default() }
    }

    /// Each basedir once.
    pub fn basedirs(&self) -> Vec<&str> {
        let rules = self.components.values().flat_map(|component| &component.rules);
        rules.map(|rule| rule.basedir.as_str()).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// A message on the patterns that were written to take files, and for which `matches` finds none in their basedir.
    pub(crate) fn idle_patterns(&self, matches: impl Fn(&str, &Glob) -> bool) -> Option<String> {
        let mut idle = Vec::new();
        for (name, component) in &self.components {
            for rule in component.rules.iter().filter(|rule| !rule.optional) {
                let patterns = rule.written.iter().filter(|pattern| !matches(&rule.basedir, &Glob::new(pattern)));
                idle.extend(patterns.map(|pattern| format!("`{pattern}` in components.{name}")));
            }
        }
        let remedy = "correct or remove them, or mark their table `optional = true`";
        (!idle.is_empty()).then(|| format!("patterns match nothing; {remedy}:{}", names::bullet_list(idle)))
    }

    /// The built-in components and those that the file adds.
    pub fn components(&self) -> impl Iterator<Item = &String> {
        self.components.keys()
    }

    fn resolve(file: file::File) -> Result<Descriptor> {
        let mut waiting: IndexMap<String, _> =
            BUILT_IN.iter().map(|(name, _)| (name.to_string(), file::Component::default())).collect();
        waiting.extend(file.components);
        for (index, (name, _)) in BUILT_IN.iter().enumerate().skip(1) {
            waiting[*name].extends.get_or_insert_with(|| Strings(vec![BUILT_IN[index - 1].0.to_owned()]));
        }
        for (name, component) in &waiting {
            if let Some(parent) = parents(component).find(|parent| !waiting.contains_key(*parent)) {
                bail!("`{name}` extends the {}", names::unknown("component", parent, waiting.keys()));
            }
        }
        let mut components = IndexMap::<String, Component>::new();
        while let Some(ready) =
            waiting.values().position(|component| parents(component).all(|parent| components.contains_key(parent)))
            && let Some((name, written)) = waiting.shift_remove_index(ready)
        {
            let mut ancestors = BTreeSet::new();
            for (index, _, parent) in parents(&written).filter_map(|parent| components.get_full(parent)) {
                ancestors.extend(parent.ancestors.iter().chain([&index]));
            }
            let rules = written.basedirs.into_iter().map(|(basedir, table)| rule(&name, basedir.to_string(), table));
            let component = Component { ancestors, rules: rules.collect() };
            components.insert(name, component);
        }
        if !waiting.is_empty() {
            let stuck: Vec<String> = waiting.into_keys().collect();
            bail!("`extends` forms a cycle among {}; give one of them `extends = []`", stuck.join(", "));
        }
        let options = file.options.0;
        let unmatched =
            Filter { include: globs(&options.unmatched_include.0), exclude: globs(&options.unmatched_exclude.0) };
        Ok(Descriptor { components, unmatched })
    }
}

fn parents(component: &file::Component) -> impl Iterator<Item = &String> {
    component.extends.iter().flat_map(|parents| &parents.0)
}

fn rule(component: &str, basedir: String, table: file::Basedir) -> Rule {
    let mut include = globs(&table.include.0);
    if let Some((_, defaults)) = BUILT_IN.iter().find(|(name, _)| *name == component)
        && table.default_patterns.unwrap_or(true)
    {
        include.extend(globs(defaults));
    }
    let optional = table.optional.is_some_and(|optional| match optional {
        Optional::Everywhere(optional) => optional,
        Optional::On(systems) => systems.0.iter().any(|system| system.eq_ignore_ascii_case(std::env::consts::OS)),
    });
    let filter = Filter { include, exclude: globs(&table.exclude.0) };
    let force = globs(&table.force_include.0);
    Rule { basedir, filter, force, optional, written: [table.include.0, table.force_include.0].concat() }
}

fn globs(patterns: &[impl AsRef<str>]) -> Vec<Glob> {
    patterns.iter().map(|pattern| Glob::new(pattern.as_ref())).collect()
}
