//! What one option is called as a setting, and how a value for it is spelt.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use build_tools::ops::frontend::{expand_home, names};
use clap::{Arg, ArgAction};

use crate::{cli, flags};

const MOST_REPEATS: usize = 9;
/// These decide which file is read.
pub const BEFORE_THE_FILE: [&str; 2] = ["root", "no-settings"];
/// These do different things in different commands, so one value for all would surprise some.
const OF_SEVERAL_MEANINGS: [&str; 8] =
    ["from", "max-size", "output", "prefix", "release", "retries", "run-id", "variant"];
/// The variables that commands read by themselves, by the id of the option that they stand for.
const OWN_VARIABLES: [(&str, &[&str]); 7] = [
    ("cc", &["CC"]),
    ("cxx", &["CXX"]),
    ("download_retries", &["ROCKWRIGHT_RETRIES"]),
    ("mirror", &flags::MIRROR_VARIABLES),
    ("pythons", &[flags::PYTHON_LIST]),
    ("rocm_path", &["ROCM_PATH"]),
    ("stall_timeout", &["ROCKWRIGHT_STALL_TIMEOUT"]),
];

pub fn name(arg: &Arg) -> String {
    let flag = arg.get_long().map(str::to_owned).or(arg.get_short().map(String::from));
    flag.unwrap_or_else(|| arg.get_id().to_string())
}

/// `--force` overrides the guards of a user's files, so it must be typed each time.
pub fn can_be_set(arg: &Arg) -> bool {
    !arg.is_positional() && !["force", "help", "version"].contains(&name(arg).as_str())
}

pub fn needs_table(name: &str) -> bool {
    OF_SEVERAL_MEANINGS.contains(&name)
}

pub fn is_list(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

pub fn variable(arg: &Arg) -> String {
    format!("ROCKWRIGHT_{}", name(arg).to_ascii_uppercase().replace('-', "_"))
}

pub fn own_variables(arg: &Arg) -> Vec<String> {
    let found = OWN_VARIABLES.iter().find(|(id, _)| arg.get_id() == id);
    found.iter().flat_map(|(_, names)| names.iter().map(|name| (*name).to_owned())).collect()
}

/// The flags that give the option these values.
pub fn words(arg: &Arg, values: &[OsString]) -> Result<Vec<OsString>> {
    let name = name(arg);
    let flag = if arg.get_long().is_some() { format!("--{name}") } else { format!("-{name}") };
    ensure!(is_list(arg) || values.len() == 1, "`{name}` takes one value, not a list");
    if arg.get_action().takes_values() {
        return Ok(values.iter().map(|value| [flag.as_ref(), value.as_os_str()].join("=".as_ref())).collect());
    }
    let text = values[0].to_string_lossy();
    let count =
        text.parse().ok().filter(|count| matches!(arg.get_action(), ArgAction::Count) && *count <= MOST_REPEATS);
    let count = count.or(names::parse_switch(&text).map(usize::from));
    Ok(vec![flag.into(); count.with_context(|| format!("`{name}` is true or false, not `{text}`"))?])
}

/// A value of the settings file, with a relative path starting at `root` instead of the current folder.
pub fn anchored(arg: &Arg, value: &str, root: &Path) -> OsString {
    let from_root = |path: &str| root.join(expand_home(Path::new(path))).into_os_string();
    match (arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str()), value.split_once('=')) {
        _ if value.is_empty() => value.into(),
        (Some("NAME=DIR"), Some((name, dir))) => [name.into(), from_root(dir)].join("=".as_ref()),
        (Some("STORE"), _) if !value.contains("://") => from_root(value),
        // A bare name is looked up on the PATH.
        (Some("EXE"), _) if !value.contains(std::path::is_separator) => value.into(),
        _ if cli::takes_path(arg) => from_root(value),
        _ => value.into(),
    }
}
