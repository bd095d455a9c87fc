//! Splits a stage by its descriptor and keeps its archives in `<build>/artifacts` up to date.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::archive::Codec;
use crate::base::files::durable;
use crate::base::hash::{Digest, Hasher};
use crate::base::tree::{Entry, Fingerprint, Folder, Rules};
use crate::base::{files, libraries, names, size, tree};
use crate::engine::{Layout, Session, Staged, Stages, licences};
use crate::model::project::channels::FIRST_CHANNEL;
use crate::model::record::{ArchiveRecord, Record};
use crate::storage::artifact;
use crate::storage::artifact::{Descriptor, Glob, PackOptions, Split};

const STATE_FORMAT: u32 = 1;
/// Raised whenever the same stage starts to give other archives.
const RULES: u32 = 3;

/// The last split of a stage.
#[derive(Serialize, Deserialize)]
struct Checked {
    key: Digest,
    basedir: String,
    unshipped: BTreeSet<String>,
}

/// The files last put into the artifacts folder for one family.
#[derive(Serialize, Deserialize)]
struct Published {
    key: Digest,
    /// The split that they come from.
    split: Digest,
    files: Vec<(String, Option<Fingerprint>)>,
}

struct Packer<'a> {
    session: &'a Session<'a>,
    name: &'a str,
    staged: &'a Staged,
    deps: &'a Stages<'a>,
    basedir: String,
    descriptor_file: Option<PathBuf>,
    descriptor: Vec<u8>,
    dir: PathBuf,
}

/// Gives the names in the stage that the descriptor leaves out on purpose.
pub fn update(
    session: &Session,
    name: &str,
    staged: &Staged,
    deps: &Stages,
    prebuilt: &super::Prebuilt,
    codec: Option<Codec>,
) -> Result<BTreeSet<String>> {
    let Session { project, plan, layout, .. } = session;
    let recipe = project.recipe(name)?;
    let basedir = Layout::basedir(recipe, name);
    let descriptor_file = recipe.descriptor.as_ref().map(|file| recipe.folder.join(file));
    let descriptor = descriptor_file.as_deref().map(files::read).transpose()?.unwrap_or_default();
    let dir = state_dir(layout, name);
    let packer = Packer { session, name, staged, deps, basedir, descriptor_file, descriptor, dir };
    let unshipped = packer.check()?;
    let Some(codec) = codec else {
        let families = staged.families.iter().map(|(_, files)| files.digest());
        withdraw(layout, name, &Vec::from_iter(families.chain([staged.digest]).map(|it| packer.key(it))))?;
        return Ok(unshipped);
    };

    let component = &plan.components[name];
    let identity = |name: &str| super::identity::of(plan, name, deps, prebuilt);
    let part_of = (!staged.families.is_empty()).then(|| identity(name)).transpose()?;
    let dependencies = component.run_deps().map(|dep| Ok((dep.clone(), identity(dep)?)));
    let dependencies: BTreeMap<_, _> = dependencies.collect::<Result<_>>()?;
    let build_deps = component.deps.iter().filter(|dep| !dependencies.contains_key(*dep));
    let build_deps: BTreeMap<_, _> = build_deps.map(|dep| Ok((dep.clone(), identity(dep)?))).collect::<Result<_>>()?;
    let making = |family| super::making::of(session, name, staged, family, build_deps.clone());
    let host: BTreeSet<&String> = component.builds.values().flat_map(|build| &build.recipe.host).collect();
    let topology = &project.topology;
    let group = &topology.artifacts[name].artifact_group;
    let stages = topology.build_stages.iter().filter(|(_, stage)| stage.artifact_groups.contains(group));
    let stages: Vec<String> = stages.map(|(stage, _)| stage.clone()).collect();
    let base = topology.artifact_groups.values().any(|other| other.artifact_group_deps.contains(group))
        || topology
            .artifacts
            .values()
            .any(|it| it.artifact_group != *group && it.artifact_deps.iter().any(|dep| dep == name));
    let sources = super::provenance::of(session, name, staged)?;
    let about = super::about::of(session, name, staged, deps, prebuilt)?;
    let record = |family: &str, targets: &[String], build: Digest, making| Record {
        name: name.to_owned(),
        family: family.to_owned(),
        targets: targets.to_vec(),
        group: group.clone(),
        stages: stages.clone(),
        base,
        build_only: component.build_only,
        replaces: topology.rivals(name),
        platform: plan.platform,
        channel: if plan.channel.name.is_empty() { FIRST_CHANNEL } else { &plan.channel.name }.to_owned(),
        build: build.to_string(),
        part_of: part_of.clone(),
        dependencies: Clone::clone(&dependencies),
        sources: sources.clone(),
        host: host.iter().copied().cloned().collect(),
        tests: recipe.tests.clone(),
        archives: Vec::new(),
        making,
        about: about.clone(),
        distrust: None,
    };
    let mut records = Vec::new();
    if staged.families.is_empty() {
        records.push((record("generic", &[], staged.digest, making(None)?), staged.digest));
    }
    for (family, (_, files)) in component.families.iter().zip(&staged.families) {
        let making = making(Some(&family.name))?;
        records.push((record(&family.name, &family.targets, files.digest(), making), files.digest()));
    }
    packer.withdraw_other_families(&records)?;
    records.into_iter().try_for_each(|(record, files)| packer.publish(record, files, codec))?;
    Ok(unshipped)
}

