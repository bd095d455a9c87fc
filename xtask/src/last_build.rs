//! The command line of a build folder's last build, so that `explain` and `shell` need not be given it again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use build_tools::build::{Layout, Session};
use build_tools::host;
use build_tools::names::usage;
use build_tools::package::BaseHints;
use build_tools::plan::{BaseChoice, Plan};
use build_tools::report::{Report, Silent};
use build_tools::{files, process, sources};
use clap::FromArgMatches;
use serde::{Deserialize, Serialize};

use crate::build_flags::Settings;
use crate::cli;
use crate::commands::Command;
use crate::global::Global;
use crate::settings::{self, CommandLine};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct LastBuild {
    dir: PathBuf,
    args: Vec<String>,
    #[serde(default)]
    on_source_base: bool,
}

fn file(layout: &Layout) -> PathBuf {
    layout.shared("last-build.json")
}

pub fn was_on_source_base(layout: &Layout) -> bool {
    files::read_record(&file(layout), FORMAT).is_ok_and(|last| last.is_some_and(|last: LastBuild| last.on_source_base))
}

pub fn remember(layout: &Layout, plan: &Plan) -> Result<()> {
    let args = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let dir = Path::new(&*std::env::current_dir()?.to_string_lossy()).to_owned();
    files::write_record(
        &file(layout),
        FORMAT,
        &LastBuild { dir, args, on_source_base: plan.base == Some(BaseChoice::Source) },
    )
}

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
    pub fn open<T>(
        self,
        global: &Global,
        report: &dyn Report,
        look: impl FnOnce(&str, &Session) -> Result<T>,
    ) -> Result<T> {
        let mut settings = self.settings;
        let [name] = &std::mem::take(&mut settings.plan.select.components)[..] else {
            bail!(usage("name one component"))
        };
        let project = global.project()?;
        let layout = global.layout(&project)?;
        let mut asked = None;
        if !has_typed_settings()?
            && let Some(last) = files::read_record::<LastBuild>(&file(&layout), FORMAT)?
            && last.args.len() > 1
        {
            report.note(&format!("with the settings of: {}", process::shell_line(last.args.iter().skip(1))));
            // Its relative paths start there.
            std::env::set_current_dir(&last.dir).with_context(|| format!("cannot enter {}", last.dir.display()))?;
            let mut line = CommandLine::complete(last.args.iter().map(Into::into).collect())?;
            if let Command::Build(build) = line.parse()?.command {
                settings = build.settings;
                asked = last.on_source_base.then_some(BaseChoice::Source);
            }
        }
        settings.plan.select.narrow_to(name);
        let mut hints = BaseHints::default();
        hints.asked = asked;
        let mut plan = settings.plan.plan_with(&project, global, hints)?;
        let host = host::prepare(&project, &mut plan, &settings.request(global), &Silent)?;
        let options = settings.options(&project, global)?;
        let sources = sources::fetch(&project, &plan, &settings.fetch.options(global)?, report)?;
        look(name, &Session::start(&project, &plan, &host, sources, &layout, &options, report)?)
    }
}
