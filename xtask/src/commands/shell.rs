//! `shell`

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use build_tools::ops;

use crate::global::Global;
use crate::last_build::Subject;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "With no settings, those of the last build apply.\n\n\
                        Example:\n  rockwright shell rocgdb --unit gdb-pynone -- make -C gdb V=1")]
pub struct Args {
    /// Which of the component's builds, as progress lines name it [default: the first]
    #[arg(long)]
    unit: Option<String>,
    #[command(flatten)]
    subject: Subject,
    /// What to run [default: your shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(mut args: Args, global: &Global, ui: &Ui) -> Result<ExitCode> {
    if args.command.is_empty() {
        args.command.push(["SHELL", "COMSPEC"].into_iter().find_map(std::env::var_os).unwrap_or("sh".into()));
    }
    let (name, setup) = args.subject.open(global, ui)?;
    ops::shell(&setup, &name, args.unit.as_ref(), &args.command, ui)
}