fn state_dir(layout: &Layout, name: &str) -> PathBuf {
    layout.work_of(name).join("_package")
}

/// Where the component's stage was when it was last split.
pub fn last_basedir(layout: &Layout, name: &str) -> Result<Option<String>> {
    let (state, remedy) = (state_dir(layout, name).join("split"), "remove it, and that component's stage");
    Ok(files::read_vital_packed::<Checked>(&state, STATE_FORMAT, remedy)?.map(|it| it.basedir))
}

fn read_published(state: &Path, name: &str) -> Result<Option<Published>> {
    files::read_vital_packed(state, STATE_FORMAT, &format!("remove it, and the build folder's artifacts/{name}_*"))
}

/// Removes the archives and records of `name` that we put into the artifacts folder, but for those of the `current` splits.
pub fn withdraw(layout: &Layout, name: &str, current: &[Digest]) -> Result<()> {
    withdraw_unless(layout, name, |_, split| Ok(current.contains(&split))).map(drop)
}

/// `stays` is asked with each family and its split. Tells whether there was something to remove.
pub(super) fn withdraw_unless(
    layout: &Layout,
    name: &str,
    mut stays: impl FnMut(&str, Digest) -> Result<bool>,
) -> Result<bool> {
    let mut has_removed = false;
    for entry in std::fs::read_dir(state_dir(layout, name)).into_iter().flatten().flatten() {
        if let Some(family) = tree::name_of(&entry.file_name()).strip_suffix(".published")
            && let Some(published) = read_published(&entry.path(), name)?
            && !stays(family, published.split)?
        {
            published.files.iter().rev().try_for_each(|(file, _)| files::remove(&layout.artifacts().join(file)))?;
            files::remove(&entry.path())?;
            has_removed = true;
        }
    }
    Ok(has_removed)
}

