//! The merged tree. It changes only the files that it wrote itself, so what users put or edit there stays.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::base::report::Report;
use crate::base::tree::rewriting::{self, Copies};
use crate::base::tree::{Entry, Folder, Rules, Snapshot, Times, Transfer};
use crate::base::{files, names, tree};
use crate::engine::{Layout, shown};
use crate::model::plan::Plan;
use crate::model::project::Project;

const FORMAT: u32 = 1;

pub struct Layer<'a> {
    pub component: &'a str,
    pub root: &'a Path,
    pub files: Snapshot,
}

#[derive(Default, Serialize, Deserialize)]
struct Written {
    components: BTreeMap<String, Snapshot>,
    /// What an unfinished update was replacing, which is ours too.
    leftovers: Vec<Snapshot>,
}

impl Written {
    fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.components.values().chain(&self.leftovers)
    }

    fn includes(&self, name: &str, entry: &Entry) -> bool {
        self.snapshots().any(|snapshot| snapshot.holds(name, entry))
    }
}

/// It lies beside the tree, so that it lasts exactly as long.
fn state_file(project: &Project, layout: &Layout) -> std::path::PathBuf {
    layout.dist(project).with_file_name(format!(".{}.owned", project.topology.dist()))
}

/// Without the state we would take our own files for the user's, so it may be lost only together with the tree.
fn read_state(project: &Project, layout: &Layout) -> Result<Written> {
    let (root, state) = (layout.dist(project), state_file(project, layout));
    let remedy = format!("it tells our files from yours, so move {} away, and run `build` again", shown(&root));
    let written = match root.exists() {
        true => files::read_vital_packed(&state, FORMAT, &remedy)?,
        false => files::read_packed(&state, FORMAT)?,
    };
    Ok(written.unwrap_or_default())
}

/// The components that are merged into the tree.
pub fn dist_components(project: &Project, layout: &Layout) -> Result<Vec<String>> {
    Ok(read_state(project, layout)?.components.into_keys().collect())
}

/// Fails if `plan` would take the ROCm base away from under a component that stays in the tree.
pub fn check_change_of_base(project: &Project, plan: &Plan, layout: &Layout) -> Result<()> {
    let leaving = plan.leaving(project);
    if !leaving.iter().any(|name| layout.work_of(name).exists()) {
        return Ok(());
    }
    let (topology, merged) = (&project.topology, dist_components(project, layout)?);
    let is_leaving = |name: &String| leaving.contains(&name) && merged.contains(name);
    let loses_base = |name: &&String| {
        let mut deps = topology.artifacts.get(*name).into_iter().flat_map(|artifact| &artifact.artifact_deps);
        deps.any(|dep| is_leaving(dep) || topology.artifacts[dep].from_source.iter().any(is_leaving))
    };
    let stays = |name: &&String| !plan.components.contains_key(*name) && !leaving.contains(name);
    let stranded: Vec<&str> = merged.iter().filter(stays).filter(loses_base).map(String::as_str).collect();
    ensure!(
        stranded.is_empty(),
        "this build changes the ROCm base, and {} would keep {1} from the old one\n  select that too, remove it with \
         `clean {1}`, or keep the base with --rocm-base",
        shown(&layout.dist(project)),
        stranded.join(" ")
    );
    Ok(())
}

