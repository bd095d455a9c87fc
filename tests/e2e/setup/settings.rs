//! Flag over variable over file.

use std::process::Command;

use super::example;
use crate::support::{Run, Sandbox};

const FILE: &str = "rockwright.local.toml";

fn with_settings(sandbox: &Sandbox, args: &str) -> Command {
    let mut command = sandbox.rockwright(args);
    command.env_remove("ROCKWRIGHT_NO_SETTINGS");
    command
}

/// "values (source)" of the setting in force, or nothing.
fn setting(sandbox: &Sandbox, variables: &[(&str, &str)], args: &str, name: &str) -> String {
    let all = with_settings(sandbox, &format!("settings --json {args}")).envs(variables.to_vec()).run().ok().json();
    let found = all["settings"].as_array().unwrap().iter().find(|setting| setting["name"] == name);
    found.map_or(String::new(), |it| format!("{} ({})", it["values"], it["source"]).replace('"', ""))
}

#[test]
fn a_flag_beats_a_variable_and_that_beats_the_file() {
    let sandbox = example();
    sandbox.write(FILE, "\u{feff}build-dir = 'from-file'\r\nbuild.no-pack = 'ON'");
    let build = |args: &str, variable: &str| {
        let mut command = with_settings(&sandbox, &format!("build libdice --json {args}"));
        command.current_dir(sandbox.path("parts")).env("ROCKWRIGHT_BUILD_DIR", variable).run().ok().json()["dist"]
            .clone()
    };
    assert_eq!(build("", ""), sandbox.arg("from-file/dist/example"));
    assert!(!sandbox.exists("from-file/artifacts/libdice_generic.json"));
    assert_eq!(build("", "from-variable"), sandbox.arg("parts/from-variable/dist/example"));
    assert_eq!(build("--build-dir from-flag", "from-variable"), sandbox.arg("parts/from-flag/dist/example"));
    assert_eq!(build("--no-settings", ""), sandbox.arg("build/dist/example"));
    assert!(sandbox.exists("build/artifacts/libdice_generic.json"));
}

#[test]
fn settings_says_where_each_value_came_from() {
    let sandbox = example();
    sandbox.write(FILE, "jobs = 3\ncc = 'clang'\n[build]\njobs = 4\n");
    let shown = with_settings(&sandbox, "--offline settings build roll").env("CC", "gcc").run().ok().stdout;
    let shown = shown.replace(&sandbox.arg(FILE), FILE);
    let lines: Vec<String> = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for expected in [
        "components = roll from the command line",
        "offline = true from the command line",
        "cc = gcc from the variable CC",
        "jobs = 4 from rockwright.local.toml:4",
        "compression = zstd from the default",
        "jobs = 3 from rockwright.local.toml:1 (overridden)",
        "cc = clang from rockwright.local.toml:2 (overridden)",
    ] {
        assert!(lines.iter().any(|line| line == expected), "{expected} is not in\n{shown}");
    }
    assert_eq!(setting(&sandbox, &[], "plan", "jobs"), "[3] (file)");
    assert_eq!(setting(&sandbox, &[], "plan", "cc"), "");
    assert!(!sandbox.exists("build"), "nothing is run");
}

#[test]
fn a_stronger_setting_replaces_or_rules_out_a_weaker_one() {
    let sandbox = example();
    let file = "python = ['python3', 'env/python']\nnested = true\noffline = 1\ngroup = 'games'\nbuild.retries = 7\n\
                amdgpu-families = 'gfx90a'\ncflags = ['-O1', '-Wp,-DA']\nD = ['THEROCK_ENABLE_ROLL=OFF']\nverbose = 2\n";
    sandbox.write(FILE, file);
    let from_file = format!("[python3,{}] (file)", sandbox.arg("env/python"));
    for (variables, args, name, expected) in [
        (&[][..], "", "python", from_file.as_str()),
        (&[], "--python other", "python", "[other] (flag)"),
        (&[], "--no-python", "python", ""),
        (&[("ROCKWRIGHT_NO_PYTHON", "on")], "", "python", ""),
        (&[("ROCKWRIGHT_PYTHON", "a;b")], "", "python", "[a,b] (variable)"),
        (&[("THEROCK_SHARED_PYTHON_EXECUTABLES", "a")], "", "python", "[a] (variable)"),
        (&[], "-DTHEROCK_AMDGPU_FAMILIES=gfx1100", "amdgpu-families", "[gfx1100] (flag)"),
        (&[("ROCKWRIGHT_RETRIES", "1")], "", "retries", "[1] (variable)"),
        (&[("ROCKWRIGHT_OFFLINE", "OFF")], "", "offline", "[OFF] (variable)"),
        (&[], "--no-nested", "nested", ""),
        (&[], "", "cflags", "[-O1,-Wp,-DA] (file)"),
        (&[], "", "group", "[games] (file)"),
        (&[], "libdice", "group", ""),
        (&[("ROCKWRIGHT_FORCE", "1")], "", "force", ""),
    ] {
        assert_eq!(setting(&sandbox, variables, &format!("build {args}"), name), expected, "{variables:?} {args}");
    }
    assert_eq!(setting(&sandbox, &[("ROCKWRIGHT_RETRIES", "5")], "--no-settings test", "retries"), "[0] (default)");
    sandbox.write(FILE, "D = ['THEROCK_ENABLE_ROLL=OFF']\n[plan]\njson = true\n");
    assert_eq!(with_settings(&sandbox, "plan").run().ok().json()["build"], serde_json::json!(["libdice"]));
    with_settings(&sandbox, "plan --graph").run().ok().says("flowchart");
}

