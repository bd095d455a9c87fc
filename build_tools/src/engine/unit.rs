//! A unit is one build in one flavour (a Python variant or a GPU family): what is keyed, cached and scheduled.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::builders::rocm_base::Listing;
use super::builders::{self, Builder};
use super::keys::flags::Flags;
use super::keys::inputs::Inputs;
use super::observe::zones::is_in;
use super::source::Source;
use super::source::in_place::{self, Placement};
use super::{Distrust, Session, Staged, source};
use crate::base::hash::Digest;
use crate::base::process::shell_line;
use crate::base::tree;
use crate::host::python::Python;
use crate::host::requirements;
use crate::host::toolchains::Toolchain;
use crate::model::plan::{Origin, PlannedBuild};
use crate::model::project::builders::detect;
use crate::model::project::families::Family;
use crate::model::project::recipe::{Build, SourceRef, Step};
use crate::sources;

/// Raised whenever the same inputs start to give another result, which retires all older keys.
const RULES: u32 = 2;
pub const NO_PYTHON: &str = "pynone";
const BUILD_DIR: &str = "build";
pub const SOURCE: &str = "the source";
/// How the label of an input starts that is a file beside the recipe.
pub const RECIPE_FILE: &str = "the recipe's file ";

/// One build of a component, with what its units share.
pub struct Job<'a> {
    pub session: &'a Session<'a>,
    pub component: &'a str,
    pub name: &'a str,
    pub recipe: &'a Build,
    pub builder: &'static dyn Builder,
    pub dir: PathBuf,
    pub recipe_dir: PathBuf,
    pub source: Option<Source>,
    pub import: Option<Listing>,
    pub flags: Flags,
    /// The inputs, common to all units, whose change makes a build folder useless.
    pub setup: Inputs,
}

pub struct Unit<'a> {
    pub job: &'a Job<'a>,
    pub variant: Option<&'a str>,
    pub python: Option<&'a Python>,
    pub family: Option<&'a Family>,
    /// What tells it from the component's other units; empty for the only one.
    pub label: String,
    pub dir: PathBuf,
    /// The job's `setup`, and the flavour's.
    pub setup: Inputs,
    /// All inputs.
    pub inputs: Inputs,
}

