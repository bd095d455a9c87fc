//! Which archives of an offer a selection needs, given what is installed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use super::gpu;
use super::inventory::Inventory;
use crate::base::names;
use crate::base::report::Report;
use crate::install::state::{Installed, Kind, State};
use crate::model::plan::{Selection, Wish};
use crate::model::project::families::{Families, Family};
use crate::model::project::topology::{Platform, Topology};
use crate::model::record::{ArchiveRecord, Record};

pub struct Request {
    /// With none, all that the store has for this platform.
    pub selection: Option<Selection>,
    pub known_families: Families,
    pub base_only: bool,
    pub tests: bool,
    pub dev: bool,
    pub debug_info: bool,
}

pub struct Choice<'a> {
    pub record: &'a Record,
    pub wanted: bool,
    pub archives: Vec<&'a ArchiveRecord>,
}

struct Chooser<'a, 'b> {
    inventory: &'a Inventory<'a>,
    request: &'b Request,
    installed: &'b State,
    report: &'b dyn Report,
}

impl Request {
    pub(crate) fn platform(&self) -> Platform {
        self.selection.as_ref().map_or(Platform::HOST, |selection| selection.platform)
    }
}

pub fn choose<'a>(
    inventory: &'a Inventory,
    request: &Request,
    installed: &State,
    report: &dyn Report,
) -> Result<Vec<Choice<'a>>> {
    let chooser = Chooser { inventory, request, installed, report };
    let typed =
        request.selection.as_ref().filter(|_| inventory.kind != Kind::Tarball).map_or(&[][..], |it| &it.families);
    let families = gpu::resolve(typed, &request.known_families, &inventory.records)?;
    let roots = chooser.roots()?;
    ensure!(!roots.is_empty(), "nothing in {} is selected for {}", inventory.source.location(), request.platform());

    let (mut choices, mut missing) = (Vec::new(), BTreeSet::new());
    for name in chooser.closure(roots.iter().copied()) {
        let (records, lacks) = chooser.builds_of(name, &families);
        missing.extend(lacks);
        for record in records {
            record.check_trust()?;
            let archives = chooser.parts_of(record);
            let absent = archives.iter().filter(|archive| !inventory.holds(archive));
            missing.extend(absent.map(|archive| format!("{}, which the record of {name} lists", archive.file)));
            for (dep, build) in record.dependencies.iter().filter(|(dep, _)| !chooser.offers(dep)) {
                if installed.named(dep).any(|it| build.is_empty() || it.record.whole_build() == build) {
                    continue;
                } else if inventory.kind == Kind::Bare {
                    // TheRock can be built without it, and then no library will be found missing.
                    report.warn(&format!("the store has no {dep}, which {name} usually needs"));
                } else {
                    missing.insert(format!("{dep}, which {name} needs"));
                }
            }
            choices.push(Choice { record, wanted: roots.contains(name), archives });
        }
    }
    let store = inventory.source.location();
    ensure!(missing.is_empty(), "{store} lacks:{}\n  add that, or name another store", names::bullet_list(missing));
    Ok(choices)
}

