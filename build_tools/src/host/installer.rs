//! The distribution's package manager: the commands that install requirements, and running them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::requirements::Requirement;
use crate::base::process::Cmd;
use crate::base::report::Report;
use crate::base::{os, process};

pub struct Installation {
    commands: Vec<Vec<String>>,
    /// What only an administrator can do, and the commands may need.
    preconditions: Vec<&'static str>,
}

impl Installation {
    /// `None` where there is neither apt nor dnf.
    pub fn of(requirements: &[Requirement]) -> Option<Installation> {
        let manager = ["apt-get", "dnf"].into_iter().find(|name| which::which(name).is_ok())?;
        let is_apt = manager == "apt-get";
        let packages: IndexSet<&str> =
            requirements.iter().flat_map(|it| if is_apt { &it.apt } else { &it.dnf }).map(String::as_str).collect();
        let mut installation = match is_apt {
            true => Installation::running(&["apt-get update", "apt-get install -y --no-install-recommends"]),
            false => Installation::with_dnf(Path::new("/etc"), requirements.iter().any(|it| it.epel)),
        };
        installation.commands.last_mut()?.extend(packages.into_iter().map(str::to_owned));
        if !os::is_superuser() {
            installation.commands.iter_mut().for_each(|words| words.insert(0, "sudo".to_owned()));
        }
        Some(installation)
    }

    fn running(lines: &[&str]) -> Installation {
        let commands = lines.iter().map(|line| line.split(' ').map(str::to_owned).collect()).collect();
        Installation { commands, preconditions: Vec::new() }
    }

    /// RHEL and its rebuilds keep texinfo, ninja, DejaGnu and much that others depend on in a builder repository,
    /// which is off by default. It is enabled for the one command.
    fn with_dnf(etc: &Path, needs_epel: bool) -> Installation {
        let (mut install, mut lines, mut preconditions) = ("dnf install -y".to_owned(), Vec::new(), Vec::new());
        let release = std::fs::read_to_string(etc.join("os-release")).unwrap_or_default().replace(['"', '\''], "");
        let field = |key: &str| release.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
        let is_rhel = field("ID=") == "rhel";
        if !(is_rhel || field("ID_LIKE=").contains("rhel") || field("PLATFORM_ID=").starts_with("platform:el")) {
            return Installation::running(&[&install]);
        }
        let repositories = dnf_repositories(etc);
        let named = |names: &[&str]| {
            let matching = repositories.iter().filter(|id| names.iter().any(|name| id.to_lowercase().contains(name)));
            // The longer names are those of sources, debug files and extended support. UBI's holds only a part.
            matching.min_by_key(|id| (id.starts_with("ubi"), id.len()))
        };
        let mut enable = Vec::from_iter(named(&["crb", "powertools", "codeready"]));
        if enable.is_empty() {
            preconditions.push("enable the CodeReady Builder repository (CRB, or PowerTools)");
        }
        match named(&["epel"]) {
            _ if !needs_epel => {}
            Some(epel) => enable.push(epel),
            None if is_rhel => {
                preconditions.push("add EPEL, as https://docs.fedoraproject.org/en-US/epel/getting-started/ says")
            }
            None => lines.push("dnf install -y epel-release"),
        }
        install.extend(enable.iter().map(|id| format!(" --enablerepo={id}")));
        lines.push(&install);
        Installation { preconditions, ..Installation::running(&lines) }
    }

    pub fn line(&self) -> String {
        let line = self.commands.iter().map(process::shell_line).collect::<Vec<_>>().join(" && ");
        if self.preconditions.is_empty() { line } else { format!("{line}  # {}", self.advice()) }
    }

    fn advice(&self) -> String {
        match self.preconditions.is_empty() {
            true => "install these packages another way".to_owned(),
            false => format!("first {}", self.preconditions.join(", and ")),
        }
    }

    pub fn run(&self, report: &dyn Report) -> Result<()> {
        for (index, words) in self.commands.iter().enumerate() {
            let command = Cmd::new(&words[0]).args(&words[1..]).env("DEBIAN_FRONTEND", "noninteractive");
            let line = command.line();
            report.announce(&line);
            let status = command.show().with_context(|| format!("ask an administrator to run: {}", self.line()))?;
            // One unreachable third-party repository fails an update, yet the packages may well be there.
            let may_fail = index + 1 < self.commands.len();
            ensure!(
                status.success() || may_fail,
                "`{line}` failed ({}); {}, then run again",
                process::describe(status),
                self.advice()
            );
        }
        Ok(())
    }
}

/// The ids of the repositories that are defined, whether or not they are enabled.
fn dnf_repositories(etc: &Path) -> Vec<String> {
    let files = std::fs::read_dir(etc.join("yum.repos.d")).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "repo"));
    let text = files.flat_map(std::fs::read_to_string).collect::<Vec<_>>().join("\n");
    text.lines().filter_map(|line| Some(line.trim().strip_prefix('[')?.strip_suffix(']')?.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    fn line(release: &str, repositories: &str, needs_epel: bool) -> String {
        let etc = tempfile::tempdir().unwrap();
        let sections: String = repositories.split(' ').map(|id| format!("[{id}]\nenabled=0\n")).collect();
        crate::base::files::write(&etc.path().join("os-release"), release).unwrap();
        std::fs::create_dir(etc.path().join("yum.repos.d")).unwrap();
        crate::base::files::write(&etc.path().join("yum.repos.d/all.repo"), sections).unwrap();
        super::Installation::with_dnf(etc.path(), needs_epel).line().replace('\'', "")
    }

    #[test]
    fn dnf_gets_the_repositories_that_each_distribution_needs() {
        let (rebuild, rhel) = ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "ID=\"rhel\"\nID_LIKE=\"fedora\"\n");
        assert_eq!(line("ID=fedora\n", "fedora updates", true), "dnf install -y");
        assert_eq!(
            line(rebuild, "baseos powertools-source powertools", false),
            "dnf install -y --enablerepo=powertools"
        );
        assert_eq!(
            line(rebuild, "crb crb-debuginfo", true),
            "dnf install -y epel-release && dnf install -y --enablerepo=crb"
        );
        assert_eq!(line(rebuild, "epel-testing epel crb", true), "dnf install -y --enablerepo=crb --enablerepo=epel");
        let builder = "codeready-builder-for-rhel-9-x86_64";
        let subscribed = format!("ubi-9-codeready-builder-rpms {builder}-eus-rpms {builder}-rpms");
        let without_epel = line(rhel, &subscribed, true);
        assert!(without_epel.starts_with(&format!("dnf install -y --enablerepo={builder}-rpms  # first add EPEL")));
        assert!(line(rhel, "baseos", false).starts_with("dnf install -y  # first enable the CodeReady Builder"));
    }
}
