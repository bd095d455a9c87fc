//! The one pure plan: a project and a selection give what to build, skip and fetch, with no I/O.

pub(crate) mod base;
pub mod graph;
mod selection;
pub mod source_sets;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

pub use self::base::BaseChoice;
pub use self::selection::{Selection, Wish};
use super::project::Project;
use super::project::channels::{Channel, Source};
use super::project::families::Family;
use super::project::recipe::{Build, SourceRef};
use super::project::therock::Counterpart;
use super::project::topology::{Platform, Targeting};
use crate::base::{names, tree};

pub struct Plan {
    pub platform: Platform,
    pub channel: Channel,
    /// Dependencies first.
    pub components: IndexMap<String, Component>,
    pub skipped: Vec<Skip>,
    /// What TheRock's source sets add to the recipes' sources.
    set_sources: Vec<String>,
    pub(crate) base: Option<BaseChoice>,
    /// The components of the ROCm base that is not chosen.
    pub(crate) displaced: Vec<String>,
    /// The GPU families that the user named.
    pub(crate) named_families: Vec<Family>,
}

pub struct Component {
    /// Asked for by name, so that a skip is an error.
    pub named: bool,
    /// Asked for, rather than only needed by another component.
    pub wanted: bool,
    pub deps: Vec<String>,
    /// Those of `deps` that it needs only to be built.
    build_deps: Vec<String>,
    /// Others need it to be built, and none to run.
    pub(crate) build_only: bool,
    /// Empty for a target-neutral component.
    pub families: Vec<Family>,
    pub builds: IndexMap<String, PlannedBuild>,
    /// The builds of a component that comes from a store, which still shape those of its dependents.
    pub prebuilt: Vec<Build>,
    /// The families that come from a store.
    pub(crate) prebuilt_families: Vec<Family>,
    /// A store supplies it.
    pub(crate) is_supplied: bool,
    /// TheRock's artifacts that hold it, or that it is.
    pub(crate) counterparts: Vec<(String, Counterpart)>,
}

pub struct PlannedBuild {
    /// With the channel's changes applied.
    pub recipe: Build,
    pub origin: Option<Origin>,
}

/// Where a build's source tree comes from.
pub enum Origin {
    /// Fetched by us, under this name.
    Managed(String),
    /// A folder of the project or of a developer, which we only read.
    Folder(PathBuf),
}

pub struct Skip {
    pub name: String,
    pub reason: String,
}

/// Why a component cannot be built.
#[derive(Clone)]
struct Obstacle {
    reason: String,
    remedy: String,
    /// The user switched off something that it needs.
    contradicts: bool,
}

