//! Gives `explain` and `shell` the settings of the build folder's last build, unless they are given any.

use anyhow::{Context, Result, bail};
use build_tools::names::usage;
use build_tools::ops::{BaseChoice, LastBuild, Report, Setup};
use build_tools::process;
use clap::FromArgMatches;

use crate::build_flags::Settings;
use crate::cli;
use crate::commands::Command;
use crate::global::Global;
use crate::settings::{self, CommandLine};

/// Those from variables and the settings file do not count: the last build's command line gets them too.
fn has_typed_settings() -> Result<bool> {
    let (_, matches) = settings::parse_so_far(&mut cli::grammar(), &Vec::from_iter(std::env::args_os()))?;
    let mut typed = Settings::from_arg_matches(&matches)?;
    typed.plan.select.components.clear();
    Ok(typed != Settings::default())
}

/// One component, with the settings under which to look at it.
#[derive(clap::Args)]
pub struct Subject {
    #[command(flatten)]
    settings: Settings,
}

impl Subject {
    pub fn open(self, global: &Global, report: &dyn Report) -> Result<(String, Setup)> {
        let [name] = &self.settings.plan.select.components[..] else { bail!(usage("name one component")) };
        let mut setup = self.settings.setup(global.project()?, global)?;
        if !has_typed_settings()?
            && let Some(last) = LastBuild::of(&setup)?.filter(|last| last.args.len() > 1)
        {
            report.note(&format!("with the settings of: {}", process::shell_line(last.args.iter().skip(1))));
            let build_dir = global.layout(&setup.project)?.root;
            std::env::set_current_dir(&last.dir).with_context(|| format!("cannot enter {}", last.dir.display()))?;
            let mut line = CommandLine::complete(last.args.iter().map(Into::into).collect())?;
            if let Command::Build(build) = line.parse()?.command {
                setup = build.settings.setup(setup.project, global)?;
                setup.rocm_base = setup.rocm_base.or(last.on_source_base.then_some(BaseChoice::Source));
            }
            setup.build_dir = Some(build_dir);
        }
        Ok((name.clone(), setup))
    }
}
