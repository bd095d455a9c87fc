//! `settings`

use std::ffi::OsString;

use anyhow::Result;
use build_tools::ops::Report;
use build_tools::ops::frontend::shell_line;
use serde_json::{Value, json};

use crate::settings::{CommandLine, Origin, Setting};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "A flag wins over a variable (ROCKWRIGHT_BUILD_DIR for --build-dir), and that over \
                        rockwright.local.toml in the project's root.\n\n\
                        Example:\n  rockwright settings fetch rocgdb --depth 10")]
pub struct SettingsArgs {
    /// Print the settings as JSON
    #[arg(long)]
    json: bool,
    /// A command with its arguments; it is not run [default: build]
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    words: Vec<OsString>,
}

pub fn settings(args: SettingsArgs, ui: &Ui) -> Result<()> {
    // Global options may stand on either side of our own name.
    let mut words: Vec<OsString> = std::env::args_os().collect();
    words.truncate(words.len() - args.words.len());
    if let Some(own_name) = words.iter().position(|word| word == "settings") {
        words.remove(own_name);
    }
    words.retain(|word| word != "--json" && word != "--");
    let names_command = args.words.first().is_some_and(|word| !word.as_encoded_bytes().starts_with(b"-"));
    words.extend((!names_command).then(|| "build".into()).into_iter().chain(args.words));

    let mut line = CommandLine::complete(words)?;
    let is_complete = line.parse().is_ok();
    if args.json {
        let list = |settings: &[Setting]| settings.iter().map(to_json).collect::<Value>();
        return ui.json(&json!({
            "command": line.command.join(" "),
            "complete": is_complete,
            "file": line.file.as_ref().map(|file| file.to_string_lossy()),
            "settings": list(&line.settings),
            "overridden": list(&line.overridden),
        }));
    }
    let assignment = |setting: &Setting| format!("{} = {}", setting.name(), shell_line(setting.shown_values()));
    let all = || line.settings.iter().map(|it| (it, "")).chain(line.overridden.iter().map(|it| (it, " (overridden)")));
    let width = all().map(|(setting, _)| assignment(setting).chars().count()).max().unwrap_or_default();
    for (setting, remark) in all() {
        ui.result(&format!("{:width$}  from {}{remark}", assignment(setting), setting.origin))?;
    }
    if let Some(file) = line.file.filter(|file| !file.exists()) {
        ui.note(&format!("there is no {}", file.display()));
    }
    if !is_complete {
        ui.note(&format!("`{}` needs more arguments than these; see its --help", line.command.join(" ")));
    }
    Ok(())
}

fn to_json(setting: &Setting) -> Value {
    let source = match setting.origin {
        Origin::Flag => "flag",
        Origin::Variable(_) => "variable",
        Origin::File(..) => "file",
        Origin::Default => "default",
    };
    let values = setting.shown_values();
    json!({ "name": setting.name(), "values": values, "source": source, "origin": setting.origin.to_string() })
}