pub(crate) fn make_on(project: &Project, selection: &Selection, base: Option<BaseChoice>) -> Result<Plan> {
    let topology = &project.topology;
    selection.check_names(topology)?;
    let channel = project.channels.get(selection.channel.as_deref())?;
    let families = project.families.resolve(&selection.families)?;
    let has_path = |build: &Build| matches!(build.source, Some(SourceRef::Path(_)));
    let with_path = project.recipes.iter().filter(|(_, recipe)| recipe.builds.values().any(has_path));
    let replaceable = project.channels.source_names().chain(topology.sources()).chain(with_path.map(|(name, _)| name));
    names::check_known("source", selection.own_trees.keys(), replaceable)?;

    let mut plan = Plan {
        platform: selection.platform,
        channel,
        components: IndexMap::new(),
        skipped: Vec::new(),
        set_sources: Vec::new(),
        base,
        displaced: base::displaced(topology, selection, base)?,
        named_families: if selection.families.is_empty() { Vec::new() } else { families.clone() },
    };
    let orphans = topology.needed_only_through(|user, _| plan.displaced.iter().any(|it| it == user));
    let build_only = topology.needed_only_through(|_, to_build| to_build);
    let mut obstacles: HashMap<&str, Obstacle> = HashMap::new();
    let (mut contradiction, mut unbuildable) = (None, Vec::new());
    for name in topology.build_order() {
        let mut wish = base::wish(topology, selection, &plan.displaced, name)?;
        if plan.displaced.iter().any(|it| it == name) && !topology.artifacts[name].from_source.is_empty() {
            continue;
        }
        let is_spare = orphans.contains(name) || plan.displaced.iter().any(|it| it == name);
        if is_spare && wish == Wish::Included {
            wish = Wish::Indifferent;
        }
        if project.has_borrowed && wish == Wish::Included && !project.recipes.contains_key(name) {
            wish = Wish::Indifferent;
            unbuildable.push(name);
        }
        let mut component = describe(project, selection, &plan, &families, name, &wish);
        component.build_only = build_only.contains(name);
        let obstacle = own_obstacle(project, &plan, name, &component, &wish).or_else(|| {
            let (dep, cause) = component.deps.iter().find_map(|dep| Some((dep, obstacles.get(dep.as_str())?)))?;
            let contradicts = cause.contradicts
                || matches!(base::wish(topology, selection, &plan.displaced, dep), Ok(Wish::Refused(_)));
            Some(Obstacle {
                reason: format!("needs {dep}: {}", cause.reason),
                remedy: cause.remedy.clone(),
                contradicts,
            })
        });
        let Some(obstacle) = obstacle else {
            plan.components.insert(name.to_owned(), component);
            continue;
        };
        let failure = format!("cannot build {name}: {}\n  {}", obstacle.reason, obstacle.remedy);
        if component.named {
            bail!(failure);
        }
        if component.wanted && obstacle.contradicts {
            contradiction.get_or_insert(failure);
        }
        if selection.includes(topology, name) && !is_spare && unbuildable.last() != Some(&name) {
            plan.skipped.push(Skip { name: name.to_owned(), reason: obstacle.reason.clone() });
        }
        obstacles.insert(name, obstacle);
    }
    plan.drop_unneeded();
    if !selection.groups.is_empty() || !selection.stages.is_empty() || !selection.switches.is_empty() {
        unbuildable.retain(|name| !plan.components.contains_key(*name));
        let skip = |name: &str| Skip { name: name.to_owned(), reason: "only TheRock can build it here".to_owned() };
        plan.skipped.extend(unbuildable.into_iter().map(skip));
    }
    if let Some(name) = plan.displaced.iter().find(|name| plan.components.contains_key(*name)) {
        bail!(names::usage(format!("the selection needs {name}, which only --rocm-base source builds; add that")));
    }
    plan.set_sources = source_sets::choose(project, selection, &plan)?;
    // Leaving a component out takes its dependents along, but leaving nothing at all is surely a mistake.
    match contradiction {
        Some(failure) if plan.components.is_empty() => bail!(failure),
        _ => Ok(plan),
    }
}

fn describe(
    project: &Project,
    selection: &Selection,
    plan: &Plan,
    families: &[Family],
    name: &str,
    wish: &Wish,
) -> Component {
    let artifacts = &project.topology.artifacts;
    // As in TheRock, a dependency that the platform lacks is no dependency there.
    let is_available = |dep: &&String| artifacts[*dep].supports(selection.platform);
    let on_base = |dep| base::on(&project.topology, dep, plan.base);
    let mut deps: IndexSet<&String> =
        artifacts[name].artifact_deps.iter().flat_map(on_base).filter(is_available).collect();
    let mut builds = IndexMap::new();
    if let Some(recipe) = project.recipes.get(name) {
        for (build_name, build) in &recipe.builds {
            let mut build = build.on(&plan.channel.name, selection.platform);
            if selection.bundle_sysdeps && artifacts[name].bundles.is_empty() {
                build.host.retain(|library| {
                    let bundler = artifacts.iter().find(|(_, artifact)| artifact.bundles.contains(library));
                    let bundler = bundler.map(|(name, _)| name).filter(is_available);
                    deps.extend(bundler);
                    bundler.is_none()
                });
            }
            let own = |key: &str| selection.own_trees.get(key).cloned().map(Origin::Folder);
            let origin = build.source.as_ref().map(|source| match source {
                SourceRef::Path(path) => own(name).unwrap_or(Origin::Folder(recipe.folder.join(path))),
                SourceRef::Named { name, .. } => own(name).unwrap_or(Origin::Managed(name.clone())),
            });
            builds.insert(build_name.clone(), PlannedBuild { recipe: build, origin });
        }
    }
    let build_deps = artifacts[name].build_deps.iter().flat_map(on_base).filter(is_available);
    let build_deps = build_deps.filter(|dep| deps.insert(dep)).cloned().collect();
    let counterparts = project.counterparts.iter().filter(|(theirs, it)| match project.has_borrowed {
        true => *theirs == name,
        false => it.holds.iter().any(|ours| ours == name),
    });
    Component {
        named: *wish == Wish::Named,
        wanted: matches!(wish, Wish::Named | Wish::Included),
        deps: deps.into_iter().cloned().collect(),
        build_deps,
        build_only: false,
        families: if artifacts[name].r#type == Targeting::TargetSpecific { families.to_vec() } else { Vec::new() },
        builds,
        prebuilt: Vec::new(),
        prebuilt_families: Vec::new(),
        is_supplied: false,
        counterparts: counterparts.map(|(theirs, it)| (theirs.clone(), it.clone())).collect(),
    }
}

