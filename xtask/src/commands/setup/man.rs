//! `man`

use std::path::PathBuf;

use anyhow::{Context, Result};
use build_tools::files;
use build_tools::report::Report;
use clap_mangen::Man;

use crate::ui::Ui;
use crate::{cli, settings};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright man build | man -l -\n  rockwright man --into ~/.local/share/man/man1")]
pub struct Args {
    /// The command whose page to print [default: the overview]
    command: Vec<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    into: Option<PathBuf>,
}

pub fn run(args: Args, ui: &Ui) -> Result<()> {
    let mut grammar = cli::grammar().disable_help_subcommand(true);
    grammar.build();
    if let Some(dir) = &args.into {
        files::create_dir(dir)?;
        clap_mangen::generate_to(grammar, dir).with_context(|| format!("cannot write in {}", dir.display()))?;
        ui.note(&format!("wrote the man pages into {}", dir.display()));
        return Ok(());
    }
    let mut page = Vec::new();
    Man::new(settings::find_command(&grammar, &args.command)?.clone()).render(&mut page)?;
    ui.result(String::from_utf8_lossy(&page).trim_end())
}
