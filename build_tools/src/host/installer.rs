//! The distribution's package manager: the commands that install requirements, and running them.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::requirements::Requirement;
use crate::os;
use crate::process::{self, Cmd};
use crate::report::Report;

pub struct Installation {
    commands: Vec<Vec<String>>,
}

impl Installation {
    /// `None` where there is neither apt nor dnf.
    pub fn of(requirements: &[Requirement]) -> Option<Installation> {
        let manager = ["apt-get", "dnf"].into_iter().find(|name| which::which(name).is_ok())?;
        let is_apt = manager == "apt-get";
        let packages: IndexSet<&str> =
            requirements.iter().flat_map(|it| if is_apt { &it.apt } else { &it.dnf }).map(String::as_str).collect();
        let mut commands = match is_apt {
            true => vec![vec![manager, "update"], vec![manager, "install", "-y", "--no-install-recommends"]],
            false => vec![vec![manager, "install", "-y"]],
        };
        commands.last_mut()?.extend(packages);
        let sudo = (!os::is_superuser()).then_some("sudo");
        let complete = |words: Vec<&str>| sudo.into_iter().chain(words).map(str::to_owned).collect();
        Some(Installation { commands: commands.into_iter().map(complete).collect() })
    }

    pub fn line(&self) -> String {
        self.commands.iter().map(process::shell_line).collect::<Vec<_>>().join(" && ")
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
                "`{line}` failed ({}); install these packages another way, then run again",
                process::describe(status)
            );
        }
        Ok(())
    }
}
