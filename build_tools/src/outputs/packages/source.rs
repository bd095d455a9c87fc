//! The complete corresponding source of a release: the project, and every source tree exactly as it was built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Shipment;
use crate::base::archive::disk::walk;
use crate::base::archive::{MTIME, Writer, write_error};
use crate::base::hash::Digest;
use crate::base::tree::{Folder, Rules, Times, Transfer};
use crate::base::{files, names, tree};
use crate::engine::{Layout, Source, digest_of, shown};
use crate::model::project::channels::{Channel, FIRST_CHANNEL};
use crate::model::project::recipe::SourceRef;
use crate::model::project::{Project, settings};
use crate::model::record::Record;
use crate::sources;
use crate::storage::catalog::Catalog;

/// In the bundle, the folder with a tree for each source.
const TREES: &str = "released-sources";

/// Of a generator's input that was newer than its output, so that a build of the bundle generates that again too.
const EDITED_TIME: u64 = MTIME + 60;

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
        let (mut trees, mut edited) = (BTreeMap::new(), BTreeSet::new());
        for record in &records {
            let inputs = self
                .copy_sources(record, &top, &mut trees)
                .with_context(|| format!("cannot bundle the source of {}", record.name))?;
            edited.extend(inputs);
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
        for entry in walk(scratch)? {
            let path = scratch.join(entry.name.path());
            writer.add_path_at(&entry.name, &path, if edited.contains(&path) { EDITED_TIME } else { MTIME })?;
        }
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
        let tracked = BTreeSet::from_iter(sources::built::tracked(root));
        let untracked = Vec::from_iter(folder.snapshot.files().map(|it| it.0).filter(|name| !tracked.contains(*name)));
        for name in &untracked {
            let start = files::read_start(&folder.path(name), 64)?;
            let is_key = String::from_utf8_lossy(&start).lines().next().is_some_and(|it| it.contains("PRIVATE KEY--"));
            ensure!(
                !is_key,
                "{name} is a private key; move it out of the project, or commit it if it may be published"
            );
        }
        if !tracked.is_empty() && !untracked.is_empty() {
            self.shipment
                .report
                .warn(&format!("the bundle has files that git does not track:{}", names::bullet_list(untracked)));
        }
        copy(&folder.snapshot, &|name| folder.path(name), top)
    }

    /// Fails unless the recipe and its files are those that were built with, and the bundle has them.
    fn check_recipe(&self, record: &Record, top: &Path) -> Result<()> {
        let Bundler { project, layout, .. } = self;
        let (recipe, file) = (project.recipe(&record.name)?, &project.topology.artifacts[&record.name].recipe);
        let digest = file.as_ref().map(|file| Digest::of_file(&project.root.join(file))).transpose()?;
        let is_same = digest.map(|digest| digest.to_string()) == record.making.recipe;
        ensure!(is_same, "its recipe has changed since it was built; run `build` again");
        for (name, built) in &record.making.recipe_files {
            let path = recipe.folder.join(name);
            let is_same = digest_of(&path, layout).is_ok_and(|now| now.to_string() == *built);
            ensure!(is_same, "{} has changed since it was built; run `build` again", shown(&path));
        }
        let overlays =
            recipe.builds.values().filter_map(|build| build.overlay.clone()).chain(recipe.descriptor.clone());
        for name in record.making.recipe_files.keys().map(PathBuf::from).chain(overlays) {
            let is_bundled = top.join(&recipe.dir).join(&name).exists();
            let remedy = "keep it in the project, where git does not ignore it";
            ensure!(is_bundled, "the bundle would lack {}; {remedy}", shown(&recipe.folder.join(name)));
        }
        Ok(())
    }

    fn channel(&self, name: &str) -> Result<Channel> {
        let is_known = self.project.channels.all()?.iter().any(|channel| channel.name == name);
        self.project.channels.get(is_known.then_some(name))
    }

    /// Adds to `trees` the names that --source must be given. Gives the copies of the edited inputs.
    fn copy_sources(&self, record: &Record, top: &Path, trees: &mut BTreeMap<String, PathBuf>) -> Result<Vec<PathBuf>> {
        let Bundler { project, layout, own_trees, .. } = self;
        let (recipe, channel) = (project.recipe(&record.name)?, self.channel(&record.channel)?);
        self.check_recipe(record, top)?;
        let mut edited = Vec::new();
        for (name, built) in &record.sources {
            let build =
                recipe.builds.get(name).context("its recipe has other builds")?.on(&channel.name, record.platform);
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
                "{} does not hold the files that were built; `explain` names what has changed, unless it is --source",
                folder.display()
            );
            let left_out =
                names::bullet_list(sources::built::ignored(&folder).iter().filter(|it| source.ignored.has(it)));
            if !left_out.is_empty() {
                let text = format!("git ignores these in {}, so the bundle lacks them", folder.display());
                self.shipment.report.warn(&format!("{text}; commit any that the build reads:{left_out}"));
            }
            // The overlay is part of the project, and a build of the bundle lays it over the tree again.
            let skip = [layout.root.clone(), self.destination.to_owned(), files::cache_dir()?];
            let plain = Folder::scan(&folder, Rules::Source { skip: &skip }, None)?;
            let in_project = dunce::canonicalize(&folder)?.strip_prefix(&project.root).map(Path::to_owned).ok();
            let place = match in_project
                .filter(|_| matches!(build.source, Some(SourceRef::Path(_))) && !own_trees.contains_key(key))
            {
                Some(relative) if relative.as_os_str().is_empty() => top.to_owned(),
                Some(relative) => top.join(relative),
                None => {
                    let other = trees.insert(key.clone(), folder.clone()).filter(|other| *other != folder);
                    ensure!(other.is_none(), "it has several folders outside the project; move them into it");
                    top.join(TREES).join(key)
                }
            };
            if place != top {
                copy(&plain.snapshot.subset(|name| !source.ignored.has(name)), &|name| plain.path(name), &place)?;
            }
            let overlay =
                build.overlay.as_ref().and_then(|it| tree::normalize(&tree::name_of(recipe.dir.join(it).as_os_str())));
            for name in &source.edited_inputs {
                let in_overlay = overlay.as_ref().map(|it| tree::join(&tree::join(top, it), name));
                edited.push(in_overlay.filter(|it| it.exists()).unwrap_or_else(|| tree::join(&place, name)));
            }
        }
        Ok(edited)
    }

    fn write_instructions(&self, top: &Path, records: &[Record], trees: &BTreeMap<String, PathBuf>) -> Result<()> {
        let (naming, topology) = (&self.shipment.naming, &self.project.topology);
        let artifacts = || records.iter().filter_map(|record| topology.artifacts.get(&record.name));
        let mut keys = toml::Table::new();
        let channel = self.channel(&records[0].channel)?.name;
        keys.extend((!channel.is_empty()).then(|| ("sources".to_owned(), channel.into())));
        keys.insert("source".to_owned(), Vec::from_iter(trees.keys().map(|it| format!("{it}={TREES}/{it}"))).into());
        keys.insert("bundle-sysdeps".to_owned(), artifacts().any(|it| !it.bundles.is_empty()).into());
        keys.insert("sealed".to_owned(), records.iter().any(|it| it.making.sealed).into());
        let from_source = topology.artifacts.values().flat_map(|it| &it.from_source);
        let has_own_base = from_source.into_iter().any(|name| records.iter().any(|it| it.name == *name));
        keys.extend(has_own_base.then(|| ("rocm-base".to_owned(), "source".into())));
        let families = BTreeSet::from_iter(records.iter().map(|it| it.family.clone()).filter(|it| it != "generic"));
        keys.insert("amdgpu-families".to_owned(), Vec::from_iter(families).into());
        let mut options = BTreeMap::<&String, Vec<String>>::new();
        for (name, record) in BTreeMap::from_iter(records.iter().map(|record| (&record.name, record))) {
            for (key, values) in &record.making.options {
                options.entry(key).or_default().extend(values.iter().map(|value| format!("{name}={value}")));
            }
        }
        keys.extend(options.into_iter().map(|(key, values)| (key.clone(), values.into())));
        keys.retain(|_, value| value.as_array().is_none_or(|list| !list.is_empty()));
        files::write(&top.join(settings::FILE_NAME), toml::to_string(&keys)?)?;
        let components = BTreeSet::from_iter(self.shipment.records.iter().map(|record| record.name.as_str()));
        let toolchains = records.iter().flat_map(|it| &it.about.contains).filter(|it| it.role == "toolchain");
        let toolchains = match names::bullet_list(BTreeSet::from_iter(toolchains.map(|it| &it.name))) {
            list if list.is_empty() => list,
            list => format!("\nThey include these packages of conda-forge, whose source is not here:{list}"),
        };
        let text = format!(
            "This is the complete source of {} {version}. With Rockwright and the build tools installed, this builds it\n\
             without a network:\n\n    rockwright build {} --release {version} --offline\n\n\
             If tools are missing, give --install-deps in place of --offline, and it downloads them.{toolchains}\n\n\
             The trees in {TREES}/ have their patches applied, and {} makes the build use them.\n\
             That file also has the flags of the original build, with @path@ for a path of its machine.\n\
             The records in {TREES}/.records/ name its compilers.\n",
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
