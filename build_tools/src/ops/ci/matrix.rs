//! The jobs that build a selection: platform × variant × stage × GPU family, in waves.

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

use super::changes::Changes;
use super::settings::{RELEASE, Settings, Variant};
use super::waves;
use crate::base::names;
use crate::base::report::Report;
use crate::model::plan::{self, BaseChoice, Plan, Selection};
use crate::model::project::Project;
use crate::model::project::topology::Platform;

/// GitHub refuses a larger `strategy.matrix`.
const JOB_LIMIT: usize = 256;

pub struct Request {
    /// Instead of the selection's one.
    pub all_platforms: bool,
    pub tier: Option<String>,
    /// With none, `release`.
    pub variants: Vec<String>,
    pub changed_since: Option<String>,
    pub allow_empty: bool,
}

/// A platform and a variant. Its artifacts have the same names as any other's, so it needs a run of its own.
#[derive(Clone, Serialize)]
pub struct Lane {
    pub platform: Platform,
    pub variant: String,
    /// To append to the run id; empty for `release`.
    pub run_suffix: String,
}

#[derive(Serialize)]
pub struct Job {
    #[serde(flatten)]
    pub lane: Lane,
    pub stage: String,
    /// `generic` for target-neutral components.
    pub family: String,
    pub wave: usize,
    pub components: Vec<String>,
    /// What `build` needs, besides the store, to do this job.
    pub args: Vec<String>,
}

/// The components of one lane that an earlier run must supply.
#[derive(Serialize)]
pub struct Unchanged {
    #[serde(flatten)]
    pub lane: Lane,
    pub components: Vec<String>,
}

#[derive(Default)]
pub struct Matrix {
    /// By wave.
    pub jobs: Vec<Job>,
    pub unchanged: Vec<Unchanged>,
}

struct Planner<'a> {
    project: &'a Project,
    settings: Settings,
    selection: &'a Selection,
    base: Option<BaseChoice>,
    sealed: bool,
    tier: Vec<String>,
    /// With several, a component that is named need not suit each.
    has_many_lanes: bool,
    report: &'a dyn Report,
}

/// Each job is given the choice of `base`, so that none makes its own.
pub(crate) fn make_on(
    project: &Project,
    selection: &Selection,
    base: Option<BaseChoice>,
    sealed: bool,
    request: &Request,
    report: &dyn Report,
) -> Result<Matrix> {
    let settings = Settings::load(project)?;
    let platforms =
        if request.all_platforms { vec![Platform::Linux, Platform::Windows] } else { vec![selection.platform] };
    let typed = request.variants.iter().map(String::as_str).chain(request.variants.is_empty().then_some(RELEASE));
    let tier = request.tier.as_deref().map(|tier| settings.tier(tier)).transpose()?.unwrap_or_default();
    let has_many_lanes = platforms.len() > 1 || request.variants.len() > 1;
    let planner = Planner { project, settings, selection, base, sealed, tier, has_many_lanes, report };
    let variants: IndexMap<&str, &Variant> = typed.map(|name| planner.settings.variant(name)).collect::<Result<_>>()?;
    let changes = request.changed_since.as_deref().map(|revision| Changes::since(project, revision)).transpose()?;

    let mut matrix = Matrix::default();
    let mut planned = IndexSet::new();
    for (&name, variant) in &variants {
        let mut is_used = false;
        for &platform in &platforms {
            let run_suffix = if name == RELEASE { String::new() } else { format!("-{name}") };
            let lane = Lane { platform, variant: name.to_owned(), run_suffix };
            let Some(plan) = planner.plan(&lane, variant)? else { continue };
            is_used |= !plan.components.is_empty();
            planned.extend(plan.components.keys().cloned());
            let affected = changes.as_ref().map(|it| it.affected(&plan, &planner.settings.ignore)).transpose()?;
            affected.iter().flatten().for_each(|(name, why)| report.note(&format!("{}: {name}: {why}", lane.title())));
            let is_built = |name: &str| affected.as_ref().is_none_or(|affected| affected.contains_key(name));
            let mut args = [shared_args(selection, base), variant.args.clone()].concat();
            let sealed = sealed && platform == Platform::Linux;
            args.extend(sealed.then(|| "--sealed".to_owned()));
            let is_sanitized = variant.args.iter().any(|arg| arg.starts_with("--sanitize"));
            ensure!(
                !(sealed && is_sanitized),
                names::usage(format!("the variant {name} has sanitizers, so it cannot be --sealed"))
            );
            matrix.add(project, &plan, &lane, &args, is_built);
        }
        let places: Vec<String> = platforms.iter().map(Platform::to_string).collect();
        ensure!(
            is_used || request.allow_empty,
            "the matrix is empty for the variant {name}: nothing selected can be built on {}\n  select something else, \
             or add --allow-empty",
            places.join(" or ")
        );
    }
    if let Some(name) = selection.components.iter().find(|name| !planned.contains(*name) && !planned.is_empty()) {
        bail!("cannot build {name} on any of these platforms and variants; leave it out");
    }
    matrix.jobs.sort_by_key(|job| job.wave);
    if let Some(wave) = (1..=matrix.waves()).find(|&wave| matrix.wave(wave).len() > JOB_LIMIT) {
        bail!("wave {wave} has more than the {JOB_LIMIT} jobs that GitHub allows; select fewer families or variants");
    }
    Ok(matrix)
}

