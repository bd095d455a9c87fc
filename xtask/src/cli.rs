//! The grammar of the command line.

use std::path::PathBuf;

use build_tools::ops::frontend::{expand_home, shell_line};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Arg, Command, CommandFactory, Parser};

use crate::commands;
use crate::flags::Global;

/// Fetches, builds and packages ROCm's debug tools, and other C and C++ projects.
#[derive(Parser)]
#[command(name = "rockwright", version)]
#[command(after_help = "Example:\n  rockwright build --debug-tools --sources debian --install-deps")]
pub struct Cli {
    #[command(subcommand)]
    pub command: commands::Command,
    #[command(flatten)]
    pub global: Global,
}

/// Every command, with a leading `~` expanded in each path: shells leave the one in `--flag=~/path` alone.
pub fn grammar() -> Command {
    expand_homes(Cli::command())
}

fn expand_homes(command: Command) -> Command {
    let parser = || PathBufValueParser::new().map(|path| expand_home(&path));
    command
        .mut_args(|arg| if takes_path(&arg) { arg.value_parser(parser()) } else { arg })
        .mut_subcommands(expand_homes)
}

pub fn takes_path(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == std::any::TypeId::of::<PathBuf>()
}

/// This program as its user starts it, for messages that suggest a command.
pub fn program() -> String {
    let by_cargo = std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == env!("CARGO_PKG_NAME"));
    if by_cargo { "cargo xtask".to_owned() } else { shell_line(std::env::args_os().take(1)) }
}
