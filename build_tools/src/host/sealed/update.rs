//! Asks conda-forge for the newest packages that answer a lock.

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::lock::{Lock, Package, Packages};
use super::{GLIBC, Isolation, Locked};
use crate::base::names;
use crate::base::report::Report;
use crate::host::conda;
use crate::host::requirements::Catalogue;
use crate::model::project::Project;

/// A package that the lock gained, lost, or has in another build.
#[derive(Serialize)]
#[non_exhaustive]
pub struct LockChange {
    pub environment: String,
    pub package: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Deserialize)]
struct Solution {
    actions: Actions,
}

#[derive(Deserialize)]
struct Actions {
    #[serde(rename = "LINK")]
    link: Vec<Solved>,
}

#[derive(Deserialize)]
struct Solved {
    r#fn: String,
    sha256: String,
}

/// Writes the project's lock, with the tools and toolchains that its recipes name. With `keep`, an environment whose
/// request is unchanged stays as it is.
pub fn update(project: &Project, default: &str, keep: bool, report: &dyn Report) -> Result<Vec<LockChange>> {
    let mut lock = Lock::load(&project.root, default)?;
    ask_for_tools(project, &mut lock.tools)?;
    lock.toolchains.retain(|name, _| project.toolchains.contains_key(name));
    for (name, toolchain) in &project.toolchains {
        lock.toolchains.entry(name.clone()).or_default().asked = toolchain.conda.clone();
    }
    let mut changes = Vec::new();
    for (name, environment) in lock.environments().filter(|(name, it)| !keep || it.ensure_answered(name).is_err()) {
        report.step(&name, "asking conda-forge");
        let packages = solve(&environment.asked).with_context(|| {
            let new = Vec::from_iter(environment.asked.iter().filter(|it| !environment.answered.contains(it)).cloned());
            format!(
                "cannot lock `{name}`{}",
                if new.is_empty() { String::new() } else { format!(" with {}", new.join(" ")) }
            )
        });
        report.done(&name, if packages.is_ok() { "locked" } else { "failed" });
        let (asked, answered) = (environment.asked.clone(), environment.asked.clone());
        let before = std::mem::replace(environment, Packages { asked, answered, packages: packages? });
        let gone = before.packages.iter().filter(|it| environment.find(&it.name).is_none());
        for package in environment.packages.iter().filter(|it| !before.packages.contains(it)).chain(gone) {
            let release = |of: &Packages| of.find(&package.name).map(|it| format!("{}-{}", it.version, it.build));
            let (before, after) = (release(&before), release(environment));
            changes.push(LockChange { environment: name.clone(), package: package.name.clone(), before, after });
        }
    }
    lock.save(&project.root).map(|()| changes)
}

fn ask_for_tools(project: &Project, tools: &mut Packages) -> Result<()> {
    let catalogue = Catalogue::load(&project.root)?;
    let made = [Isolation::Filter, Isolation::Namespaces(Default::default())].map(|it| Locked::tools(tools, &it));
    let made = Vec::from_iter(made.into_iter().flatten());
    let builds = project.topology.artifacts.keys().filter_map(|name| project.recipes.get(name));
    for build in builds.flat_map(|recipe| recipe.builds.values()) {
        for name in build.host.iter().chain(build.changes().flat_map(|change| &change.host)) {
            let requirement = catalogue.get(name);
            let program = requirement.tool.as_deref().unwrap_or(name);
            if requirement.library.is_some() || requirement.is_data() || made.iter().any(|it| it.has_program(program)) {
                continue;
            }
            let package = requirement.conda.clone().unwrap_or(name.clone());
            if tools.find(&package).is_none() && !tools.asked.contains(&package) {
                tools.asked.push(package);
            }
        }
    }
    Ok(())
}

fn solve(asked: &[String]) -> Result<Vec<Package>> {
    let scratch = tempfile::tempdir()?;
    let command = conda::create(&super::micromamba()?, &scratch.path().join("trial")).args(["--dry-run", "--json"]);
    // The answer must not depend on this machine.
    let machine = [("GLIBC", GLIBC), ("LINUX", "4.18"), ("ARCHSPEC", "x86_64"), ("CUDA", "")];
    let command = command.with(|it| it.envs(machine.map(|(name, value)| (format!("CONDA_OVERRIDE_{name}"), value))));
    let output = command.args(["--platform", "linux-64"]).args(asked).output()?;
    let Ok(solution) = serde_json::from_str::<Solution>(&output.stdout) else {
        let said: serde_json::Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        let lists = ["solver_problems", "log_history"].into_iter().filter_map(|key| said[key].as_array());
        let reasons =
            lists.flatten().filter_map(|it| it.as_str().or(it["message"].as_str())).chain(output.stderr.lines());
        bail!(
            "conda-forge gives no answer:{}\n  check the network and the names. A tool whose package has another \
             name needs `conda = \"PACKAGE\"` in features/host-packages.toml",
            names::bullet_list(reasons)
        );
    };
    let lines = solution.actions.link.into_iter().map(|it| format!("{} {}", it.r#fn, it.sha256));
    let mut packages = lines.map(Package::try_from).collect::<Result<Vec<_>, _>>().map_err(|error| anyhow!(error))?;
    packages.sort();
    Ok(packages)
}