fn own_obstacle(project: &Project, plan: &Plan, name: &str, component: &Component, wish: &Wish) -> Option<Obstacle> {
    let obstacle =
        |reason: String, remedy: &str| Some(Obstacle { reason, remedy: remedy.to_owned(), contradicts: false });
    let artifact = &project.topology.artifacts[name];
    let channels = artifact.on_request.get(&plan.platform).map_or(&[][..], Vec::as_slice);
    let is_own = |build: &PlannedBuild| {
        matches!((&build.recipe.source, &build.origin), (Some(SourceRef::Named { .. }), Some(Origin::Folder(_))))
    };
    let may_be_asked_for =
        !channels.is_empty() && (channels.contains(&plan.channel.name) || component.builds.values().any(is_own));
    let is_asked_for = may_be_asked_for && *wish == Wish::Named;
    if !artifact.supports(plan.platform) && !is_asked_for {
        let other = if plan.platform == Platform::Linux { Platform::Windows } else { Platform::Linux };
        let only = if artifact.supports(other) { format!("{other}-only, ") } else { String::new() };
        let remedy = match channels.first().filter(|_| !may_be_asked_for) {
            Some(channel) => format!("take a source that builds there, with --sources {channel}"),
            None => "leave it out, or use another platform".to_owned(),
        };
        let unless = if may_be_asked_for { " unless it is named" } else { "" };
        return obstacle(format!("{only}not available on {}{unless}", plan.platform), &remedy);
    }
    if let Wish::Refused(flag) = wish {
        return obstacle(format!("switched off by {flag}"), &format!("drop {flag}, or leave out what needs {name}"));
    }
    if artifact.r#type == Targeting::TargetSpecific && component.families.is_empty() && !component.builds.is_empty() {
        return obstacle("no GPU family is selected".to_owned(), "name one with --amdgpu-families");
    }
    let channel = &plan.channel;
    component.sources().find_map(|source| {
        let why = match channel.sources.get(source) {
            Some(Source::Unavailable(why)) => why.clone(),
            None if !project.topology.has_source(source) => format!("it has no source {source}"),
            _ => return None,
        };
        let remedy = format!("supply it with --source {source}=DIR, or choose another channel with --sources");
        obstacle(format!("not on channel `{}` ({why})", channel.name), &remedy)
    })
}

impl Component {
    /// The direct dependencies that it needs wherever it is installed.
    pub(crate) fn run_deps(&self) -> impl Iterator<Item = &String> {
        self.deps.iter().filter(|dep| !self.build_deps.contains(dep))
    }

    pub(crate) fn staged_families(&self) -> impl Iterator<Item = &str> {
        self.families.iter().chain(&self.prebuilt_families).map(|family| family.name.as_str())
    }

    /// Its builds, whether they run here or are prebuilt.
    pub fn recipes(&self) -> impl Iterator<Item = &Build> {
        self.builds.values().map(|build| &build.recipe).chain(&self.prebuilt)
    }

    /// Whether its files may hold a placeholder for the prefix.
    pub(crate) fn rewrites_prefix(&self) -> bool {
        self.recipes().any(|recipe| recipe.rewrite_prefix)
    }

