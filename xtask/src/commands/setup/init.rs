//! `init`

use std::path::PathBuf;

use anyhow::Result;
use build_tools::project::template::{self, File};
use build_tools::report::Report;
use build_tools::{files, process};

use crate::cli;
use crate::ui::Ui;

// xtask/build.rs writes these lists.
const PROJECT: &[File] = include!(concat!(env!("OUT_DIR"), "/project.rs"));
const EXAMPLE: &[File] = include!(concat!(env!("OUT_DIR"), "/example.rs"));

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright init rocm-debug-tools\n  rockwright init --example my-project")]
pub struct Args {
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

pub fn run(args: Args, ui: &Ui) -> Result<()> {
    let dir = files::user_path(&args.dir)?;
    let (template, what, build) = match args.example {
        true => (EXAMPLE, "an example project", "build"),
        false => (PROJECT, "the debug-tools project", "build --debug-tools --sources debian --install-deps"),
    };
    template::write(template, &dir, args.force)?;
    let root = process::shell_line([&dir]);
    ui.note(&format!("wrote {what} into {}\n  next: {} {build} --root {root}", dir.display(), cli::program()));
    Ok(())
}
