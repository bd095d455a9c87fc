//! `init`, settings and `doctor`.

use serde_json::{Value, json};

use crate::fixture::repository;
use crate::support::{Outcome, Run, Sandbox};

fn example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("init --example").ok();
    sandbox
}

/// The values and the source of a setting in force.
fn setting(sandbox: &Sandbox, variables: &[(&str, &str)], args: &str, name: &str) -> (Value, Value) {
    let mut command = sandbox.rockwright(&format!("settings --json {args}"));
    let all = command.env_remove("ROCKWRIGHT_NO_SETTINGS").envs(variables.to_vec()).run().ok().json();
    let found = all["settings"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    (found["values"].clone(), found["source"].clone())
}

pub fn finding(doctor: &Outcome, name: &str) -> Value {
    let all = doctor.json();
    let found = all["findings"].as_array().unwrap().iter().find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {all:#}")).clone()
}

#[test]
fn init_writes_the_repositorys_files_with_their_line_ends() {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    let written = sandbox.files("");
    for name in ["features/BUILD_TOPOLOGY.toml", "debug-tools/rocgdb/launcher.sh", ".gitmodules"] {
        assert_eq!(written[name], std::fs::read(repository().join(name)).unwrap(), "{name}");
        assert!(!written[name].contains(&b'\r'), "{name}");
    }
    assert_eq!(sandbox.run("plan --json amd-dbgapi --sources monorepo").ok().json()["build"], json!(["amd-dbgapi"]));
}

#[test]
fn init_overwrites_no_file_even_under_another_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("FEATURES/build_topology.TOML", "mine");
    sandbox.run("init --example").exits(1).says("BUILD_TOPOLOGY.toml");
    assert_eq!(sandbox.names(""), "FEATURES/build_topology.TOML");
    assert_eq!(sandbox.read("FEATURES/build_topology.TOML"), "mine");
}

#[test]
fn a_flag_beats_a_variable_and_that_beats_the_file() {
    let sandbox = example();
    sandbox.write("rockwright.local.toml", "\u{feff}jobs = 3\r\n");
    assert_eq!(setting(&sandbox, &[], "build", "jobs"), (json!(["3"]), json!("file")));
    assert_eq!(setting(&sandbox, &[("ROCKWRIGHT_JOBS", "4")], "build", "jobs").0, json!(["4"]));
    assert_eq!(setting(&sandbox, &[("ROCKWRIGHT_JOBS", "4")], "build -j5", "jobs").0, json!(["5"]));
}

#[test]
fn a_variable_counts_in_any_case() {
    assert_eq!(setting(&example(), &[("Rockwright_Jobs", "4")], "build", "jobs").0, json!(["4"]));
}

#[test]
fn a_path_in_the_settings_may_have_a_drive_or_backslashes() {
    let sandbox = example();
    for (written, meant) in [(r"D:\out\b", r"D:\out\b".to_owned()), (r"out\b", sandbox.arg("out/b"))] {
        sandbox.write("rockwright.local.toml", format!("build-dir = '{written}'"));
        assert_eq!(setting(&sandbox, &[], "build", "build-dir").0, json!([meant]));
    }
}

#[test]
fn a_backslash_in_double_quotes_is_an_error_with_its_line() {
    let sandbox = example();
    sandbox.write("rockwright.local.toml", "jobs = 1\r\nbuild-dir = \"C:\\out\"\r\n");
    let plan = sandbox.rockwright("plan").env_remove("ROCKWRIGHT_NO_SETTINGS").run();
    plan.says("rockwright.local.toml:2").says("single quotes").never_says("libdice");
}

#[test]
fn doctor_finds_the_tools_of_a_cmake_build() {
    let doctor = example().run("doctor --json").ok();
    for name in ["system", "disk", "cc", "cmake", "ninja"] {
        assert_eq!(finding(&doctor, name)["level"], "ok", "{}", doctor.stdout);
    }
    doctor.never_says("ptrace").never_says("/dev/kfd");
}

#[test]
fn doctor_names_a_missing_tool_and_no_linux_remedy() {
    let doctor = example().rockwright("doctor --json").env("PATH", "").run().exits(1);
    assert_eq!(finding(&doctor, "ninja")["level"], "problem");
    doctor.says("install ninja").never_says("apt-get").never_says("dnf");
}

#[test]
fn doctor_checks_the_machine_outside_a_project() {
    Sandbox::new().run("doctor").ok().says("only the machine is checked").says("cmake");
}
