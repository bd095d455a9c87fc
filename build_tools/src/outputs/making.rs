//! The part of a record that says how the files came about.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;

use crate::base::hash::Digest;
use crate::engine::{Session, Staged, UnitFacts};
use crate::model::record::{Making, Settings};

/// Of the units for `family`.
pub(super) fn of(
    session: &Session,
    name: &str,
    staged: &Staged,
    family: Option<&str>,
    build_dependencies: BTreeMap<String, String>,
) -> Result<Making> {
    let Session { project, plan, host, .. } = session;
    let units = || staged.units.iter().filter(|unit| unit.family.as_deref() == family);
    let recipe = project.topology.artifacts[name].recipe.as_ref().map(|file| Digest::of_file(&project.root.join(file)));
    let mut making = Making {
        architecture: Some(std::env::consts::ARCH.to_owned()),
        incremental: Some(units().any(|unit| unit.is_incremental)),
        unobserved: Some(units().any(|unit| unit.is_unobserved)),
        recipe: recipe.transpose()?.map(|digest| digest.to_string()),
        recipe_files: units().flat_map(|unit| unit.recipe_files.clone()).collect(),
        options: options(session, name),
        build_dependencies,
        rewrite_prefix: plan.components[name].rewrites_prefix(),
        sealed: host.sealed.is_some(),
        in_place: units().any(|unit| unit.is_in_place),
        sanitizers: sanitizers(units()),
        ..Making::default()
    };
    for unit in units() {
        let (flags, recipe) = (&unit.flags, &plan.components[name].builds[&unit.build].recipe);
        let of_host = [("c", Some(&host.c)), ("c++", host.cxx.as_ref())].into_iter();
        let of_host = of_host.filter_map(|(language, it)| Some((language.to_owned(), without_paths(&it?.identity))));
        let compilers = match &recipe.toolchain {
            Some(toolchain) => [("toolchain".to_owned(), toolchain.clone())].into(),
            None => of_host.collect(),
        };
        // A recipe's paths are the same on every machine.
        let args =
            flags.args.iter().map(|arg| if recipe.args.contains(arg) { arg.clone() } else { without_paths(arg) });
        let variables = flags.variables.iter().filter(|(_, value)| !value.is_empty());
        let variables = variables.map(|(name, value)| (name.clone(), without_paths(value))).collect();
        let build_type = flags.build_type.to_owned();
        making.builds.insert(unit.build.clone(), Settings { compilers, build_type, args: args.collect(), variables });
    }
    Ok(making)
}

fn options(Session { options, plan, .. }: &Session, name: &str) -> BTreeMap<String, Vec<String>> {
    let scoped = [
        ("cflags", &options.cflags),
        ("cxxflags", &options.cxxflags),
        ("ldflags", &options.ldflags),
        ("sanitize", &options.sanitizers),
    ];
    let kinds = plan.components[name].recipes().filter_map(|recipe| recipe.kind());
    let args = IndexSet::<String>::from_iter(kinds.flat_map(|kind| options.arguments_of(name, kind)));
    let lists = scoped.into_iter().map(|(key, values)| (key, Vec::from_iter(values.of(name).map(without_paths))));
    // In its one spelling, so that `debug` and `Debug` give the same record.
    let build_type = options.build_type.of(name).last().and_then(|_| options.build_type_of(name).ok());
    let lists = lists.chain([
        ("build-type", Vec::from_iter(build_type.map(|(name, _)| name.to_owned()))),
        ("configure-arg", args.iter().map(|arg| without_paths(arg)).collect()),
    ]);
    lists.filter(|(_, values)| !values.is_empty()).map(|(key, values)| (key.to_owned(), values)).collect()
}

pub(super) fn sanitizers<'a>(units: impl Iterator<Item = &'a UnitFacts>) -> BTreeSet<String> {
    let words = units.flat_map(|unit| unit.flags.variables.values()).flat_map(|value| value.split_whitespace());
    let lists = words.filter_map(|word| word.strip_prefix("-fsanitize="));
    lists.flat_map(|list| list.split(',')).map(str::to_owned).collect()
}

/// With `@path@` for each absolute path, also one that follows an option as in `-I/opt/include`.
fn without_paths(text: &str) -> String {
    let is_break = |c: char| c.is_whitespace() || "=,;'\"".contains(c) || (c == ':' && cfg!(unix));
    let hide = |piece: &str| {
        let word = piece.trim_end_matches(is_break);
        let is_option = |start: &str| {
            start.strip_prefix('-').is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '-'))
        };
        let mut splits = word.char_indices().map(|(at, _)| word.split_at(at));
        match splits.find(|(_, rest)| Path::new(rest).is_absolute()) {
            Some((start, _)) if matches!(start, "" | "@") || is_option(start) => {
                format!("{start}@path@{}", &piece[word.len()..])
            }
            _ => piece.to_owned(),
        }
    };
    text.split_inclusive(is_break).map(hide).collect()
}