impl<'a> Job<'a> {
    /// `None` if the source lacks what `only_if` names.
    pub fn read(
        session: &'a Session,
        component: &'a str,
        name: &'a str,
        planned: &'a PlannedBuild,
    ) -> Result<Option<Job<'a>>> {
        let recipe = &planned.recipe;
        let builder = recipe.kind().context("the recipe has no builder")?;
        let dir = session.layout.work_of(component).join(name);
        let recipe_dir = session.project.recipe(component)?.folder.clone();
        let unfetched = || format!("its source is not fetched; run `fetch {component}`");
        let root = planned.origin.as_ref().map(|it| session.folder_of(it).with_context(unfetched)).transpose()?;
        let source = root.map(|root| session.read_source(component, name, recipe, root)).transpose()?;
        if let (Some(path), Some(source)) = (&recipe.only_if, &source)
            && !source.has(path)
        {
            session.report.note(&format!("skipping {component}'s {name}: its source has no {}", path.display()));
            return Ok(None);
        }
        let import = recipe.import.as_ref().map(|import| Listing::of(import, session.host)).transpose()?;
        import.iter().for_each(|import| import.warn_of_its_cxx_library(session.report));
        let flags = Flags::gather(session, component, recipe, builder)?;
        let (builder, setup) = (builders::of(builder), Inputs::default());
        let mut job = Job { session, component, name, recipe, builder, dir, recipe_dir, source, import, flags, setup };
        let placement = job.source.as_ref().map(|source| in_place::choose(&job, source));
        job.source.iter_mut().zip(placement).for_each(|(source, placement)| source.place(placement));
        if let Some(flag) = builders::linker::quickest(&job)? {
            job.flags.variables["LDFLAGS"] = format!("{flag} {}", job.flags.variables["LDFLAGS"]).trim().to_owned();
        }
        job.setup = job.setup_inputs()?;
        job.check_entry_point()?;
        super::stage::licences::in_source(&job)?;
        Ok(Some(job))
    }

    /// The prefix that the build is configured for.
    pub fn prefix(&self) -> &'static str {
        if self.recipe.rewrite_prefix { &crate::base::tree::rewriting::PLACEHOLDER } else { super::relocate::PREFIX }
    }

    pub fn uses_stamp(&self) -> bool {
        self.texts().any(|text| text.contains("@stamp@"))
    }

    /// Only a build that uses it gets a release's, so that the others need not run again.
    pub fn stamp(&self) -> Option<String> {
        let topology = &self.session.project.topology;
        let of_release = self.session.release.filter(|_| self.uses_stamp());
        of_release.map(|version| topology.stamp_of_release(version)).or(topology.metadata.stamp.clone())
    }

    /// The user wants it built from nothing, whatever is fresh or cached.
    pub fn is_forced(&self) -> bool {
        let Session { options, plan, distrust, .. } = self.session;
        options.rebuild.iter().any(|name| name == self.component)
            || (*distrust == Distrust::Selection && plan.components[self.component].wanted)
    }

    /// Where its source comes from. No build folder outlasts a change of this.
    pub fn origin(&self) -> Result<String> {
        let Session { project, plan, fetch, .. } = self.session;
        let Some(Origin::Managed(name)) = &plan.components[self.component].builds[self.name].origin else {
            return Ok(self.source.iter().map(|source| source.root.display().to_string()).collect());
        };
        let pinned = sources::pinned(project, &plan.channel, name)?;
        let patches = fetch.filter(|it| !it.apply_patches || it.patch_tag.is_some()).map(|it| &it.patch_tag);
        Ok(format!("{} {} {patches:?}", pinned.pin, pinned.patches))
    }

    /// Whether the build learns of its recipe's folder from `@recipe_dir@` alone, and so uses each checkout's own.
    pub fn moves_with_its_recipe(&self) -> bool {
        let root = self.session.project.root.to_string_lossy();
        self.texts().any(|it| it.contains("@recipe_dir@")) && !self.texts().any(|it| it.contains(&*root))
    }

    /// All of the recipe's texts in which placeholders work.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let steps = self.recipe.steps.iter().flat_map(Step::texts).chain(self.recipe.make_install.iter().flatten());
        self.setup_texts().chain(steps).chain(self.recipe.check.iter().chain(&self.recipe.make_check).flatten())
    }

    pub fn toolchain(&self) -> Result<Option<Toolchain>> {
        self.recipe.toolchain.as_ref().map(|name| self.session.host.toolchain(self.session.project, name)).transpose()
    }

    pub fn provide_toolchain(&self) -> Result<()> {
        self.session.host.provide_for(self.session.project, self.recipe, self.session.report)
    }

    /// The folder of the source in which the build starts.
    pub fn subdir(&self) -> &Path {
        match &self.recipe.source {
            Some(SourceRef::Named { subdir, .. }) => subdir,
            _ => Path::new(""),
        }
    }

    fn check_entry_point(&self) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        let Some(file) = self.builder.missing_entry_point(self, source) else { return Ok(()) };
        let folder = source.root.join(self.subdir());
        let advice = match detect(|file| source.has(&self.subdir().join(file))) {
            Some(seen) => format!("it has {}, so write `{}` in the recipe", seen.file, seen.keys().join("` and `")),
            None => "check the recipe's `source` and `builder`".to_owned(),
        };
        bail!("{} has no {file}; {advice}", folder.display())
    }

    /// The name in the source of a file in the view, or in a unit's copy of it.
    pub fn name_in_source(&self, path: &Path) -> Option<String> {
        let rest = match self.recipe.is_in_source() {
            true => {
                let mut parts = path.strip_prefix(&self.dir).ok()?.iter();
                (parts.nth(1)? == BUILD_DIR).then(|| tree::name_of(parts.as_path().as_os_str()))?
            }
            false => {
                let view = self.source.as_ref()?.view();
                is_in(path, view)
                    .then(|| tree::name_of(path.as_os_str()))?
                    .split_off(tree::name_of(view.as_os_str()).len())
            }
        };
        tree::normalize(&rest)
    }

    /// Whether its result names the developer's own files, and so is of no use to anyone else.
    pub fn is_personal(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.placement != Placement::Copy)
    }

    /// Whether it is the developer's own code, or a fetched source that they have changed.
    pub fn is_edited(&self) -> Result<bool> {
        let planned = &self.session.plan.components[self.component].builds[self.name];
        let (Some(source), Some(Origin::Managed(_)), false) = (&self.source, &planned.origin, self.is_personal())
        else {
            return Ok(true);
        };
        let (_, dirty) = self.session.revision(self.component, self.name, &source.root, source.digest)?;
        Ok(dirty == Some(true) || sources::built::has_moved(&source.root)?)
    }

    fn setup_inputs(&self) -> Result<Inputs> {
        let Session { host, plan, .. } = self.session;
        let mut inputs = Inputs::default();
        inputs.add("Rockwright's build rules", RULES);
        let own_tree = self.source.iter().filter(|_| self.is_personal());
        let how = |it: &Source| {
            if it.is_in_place() {
                format!("on ({})", it.view().display())
            } else {
                format!("on (a copy of {})", it.root.display())
            }
        };
        inputs.add(in_place::INPUT, String::from_iter(own_tree.map(how)));
        inputs.add("the prefix", if self.recipe.rewrite_prefix { "rewritten" } else { "" });
        inputs.add("the build's name", format!("{} {}", self.component, self.name));
        let builder = self.recipe.kind().map(|name| format!("{name:?} {}", self.subdir().display()));
        inputs.add("the builder", builder.unwrap_or_default());
        if let Some(import) = &self.import {
            inputs.add("the ROCm base", import.digest);
            inputs.add("the recipe's imports", serde_json::to_string(&self.recipe.import)?);
        } else {
            inputs.add("the C compiler", &host.c.identity);
            inputs.add("the C++ compiler", host.cxx.as_ref().map_or("", |cxx| &cxx.identity));
            self.flags.add_to(&mut inputs);
            inputs.add("autoreconf", if self.recipe.autoreconf { "on" } else { "" });
            inputs.add("in_source", if self.recipe.in_source { "on" } else { "" });
            inputs.add("ninja", if self.recipe.ninja { "on" } else { "" });
            inputs.add("the commands", Vec::from_iter(self.recipe.commands.iter().map(shell_line)).join("; "));
            inputs.add("the toolchain", self.toolchain()?.map_or(String::new(), |it| it.identity));
            inputs.add("werror", if super::builders::werror::is_dropped(self) { "off" } else { "" });
            inputs.add("precompile_include", if self.recipe.precompile_include { "on" } else { "" });
            inputs.add("the make arguments", shell_line(&self.recipe.make));
            inputs.add("the version stamp", self.stamp().unwrap_or_default());
        }
        self.add_recipe_files(self.setup_texts(), &mut inputs)?;
        for name in requirements::of_build(&plan.components[self.component], self.recipe) {
            inputs.add(format!("the host's {name}"), host.found.get(name).map_or("", |found| &found.identity));
        }
        inputs.add("the HIP compiler", host.hip.as_ref().filter(|_| self.recipe.hip).map_or("", |hip| &hip.identity));
        Ok(inputs)
    }

    /// The recipe's texts that reach configure or the compiler, placeholders and all.
    pub fn setup_texts(&self) -> impl Iterator<Item = &String> {
        let variants = self.recipe.python.iter().flat_map(|python| python.with.iter().chain(&python.without));
        let commands = self.recipe.make.iter().chain(self.recipe.commands.iter().flatten());
        self.flags.args.iter().chain(self.flags.variables.values()).chain(commands).chain(variants)
    }

    /// Adds each file or folder that `texts` name through `@recipe_dir@`.
    pub fn add_recipe_files<'t>(&self, texts: impl Iterator<Item = &'t String>, inputs: &mut Inputs) -> Result<()> {
        for rest in texts.flat_map(|text| text.split("@recipe_dir@").skip(1)).map(|rest| rest.trim_start_matches('/')) {
            // The name ends with the text, unless that is a command or a list.
            let first_word = rest.split([' ', ';', ':', ',', '"', '\'']).next().unwrap_or_default();
            let Some(name) = [rest, first_word].into_iter().find(|name| self.recipe_dir.join(name).exists()) else {
                continue;
            };
            inputs.add(
                format!("{RECIPE_FILE}{name}"),
                source::digest_of(&self.recipe_dir.join(name), self.session.layout)?,
            );
        }
        Ok(())
    }

    /// `deps` are the component's direct dependencies. `pynone` comes first.
    pub fn units(&'a self, deps: &[(&str, &Staged)]) -> Result<Vec<Unit<'a>>> {
        let component = &self.session.plan.components[self.component];
        let mut variants = vec![(self.recipe.python.as_ref().map(|_| NO_PYTHON), None)];
        let pythons = self.session.host.pythons.iter().filter(|_| self.recipe.python.is_some());
        variants.extend(pythons.map(|python| (Some(python.variant.as_str()), Some(python))));
        let mut families: Vec<_> = component.families.iter().map(Some).collect();
        families.resize(families.len().max(1), None);

        let mut units = Vec::new();
        for (family, (variant, python)) in
            families.iter().flat_map(|&family| variants.iter().map(move |&it| (family, it)))
        {
            let flavour: Vec<&str> = family.map(|family| family.name.as_str()).into_iter().chain(variant).collect();
            let dir = self.dir.join(if flavour.is_empty() { "generic".to_owned() } else { flavour.join("-") });
            let label = [Vec::from_iter((component.builds.len() > 1).then_some(self.name)), flavour].concat().join("-");
            let (setup, inputs) = (self.setup.clone(), Inputs::default());
            let mut unit = Unit { job: self, variant, python, family, label, dir, setup, inputs };
            unit.setup.add(
                "the GPU family",
                family.map_or(String::new(), |it| format!("{} {}", it.name, it.targets.join(" "))),
            );
            unit.setup.add("the variant", variant.unwrap_or_default());
            unit.setup.add("the variant's arguments", shell_line(unit.variant_args()));
            unit.setup.add("the Python", python.map_or("", |python| &python.identity));
            unit.inputs = unit.all_inputs(deps)?;
            units.push(unit);
        }
        Ok(units)
    }
}