impl Packer<'_> {
    /// Of a split of the files that have this digest.
    fn key(&self, files: impl std::fmt::Display) -> Digest {
        let mut key = Hasher::default();
        key.field(format!("{RULES} {} {files}", self.basedir));
        key.field(&self.descriptor);
        key.finish()
    }

    fn split(&self, root: &Path) -> Result<Split> {
        let Some(file) = &self.descriptor_file else {
            return artifact::split(root, &Descriptor::default_for(&self.basedir), self.name);
        };
        let mut descriptor = Descriptor::load(file)?;
        for basedir in descriptor.basedirs() {
            let is_own = tree::normalize(basedir).as_ref() == Some(&self.basedir);
            ensure!(
                is_own,
                "{} names the basedir \"{basedir}\"; write \"{}\", the component's stage",
                file.display(),
                self.basedir
            );
        }
        let split = artifact::split(root, &descriptor, self.name)?;
        // Licence texts must go wherever the code does, so a part that is installed only on request is their last resort.
        let folder = format!("{}/", licences::folder_of(self.name));
        let (optional, usual): (Vec<_>, Vec<_>) =
            split.parts.iter().partition(|it| matches!(&*it.component, "dev" | "dbg" | "test"));
        let claimed = usual.iter().flat_map(|part| self.names_in(part)).filter(|name| name.starts_with(&folder));
        let (claimed, files) = (HashSet::<String>::from_iter(claimed), self.staged.snapshot.files().map(|it| it.0));
        let unclaimed = Vec::from_iter(
            files.filter(|it| it.starts_with(&folder) && !claimed.contains(*it)).map(|it| Glob::new(it)),
        );
        let is_file = |name: String| self.staged.snapshot.entries.get(&name).is_some_and(|it| *it != Entry::Folder);
        let mut candidates = usual.into_iter().chain(optional).filter(|_| !unclaimed.is_empty());
        let Some(first) = candidates.find(|part| self.names_in(part).any(is_file)) else { return Ok(split) };
        descriptor.components[&first.component].rules[0].force.extend(unclaimed);
        artifact::split(root, &descriptor, self.name)
    }

    /// What `part` takes of the stage.
    fn names_in(&self, part: &artifact::Part) -> impl Iterator<Item = String> {
        part.paths().into_iter().filter_map(|it| Some(tree::name_of(it.strip_prefix(&self.basedir).ok()?.as_os_str())))
    }

    fn check(&self) -> Result<BTreeSet<String>> {
        let (state, key) = (self.dir.join("split"), self.key(self.staged.digest));
        if let Some(checked) = files::read_packed::<Checked>(&state, STATE_FORMAT)?.filter(|it| it.key == key) {
            return Ok(checked.unshipped);
        }
        let split = self.split(&self.session.layout.root)?;
        let file = self.descriptor_file.as_deref().unwrap_or(Path::new("the default descriptor")).display();
        ensure!(split.problems.is_empty(), "{file} does not fit the stage:{}", names::bullet_list(&split.problems));
        split.idle.iter().for_each(|idle| self.session.report.warn(&format!("{file}: {idle}")));
        let shipped: HashSet<String> = split.parts.iter().flat_map(|part| self.names_in(part)).collect();
        let entries = self.staged.snapshot.entries.iter();
        let unshipped = entries.filter(|(name, entry)| **entry != Entry::Folder && !shipped.contains(*name));
        let checked = Checked {
            key,
            basedir: self.basedir.clone(),
            unshipped: unshipped.map(|(name, _)| name.clone()).collect(),
        };
        files::write_packed(&state, STATE_FORMAT, &checked)?;
        Ok(checked.unshipped)
    }

    /// A family that this run does not build stays only if all that it shares with the others is the same.
    fn withdraw_other_families(&self, records: &[(Record, Digest)]) -> Result<()> {
        let (layout, mut labels) = (self.session.layout, Vec::new());
        withdraw_unless(layout, self.name, |family, split| {
            if records.iter().any(|(record, _)| record.family == family) {
                return Ok(true);
            }
            let file = layout.artifacts().join(Record::file_name(self.name, family));
            let Some(old) = files::read_record::<Record>(&file, Record::FORMAT)? else { return Ok(false) };
            let is_current = records.first().is_some_and(|(new, _)| {
                (old.part_of.is_some() && old.part_of == new.part_of && old.channel == new.channel)
                    && (old.making.recipe == new.making.recipe && old.making.builds == new.making.builds)
                    && split == self.key(&old.build)
            });
            labels.extend((!is_current).then(|| old.label()));
            Ok(is_current)
        })?;
        super::outdated::note(self.session, labels);
        Ok(())
    }

    fn publish(&self, mut record: Record, files: Digest, codec: Codec) -> Result<()> {
        let Session { layout, cache, report, .. } = self.session;
        let split = self.key(files);
        let key_of =
            |it: &Record| serde_json::to_string(it).map(|it| Digest::of(format!("{split} {} {it}", codec.suffix())));
        let key = key_of(&record)?;
        let (store, state) = (layout.artifacts(), self.dir.join(format!("{}.published", record.family)));
        let before = read_published(&state, self.name)?;
        let fingerprint = |name: &str| Fingerprint::of_path(&store.join(name));
        let is_intact = |before: &Published| before.files.iter().all(|(name, seen)| fingerprint(name) == *seen);
        if before.as_ref().is_some_and(|before| before.key == key && is_intact(before)) {
            return Ok(());
        }
        let (out, record_name) = (self.dir.join("out"), Record::file_name(self.name, &record.family));
        // A new commit or compiler that gives the same files needs no new archives.
        let essence_key = key_of(&record.essence())?;
        let folder = match cache.restore(essence_key, &out, *report)? {
            Some(folder) => folder,
            None => {
                self.pack(record.essence(), codec, &out)?;
                let mut folder = Folder::scan(&out, Rules::Exact, None)?;
                // The packer may have failed to remove its work folder.
                folder.snapshot = folder.snapshot.subset(|name| name.starts_with(&format!("{}_", self.name)));
                cache.store(essence_key, &folder, *report);
                folder
            }
        };
        let packed = files::parse_record::<Record>(&folder.path(&record_name), Record::FORMAT)??;
        record.archives = packed.archives;
        files::write_record(&folder.path(&record_name), record.format(), &record)?;
        // Without its record an artifact does not count, so that goes first and comes back last.
        let old_names = before.iter().flat_map(|before| &before.files).map(|(name, _)| name);
        [&record_name].into_iter().chain(old_names).try_for_each(|name| files::remove(&store.join(name)))?;
        let mut names: Vec<&String> = folder.snapshot.entries.keys().collect();
        names.sort_by_key(|name| **name == record_name);
        let publish = |fingerprint: &dyn Fn(&str) -> Option<Fingerprint>, key| {
            let files = names.iter().map(|name| ((*name).clone(), fingerprint(name))).collect();
            files::write_packed(&state, STATE_FORMAT, &Published { key, split, files })
        };
        publish(&|_| None, Digest::of("unfinished"))?;
        durable::sync_all(&Vec::from_iter(names.iter().map(|name| folder.path(name))))?;
        durable::create_dir(&store)?;
        for batch in names.chunk_by(|_, next| **next != record_name) {
            batch.iter().try_for_each(|name| files::move_file(&folder.path(name), &store.join(name)))?;
            durable::sync(&store)?;
        }
        publish(&fingerprint, key)
    }

    fn pack(&self, mut record: Record, codec: Codec, out: &Path) -> Result<()> {
        let Session { layout, report, .. } = self.session;
        let task = format!("{}_{}", self.name, record.family);
        let slot = self.session.slot(self.name, &task)?;
        report.step(&task, "pack");
        let family = Some(record.family.clone()).filter(|_| !self.staged.families.is_empty());
        let root = family.as_ref().map_or(layout.root.clone(), |family| layout.top_of_family(self.name, family));
        let (stage, files) = self.staged.part(family.as_deref());
        files::reset_dir(out)?;
        let below = self.session.plan.all_run_deps(self.name).into_iter();
        let below = LazyLock::new(|| Vec::from_iter(below.flat_map(self.deps)));
        let stages = || below.iter().map(|dep| dep.part(family.as_deref()).1).chain([files]);
        let holds = |name: &str| stages().any(|stage| stage.entries.contains_key(name));
        // A folder that other parts fill is no reason for an archive.
        let is_content =
            |path: &Path| path.is_symlink() || path.read_dir().map_or(true, |mut inside| inside.next().is_none());
        for part in
            self.split(&root)?.parts.iter().filter(|part| part.paths().iter().any(|path| is_content(&root.join(path))))
        {
            let file = artifact::archive_name(self.name, &part.component, &record.family, codec);
            let packed =
                artifact::pack(part, &out.join(&file), &PackOptions { codec, level: None, threads: slot.threads() })?;
            artifact::write_sidecar(&out.join(&file), &packed.sha256)?;
            let (component, sha256) = (part.component.clone(), packed.sha256.to_string());
            let names: Vec<String> = self.names_in(part).collect();
            let is_loadable =
                |name: &&String| files.entries.get(*name).is_some_and(|it| libraries::is_loadable(name, it));
            let mut read = |name: &str| crate::base::elf::needs(&tree::join(stage, name));
            let needs = libraries::HostNeeds::of(names.iter().filter(is_loadable), &mut read, &holds)?;
            let host_libraries = needs.required.into_keys().collect();
            let libraries = Some(names.into_iter().filter(|name| libraries::is_library(name)).collect());
            let size = packed.size;
            record.archives.push(ArchiveRecord { component, file, sha256, size, libraries, host_libraries });
        }
        files::write_record(&out.join(Record::file_name(self.name, &record.family)), record.format(), &record)?;
        report.done(&task, &format!("packed, {}", size::text(record.archives.iter().map(|it| it.size).sum())));
        Ok(())
    }
}
