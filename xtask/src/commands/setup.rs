//! `init`, `completions`, `man` and `schema`, which write out what is built into the program.

use std::path::PathBuf;

use anyhow::{Context, Result};
use build_tools::ops::frontend::{create_dir, shell_line, user_path};
use build_tools::ops::{self, Report, TemplateFile as File};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::ui::Ui;
use crate::{cli, settings};

pub const RECIPE_SCHEMA: &str = include_str!("../../../features/recipe.schema.json");
// xtask/build.rs writes these lists.
pub const PROJECT: &[File] = include!(concat!(env!("OUT_DIR"), "/project.rs"));
const EXAMPLE: &[File] = include!(concat!(env!("OUT_DIR"), "/example.rs"));

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright init rocm-debug-tools\n  rockwright init --example my-project")]
pub struct InitArgs {
    /// The project's folder; other files in it stay
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Write a CMake library and a configure-and-make program to adapt, instead of the debug tools
    #[arg(long)]
    example: bool,
    /// Replace files of the same names
    #[arg(long)]
    force: bool,
}

pub fn init(args: InitArgs, ui: &Ui) -> Result<()> {
    let dir = user_path(&args.dir)?;
    let (template, what, build) = match args.example {
        true => (EXAMPLE, "an example project", "build"),
        false => (PROJECT, "the debug-tools project", "build --debug-tools --sources debian --install-deps"),
    };
    ops::init(template, &dir, args.force)?;
    let root = shell_line([&dir]);
    ui.note(&format!("wrote {what} into {}\n  next: {} {build} --root {root}", dir.display(), cli::program()));
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright completions bash > rockwright.bash")]
pub struct CompletionsArgs {
    /// The shell to write for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(args: CompletionsArgs, ui: &Ui) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli::grammar(), "rockwright", &mut script);
    ui.result(String::from_utf8_lossy(&script).trim_end())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright man build | man -l -\n  rockwright man --into ~/.local/share/man/man1")]
pub struct ManArgs {
    /// The command whose page to print [default: the overview]
    command: Vec<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    into: Option<PathBuf>,
}

pub fn man(args: ManArgs, ui: &Ui) -> Result<()> {
    let mut grammar = cli::grammar().disable_help_subcommand(true);
    grammar.build();
    if let Some(dir) = &args.into {
        create_dir(dir)?;
        clap_mangen::generate_to(grammar, dir).with_context(|| format!("cannot write in {}", dir.display()))?;
        ui.note(&format!("wrote the man pages into {}", dir.display()));
        return Ok(());
    }
    let mut page = Vec::new();
    Man::new(settings::find_command(&grammar, &args.command)?.clone()).render(&mut page)?;
    ui.result(String::from_utf8_lossy(&page).trim_end())
}
