//! The complete corresponding source of a release: the project, and every source tree exactly as it was built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Shipment;
use crate::base::archive::disk::walk;
use crate::base::archive::{Writer, write_error};
use crate::base::hash::Digest;
use crate::base::tree::{Folder, Rules, Times, Transfer};
use crate::base::{files, names, tree};
use crate::engine::{Layout, Source, shown};
use crate::model::project::channels::{Channel, FIRST_CHANNEL};
use crate::model::project::recipe::SourceRef;
use crate::model::project::{Project, settings};
use crate::model::record::Record;
use crate::sources;
use crate::storage::catalog::Catalog;

/// In the bundle, the folder with a tree for each source.
const TREES: &str = "released-sources";

pub struct Bundler<'a> {
    pub shipment: &'a Shipment<'a>,
    pub project: &'a Project,
    pub layout: &'a Layout,
    /// What --source has replaced.
    pub own_trees: &'a BTreeMap<String, PathBuf>,
    /// The folder that the bundle goes to.
    pub destination: &'a Path,
}

impl Bundler<'_> {
    pub fn write(&self, out: &Path, scratch: &Path) -> Result<()> {
        let Shipment { naming, pack, report, .. } = self.shipment;
        let name = format!("{}-{}-source", naming.name, naming.version);
        let (top, records) = (scratch.join(&name), self.with_build_dependencies()?);
        report.step(&name, "pack");
        self.copy_project(&top, &records[0].channel)?;
        let mut trees = BTreeSet::new();
        for record in &records {
            self.copy_sources(record, &top, &mut trees)
                .with_context(|| format!("cannot bundle the source of {}", record.name))?;
            let file = top.join(TREES).join(".records").join(Record::file_name(&record.name, &record.family));
            files::write_record(&file, record.format(), record)?;
        }
        let imports = records.iter().flat_map(|it| &it.about.contains).filter(|it| it.role == "import");
        let imports = names::bullet_list(BTreeSet::from_iter(imports.map(|it| &it.name)));
        if !imports.is_empty() {
            report.warn(&format!(
                "the bundle has no source of what was imported ready-made; --rocm-base source builds it:{imports}"
            ));
        }
        self.write_instructions(&top, &records, &trees)?;

        let file = out.join(format!("{name}{}", pack.codec.suffix()));
        let created = std::fs::File::create_new(&file).map_err(|error| write_error(file.display(), error))?;
        let mut writer = Writer::new(created, &file, pack)?;
        walk(scratch)?.iter().try_for_each(|it| writer.add_path(&it.name, &scratch.join(it.name.path())))?;
        report.done(&name, &format!("packed, {}", crate::base::size::text(writer.finish()?.size)));
        Ok(())
    }

    fn with_build_dependencies(&self) -> Result<Vec<Record>> {
        let Shipment { store, records, report, .. } = self.shipment;
        let (all, mut found, mut next) =
            (Catalog::read(store, *report)?.records, Vec::from_iter(records.iter().copied().cloned()), 0);
        while let Some(user) = found.get(next).cloned() {
            for (dep, build) in user.dependencies.iter().chain(&user.making.build_dependencies) {
                if found.iter().all(|it| it.name != *dep) {
                    found.extend(all.iter().filter(|it| it.name == *dep).cloned());
                }
                let is_there = found.iter().any(|it| it.name == *dep && it.whole_build() == build);
                ensure!(is_there, "{store} lacks the {dep} that {} was built with; run `build` again", user.name);
            }
            next += 1;
        }
        found.iter().try_for_each(Record::check_trust).map(|()| found)
    }

    /// Without what was fetched or built, and what git ignores.
    fn copy_project(&self, top: &Path, channel: &str) -> Result<()> {
        let (root, channels) = (&self.project.root, self.project.channels.all()?);
        let mut skip = vec![self.layout.root.clone(), root.join(TREES), files::cache_dir()?];
        skip.extend(self.own_trees.values().cloned().chain([self.destination.to_owned()]).filter(|it| it != root));
        for channel in channels.iter().chain([&self.channel(channel)?]) {
            skip.push(root.join("sources").join(if channel.name.is_empty() { FIRST_CHANNEL } else { &channel.name }));
            let pinned = channel.sources.keys().filter_map(|name| sources::pinned(self.project, channel, name).ok());
            skip.extend(pinned.filter_map(|it| it.folder));
        }
        let ignored = sources::built::ignored(root);
        skip.extend(ignored.iter().map(|name| tree::join(root, name)));
        let mut folder = Folder::scan(root, Rules::Source { skip: &skip }, None)?;
        let is_ours =
            |name: &str| name == settings::FILE_NAME || name.split('/').any(|it| it.ends_with(".rockwright-work"));
        folder.snapshot = folder.snapshot.subset(|name| !is_ours(name) && !ignored.iter().any(|it| it == name));
        copy(&folder.snapshot, &|name| folder.path(name), top)
    }

    fn channel(&self, name: &str) -> Result<Channel> {
        let is_known = self.project.channels.all()?.iter().any(|channel| channel.name == name);
        self.project.channels.get(is_known.then_some(name))
    }

    /// Adds to `trees` the names that --source must be given.
    fn copy_sources(&self, record: &Record, top: &Path, trees: &mut BTreeSet<String>) -> Result<()> {
        let Bundler { project, layout, own_trees, .. } = self;
        let (recipe, channel) = (project.recipe(&record.name)?, self.channel(&record.channel)?);
        let file = project.topology.artifacts[&record.name].recipe.as_ref().map(|file| project.root.join(file));
        let digest = file.as_deref().map(Digest::of_file).transpose()?.map(|digest| digest.to_string());
        ensure!(digest == record.making.recipe, "its recipe has changed since it was built; run `build` again");
        for (name, built) in &record.sources {
            let build = recipe.builds.get(name).context("its recipe has other builds")?.on_channel(&channel.name);
            let (key, folder) = match &build.source {
                Some(SourceRef::Named { name, .. }) => {
                    (name, sources::pinned(project, &channel, name).ok().and_then(|it| it.folder))
                }
                Some(SourceRef::Path(path)) => (&record.name, Some(recipe.folder.join(path))),
                None => continue,
            };
            let folder =
                own_trees.get(key).cloned().or(folder).with_context(|| format!("{key} is not fetched; run `fetch`"))?;
            let source = Source::of_build(project, layout, (&record.name, name), &build, &folder)?;
            ensure!(
                source.digest.to_string() == built.content,
                "{} does not hold the files that were built; run `build` again, or give the same --source as then",
                shown(&folder)
            );
            // The overlay is part of the project, and a build of the bundle lays it over the tree again.
            let plain = Folder::scan(
                &folder,
                Rules::Source { skip: &[layout.root.clone(), self.destination.to_owned(), files::cache_dir()?] },
                None,
            )?;
            let in_project = dunce::canonicalize(&folder)?.strip_prefix(&project.root).map(Path::to_owned).ok();
            let place = match in_project
                .filter(|_| matches!(build.source, Some(SourceRef::Path(_))) && !own_trees.contains_key(key))
            {
                Some(relative) if relative.as_os_str().is_empty() => continue,
                Some(relative) => top.join(relative),
                None => {
                    trees.insert(key.clone());
                    top.join(TREES).join(key)
                }
            };
            copy(&plain.snapshot, &|name| plain.path(name), &place)?;
            if !source.edited_inputs.is_empty() {
                let list = names::bullet_list(&source.edited_inputs);
                self.shipment
                    .report
                    .warn(&format!("touch these in the bundle, since they were newer than their output:{list}"));
            }
        }
        Ok(())
    }

    fn write_instructions(&self, top: &Path, records: &[Record], trees: &BTreeSet<String>) -> Result<()> {
        let (naming, topology) = (&self.shipment.naming, &self.project.topology);
        let artifacts = || records.iter().filter_map(|record| topology.artifacts.get(&record.name));
        let mut keys = toml::Table::new();
        let channel = self.channel(&records[0].channel)?.name;
        keys.extend((!channel.is_empty()).then(|| ("sources".to_owned(), channel.into())));
        keys.insert("source".to_owned(), Vec::from_iter(trees.iter().map(|it| format!("{it}={TREES}/{it}"))).into());
        keys.insert("bundle-sysdeps".to_owned(), artifacts().any(|it| !it.bundles.is_empty()).into());
        keys.insert("sealed".to_owned(), records.iter().any(|it| it.making.sealed).into());
        let from_source = topology.artifacts.values().flat_map(|it| &it.from_source);
        let has_own_base = from_source.into_iter().any(|name| records.iter().any(|it| it.name == *name));
        keys.extend(has_own_base.then(|| ("rocm-base".to_owned(), "source".into())));
        files::write(&top.join(settings::FILE_NAME), toml::to_string(&keys)?)?;
        let components = BTreeSet::from_iter(self.shipment.records.iter().map(|record| record.name.as_str()));
        let text = format!(
            "This is the complete source of {} {version}. With Rockwright and the build tools installed, this builds it\n\
             without a network:\n\n    rockwright build {} --release {version} --offline\n\n\
             The trees in {TREES}/ have their patches applied, and {} makes the build use them.\n\
             The records in {TREES}/.records/ name the compilers and flags of the original build.\n",
            naming.name,
            Vec::from_iter(components).join(" "),
            settings::FILE_NAME,
            version = naming.version,
        );
        files::write(&top.join("REBUILDING.txt"), text)
    }
}

fn copy(snapshot: &tree::Snapshot, origin: &(dyn Fn(&str) -> PathBuf + Sync), to: &Path) -> Result<()> {
    files::create_parent(to)?;
    Folder::scan(to, Rules::Exact, None)?.sync(snapshot, &|name, _| origin(name), Transfer::CheckedCopy(Times::Any))
}
