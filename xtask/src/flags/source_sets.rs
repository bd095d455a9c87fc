//! The selection options of TheRock's `fetch_sources.py`.

use build_tools::ops::frontend::names;
use build_tools::ops::source_sets::{INCLUDE_SWITCHES, SetChoice};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

#[derive(Args, Default, PartialEq)]
pub struct SourceSetFlags {
    /// In TheRock's checkout, also take these source sets; its --[no-]include-* switches work too
    #[arg(long, value_name = "SET", num_args = 1..)]
    source_sets: Vec<String>,
    /// In TheRock's checkout, leave out these submodules
    #[arg(long, value_name = "NAME", num_args = 1..)]
    skip_submodules: Vec<String>,
    #[command(flatten)]
    excluded: Excluded,
}

impl SourceSetFlags {
    pub fn choice(&self) -> SetChoice {
        SetChoice {
            added: names::split_lists(&self.source_sets),
            skipped_submodules: names::split_lists(&self.skip_submodules),
            excluded: self.excluded.0.clone(),
        }
    }
}

/// The X of each `--no-include-X` that no later `--include-X` takes back.
#[derive(Default, PartialEq)]
struct Excluded(Vec<&'static str>);

impl Args for Excluded {
    fn augment_args(command: Command) -> Command {
        INCLUDE_SWITCHES.iter().fold(command, |command, (name, _)| {
            let switch =
                |flag: &String| Arg::new(flag.clone()).long(flag.clone()).action(ArgAction::SetTrue).hide(true);
            let (on, off) = (format!("include-{name}"), format!("no-include-{name}"));
            command.arg(switch(&on).overrides_with(off.clone())).arg(switch(&off))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Excluded {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let names = INCLUDE_SWITCHES.iter().map(|(name, _)| *name);
        Ok(Excluded(names.filter(|name| matches.get_flag(&format!("no-include-{name}"))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
