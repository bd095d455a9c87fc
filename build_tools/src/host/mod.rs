//! What this machine offers a plan: compilers, tools, libraries, Pythons and the ROCm base.

pub mod compiler;
pub(crate) mod conda;
pub mod environment;
pub mod hip;
pub mod installer;
pub mod licences;
pub(crate) mod packages;
pub mod probes;
pub mod python;
pub mod requirements;
pub mod resources;
pub mod rocm;
pub(crate) mod sealed;
pub(crate) mod toolchains;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use self::compiler::Compiler;
use self::hip::Hip;
use self::installer::Installation;
use self::probes::Probes;
use self::python::{Python, Verdict};
use self::requirements::{Catalogue, Found};
use crate::base::report::Report;
use crate::model::plan::{BaseChoice, Plan};
use crate::model::project::Project;
use crate::model::project::builders::Kind;
use crate::model::project::recipe::Build;
use crate::model::project::topology::Platform;

const PROBE_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Request {
    pub cc: Option<String>,
    pub cxx: Option<String>,
    pub rocm_path: Option<PathBuf>,
    pub unpack_base: Option<rocm::Unpack>,
    /// With none named, the default `python3` is used if it can be embedded.
    pub pythons: Vec<PathBuf>,
    pub no_python: bool,
    pub install_deps: bool,
    pub offline: bool,
    pub needs_git: bool,
}

pub struct Host {
    pub c: Compiler,
    pub cxx: Option<Compiler>,
    /// The tools and libraries that the plan's recipes name.
    pub found: HashMap<String, Found>,
    pub pythons: Vec<Python>,
    pub base: Option<rocm::Base>,
    pub hip: Option<Hip>,
    pub probes: Probes,
    pub(crate) toolchains: toolchains::Toolchains,
    pub(crate) sealed: Option<sealed::Toolchain>,
}

/// Each requirement with the components that have it.
type Needs<'a> = IndexMap<&'a str, IndexSet<&'a str>>;

struct Survey {
    c: Option<Compiler>,
    cxx: Option<Compiler>,
    found: HashMap<String, Found>,
}

/// Checks, and on request installs, all that `plan` needs, and takes out of it what this host cannot build.
pub fn prepare(project: &Project, plan: &mut Plan, request: &Request, report: &dyn Report) -> Result<Host> {
    ensure_buildable(project, plan)?;
    let probes = Probes::open()?;
    let catalogue = Catalogue::load(&project.root)?;
    let needs = needs(plan, request);
    let libraries: Vec<_> = builds(plan).flat_map(|build| &build.import).flat_map(|it| &it.libraries).collect();
    let search =
        (!libraries.is_empty()).then(|| rocm::Search::new(&project.root, libraries, &plan.channel)).transpose()?;
    let search = search.map(|search| search.unpacking(request.unpack_base).only(plan.base));
    rocm::announce_source_base(project, plan, report)?;
    let choose_base = || search.as_ref().map(|it| it.choose(request.rocm_path.as_deref(), report)).transpose();

    // A run that asks for conda's base looks for a newer one than it has.
    let refreshes = request.install_deps && !request.offline && plan.base == Some(BaseChoice::Conda);
    let mut base = if refreshes { None } else { choose_base()? };
    let mut survey = Survey::take(&needs, &catalogue, request, &probes)?;
    if request.install_deps && !request.offline {
        if let Some(installation) = survey.installation(&needs, &catalogue) {
            installation.run(report)?;
            survey = Survey::take(&needs, &catalogue, request, &probes)?;
        }
        let wants_conda = refreshes || (plan.base.is_none() && matches!(base, Some(Err(_))));
        if let Some(search) = search.as_ref().filter(|_| wants_conda) {
            search.install(report)?;
            base = choose_base()?;
        }
    }
    let no_base = base.as_ref().and_then(|base| base.as_ref().err());
    survey.ensure_complete(&needs, &catalogue, no_base, plan.base, request)?;

    let base = base.and_then(Result::ok);
    let c = survey.c.context("no C compiler is found; install one, or name it with --cc")?;
    survey.found.extend(catalogue.find_inherited(plan, &c, &probes)?);
    let (cxx, found, toolchains) = (survey.cxx, survey.found, toolchains::Toolchains::new(request));
    let mut host = Host { c, cxx, found, pythons: Vec::new(), base, hip: None, probes, toolchains, sealed: None };
    if builds(plan).any(|build| build.python.is_some()) && !request.no_python {
        host.pythons = host.choose_pythons(request, &catalogue, report)?;
    }
    if builds(plan).any(|build| build.hip) {
        host.hip = Hip::find(host.base.as_ref().map(|base| base.prefix.as_path()), &host.probes)?;
        host.keep_buildable_families(plan, report)?;
    }
    Ok(host)
}

fn ensure_buildable(project: &Project, plan: &Plan) -> Result<()> {
    ensure!(
        plan.platform == Platform::HOST,
        "cannot build for {} on {}; `plan` and `fetch` take --platform, but a build needs that platform",
        plan.platform,
        Platform::HOST
    );
    for (name, component) in plan.components.iter().filter(|_| cfg!(windows)) {
        ensure!(
            component.builds.values().all(|build| build.recipe.kind() != Some(Kind::Autotools)),
            "cannot build {name}: the autotools builder needs Linux; give it `disable_platforms = [\"windows\"]` in \
             the topology, or use --without {name}"
        );
    }
    plan.check_recipes(project)
}