/// Of the components that were merged earlier and are not among `layers`, those that `stays` accepts remain.
/// Tells whether there was nothing to do and nothing to say.
pub fn update(
    project: &Project,
    layout: &Layout,
    plan: Option<&Plan>,
    mut layers: Vec<Layer>,
    stays: &dyn Fn(&str) -> bool,
    force: bool,
    report: &dyn Report,
) -> Result<bool> {
    let root = layout.dist(project);
    let state = state_file(project, layout);
    let mut before = read_state(project, layout)?;
    let mut dist = Folder::scan(&root, Rules::Exact, Some(&layout.shared("dist.index")))?;
    let mut copies = Copies::new(layout.shared("rewritten"), &root);
    for layer in layers.iter_mut().filter(|it| plan.is_some_and(|plan| plan.components[it.component].rewrites_prefix()))
    {
        let stage = layer.root;
        let holders = copies.rewrite(&mut layer.files, &|name| Some(tree::join(stage, name)))?;
        rewriting::unquoted(&copies.place, &holders).inspect(|warning| report.warn(warning));
        copies.list(&mut layer.files, layer.component, holders)?;
    }
    let labelled: Vec<_> = layers.iter().map(|layer| (layer.component, &layer.files)).collect();
    let mut wanted = Snapshot::merge(&labelled)?;

    let kept: BTreeMap<String, Snapshot> = before
        .components
        .iter()
        .filter(|(name, _)| stays(name))
        .map(|(name, files)| (name.clone(), files.clone()))
        .collect();
    for (name, files) in &kept {
        let clashing =
            files.subset(|file| wanted.entries.get(file).is_some_and(|it| !it.same_content(&files.entries[file])));
        if !clashing.entries.is_empty() {
            Snapshot::merge(&[&[(name.as_str(), &clashing)], &labelled[..]].concat()).map_err(|error| {
                anyhow!("{error}\n  if {name} has changed since it was built, select it too, or `clean {name}`")
            })?;
        }
    }
    if !kept.is_empty() && !layers.is_empty() {
        let names: Vec<&str> = kept.keys().map(String::as_str).collect();
        report.note(&format!("dist also holds earlier builds of {}", names.join(", ")));
    }
    let (mut edited, mut in_the_way) = (Vec::new(), Vec::new());
    let others: Vec<_> = dist.snapshot.beyond(&wanted).collect();
    for (name, entry) in others {
        let is_ours = before.includes(name, entry) || tree::split(name).1.starts_with(files::TEMP_PREFIX);
        let is_blocked =
            tree::parents(name).any(|parent| wanted.entries.get(parent).is_some_and(|it| *it != Entry::Folder));
        match wanted.entries.get(name) {
            None if !is_blocked && (!is_ours || kept.values().any(|files| files.holds(name, entry))) => {
                wanted.insert(name, entry.clone())
            }
            _ if is_ours || force || *entry == Entry::Folder => {}
            Some(new @ (Entry::File(_) | Entry::Symlink(_)))
                if before.leftovers.is_empty() && before.includes(name, new) =>
            {
                edited.push(name);
                wanted.insert(name, entry.clone());
            }
            _ => in_the_way.push(name),
        }
    }
    let is_quiet = kept.is_empty() && edited.is_empty() && wanted == dist.snapshot;
    let place = shown(&root);
    ensure!(
        in_the_way.is_empty(),
        "the build would replace files in {place} that were changed or added there:{}\n  \
         move them away, or replace them with --force",
        names::bullet_list(in_the_way)
    );
    if !edited.is_empty() {
        report.warn(&format!(
            "files in {place} were changed there, and stay so until --force:{}",
            names::bullet_list(edited)
        ));
    }
    wanted.regroup();

    let components =
        kept.into_iter().chain(layers.iter().map(|layer| (layer.component.to_owned(), layer.files.clone())));
    let mut now = Written { components: components.collect(), leftovers: Vec::new() };
    if wanted != dist.snapshot {
        now.leftovers = vec![dist.snapshot.subset(|name| before.includes(name, &dist.snapshot.entries[name]))];
        files::write_packed(&state, FORMAT, &now)?;
        let origin = |name: &str, _: &_| {
            let top = Snapshot::origin_in(&labelled, name).map_or(&*root, |it| layers[it].root);
            copies.path(name).unwrap_or_else(|| tree::join(top, name))
        };
        dist.sync(&wanted, &origin, Transfer::Copy(Times::Any))?;
        before.leftovers = std::mem::take(&mut now.leftovers);
        plan.iter().try_for_each(|plan| super::shadows::warn(plan, layout, &root, &now.components, report))?;
    }
    if now.components != before.components || !before.leftovers.is_empty() {
        files::write_packed(&state, FORMAT, &now)?;
    }
    Ok(is_quiet)
}