#[test]
fn the_file_can_supply_a_required_option_of_a_subcommand() {
    let sandbox = example();
    sandbox.write("part/artifact_manifest.txt", "a\n").write("part/a/file", "");
    with_settings(&sandbox, "artifact populate part").run().exits(2).says("--output");
    sandbox.write(FILE, "[artifact.populate]\noutput = '~/out'\nflatten = true\n");
    with_settings(&sandbox, "artifact -q populate -- part").run().ok();
    assert!(sandbox.exists("../home/out/file"));
}

#[test]
fn explain_joins_the_file_with_the_last_builds_flags() {
    let sandbox = example();
    sandbox.write(FILE, "build-type = 'Debug'\n");
    with_settings(&sandbox, "build libdice --cflags=-DTYPED").run().ok();
    with_settings(&sandbox, "explain libdice").run().ok().says("libdice is up to date");
    sandbox.write(FILE, "build-type = 'MinSizeRel'\n");
    with_settings(&sandbox, "explain libdice").run().ok().says("will be built").says("MinSizeRel");
}

#[test]
fn a_fault_names_its_line_or_variable() {
    let sandbox = example();
    for (file, complaint) in [
        ("\nsorces = 'x'", ":2: unknown key `sorces`; the nearest valid key is `sources`"),
        ("build_dir = 'x'", ":1: unknown key `build_dir`; the nearest valid key is `build-dir`"),
        ("[biuld]\njobs = 1", ":2: unknown command `biuld`; did you mean `build`?"),
        ("[plan]\ncc = 'gcc'", ":2: unknown key `cc`"),
        ("jobs = 'many'", ":1: invalid value 'many' for '--jobs <N>'"),
        ("jobs = [1, 2]", ":1: `jobs` takes one value, not a list"),
        ("offline = []", ":1: `offline` takes one value"),
        ("offline = 'maybe'", ":1: `offline` is true or false, not `maybe`"),
        ("variant = 'pynone'", ":1: `variant` does different things in different commands"),
        ("force = true", ":1: --force cannot be set here"),
        ("graph = true\njson = true", ":2: `json` contradicts another setting"),
    ] {
        sandbox.write(FILE, file);
        with_settings(&sandbox, "plan").run().exits(2).says(&format!("{FILE}{complaint}"));
    }
    for file in ["jobs = ", "jobs = [[1]]"] {
        sandbox.write(FILE, file);
        with_settings(&sandbox, "plan").run().exits(1).says(&format!("{FILE}:1: "));
    }
    with_settings(&sandbox, "plan --help").run().ok();
    sandbox.rockwright("plan").env("ROCKWRIGHT_JOBS", "0").run().exits(2).says("the variable ROCKWRIGHT_JOBS: invalid");
}

#[test]
fn a_variable_that_is_empty_or_meant_for_another_command_changes_nothing() {
    let sandbox = example();
    let unset = [("ROCKWRIGHT_RETRIES", ""), ("ROCKWRIGHT_STALL_TIMEOUT", "")];
    let of_install = [("ROCKWRIGHT_FROM", "../none"), ("ROCKWRIGHT_RUN_ID", "1"), ("ROCKWRIGHT_RELEASE", "7.1")];
    let run = |args: &str| sandbox.rockwright(args).envs(unset).envs(of_install).run().ok();
    run("build roll --cflags=-DTYPED").says("2 built").never_says("7.1");
    run("push --to ../store");
    assert!(sandbox.exists("../store/roll_generic.json"));
    // A variable must not count as typed, which would drop the last build's flags.
    sandbox.rockwright("explain roll").env("ROCKWRIGHT_RETRIES", "1").run().ok().says("roll is up to date");
    let last = sandbox.sh("find build -name last-build.json");
    let mut record: serde_json::Value = serde_json::from_str(&sandbox.read(&last)).unwrap();
    record["args"] = serde_json::json!([]);
    sandbox.write(&last, record.to_string()).run("explain roll").ok();
}

#[test]
fn an_empty_name_never_means_all() {
    let sandbox = example();
    sandbox.run("build libdice").ok();
    for command in ["build", "build --stage", "plan --group", "matrix", "test", "push --to ../store", "clean"] {
        sandbox.rockwright(command).arg("").run().exits(2).says("or none for all");
    }
}

#[test]
fn a_login_in_a_setting_is_not_shown() {
    let sandbox = example();
    sandbox.write(FILE, "remote-cache = 'https://127.0.0.1:9/a?token=hunter2'\n");
    for (args, code) in [("settings", 0), ("settings --json", 0), ("build", 2)] {
        let mut command = with_settings(&sandbox, args);
        command
            .env("ROCKWRIGHT_REMOTE_CACHE", "https://me:hunter2@127.0.0.1:9/a")
            .run()
            .exits(code)
            .never_says("hunter2");
    }
}