    /// The names of the sources that we fetch for it.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &str> {
        self.builds.values().filter_map(|build| match &build.origin {
            Some(Origin::Managed(name)) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl Plan {
    /// The names of the sources to fetch, each once, in build order.
    pub fn sources(&self) -> Vec<&str> {
        let of_recipes = self.components.values().flat_map(Component::sources);
        of_recipes.chain(self.set_sources.iter().map(String::as_str)).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Fails for a component that is neither supplied nor has a recipe.
    pub(crate) fn check_recipes(&self, project: &Project) -> Result<()> {
        let mut to_build = self.components.iter().filter(|(_, it)| !it.is_supplied);
        to_build.try_for_each(|(name, _)| project.recipe(name).map(drop))
    }

    /// Everything that the build of `name` stands on, dependencies first.
    pub fn all_deps(&self, name: &str) -> Vec<&str> {
        self.with_run_deps(&self.components[name].deps)
    }

    /// Everything that is installed with `name`, dependencies first.
    pub(crate) fn all_run_deps(&self, name: &str) -> Vec<&str> {
        self.with_run_deps(self.components[name].run_deps())
    }

    /// What `name` is built with but not installed with, though its code may be linked in.
    pub(crate) fn build_only_deps(&self, name: &str) -> Vec<&str> {
        let own = &self.components[name].build_deps;
        let installed = if own.is_empty() { Vec::new() } else { self.all_run_deps(name) };
        self.with_run_deps(own).into_iter().filter(|dep| !installed.contains(dep)).collect()
    }

    /// What goes into `dist` or a release. A component that others need only to be built does so if it is named, or
    /// if it is among those that are `there` already.
    pub(crate) fn shipped(&self, there: &[String]) -> HashSet<&str> {
        let there: HashSet<&String> = there.iter().collect();
        let asked_for = self
            .components
            .iter()
            .filter(|(name, it)| it.named || (it.wanted && !it.build_only) || there.contains(name));
        self.with_run_deps(asked_for.map(|(name, _)| name)).into_iter().collect()
    }

    fn with_run_deps<'a>(&'a self, names: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
        let (mut is_found, mut open) = (vec![false; self.components.len()], Vec::from_iter(names));
        while let Some(name) = open.pop() {
            if let Some((index, _, component)) = self.components.get_full(name)
                && !std::mem::replace(&mut is_found[index], true)
            {
                open.extend(component.run_deps());
            }
        }
        self.components.keys().zip(is_found).filter(|(_, is_found)| *is_found).map(|(it, _)| it.as_str()).collect()
    }

    /// Takes out what only the builds of dependencies need, for a run that gets those prebuilt.
    pub(crate) fn drop_build_deps_of_dependencies(&mut self) {
        for component in self.components.values_mut().filter(|component| !component.wanted) {
            component.deps = component.run_deps().cloned().collect();
        }
        self.drop_unneeded();
    }

    /// The components of the other ROCm base whose counterparts it holds, and whose files must therefore go.
    pub(crate) fn leaving(&self, project: &Project) -> Vec<&String> {
        let is_here = |rival: &String| self.components.contains_key(rival);
        self.displaced.iter().filter(|name| project.topology.rivals(name).iter().any(is_here)).collect()
    }

    /// The folders of the tree that hold `name`'s dependencies, as prefixes of their names. The top, "", comes last.
    pub fn dep_prefixes(&self, name: &str) -> Vec<String> {
        self.prefixes_of(&self.all_deps(name))
    }

    pub(crate) fn prefixes_of(&self, deps: &[&str]) -> Vec<String> {
        let builds = deps.iter().flat_map(|dep| self.components[*dep].recipes());
        let folders = builds.filter_map(|build| build.install_under.as_deref()).filter(|it| !it.contains('@'));
        let prefixes: IndexSet<String> = folders.filter_map(tree::normalize).map(|folder| folder + "/").collect();
        prefixes.into_iter().chain([String::new()]).collect()
    }

    /// Takes out a component that this host cannot build, with its dependents and what only they needed.
    pub fn skip(&mut self, name: &str, reason: &str) -> Result<()> {
        let mut reasons = IndexMap::from([(name.to_owned(), reason.to_owned())]);
        for (dependent, component) in &self.components {
            if let Some((dep, cause)) = component.deps.iter().find_map(|dep| reasons.get_key_value(dep)) {
                reasons.insert(dependent.clone(), format!("needs {dep}: {cause}"));
            }
        }
        for (name, reason) in reasons {
            if self.components.shift_remove(&name).is_some_and(|component| component.named) {
                bail!("cannot build {name}: {reason}");
            }
            self.skipped.push(Skip { name, reason });
        }
        self.drop_unneeded();
        Ok(())
    }

    fn drop_unneeded(&mut self) {
        let mut needed = HashSet::new();
        for (name, component) in self.components.iter().rev() {
            if component.wanted || needed.contains(name) {
                needed.insert(name.clone());
                needed.extend(component.deps.iter().cloned());
            }
        }
        self.components.retain(|name, _| needed.contains(name));
    }
}