/// The settings of a selection that change what its components are made of.
fn shared_args(selection: &Selection, base: Option<BaseChoice>) -> Vec<String> {
    let channel = selection.channel.iter().flat_map(|channel| ["--sources", channel]);
    let base = base.into_iter().flat_map(|base| ["--rocm-base", base.name()]);
    let trees = selection.own_trees.iter().map(|(name, dir)| format!("--source={name}={}", dir.display()));
    channel
        .chain(selection.bundle_sysdeps.then_some("--bundle-sysdeps"))
        .chain(base)
        .map(str::to_owned)
        .chain(trees)
        .collect()
}

impl Planner<'_> {
    fn plan(&self, lane: &Lane, variant: &Variant) -> Result<Option<Plan>> {
        let skip = |what: &str, why: &str| self.report.note(&format!("{}: skipping {what}: {why}", lane.title()));
        if !variant.supports(lane.platform) {
            skip("everything", "the variant is not for this platform");
            return Ok(None);
        }
        let mut selection = self.selection.clone();
        selection.platform = lane.platform;
        selection.families.extend(self.tier.iter().cloned());
        if self.has_many_lanes && !selection.components.is_empty() {
            let artifacts = &self.project.topology.artifacts;
            let suits = |name: &String| artifacts.get(name).is_none_or(|artifact| artifact.supports(lane.platform));
            for name in selection.components.extract_if(.., |name| !suits(name)) {
                skip(&name, &format!("not available on {}", lane.platform));
            }
            // Losing every name must not turn into selecting everything.
            selection.switches.entry("ALL".to_owned()).or_insert(false);
        }
        let mut plan = plan::make_on(self.project, &selection, self.base)?;

        let (mut dropped, mut bare) = (IndexMap::new(), Vec::new());
        for (name, component) in plan.components.iter_mut().filter(|(_, it)| !it.families.is_empty()) {
            component.families.retain(|family| {
                let obstacle = self.settings.obstacle(family, lane.platform, variant);
                dropped.extend(obstacle.map(|why| (family.name.clone(), why)));
                obstacle.is_none()
            });
            bare.extend(component.families.is_empty().then(|| name.clone()));
        }
        dropped.iter().for_each(|(family, why)| skip(family, why));
        plan.components.values_mut().for_each(|component| component.named &= !self.has_many_lanes);
        if self.sealed && lane.platform == Platform::Linux {
            crate::host::sealed::skip_unsealable(&mut plan)?;
        }
        for name in bare {
            if plan.components.contains_key(&name) {
                plan.skip(&name, "none of the selected GPU families is built here")?;
            }
        }
        plan.skipped.iter().for_each(|skipped| skip(&skipped.name, &skipped.reason));
        Ok(Some(plan))
    }
}

