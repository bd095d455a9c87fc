//! Selecting components, on this repository's own topology and on broken ones.

use serde_json::{Value, json};

use crate::support::{Outcome, REPOSITORY, Run, Sandbox};

/// With an empty `PATH`, since planning needs no tools.
fn plan_on(base: &str, args: &str) -> Outcome {
    let args = format!("plan --json --rocm-base {base} {args}");
    Sandbox::new().rockwright(&args).args(["--root", REPOSITORY]).env("PATH", "").run()
}

fn plan(args: &str) -> Outcome {
    plan_on("installed", args)
}

fn builds(args: &str) -> Value {
    plan(args).ok().json()["build"].clone()
}

#[test]
fn the_group_switch_takes_all_four_tools_and_what_they_stand_on() {
    let expected = json!({
        "build": ["rocm-base", "libbacktrace", "amd-dbgapi", "rocr-debug-agent", "rocr-debug-agent-tests", "rocgdb"],
        "skipped": [],
        "sources": ["libbacktrace", "amd-dbgapi", "rocr-debug-agent", "rocgdb"],
    });
    let therock = "-DTHEROCK_ENABLE_ALL=OFF -DTHEROCK_ENABLE_DEBUG_TOOLS:BOOL=on";
    for args in ["--debug-tools", "--group debug-tools", "--stage debug-tools", "", therock] {
        assert_eq!(plan(args).ok().json(), expected, "{args}");
    }
}

#[test]
fn a_base_from_source_takes_the_place_of_the_imported_one_on_every_channel() {
    let base = ["rocm-device-libs", "amd-comgr", "rocr-runtime", "libbacktrace"];
    for channel in ["amd", "monorepo", "debian"] {
        let plan = plan_on("source", &format!("--stage foundation --sources {channel}")).ok().json();
        assert_eq!(
            plan,
            json!({ "build": base, "skipped": [], "sources": ["rocm-llvm", "rocr-runtime", "libbacktrace"] })
        );
    }
    assert_eq!(plan_on("source", "amd-dbgapi").ok().json()["build"], json!([&base[..], &["amd-dbgapi"]].concat()));
    assert_eq!(builds("--stage foundation"), json!(["rocm-base", "libbacktrace"]));
    plan_on("source", "rocm-base").exits(2).says("--rocm-base installed");
    plan_on("conda", "amd-comgr").exits(2).says("--rocm-base source");
}

#[test]
fn a_single_component_brings_only_its_dependencies() {
    assert_eq!(builds("libbacktrace"), json!(["libbacktrace"]));
    assert_eq!(plan("amd-dbgapi").ok().json()["sources"], json!(["libbacktrace", "amd-dbgapi"]));
    for args in ["rocgdb", "-DTHEROCK_ENABLE_ALL=0 -DTHEROCK_ENABLE_ROCGDB=true"] {
        assert_eq!(builds(args), json!(["rocm-base", "libbacktrace", "amd-dbgapi", "rocgdb"]));
    }
}

#[test]
fn leaving_a_component_out_takes_its_dependents_along_and_says_why() {
    let plan = plan("--debug-tools --without rocr-debug-agent -DTHEROCK_ENABLE_ROCGDB=OFF").ok().json();
    assert_eq!(plan["build"], json!(["rocm-base", "libbacktrace", "amd-dbgapi"]));
    let cause = "switched off by --without rocr-debug-agent";
    let skipped = json!([
        { "name": "rocr-debug-agent", "reason": cause },
        { "name": "rocr-debug-agent-tests", "reason": format!("needs rocr-debug-agent: {cause}") },
        { "name": "rocgdb", "reason": "switched off by -DTHEROCK_ENABLE_ROCGDB=OFF" },
    ]);
    assert_eq!(plan["skipped"], skipped);
}

#[test]
fn contradictions_are_named() {
    plan("rocgdb --without amd-dbgapi")
        .exits(1)
        .says("cannot build rocgdb: needs amd-dbgapi: switched off by --without");
    plan("-DTHEROCK_ENABLE_ROCGDB=ON -DTHEROCK_ENABLE_AMD_DBGAPI=OFF").exits(1).says("-DTHEROCK_ENABLE_AMD_DBGAPI=OFF");
    plan("rocgdb --without rocgdb").exits(1).says("rocgdb is both selected and switched off");
    plan("--debug-tools --without amd-dbgapi").exits(1).says("needs amd-dbgapi");
    plan("--debug-tools -DTHEROCK_ENABLE_DEBUG_TOOLS=OFF").exits(1).says("the group debug-tools is selected, but");
}