/// The verdict on each of `executables`, or on the default `python3`.
pub fn examine_pythons(executables: &[PathBuf]) -> Result<Vec<Verdict>> {
    let probes = Probes::open()?;
    let compiler = Compiler::find(false, None, &probes)?.context("testing a Python needs a C compiler; install gcc")?;
    let default = [PathBuf::from("python3")];
    let executables = if executables.is_empty() { &default } else { executables };
    executables.iter().map(|executable| python::examine(executable, &compiler, &probes)).collect()
}

pub fn builds(plan: &Plan) -> impl Iterator<Item = &Build> {
    plan.components.values().flat_map(|component| component.builds.values()).map(|build| &build.recipe)
}

pub fn needs<'a>(plan: &'a Plan, request: &Request) -> Needs<'a> {
    let mut needs = Needs::new();
    if request.needs_git {
        needs.entry("git").or_default().insert("fetch");
    }
    for (name, component) in &plan.components {
        for requirement in component.builds.values().flat_map(|it| requirements::of_build(component, &it.recipe)) {
            needs.entry(requirement).or_default().insert(name);
        }
    }
    needs
}

impl Survey {
    fn take(needs: &Needs, catalogue: &Catalogue, request: &Request, probes: &Probes) -> Result<Survey> {
        let c = Compiler::find(false, request.cc.as_deref(), probes)?;
        let cxx = Compiler::find(true, request.cxx.as_deref(), probes)?;
        let mut found = HashMap::new();
        for &name in needs.keys() {
            let met = match name {
                "cc" => c.as_ref().map(|_| Found::default()),
                "c++" => cxx.as_ref().map(|_| Found::default()),
                _ => catalogue.find(name, c.as_ref(), probes)?,
            };
            found.extend(met.map(|met| (name.to_owned(), met)));
        }
        Ok(Survey { c, cxx, found })
    }

    fn missing<'a>(&self, needs: &Needs<'a>) -> Vec<&'a str> {
        needs.keys().copied().filter(|name| !self.found.contains_key(*name)).collect()
    }

    fn installation(&self, needs: &Needs, catalogue: &Catalogue) -> Option<Installation> {
        let missing: Vec<_> = self.missing(needs).into_iter().map(|name| catalogue.get(name)).collect();
        if missing.is_empty() { None } else { Installation::of(&missing) }
    }

    fn ensure_complete(
        &self,
        needs: &Needs,
        catalogue: &Catalogue,
        no_base: Option<&String>,
        choice: Option<BaseChoice>,
        request: &Request,
    ) -> Result<()> {
        let mut lines = Vec::new();
        for name in self.missing(needs) {
            lines.push(format!("  {name} (for {})", needs[name].iter().copied().collect::<Vec<_>>().join(", ")));
        }
        lines.extend(no_base.iter().map(|reason| format!("  a ROCm base ({reason})")));
        if lines.is_empty() {
            return Ok(());
        }
        match self.installation(needs, catalogue) {
            Some(installation) => lines.push(format!("install: {}", installation.line())),
            None if self.missing(needs).is_empty() => {}
            None => lines.push("install them with this system's package manager".to_owned()),
        }
        let takes_path = no_base.is_some() && choice != Some(BaseChoice::Conda);
        lines.extend(takes_path.then(|| "name a ROCm installation with --rocm-path".to_owned()));
        if no_base.is_some() && choice == Some(BaseChoice::Installed) {
            lines.push("or choose another kind with --rocm-base".to_owned());
        } else if request.offline {
            lines.push("--install-deps does nothing with --offline".to_owned());
        } else if !request.install_deps {
            lines.push(
                "or add --install-deps, which uses apt or dnf, and conda-forge for what a ROCm base needs".to_owned(),
            );
        }
        bail!("this machine lacks what the build needs:\n  {}", lines.join("\n  "))
    }
}

impl Host {
    fn choose_pythons(&self, request: &Request, catalogue: &Catalogue, report: &dyn Report) -> Result<Vec<Python>> {
        let examine = |executable: &Path| python::examine(executable, &self.c, &self.probes);
        if !request.pythons.is_empty() {
            return python::require_all(request.pythons.iter().map(|it| examine(it)).collect::<Result<_>>()?);
        }
        let mut verdict = examine(Path::new("python3"))?;
        let is_distributions = verdict.executable.canonicalize().is_ok_and(|real| real.starts_with("/usr/bin"));
        let headers = Installation::of(&[catalogue.get("python-headers")]).filter(|_| is_distributions);
        if let (Err(_), Some(headers), true) = (&verdict.python, &headers, request.install_deps && !request.offline) {
            headers.run(report)?;
            verdict = examine(Path::new("python3"))?;
        }
        let executable = verdict.executable.display();
        match &verdict.python {
            Ok(python) => report.note(&format!("Python: {} from {executable}", python.variant)),
            Err(reason) => report.warn(&format!(
                "building only pynone, because {executable} cannot be embedded: {reason}\n  name another with \
                 --python{}",
                headers.map_or(String::new(), |headers| format!(", or run: {}", headers.line()))
            )),
        }
        Ok(verdict.python.into_iter().collect())
    }
}