impl Lane {
    /// As `linux` or `linux-asan`.
    pub fn title(&self) -> String {
        self.platform.to_string().to_lowercase() + &self.run_suffix
    }
}

impl Matrix {
    fn add(&mut self, project: &Project, plan: &Plan, lane: &Lane, args: &[String], is_built: impl Fn(&str) -> bool) {
        let families_of = |name: &str| plan.components[name].families.iter().map(|family| family.name.as_str());
        for batch in waves::cut(&project.topology, plan, &is_built) {
            let components: Vec<String> = batch.components.iter().map(|&name| name.to_owned()).collect();
            let mut shares: Vec<(&str, Vec<&str>)> =
                families_of(batch.components[0]).map(|it| (it, vec![it])).collect();
            if shares.is_empty() {
                // A target-neutral component sees every family of a target-specific dependency.
                let deps = batch.components.iter().flat_map(|name| plan.all_deps(name));
                shares.push(("generic", deps.flat_map(families_of).collect::<IndexSet<_>>().into_iter().collect()));
            }
            for (family, needed) in shares {
                let families = (!needed.is_empty()).then(|| ["--amdgpu-families".to_owned(), needed.join(",")]);
                self.jobs.push(Job {
                    lane: lane.clone(),
                    stage: batch.stage.to_owned(),
                    family: family.to_owned(),
                    wave: batch.wave,
                    components: components.clone(),
                    args: components.iter().chain(families.iter().flatten()).chain(args).cloned().collect(),
                });
            }
        }
        let components: Vec<String> = plan.components.keys().filter(|name| !is_built(name)).cloned().collect();
        self.unchanged.extend((!components.is_empty()).then(|| Unchanged { lane: lane.clone(), components }));
    }

    pub fn waves(&self) -> usize {
        self.jobs.last().map_or(0, |job| job.wave)
    }

    pub fn wave(&self, wave: usize) -> Vec<&Job> {
        self.jobs.iter().filter(|job| job.wave == wave).collect()
    }

    /// The jobs of one wave or of all, of which there must be some unless `allow_empty`.
    pub fn chosen(&self, wave: Option<usize>, allow_empty: bool) -> Result<Vec<&Job>> {
        let jobs = wave.map_or_else(|| self.jobs.iter().collect(), |wave| self.wave(wave));
        let why = match self.waves() {
            0 => "no selected component has changed".to_owned(),
            last => format!("the last wave is {last}"),
        };
        ensure!(allow_empty || !jobs.is_empty(), "the matrix is empty: {why}; add --allow-empty if that may be");
        Ok(jobs)
    }

    /// Fails if a workflow that chains `limit` waves would leave jobs out.
    pub fn check_waves(&self, limit: usize) -> Result<()> {
        let late = self.jobs.iter().filter(|job| job.wave > limit).map(|job| job.components.join(", "));
        ensure!(
            self.waves() <= limit,
            "the matrix has {} waves, but --max-waves is {limit}; add waves to the workflow for:{}",
            self.waves(),
            names::bullet_list(late.collect::<IndexSet<_>>())
        );
        Ok(())
    }

    /// The step outputs; `printed` is the matrix that went to standard output. GitHub refuses an empty matrix, so one
    /// that a job's `if` must guard against is an empty text.
    pub fn outputs(&self, printed: &Value) -> Vec<(String, String)> {
        let is_empty = printed["include"].as_array().is_none_or(Vec::is_empty);
        let copy = if self.unchanged.is_empty() { String::new() } else { strategy(&self.unchanged).to_string() };
        let fixed = [
            ("matrix", printed.to_string()),
            ("empty", is_empty.to_string()),
            ("waves", self.waves().to_string()),
            ("copy", copy),
        ];
        let waves = (1..=self.waves()).map(|wave| (format!("wave{wave}"), strategy(&self.wave(wave)).to_string()));
        fixed.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(waves).collect()
    }
}

/// A `strategy.matrix`. Any other key at its top would become an axis.
pub fn strategy(entries: &[impl Serialize]) -> Value {
    json!({ "include": entries })
}