impl Unit<'_> {
    /// Its name in progress lines and errors.
    pub fn task(&self) -> String {
        let component = self.job.component;
        if self.label.is_empty() { component.to_owned() } else { format!("{component} ({})", self.label) }
    }

    pub fn family_name(&self) -> Option<&str> {
        self.family.map(|family| family.name.as_str())
    }

    pub fn build_dir(&self) -> PathBuf {
        self.dir.join(BUILD_DIR)
    }

    /// The copy of the source that its tools work on.
    pub fn source_copy(&self) -> Option<PathBuf> {
        self.job
            .source
            .as_ref()
            .map(|it| if self.job.recipe.is_in_source() { self.build_dir() } else { it.view().to_owned() })
    }

    /// Where its tools start.
    pub fn work_dir(&self) -> PathBuf {
        let subdir = self.job.subdir().components().filter(|_| self.job.recipe.is_in_source());
        self.build_dir().components().chain(subdir).collect()
    }

    pub fn variant_args(&self) -> &[String] {
        match &self.job.recipe.python {
            Some(variants) if self.python.is_some() => &variants.with,
            Some(variants) => &variants.without,
            None => &[],
        }
    }

    /// The recipe's steps that this unit takes.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        let has = |path: &PathBuf| self.job.source.as_ref().is_some_and(|source| source.has(path));
        let applies =
            move |step: &&Step| (!step.once || self.python.is_none()) && step.only_if.as_ref().is_none_or(has);
        self.job.recipe.steps.iter().filter(applies)
    }

    fn all_inputs(&self, deps: &[(&str, &Staged)]) -> Result<Inputs> {
        let job = self.job;
        let mut inputs = self.setup.clone();
        inputs.add(SOURCE, job.source.as_ref().map_or(String::new(), |source| source.digest.to_string()));
        let edited = job.source.iter().flat_map(|source| &source.edited_inputs);
        inputs.add("the list of generators' inputs that are newer than their output", shell_line(edited));
        let run_deps: Vec<&String> = job.session.plan.components[job.component].run_deps().collect();
        for (name, staged) in deps {
            let kind = if run_deps.iter().any(|dep| dep == name) { "dependency" } else { "build dependency" };
            inputs.add(format!("the {kind} {name}"), staged.closure_for(self.family_name()));
        }
        let installs = |args: &Vec<String>| if args.is_empty() { "none".to_owned() } else { shell_line(args) };
        inputs.add("the install arguments", job.recipe.make_install.as_ref().map_or(String::new(), installs));
        inputs.add("the files that find their prefix", shell_line(&job.recipe.finds_prefix));
        inputs.add("the licence files", shell_line(&job.recipe.license_files));
        inputs.add("the install folder", job.recipe.install_under.as_deref().unwrap_or_default());
        inputs.add("--split-debug", if job.session.options.split_debug && job.import.is_none() { "on" } else { "" });
        let steps: Vec<&Step> = self.steps().collect();
        inputs.add("the recipe's steps", Digest::of(serde_json::to_vec(&steps)?));
        let texts = steps.iter().flat_map(|step| step.texts()).chain(job.recipe.make_install.iter().flatten());
        job.add_recipe_files(texts, &mut inputs)?;
        Ok(inputs)
    }

    /// The key that all build folders share, then the one for a result that only this build folder may use again.
    /// What make gives after an edit is only as right as the project's rules, so it must not spread.
    pub fn cache_keys(&self) -> Result<[Digest; 2]> {
        let epoch = self.job.source.as_ref().map(Source::epoch).transpose()?.flatten().unwrap_or_default();
        let key = self.inputs.key();
        Ok([key, Digest::of(format!("{key} {epoch} {}", self.dir.display()))])
    }
}
