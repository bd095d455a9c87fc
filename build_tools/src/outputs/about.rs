//! The part of a record that says what the files are: their version, their licence, and whose code they hold.

use anyhow::Result;
use indexmap::IndexSet;

use super::{Prebuilt, provenance};
use crate::engine::{Session, Staged, Stages, licences};
use crate::model::record::{About, Ingredient};

pub(super) fn of(session: &Session, name: &str, staged: &Staged, deps: &Stages, prebuilt: &Prebuilt) -> Result<About> {
    let (recipe, builds) = (session.project.recipe(name)?, &session.plan.components[name].builds);
    let of_others = format!("{}/{}/", licences::folder_of(name), licences::OF_OTHERS);
    let is_own_text = |file: &&String| file.starts_with("share/licenses/") && !file.starts_with(&of_others);
    let files = IndexSet::<&String>::from_iter(builds.values().flat_map(|build| &build.recipe.license_files));
    Ok(About {
        version: recipe.version(&session.plan.channel.name),
        license: recipe.license(),
        license_files: files.into_iter().cloned().collect(),
        license_texts: staged.snapshot.files().map(|(file, _)| file).filter(is_own_text).cloned().collect(),
        summary: recipe.summary(),
        stamp: staged.units.iter().find_map(|unit| unit.stamp.clone()),
        contains: ingredients(session, name, staged, deps, prebuilt)?,
    })
}

fn ingredients(
    session: &Session,
    name: &str,
    staged: &Staged,
    deps: &Stages,
    prebuilt: &Prebuilt,
) -> Result<Vec<Ingredient>> {
    let mut found = Vec::new();
    for dep in session.plan.build_only_deps(name) {
        let (mut sources, inner) = match prebuilt.record_of(dep) {
            Some(record) => (record.sources.clone(), record.about.contains.clone()),
            None if prebuilt.has(dep) => Default::default(),
            None => {
                let staged = deps(dep)?;
                (provenance::of(session, dep, &staged)?, ingredients(session, dep, &staged, deps, prebuilt)?)
            }
        };
        // Of an import, or of TheRock's archive, only the name is known.
        if sources.is_empty() {
            sources.insert(dep.to_owned(), Default::default());
        }
        let role = || "build dependency".to_owned();
        let named = |build: String| if build == dep { build } else { format!("{dep}-{build}") };
        let own = sources.into_iter();
        found.extend(own.map(|(build, source)| Ingredient {
            name: named(build),
            role: role(),
            conda_build: None,
            source,
        }));
        found.extend(inner);
    }
    for unit in &staged.units {
        let recipe = &session.plan.components[name].builds[&unit.build].recipe;
        found.extend(session.host.ingredients(session.project, recipe).into_iter().chain(unit.imports.clone()));
    }
    let mut distinct = Vec::new();
    for ingredient in found {
        if !distinct.contains(&ingredient) {
            distinct.push(ingredient);
        }
    }
    Ok(distinct)
}
