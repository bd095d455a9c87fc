//! A component's finished files. Each GPU family has a stage of its own, and the component's stage merges them.

pub mod deps;
pub mod licences;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::keys::flags::Flags;
use super::{Layout, Outcome, Session, Stages};
use crate::base::hash::{Digest, Hasher};
use crate::base::tree::{self, Folder, Rules, Snapshot, Times, Transfer};
use crate::model::record::Ingredient;

/// A component's finished stage.
pub struct Staged {
    pub root: PathBuf,
    pub snapshot: Snapshot,
    pub digest: Digest,
    /// Of this stage and of all that it stands on.
    pub closure: Digest,
    /// Of its sources and flags, whichever GPU families are built.
    pub basis: Digest,
    /// The source of each of its builds, by name.
    pub sources: Vec<(String, Digest)>,
    /// Each GPU family's part of a target-specific component.
    pub families: Vec<(String, Snapshot)>,
    pub outcome: Outcome,
    pub reason: String,
    /// Empty for a prebuilt component.
    pub(crate) units: Vec<UnitFacts>,
    family_roots: Vec<PathBuf>,
    family_closures: BTreeMap<String, Digest>,
}

/// How one unit's files came about.
pub(crate) struct UnitFacts {
    pub build: String,
    pub family: Option<String>,
    /// The build type, the arguments and the variables, with placeholders for paths.
    pub flags: Flags,
    /// It was not built from an empty folder.
    pub is_incremental: bool,
    pub is_in_place: bool,
    /// What it read outside its folders is not fully known.
    pub is_unobserved: bool,
    /// What it was given as `@stamp@`, if it uses that.
    pub stamp: Option<String>,
    /// The digest of each that it uses.
    pub recipe_files: Vec<(String, String)>,
    /// What it has copied out of the ROCm base.
    pub imports: Vec<Ingredient>,
}

impl Staged {
    /// The files that a build for `family` sees, and where they lie.
    pub(crate) fn part(&self, family: Option<&str>) -> (&Path, &Snapshot) {
        match self.families.iter().position(|(name, _)| Some(name.as_str()) == family) {
            Some(index) => (&self.family_roots[index], &self.families[index].1),
            None => (&self.root, &self.snapshot),
        }
    }

    pub(super) fn closure_for(&self, family: Option<&str>) -> Digest {
        *family.and_then(|family| self.family_closures.get(family)).unwrap_or(&self.closure)
    }
}

/// The stages of one component, as they are on disk.
pub(super) struct Stage<'a> {
    session: &'a Session<'a>,
    name: &'a str,
    whole: Folder,
    families: Vec<(&'a str, Folder)>,
}

impl<'a> Stage<'a> {
    pub fn scan(session: &'a Session, name: &'a str) -> Result<Stage<'a>> {
        let work = session.layout.work_of(name);
        // A component that only a store can supply has no recipe.
        let (top, basedir) = match session.project.recipes.get(name) {
            Some(recipe) => (&session.layout.root, Layout::basedir(recipe, name)),
            None => (&work, "stage".to_owned()),
        };
        let scan = |top: &Path, index: PathBuf| Folder::scan(&tree::join(top, &basedir), Rules::Exact, Some(&index));
        let whole = scan(top, work.join("stage.index"))?;
        let families = session.plan.components[name].staged_families().map(|family| {
            let top = session.layout.top_of_family(name, family);
            Ok((family, scan(&top, top.with_added_extension("index"))?))
        });
        let families = families.collect::<Result<_>>()?;
        Ok(Stage { session, name, whole, families })
    }

    pub fn files_of(&self, family: Option<&str>) -> &Snapshot {
        &self.families.iter().find(|(name, _)| Some(*name) == family).map_or(&self.whole, |(_, own)| own).snapshot
    }

    /// The folders that builds fill: one for each family, or else the only one.
    pub fn parts(&mut self) -> Vec<(Option<&'a str>, &mut Folder)> {
        let families = Vec::from_iter(self.families.iter_mut().map(|(name, folder)| (Some(*name), folder)));
        if families.is_empty() { vec![(None, &mut self.whole)] } else { families }
    }

    /// Where families have different files of one name, the first family's is taken.
    pub fn merge_families(&mut self) -> Result<()> {
        let Some(((first, _), others)) = self.families.split_first() else { return Ok(()) };
        let mut merged = Snapshot::default();
        for (_, folder) in self.families.iter().rev() {
            folder.snapshot.entries.iter().for_each(|(name, entry)| merged.insert(name, entry.clone()));
        }
        merged.regroup();
        if let Some((file, _)) = others.iter().find_map(|(_, folder)| folder.snapshot.beyond(&merged).next()) {
            self.session.report.note(&format!(
                "{}: each family's artifact has its own {file}; dist can hold only one, and prefers {first}'s",
                self.name
            ));
        }
        let layers = Vec::from_iter(self.families.iter().map(|(name, folder)| (*name, &folder.snapshot)));
        let origin = |name: &str, _: &_| self.families[Snapshot::origin_in(&layers, name).unwrap_or(0)].1.path(name);
        self.whole.sync(&merged, &origin, Transfer::Copy(Times::Original))
    }

    pub fn describe(self, staged: &Stages, outcome: Outcome, reason: String) -> Result<Staged> {
        let deps = self.session.plan.components[self.name].run_deps().map(|dep| staged(dep));
        let deps = deps.collect::<Result<Vec<_>>>()?;
        let digest = self.whole.snapshot.digest();
        let closure = |family: Option<&str>| {
            let mut closure = Hasher::default();
            closure.update(family.map_or(digest, |_| self.files_of(family).digest()).as_bytes());
            deps.iter().for_each(|dep| closure.update(dep.closure_for(family).as_bytes()));
            closure.finish()
        };
        let inherited = deps.iter().flat_map(|dep| dep.family_closures.keys().map(String::as_str));
        let names = self.families.iter().map(|(name, _)| *name).chain(inherited);
        let family_closures = names.map(|name| (name.to_owned(), closure(Some(name)))).collect();
        let closure = closure(None);
        let parts = self.families.into_iter().map(|(name, it)| ((name.to_owned(), it.snapshot), it.root));
        let (families, family_roots) = parts.unzip();
        let Folder { root, snapshot, .. } = self.whole;
        let (basis, sources) = (digest, Vec::new());
        Ok(Staged {
            root,
            snapshot,
            digest,
            closure,
            basis,
            sources,
            families,
            outcome,
            reason,
            units: Vec::new(),
            family_roots,
            family_closures,
        })
    }
}