impl<'a> Chooser<'a, '_> {
    fn records(&self, name: &str) -> impl Iterator<Item = &'a Record> {
        let platform = self.request.platform();
        self.inventory.records.iter().filter(move |record| record.name == name && record.platform == platform)
    }

    fn offers(&self, name: &str) -> bool {
        self.records(name).next().is_some()
    }

    /// The artifacts that are asked for.
    fn roots(&self) -> Result<IndexSet<&'a str>> {
        let (Chooser { inventory, request, report, .. }, store) = (self, self.inventory.source.location());
        let wishes_by_name = self.wishes_by_name()?;
        let mut roots = IndexSet::new();
        for (&name, wish) in wishes_by_name.iter().filter(|(_, wish)| matches!(wish, Wish::Named | Wish::Included)) {
            let refusal = self.closure([name]).into_iter().find_map(|dep| match &wishes_by_name[dep] {
                Wish::Refused(flag) => Some(format!("it needs {dep}, which {flag} leaves out")),
                _ => None,
            });
            let parts: BTreeSet<&str> = self
                .records(name)
                .flat_map(|it| &it.archives)
                .map(|it| inventory.table.role(name, &it.component))
                .collect();
            let is_installed = self.installed.named(name).next().is_some();
            if *wish != Wish::Named && !is_installed && self.records(name).any(|record| record.build_only) {
                continue;
            }
            let obstacle = if !self.offers(name) {
                Some(format!("{store} has no build of it for {}", request.platform()))
            } else if self.records(name).all(|record| self.parts_of(record).is_empty()) {
                let flags: Vec<&str> = parts.iter().filter_map(|part| Some(self.option_for(part)?.0)).collect();
                Some(format!("it has nothing to install without {}", flags.join(" or ")))
            } else {
                refusal
            };
            match obstacle {
                Some(reason) if *wish == Wish::Named => bail!("cannot install {name}: {reason}"),
                Some(reason) => report.note(&format!("skipping {name}: {reason}")),
                None => drop(roots.insert(name)),
            }
        }
        let groups = request.selection.iter().filter(|_| !request.base_only).flat_map(|selection| &selection.groups);
        for name in
            groups.flat_map(|group| inventory.table.members(group, request.platform())).filter(|it| !self.offers(it))
        {
            report.warn(&format!("skipping {name}: {store} does not have it"));
        }
        Ok(roots)
    }

    fn wishes_by_name(&self) -> Result<BTreeMap<&'a str, Wish>> {
        let (Chooser { inventory, request, report, .. }, store) = (self, self.inventory.source.location());
        let by = |is_in: &dyn Fn(&Record) -> bool| {
            let wish = |record| if is_in(record) { Wish::Included } else { Wish::Indifferent };
            Ok(inventory.records.iter().map(|record| (record.name.as_str(), wish(record))).collect())
        };
        let narrows =
            |it: &Selection| [&it.components, &it.groups, &it.stages, &it.without].iter().any(|it| !it.is_empty());
        let is_narrowed = request.selection.as_ref().is_some_and(narrows);
        if inventory.kind == Kind::Tarball {
            if is_narrowed || request.base_only {
                report.warn("a release tarball has no parts to select from, so all of it is installed");
            }
            return by(&|_| true);
        }
        if request.base_only {
            ensure!(inventory.records.iter().any(|it| it.base), "{store} holds no base; name components instead");
            if is_narrowed {
                report.warn("--base-only overrides the rest of the selection");
            }
            return by(&|record| record.base);
        }
        let Some(selection) = &request.selection else { return by(&|_| true) };
        let topology = self.topology(selection)?;
        selection.check_names(&topology)?;
        inventory.records.iter().map(|it| Ok((it.name.as_str(), selection.wish(&topology, &it.name)?))).collect()
    }

    /// As much of the project's topology as the records give, so that a selection means what it does for `build`.
    fn topology(&self, selection: &Selection) -> Result<Topology> {
        let (mut topology, store) = (Topology::default(), self.inventory.source.location());
        for Record { name, group, stages, channel, .. } in &self.inventory.records {
            topology.artifacts.entry(name.clone()).or_default().artifact_group = group.clone();
            topology.artifact_groups.extend((!group.is_empty()).then(|| (group.clone(), Default::default())));
            for stage in stages {
                topology.build_stages.entry(stage.clone()).or_default().artifact_groups.push(group.clone());
            }
            if let Some(asked) = selection.channel.as_ref().filter(|asked| !channel.is_empty() && *asked != channel) {
                bail!("{name} in {store} was built from channel `{channel}`, not `{asked}`; drop --sources");
            }
        }
        // With no checkout, a typing mistake cannot be told from a gap in the store.
        let (artifacts, groups) = (&topology.artifacts, &topology.artifact_groups);
        let unknown = selection.components.iter().find(|it| !artifacts.contains_key(*it) && !groups.contains_key(*it));
        if let Some(name) = unknown {
            bail!("{store} has no artifact of {name}\n  {}", names::unknown("component", name, artifacts.keys()));
        }
        if let Some(group) = selection.groups.iter().find(|group| !groups.contains_key(*group)) {
            let names: Vec<&str> = artifacts.keys().map(String::as_str).collect();
            bail!("{store} has no artifact of the group {group}; it has:{}", names::bullet_list(names));
        }
        for name in &selection.without {
            topology.artifacts.entry(name.clone()).or_insert_with(|| {
                self.report.warn(&format!("--without {name}: {store} does not have it anyway"));
                Default::default()
            });
        }
        Ok(topology)
    }

    /// `roots`, and all that they need and the store has.
    fn closure(&self, roots: impl IntoIterator<Item = &'a str>) -> IndexSet<&'a str> {
        let (mut found, mut next) = (IndexSet::from_iter(roots), 0);
        while let Some(&name) = found.get_index(next) {
            let deps = self.records(name).flat_map(|record| record.dependencies.keys());
            found.extend(deps.map(String::as_str).filter(|dep| self.offers(dep)));
            next += 1;
        }
        found
    }

    /// The records to take, and what is asked for in vain. Families that are installed stay so.
    fn builds_of(&self, name: &str, families: &[Family]) -> (Vec<&'a Record>, Vec<String>) {
        let (mut chosen, specific): (Vec<&Record>, Vec<_>) = self.records(name).partition(|it| it.family == "generic");
        let is_installed = |record: &Record| self.installed.find(record).is_some();
        let takes_all = families.is_empty() && !specific.iter().any(|record| is_installed(record));
        let mut picked: BTreeSet<&str> = BTreeSet::new();
        let mut lacks = Vec::new();
        for family in families.iter().filter(|_| specific.iter().any(|it| !self.parts_of(it).is_empty())) {
            let serving = gpu::serving(family, &specific, &self.request.known_families);
            if serving.is_empty() {
                let there: Vec<&str> = specific.iter().map(|record| record.family.as_str()).collect();
                lacks.push(format!("{name} for {} (it has {})", family.name, there.join(", ")));
            }
            picked.extend(serving.iter().map(|record| record.family.as_str()));
        }
        chosen.extend(specific.iter().filter(|it| takes_all || is_installed(it) || picked.contains(&*it.family)));
        (chosen, lacks)
    }

    /// Parts that are installed stay so.
    fn parts_of(&self, record: &'a Record) -> Vec<&'a ArchiveRecord> {
        let is_earlier = |it: &&Installed| it.record.name == record.name || it.record.is_rival_of(record);
        let earlier = || self.installed.artifacts.iter().filter(is_earlier);
        let is_taken = |component: &str| {
            self.option_for(self.inventory.table.role(&record.name, component)).is_none_or(|(_, given)| given)
                || self.inventory.table.is_run_time(&record.name, component)
                || earlier().flat_map(|it| &it.parts).any(|part| part.component == component)
        };
        record.archives.iter().filter(|archive| is_taken(&archive.component)).collect()
    }

    /// The option that a part needs, and whether it is given.
    fn option_for(&self, component: &str) -> Option<(&'static str, bool)> {
        match component {
            "test" => Some(("--tests", self.request.tests)),
            "dev" => Some(("--dev", self.request.dev)),
            "dbg" => Some(("--debug-info", self.request.debug_info)),
            _ => None,
        }
    }
}
