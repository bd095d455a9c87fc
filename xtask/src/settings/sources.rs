//! The settings that the command line, the variables and the file each hold for one command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use build_tools::ops::frontend::names::{self, usage};
use build_tools::ops::frontend::settings_file::{self, Entry};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use super::{Origin, Setting, option};

const PROFILE: &str = "profile";
const PROFILES: &str = "profiles";

/// What was typed, or the defaults.
pub fn parsed(args: &[Arg], matches: &ArgMatches, source: ValueSource) -> Vec<Setting> {
    let is_typed = source == ValueSource::CommandLine;
    let settings = args.iter().filter(|arg| is_typed || arg.get_action().takes_values()).filter_map(|arg| {
        let id = arg.get_id().as_str();
        let values = matches.try_get_raw(id).ok()??.map(OsString::from).collect();
        let origin = if is_typed { Origin::Flag } else { Origin::Default };
        (matches.value_source(id) == Some(source)).then(|| Setting { arg: arg.clone(), values, origin, is_known: true })
    });
    settings.collect()
}

pub fn variables(args: &[Arg], typed: &ArgMatches) -> Vec<Setting> {
    let settings = args.iter().filter(|arg| option::can_be_set(arg)).filter_map(|arg| {
        let own = option::own_variables(arg);
        let therocks = option::variable(arg).replacen("ROCKWRIGHT", "THEROCK", 1);
        if let Some(value) = own.iter().chain([&therocks]).find_map(|name| defined(typed, name)) {
            return Some(Setting { arg: arg.clone(), values: vec![value], origin: Origin::Flag, is_known: true });
        }
        let value_of = |name: &String| Some((name.clone(), std::env::var_os(name).filter(|it| !it.is_empty())?));
        let ours = (!option::needs_table(&option::name(arg))).then(|| option::variable(arg));
        let (name, value) = ours.iter().chain(&own).find_map(value_of)?;
        let values = match value.to_str() {
            Some(list) if option::is_list(arg) => list.split(';').filter(|it| !it.is_empty()).map(Into::into).collect(),
            _ => vec![value],
        };
        Some(Setting { arg: arg.clone(), values, is_known: own.contains(&name), origin: Origin::Variable(name) })
    });
    settings.collect()
}

/// Some options can also be typed as TheRock's settings, as `-DNAME=VALUE` or `-DNAME:TYPE=VALUE`.
fn defined(typed: &ArgMatches, name: &str) -> Option<OsString> {
    let defines = typed.try_get_many::<String>("defines").ok()??.filter_map(|define| define.split_once('='));
    defines.rev().find(|(key, _)| key.split(':').next() == Some(name)).map(|(_, value)| value.into())
}

/// The file's settings for `command`: those of its own table first, and those at the top last. A profile's come before
/// them in the same order. It is the one that is `chosen`, or else the one that the file names.
pub fn file(
    grammar: &Command,
    path: &Path,
    command: &[String],
    args: &[Arg],
    chosen: Option<String>,
) -> Result<Vec<Vec<Setting>>> {
    let no_levels = || Vec::from_iter((0..=command.len()).map(|_| Vec::<Setting>::new()));
    let mut by_profile = BTreeMap::from([(None, no_levels())]);
    for mut entry in settings_file::load(path)? {
        let origin = Origin::File(path.to_owned(), entry.line);
        let profile = take_profile(&mut entry).and_then(|profile| check_key(grammar, &entry).map(|()| profile));
        let levels =
            by_profile.entry(profile.map_err(|error| usage(format!("{origin}: {error}")))?).or_insert_with(no_levels);
        let arg = args.iter().find(|arg| option::can_be_set(arg) && option::name(arg) == entry.key);
        if let Some(arg) = arg.filter(|_| command.starts_with(&entry.command)) {
            let root = path.parent().unwrap_or(path);
            let values = entry.values.iter().map(|value| option::anchored(arg, value, root)).collect();
            let setting = Setting { arg: arg.clone(), values, origin, is_known: false };
            levels[command.len() - entry.command.len()].push(setting);
        }
    }
    let common = by_profile.remove(&None).unwrap_or_default();
    let named = common.iter().flatten().find(|setting| setting.name() == PROFILE).and_then(|it| it.values.first());
    let Some(name) = chosen.or(named.map(|name| name.to_string_lossy().into_owned())) else { return Ok(common) };
    let Some(own) = by_profile.remove(&Some(name.clone())) else {
        let unknown = names::unknown(PROFILE, &name, by_profile.keys().flatten());
        bail!(usage(format!("{unknown}\n  give it settings under [{PROFILES}.{name}] in {}", path.display())));
    };
    Ok(own.into_iter().chain(common).collect())
}

/// Takes `profiles.NAME` off the tables around `entry`, and gives the name.
fn take_profile(entry: &mut Entry) -> Result<Option<String>> {
    let Some(top) = entry.command.first().filter(|top| [PROFILE, PROFILES].contains(&top.as_str())) else {
        return Ok(None);
    };
    ensure!(top == PROFILES && entry.command.len() > 1, "a profile's settings go under [{PROFILES}.NAME]");
    ensure!(entry.key != PROFILE, "a profile cannot choose another; put `{PROFILE}` at the top of the file");
    let name = entry.command.drain(..2).next_back().unwrap_or_default();
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(is_plain, "`{name}` becomes the name of a folder; use letters, digits, `-` and `_`");
    Ok(Some(name))
}

/// A key must be an option of some command that its table covers, whichever command is running.
fn check_key(grammar: &Command, Entry { command, key, .. }: &Entry) -> Result<()> {
    ensure!(key != "force" && !option::BEFORE_THE_FILE.contains(&key.as_str()), "--{key} cannot be set here; type it");
    ensure!(
        !command.is_empty() || !option::needs_table(key),
        "`{key}` does different things in different commands; put it under the name of one, in square brackets"
    );
    let mut args = options_below(find_command(grammar, command)?);
    for depth in 0..command.len() {
        args.extend(find_command(grammar, &command[..depth])?.get_arguments().filter(|arg| arg.is_global_set()));
    }
    let known: Vec<String> = args.into_iter().filter(|arg| option::can_be_set(arg)).map(option::name).collect();
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    match (!known.contains(&key.as_str())).then(|| names::nearest(key, &known)).flatten() {
        Some((nearest, _)) => bail!("unknown key `{key}`; the nearest valid key is `{nearest}`"),
        None => Ok(()),
    }
}

fn options_below(command: &Command) -> Vec<&Arg> {
    command.get_arguments().chain(command.get_subcommands().flat_map(options_below)).collect()
}

pub fn find_command<'a>(grammar: &'a Command, names: &[String]) -> Result<&'a Command> {
    names.iter().try_fold(grammar, |outer, name| {
        let known = outer.get_subcommands().map(Command::get_name);
        outer.find_subcommand(name).ok_or_else(|| usage(names::unknown("command", name, known)))
    })
}
