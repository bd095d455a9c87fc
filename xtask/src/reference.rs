//! Makes the manual's pages of commands and of settings from the grammar.

use std::collections::BTreeMap;

use clap::{Arg, Command};

use crate::cli;
use crate::settings::option;

const NOTICE: &str = "<!-- Generated from the command line's grammar; docs/development.md says how. -->";

/// Each command with the words that call it.
fn commands() -> Vec<(String, Command)> {
    fn below(outer: &Command, path: &str) -> Vec<(String, Command)> {
        let with_inner = |inner: &Command| {
            let path = format!("{path} {}", inner.get_name()).trim().to_owned();
            [vec![(path.clone(), inner.clone())], below(inner, &path)].concat()
        };
        outer.get_subcommands().flat_map(with_inner).collect()
    }
    let mut grammar = cli::grammar().disable_help_subcommand(true);
    grammar.build();
    let mut all = below(&grammar, "");
    all.sort_by(|(a, _), (b, _)| a.cmp(b));
    all
}

fn shown(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help")
}

fn heading(arg: &Arg) -> Option<&str> {
    arg.get_help_heading().filter(|_| !arg.is_positional())
}

fn link(title: &str) -> String {
    let anchor = title.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "");
    format!("[{title}](#{})", anchor.replace(' ', "-"))
}

fn code(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(words.into_iter().map(|word| format!("`{}`", word.as_ref()))).join(", ")
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some()).map(|letter| format!("-{letter}"));
    let aliases = arg.get_visible_aliases().into_iter().flatten().map(|alias| format!("--{alias}"));
    let mut help = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")).to_string();
    help = help.replace('<', "&lt;").replace('*', "\\*");
    if arg.get_action().takes_values() {
        if let choices @ [_, ..] = &arg.get_possible_values()[..] {
            help += &format!(" [one of {}]", code(choices.iter().map(|choice| choice.get_name())));
        }
        if let [default] = arg.get_default_values() {
            help += &format!(" [default: {}]", default.display());
        }
    }
    format!("| {} | {help} |\n", code(short.into_iter().chain([arg.to_string()]).chain(aliases)))
}

fn table<'a>(args: impl IntoIterator<Item = &'a Arg>) -> String {
    let rows = String::from_iter(args.into_iter().map(row));
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn page_of_commands() -> String {
    let commands = commands();
    // A heading that several commands have is listed once, with all the options that any of them has under it.
    let mut shared: BTreeMap<&str, (Vec<&Arg>, bool)> = BTreeMap::new();
    for (arg, title) in commands.iter().flat_map(|(_, it)| shown(it)).filter_map(|arg| Some((arg, heading(arg)?))) {
        let (args, is_repeated) = shared.entry(title).or_default();
        if args.iter().any(|known| row(known) == row(arg)) { *is_repeated = true } else { args.push(arg) }
    }
    shared.retain(|_, (_, is_repeated)| *is_repeated);

    let mut page = format!(
        "{NOTICE}\n# Commands\n\nThis page has what `--help` prints. In a checkout, write `cargo xtask` for `rockwright`. \
         Every command takes the\n{}, and most options can also be [settings](../settings.md).\n\n\
         A command exits with 0 on success, 1 on failure and 2 on wrong usage. With `--json`, standard output is one JSON \
         value,\nand progress goes to standard error.\n\n{}\n",
        link("global options"),
        Vec::from_iter(commands.iter().filter(|(path, _)| !path.contains(' ')).map(|(path, _)| link(path))).join(" · ")
    );
    for (path, command) in &commands {
        let usage = command.clone().render_usage().to_string();
        let examples = command.get_after_help().map(|text| format!("\n\n{text}")).unwrap_or_default();
        page += &format!("\n## {path}\n\n{}.\n\n```help\n{usage}{examples}\n```\n", command.get_about().unwrap());
        page += &table(shown(command).filter(|arg| heading(arg).is_none_or(|title| !shared.contains_key(title))));
        let takes = |wanted: &Arg| shown(command).any(|arg| heading(arg) == heading(wanted) && arg == wanted);
        let used = shared.iter().filter(|(_, (args, _))| args.iter().any(|arg| takes(arg) && !arg.is_global_set()));
        let used = Vec::from_iter(used.map(|(title, (args, _))| {
            let absent = code(args.iter().filter(|arg| !takes(arg)).map(|arg| format!("--{}", option::name(arg))));
            if absent.is_empty() { link(title) } else { format!("{}, without {absent}", link(title)) }
        }));
        if !used.is_empty() {
            page += &format!("\nFurther options: {}.\n", used.join("; "));
        }
    }
    page += "\n# Options that commands share\n";
    page.extend(shared.iter().map(|(title, (args, _))| format!("\n## {title}\n{}", table(args.iter().copied()))));
    page
}

fn page_of_settings() -> String {
    let commands = commands();
    let mut takers: BTreeMap<(String, &str, String), Vec<&str>> = BTreeMap::new();
    for (path, command) in &commands {
        for arg in shown(command).filter(|arg| option::can_be_set(arg)) {
            let key = option::name(arg);
            let value = match arg.get_action().takes_values() {
                true if option::is_list(arg) => "list",
                true => "one value",
                false => "switch",
            };
            let mut variables = Vec::from_iter((!option::needs_table(&key)).then(|| option::variable(arg)));
            variables.extend(option::own_variables(arg));
            variables.dedup();
            takers.entry((key, value, code(variables))).or_default().push(path);
        }
    }
    let mut page = format!(
        "{NOTICE}\n# Keys of settings\n\n[Settings](../settings.md) says where these go. Each means what the \
         [option](commands.md) of its name means.\n\n| Key | Takes | Variables | Commands |\n|---|---|---|---|\n"
    );
    for ((key, value, variables), paths) in takers {
        let limit = match key.as_str() {
            key if option::needs_table(key) => ", only in a command's table",
            key if option::BEFORE_THE_FILE.contains(&key) => ", not in the file",
            _ => "",
        };
        let paths = if paths.len() == commands.len() { "all".to_owned() } else { paths.join(", ") };
        page += &format!("| `{key}` | {value}{limit} | {variables} | {paths} |\n");
    }
    page
}

#[test]
fn the_reference_is_up_to_date() {
    for (name, text) in [("commands", page_of_commands()), ("settings", page_of_settings())] {
        let file = format!("{}/docs/reference/{name}.md", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("ROCKWRIGHT_REGENERATE").is_some() {
            std::fs::write(&file, &text).unwrap();
        }
        assert!(std::fs::read_to_string(&file).unwrap() == text, "{file}: run this test with ROCKWRIGHT_REGENERATE=1");
    }
}
