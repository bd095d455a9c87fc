//! `python`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use build_tools::host;
use serde_json::json;

use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright python python3.12 ~/.pyenv/versions/3.13.0/bin/python")]
pub struct Args {
    /// Interpreters, as paths or names on the PATH [default: python3]
    #[arg(value_name = "EXE")]
    executables: Vec<PathBuf>,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<()> {
    let verdicts = host::examine_pythons(&args.executables)?;
    let mut objects = Vec::new();
    for verdict in &verdicts {
        let (executable, python) = (verdict.executable.to_string_lossy(), verdict.python.as_ref().ok());
        let reason = match &verdict.python {
            Ok(python) => format!("a program links against {} and runs", python.libpython.display()),
            Err(reason) => reason.clone(),
        };
        let (variant, libpython) = python.map(|it| (it.variant.as_str(), it.libpython.to_string_lossy())).unzip();
        if !args.json {
            ui.result(&format!("{executable}: {}: {reason}", variant.unwrap_or("cannot be embedded")))?;
        }
        objects.push(json!({ "executable": executable, "variant": variant, "libpython": libpython, "reason": reason }));
    }
    if args.json {
        ui.json(&objects.into())?;
    }
    ensure!(
        args.executables.is_empty() || verdicts.iter().all(|verdict| verdict.python.is_ok()),
        "not every Python can be embedded; one needs its headers and a shared libpython (--enable-shared)"
    );
    Ok(())
}