#[test]
fn typos_are_usage_errors_with_a_suggestion() {
    for (args, meant) in [
        ("rocgbd", "`rocgdb`"),
        ("--without rocgbd", "`rocgdb`"),
        ("--group debug-tool", "`debug-tools`"),
        ("--stage debugtools", "`debug-tools`"),
        ("debug-tools", "--group debug-tools"),
        ("-DTHEROCK_ENABLE_ROCGBD=ON", "`ROCGDB`"),
        ("-DTHEROCK_ENABLE_ROCGDB=maybe", "ON or OFF"),
        ("--sources debain", "`debian`"),
        ("--source rocgbd=.", "`rocgdb`"),
        ("--amdgpu-families gfx94X-dcpgu", "`gfx94X-dcgpu`"),
    ] {
        assert_eq!(plan(args).exits(2).says(meant).stdout, "");
    }
}

#[test]
fn windows_gets_nothing_and_is_told_why() {
    let windows = plan("--debug-tools --platform windows").ok().json();
    assert_eq!((&windows["build"], &windows["sources"]), (&json!([]), &json!([])));
    let skipped = windows["skipped"].as_array().unwrap();
    assert_eq!(skipped.len(), 4);
    assert!(skipped.iter().all(|skip| skip["reason"] == "Linux-only, not available on Windows"));
    plan("rocgdb --platform windows").exits(1).says("cannot build rocgdb: Linux-only");
    plan("-DTHEROCK_ENABLE_ROCGDB=ON --platform windows").exits(1).says("cannot build rocgdb: Linux-only");
}

#[test]
fn amd_dbgapi_is_planned_for_windows_only_by_name_and_from_a_source_that_builds_there() {
    let named = plan("amd-dbgapi --sources monorepo --platform windows").ok().json();
    assert!(named["build"].to_string().contains("\"amd-dbgapi\""), "{named}");
    plan("amd-dbgapi --source amd-dbgapi=mine --platform windows").ok();
    plan("amd-dbgapi --platform windows").exits(1).says("--sources monorepo");
    plan("rocgdb --sources monorepo --platform windows").exits(1).says("Linux-only");
    let unnamed = plan("--debug-tools --sources monorepo --platform windows").ok().says("unless it is named").json();
    assert_eq!(unnamed["build"], json!([]));
}

#[test]
fn the_debian_channel_lacks_the_agent_unless_a_tree_supplies_it() {
    let debian = plan("--debug-tools --sources debian").ok().says("Debian has no rocr-debug-agent").json();
    assert_eq!(debian["sources"], json!(["libbacktrace", "amd-dbgapi", "rocgdb", "binutils"]));
    plan("rocr-debug-agent --sources debian").exits(1).says("--source rocr-debug-agent=DIR");
    let supplied = plan("--debug-tools --sources debian --source rocr-debug-agent=mine").ok().json();
    assert_eq!((&supplied["skipped"], &supplied["sources"]), (&json!([]), &debian["sources"]));
}

#[test]
fn families_may_be_spelt_in_any_case_and_listed_either_way() {
    let mut command = Sandbox::new().rockwright("plan --amdgpu-families gfx94x;GFX90A,gfx94X-dcgpu");
    command.current_dir(format!("{REPOSITORY}/features")).run().ok().says("tests for gfx94X-dcgpu, gfx90a\n");
}

#[test]
fn a_broken_topology_lists_all_its_faults() {
    let sandbox = Sandbox::new();
    let topology = "[artifacts]\na.artifact_deps = ['b']\nb.artifact_deps = ['a']\nlibc.artifact_deps = ['libcc']\n";
    sandbox.write("features/BUILD_TOPOLOGY.toml", topology);
    sandbox.run("plan").exits(1).says("dependency cycle: a -> b -> a").says("unknown dependency `libcc`; did you mean");
}

#[test]
fn an_unknown_recipe_key_gives_file_line_and_the_nearest_key() {
    let sandbox = Sandbox::new();
    sandbox.write("features/BUILD_TOPOLOGY.toml", "\u{feff}[artifacts.a]\r\nrecipe = 'x/recipe-a.toml'");
    sandbox.write("x/recipe-a.toml", "source = { path = 'a' }\nbuilder = 'cmake'\nagrs = []\n");
    sandbox.run("plan").exits(1).says("x/recipe-a.toml:3: unknown key `agrs`; the nearest valid key is `args`");
    sandbox.write("x/recipe-a.toml", "builder = 'cmake'\nsource = { pth = 'a' }\n");
    sandbox.run("plan").exits(1).says("x/recipe-a.toml:2: unknown key `pth`; the nearest valid key is `path`");
}
