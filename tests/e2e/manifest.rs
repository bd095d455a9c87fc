//! TheRock's source manifest, and the difference between two.

use serde_json::{Value, json};

use crate::fetch_fixture::{Fixture, GDB, LIB, PATCH};
use crate::support::Run;

#[test]
fn the_manifest_has_therocks_keys_in_order_and_the_committed_pins() {
    let f = Fixture::new();
    f.write("patches/amd-mainline/gdb/1.patch", PATCH).sh("git add -A; git commit -qm Patch");
    let (commit, gdb, lib, url) = (f.head("."), f.pin(GDB), f.pin(LIB), &f.git.url);
    f.advance_gdb();
    f.write("../flags.json", r#"{"Z": true, "A": false}"#);
    let args = "manifest -o ../m.json --rocm-package-version 7.12.0a2026 --flag-settings ../flags.json";
    f.rockwright(args).env("GITHUB_RUN_ID", "17").run().ok();
    let expected = format!(
        r#"{{
  "the_rock_commit": "{commit}",
  "github_run_id": "17",
  "rocm_package_version": "7.12.0a2026",
  "rocm_version": "7.12.0",
  "submodules": [
    {{
      "submodule_name": "gdb",
      "submodule_path": "tools/gdb/source",
      "submodule_url": "{url}/org/gdb.git",
      "pin_sha": "{gdb}",
      "patches": [
        "patches/amd-mainline/gdb/1.patch"
      ]
    }},
    {{
      "submodule_name": "lib",
      "submodule_path": "tools/lib",
      "submodule_url": "{url}/org/lib.git",
      "pin_sha": "{lib}",
      "patches": []
    }}
  ],
  "flags": {{
    "Z": true,
    "A": false
  }}
}}"#
    );
    assert_eq!(f.read("../m.json"), expected);
    assert_eq!(f.run("manifest --commit HEAD~").ok().json()["submodules"][0]["patches"], json!([]));

    f.sh("rm -rf .git");
    let export = f.run("manifest").ok().json();
    assert_eq!([&export["the_rock_commit"], &export["submodules"][0]["pin_sha"]], [&Value::Null; 2]);
    assert_eq!(export["submodules"][0]["patches"], json!(["patches/amd-mainline/gdb/1.patch"]));
}

#[test]
fn a_diff_of_revisions_or_files_lists_the_commits_between_the_pins() {
    let f = Fixture::new();
    f.run("manifest -o ../old.json").ok();
    let gdb = f.advance_gdb();
    let dropped = f.pin(LIB);
    f.set_pin(LIB, &f.upstream("lib", "git rev-parse main~2"));
    f.set_pin("extra", &gdb);
    f.append(".gitmodules", "[submodule \"extra\"]\npath = extra\nurl = ../extra.git\n");
    f.sh("git add -A; git commit -qm Move");
    let states = |args: &str| -> Vec<Value> {
        let diff = f.run(&format!("manifest diff --json {args}")).ok().json();
        let row = |change: &Value| json!([change["name"], change["status"], change["commits"][0]["subject"]]);
        diff["submodules"].as_array().unwrap().iter().map(row).collect()
    };

    f.run("manifest diff HEAD~ HEAD --offline").ok().says("gdb: cannot list the commits").says("could not be listed");
    let forward =
        [json!(["extra", "added", null]), json!(["gdb", "changed", "gdb 3"]), json!(["lib", "reverted", null])];
    assert_eq!(states("HEAD~ HEAD"), forward);
    assert_eq!(states("../old.json HEAD --offline"), forward);
    let back =
        [json!(["extra", "removed", null]), json!(["gdb", "reverted", null]), json!(["lib", "changed", "lib 2"])];
    assert_eq!(states("HEAD ../old.json"), back);

    let report = f.run("manifest diff HEAD~ HEAD").ok().says("| lib | reverted |");
    report
        .says(&format!("## gdb\n\n- `{}` gdb 3 (Test)", &gdb[..12]))
        .says(&format!("- dropped: `{}` lib 2", &dropped[..12]));
    f.run("manifest diff HEAD HEAD").ok().says("No pin has changed.");
    f.run("manifest diff HEAD nowhere").exits(1).says("there is no file nowhere").says("is not a revision");
    f.run("manifest diff HEAD .gitmodules").exits(1).says("is not a manifest");
}
