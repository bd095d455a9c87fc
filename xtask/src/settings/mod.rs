//! Completes a command line from variables and the local settings file: flag over variable over file.
//!
//! Each setting becomes the flag that it stands for, so it works for every option and passes the same checks.

pub mod option;
mod sources;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use build_tools::ops::Project;
use build_tools::ops::frontend::{names, settings_file};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, FromArgMatches};
pub use sources::find_command;

use crate::cli::{self, Cli};

/// These add up to one selection, so one of them hides all those of a weaker source.
const SELECTORS: [&str; 4] = ["components", "debug_tools", "groups", "stages"];

#[derive(Clone, PartialEq)]
pub enum Origin {
    Flag,
    Variable(String),
    File(PathBuf, usize),
    Default,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Flag => f.write_str("the command line"),
            Origin::Variable(name) => write!(f, "the variable {name}"),
            Origin::File(file, line) => write!(f, "{}:{line}", file.display()),
            Origin::Default => f.write_str("the default"),
        }
    }
}

pub struct Setting {
    arg: Arg,
    values: Vec<OsString>,
    pub origin: Origin,
    /// The command reads this value by itself.
    is_known: bool,
}

impl Setting {
    pub fn name(&self) -> String {
        option::name(&self.arg)
    }

    /// Without an address that may hold a login or a signature.
    pub fn shown_values(&self) -> Vec<String> {
        let shown = |value: &OsString| match value.to_string_lossy().split_once("://") {
            Some((scheme, rest)) if rest.contains('@') || (scheme != "s3" && rest.contains('?')) => {
                format!("{scheme}://***")
            }
            _ => value.to_string_lossy().into_owned(),
        };
        self.values.iter().map(shown).collect()
    }

    fn words(&self) -> Result<Vec<OsString>> {
        if self.is_known { Ok(Vec::new()) } else { option::words(&self.arg, &self.values) }
    }

    fn hides(&self, weaker: &Setting) -> bool {
        let ids = [self, weaker].map(|setting| setting.arg.get_id().as_str());
        ids[0] == ids[1] || ids.iter().all(|id| SELECTORS.contains(id))
    }
}

pub struct CommandLine {
    /// Such as `artifact`, `pack`.
    pub command: Vec<String>,
    /// Where the settings file is or would be.
    pub file: Option<PathBuf>,
    /// Those in force, strongest first.
    pub settings: Vec<Setting>,
    /// Those that a stronger one replaces or rules out.
    pub overridden: Vec<Setting>,
    grammar: Command,
    words: Vec<OsString>,
    /// Settings go between the command's name and what was typed after it.
    gap: usize,
}

impl CommandLine {
    /// A fault in what was typed, and a request for help, come back as a [`clap::Error`].
    pub fn complete(words: Vec<OsString>) -> Result<CommandLine> {
        let mut grammar = cli::grammar();
        let (command, typed) = parse_so_far(&mut grammar, &words)?;
        let reaches_command = |end: &usize| parse_so_far(&mut grammar, &words[..*end]).is_ok_and(|it| it.0 == command);
        let gap = (1 + command.len()..words.len()).find(reaches_command).unwrap_or(words.len());
        let args: Vec<Arg> = find_command(&grammar, &command)?.get_arguments().cloned().collect();
        let (settings, overridden) = (sources::parsed(&args, &typed, ValueSource::CommandLine), Vec::new());
        let mut line = CommandLine { command, file: None, settings, overridden, grammar, words, gap };

        line.add(sources::variables(&args, &typed))?;
        let (_, so_far) = parse_so_far(&mut line.grammar, &line.words)?;
        if !matches!(so_far.try_get_one("no_settings"), Ok(Some(true))) {
            let root = so_far.get_one::<PathBuf>("root").map(PathBuf::as_path);
            line.file = Project::locate(root).ok().map(|(root, _)| root.join(settings_file::FILE_NAME));
        }
        let profile = so_far.get_one::<String>("profile").cloned();
        if let Some(file) = &line.file {
            sources::file(&line.grammar, file, &line.command, &args, profile)?
                .into_iter()
                .try_for_each(|level| line.add(level))?;
        } else if let Some(name) =
            profile.filter(|_| typed.value_source("profile").is_some() || so_far.get_flag("no_settings"))
        {
            bail!(names::usage(format!(
                "the profile {name} needs a project's {}, and none is read",
                settings_file::FILE_NAME
            )));
        }
        let mut defaults = sources::parsed(&args, &typed, ValueSource::DefaultValue);
        defaults.retain(|default| !line.settings.iter().any(|setting| setting.hides(default)));
        line.settings.extend(defaults);
        Ok(line)
    }

    pub fn parse(&mut self) -> Result<Cli, clap::Error> {
        Cli::from_arg_matches(&self.grammar.try_get_matches_from_mut(&self.words)?)
    }

    /// Adds settings of one strength, weaker than all before.
    fn add(&mut self, level: Vec<Setting>) -> Result<()> {
        let mut accepted = Vec::new();
        for setting in level {
            let is_hidden = self.settings.iter().any(|stronger| stronger.hides(&setting));
            if is_hidden || !self.fits(&setting)? { &mut self.overridden } else { &mut accepted }.push(setting);
        }
        for setting in accepted {
            let contradiction =
                || names::usage(format!("{}: `{}` contradicts another setting", setting.origin, setting.name()));
            self.fits(&setting)?.then_some(()).ok_or_else(contradiction)?;
            self.words = self.with(&setting)?;
            self.settings.push(setting);
        }
        Ok(())
    }

    /// Whether no flag rules the setting out. A value that its flag would refuse is an error.
    fn fits(&mut self, setting: &Setting) -> Result<bool> {
        let words = self.with(setting)?;
        let id = setting.arg.get_id().as_str();
        match parse_so_far(&mut self.grammar, &words) {
            Ok((_, matches)) => Ok(words == self.words || matches.value_source(id) == Some(ValueSource::CommandLine)),
            Err(error) if error.kind() == ErrorKind::ArgumentConflict => Ok(false),
            Err(error) => {
                let text = error.to_string();
                let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
                bail!(names::usage(format!("{}: {cause}", setting.origin)))
            }
        }
    }

    fn with(&self, setting: &Setting) -> Result<Vec<OsString>> {
        let words = setting.words().map_err(|error| names::usage(format!("{}: {error}", setting.origin)))?;
        Ok([&self.words[..self.gap], &words, &self.words[self.gap..]].concat())
    }
}

/// The names that lead to the command, and its arguments. Required ones may be absent, since a setting can supply them.
pub fn parse_so_far(grammar: &mut Command, words: &[OsString]) -> Result<(Vec<String>, ArgMatches), clap::Error> {
    let mut matches = grammar.try_get_matches_from_mut(words).or_else(|error| match error.kind() {
        ErrorKind::MissingRequiredArgument => cli::grammar().ignore_errors(true).try_get_matches_from(words),
        _ => Err(error),
    })?;
    let mut names = Vec::new();
    while let Some((name, inner)) = matches.remove_subcommand() {
        names.push(name);
        matches = inner;
    }
    Ok((names, matches))
}
