//! The tree under test, and where its tests come from: records in a prefix, recipes in a project.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::base::hash::Digest;
use crate::base::report::Report;
use crate::base::{files, names};
use crate::engine::{Layout, shown};
use crate::model::project::Project;
use crate::model::project::families::Family;
use crate::model::project::tests::Tests;
use crate::model::record::Record;
use crate::{install, outputs};

pub struct Tree {
    pub(super) root: PathBuf,
    /// `None` for a tree that belongs to no build folder.
    logs: Option<PathBuf>,
    subjects: Vec<Subject>,
    /// The project's other components.
    unbuilt: Vec<String>,
}

/// A component in the tree.
pub(super) struct Subject {
    pub name: String,
    pub tests: Tests,
    pub families: Vec<Family>,
    /// By its records.
    pub sanitizers: BTreeSet<String>,
}

impl Subject {
    fn new(name: &str, tests: &Tests, records: &[Record]) -> Subject {
        let own = records.iter().filter(|record| record.name == name);
        let sanitizers = own.flat_map(|record| record.making.sanitizers.clone()).collect();
        Subject { name: name.to_owned(), tests: tests.clone(), families: families(name, records), sanitizers }
    }
}

impl Tree {
    pub fn installed(root: PathBuf) -> Result<Tree> {
        ensure!(
            install::is_prefix(&root),
            "Rockwright has installed nothing in {}; for another tree, add --use-recipes in a project",
            root.display()
        );
        let records = install::installed_records(&root)?;
        let mut subjects: Vec<Subject> = Vec::new();
        for record in &records {
            if subjects.iter().all(|subject| subject.name != record.name) {
                subjects.push(Subject::new(&record.name, &record.tests, &records));
            }
        }
        Ok(Tree { root, logs: None, subjects, unbuilt: Vec::new() })
    }

    /// The recipes are read as they are now, so a changed test needs no build.
    pub fn dist(project: &Project, layout: &Layout) -> Result<Tree> {
        let (root, merged) = (layout.dist(project), outputs::dist_components(project, layout)?);
        ensure!(
            !merged.is_empty() && root.is_dir(),
            "nothing is built in {}; run `build` first, or name an installed tree with --prefix",
            shown(&root)
        );
        let mut records = Vec::new();
        for entry in std::fs::read_dir(layout.artifacts()).into_iter().flatten().flatten() {
            let is_ours = |name: &String| entry.file_name().to_string_lossy().starts_with(&format!("{name}_"));
            if entry.path().extension().is_some_and(|kind| kind == "json") && merged.iter().any(is_ours) {
                records.extend(files::read_vital_record::<Record>(&entry.path(), Record::FORMAT, "run `build` again")?);
            }
        }
        let (mut subjects, unbuilt): (Vec<_>, Vec<_>) =
            of_recipes(project, &records).into_iter().partition(|subject| merged.contains(&subject.name));
        // After --no-pack there are no records.
        let notes = outputs::editors::notes(layout)?;
        for subject in &mut subjects {
            subject.sanitizers.extend(notes.get(&subject.name).into_iter().flat_map(|it| it.sanitizers.clone()));
        }
        let unbuilt = unbuilt.into_iter().map(|subject| subject.name).collect();
        Ok(Tree { root, logs: Some(layout.logs("")), subjects, unbuilt })
    }

    /// A tree that has no records, such as TheRock's, is taken to hold every component.
    pub fn by_recipes(root: PathBuf, project: &Project) -> Result<Tree> {
        ensure!(root.is_dir(), "{} is no folder; correct --prefix", root.display());
        let records = if install::is_prefix(&root) { install::installed_records(&root)? } else { Vec::new() };
        let mut subjects = of_recipes(project, &records);
        subjects.retain(|subject| records.is_empty() || records.iter().any(|record| record.name == subject.name));
        Ok(Tree { root, logs: None, subjects, unbuilt: Vec::new() })
    }

    /// Leaves only the smoke tests with these `names`, among those of `components` or of all.
    pub fn keep_tests(&mut self, components: &[String], names: &[String]) -> Result<()> {
        let chosen = self.subjects.iter().filter(|it| components.is_empty() || components.contains(&it.name));
        names::check_known("test", names, chosen.flat_map(|it| &it.tests.smoke).map(|smoke| &smoke.name))?;
        self.subjects.iter_mut().for_each(|it| it.tests.smoke.retain(|smoke| names.contains(&smoke.name)));
        self.subjects.retain(|it| !it.tests.smoke.is_empty() || components.contains(&it.name));
        Ok(())
    }

    pub(super) fn logs(&self) -> Result<PathBuf> {
        let name = Digest::of(self.root.as_os_str().as_encoded_bytes()).short();
        self.logs.clone().map_or_else(|| Ok(files::cache_dir()?.join("test-logs").join(name)), Ok)
    }

    /// Those of `chosen`, or of all, that have tests.
    pub(super) fn select(&self, chosen: &[String], report: &dyn Report) -> Result<Vec<&Subject>> {
        for name in chosen {
            ensure!(!self.unbuilt.contains(name), "{name} is not in {}; run `build {name}` first", shown(&self.root));
        }
        names::check_known("component", chosen, self.subjects.iter().map(|subject| &subject.name))?;
        let selected = self.subjects.iter().filter(|subject| chosen.is_empty() || chosen.contains(&subject.name));
        let (without, with): (Vec<_>, Vec<_>) = selected.partition(|subject| subject.tests.is_empty());
        let without = without.iter().map(|subject| subject.name.as_str()).collect::<Vec<_>>().join(", ");
        ensure!(
            !with.is_empty() && (chosen.is_empty() || without.is_empty()),
            "there are no tests for {without}; add `[[tests.smoke]]` to the recipe (docs/testing.md)"
        );
        if !without.is_empty() {
            report.note(&format!("there are no tests for {without}"));
        }
        for subject in &with {
            subject.tests.validate().map_err(|error| error.context(format!("the tests of {}", subject.name)))?;
        }
        Ok(with)
    }
}

fn of_recipes(project: &Project, records: &[Record]) -> Vec<Subject> {
    let subject = |name: &str| Some(Subject::new(name, &project.recipes.get(name)?.tests, records));
    project.topology.build_order().into_iter().filter_map(subject).collect()
}

fn families(component: &str, records: &[Record]) -> Vec<Family> {
    let own = records.iter().filter(|record| record.name == component && !record.targets.is_empty());
    let mut families: Vec<Family> =
        own.map(|record| Family { name: record.family.clone(), targets: record.targets.clone() }).collect();
    families.sort_by(|a, b| a.name.cmp(&b.name));
    families
}
