//! `completions`

use anyhow::Result;
use clap_complete::Shell;

use crate::cli;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright completions bash > rockwright.bash")]
pub struct Args {
    /// The shell to write for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, ui: &Ui) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli::grammar(), "rockwright", &mut script);
    ui.result(String::from_utf8_lossy(&script).trim_end())
}
