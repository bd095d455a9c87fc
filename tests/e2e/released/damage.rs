//! Stored data that cannot be decoded is an error whose remedy works, or is made again.

use super::sources::states;
use super::{ALL_FRESH, assert_holds, build, run_with_tools, stored};
use crate::support::Sandbox;
use crate::support::projects::DIST;

/// Cuts files short, as a power cut may. Each pattern must match.
fn damage(sandbox: &Sandbox, patterns: &str) {
    sandbox.sh(&format!("ls {patterns}; truncate -s 9 {patterns}"));
}

#[test]
fn the_list_of_our_files_in_dist() {
    let sandbox = stored(&["project", "sources", "build"]);
    damage(&sandbox, "build/dist/.demo.owned");
    let before = sandbox.listing(DIST);
    for outcome in [build(&sandbox, ""), build(&sandbox, "--force"), sandbox.run("clean"), sandbox.run("test")] {
        outcome.exits(1).says(".demo.owned is damaged").says(&format!("move {DIST} away"));
    }
    assert_eq!(sandbox.listing(DIST), before);
    sandbox.sh(&format!("mv {DIST} ../old"));
    assert_eq!(build(&sandbox, "").ok().outcomes(), ALL_FRESH);
    assert_holds(&sandbox, DIST, 2);
    sandbox.run("clean").ok();
    assert!(!sandbox.exists(&format!("{DIST}/bin/tool")));
}

#[test]
fn state_that_is_intact_but_of_another_type_or_unreadable() {
    let sandbox = stored(&["project", "build"]);
    // No components and no leftovers, then one value too many.
    build_tools::files::write_packed(&sandbox.path("build/dist/.demo.owned"), 1, &[0u8, 0, 7]).unwrap();
    sandbox.run("clean").exits(1).says(".demo.owned is damaged");
    sandbox.sh("cd build/dist; rm .demo.owned; mkdir .demo.owned");
    sandbox.run("clean").exits(1).says("cannot read").says(".demo.owned");
}

#[test]
fn the_list_of_a_components_archives() {
    let sandbox = stored(&["project", "sources", "build"]);
    let state = "build/work/tool/_package/generic.published";
    damage(&sandbox, state);
    for outcome in [build(&sandbox, ""), sandbox.run("clean tool")] {
        outcome.exits(1).says("generic.published is damaged").says("artifacts/tool_*");
    }
    sandbox.sh(&format!("rm {state} build/artifacts/tool_*"));
    build(&sandbox, "").ok();
    assert!(sandbox.exists("build/artifacts/tool_generic.json"));
}

#[test]
fn the_place_of_a_departed_components_stage() {
    let sandbox = stored(&["project", "sources", "build"]);
    sandbox.sh("sed -i '/artifacts.notes/,/^$/d' features/BUILD_TOPOLOGY.toml");
    damage(&sandbox, "build/work/notes/_package/split");
    build(&sandbox, "").exits(1).says("split is damaged; remove it, and that component's stage");
    sandbox.sh("rm -r build/work/notes/_package/split build/parts/notes");
    build(&sandbox, "").ok();
    assert_eq!(sandbox.sh("find build -name 'notes*'"), "");
}

#[test]
fn a_record_in_the_build_folder() {
    let sandbox = stored(&["project", "sources", "build"]);
    damage(&sandbox, "build/artifacts/kernels_gfx90a.json");
    sandbox.write("build/artifacts/my_notes.json", "no record");
    sandbox.run("test").exits(1).says("kernels_gfx90a.json is damaged; run `build` again");
    build(&sandbox, "").ok();
    run_with_tools(&sandbox, "test").ok();
}

#[test]
fn all_other_build_state_is_made_again() {
    let sandbox = stored(&["project", "sources", "build", "cache"]);
    damage(&sandbox, "build/work/*/*/*/result build/work/*/*/*/shared build/work/*/*/*/folder.json");
    damage(&sandbox, "build/work/*/*/source.json build/work/*/*/snapshots/* build/work/*/_package/split");
    damage(&sandbox, "../cache/stages-v1/entries/* ../cache/durations/*");
    let built = build(&sandbox, "").ok();
    assert_eq!(built.outcomes(), ALL_FRESH.replace("fresh", "built"));
    assert_eq!(built.reason("tool"), "its build state is damaged");
    assert_holds(&sandbox, DIST, 2);
    damage(&sandbox, "$(find build/work -name '*.index' -o -name '*.stamp') ../cache/probes/*");
    assert_eq!(build(&sandbox, "").ok().outcomes(), ALL_FRESH);
}

#[test]
fn the_format_of_a_store() {
    let sandbox = stored(&["stores"]);
    damage(&sandbox, "../store-1/rockwright-store.json");
    let install = "install --from ../store-1 --output-dir p";
    sandbox.run(install).exits(1).says("is damaged; remove rockwright-store.json from");
    sandbox.sh("rm ../store-1/rockwright-store.json");
    sandbox.run(install).ok();
}

#[test]
fn the_journal_of_a_prefix() {
    let sandbox = stored(&["killed-prefix"]);
    damage(&sandbox, "../killed-prefix/.rockwright/work/journal");
    sandbox.run("verify ../killed-prefix").exits(1).says("journal is damaged");
}

#[test]
fn the_list_of_a_tarballs_files() {
    let sandbox = stored(&["project", "sources", "downloads"]);
    let record = "sources/main/notes/.rockwright-source/contents";
    damage(&sandbox, record);
    sandbox.write("sources/main/notes/mine", "").run("status").exits(1).says("contents is damaged");
    sandbox.sh(&format!("rm {record}"));
    sandbox.run("fetch --offline --force notes").ok();
    assert_eq!(states(&sandbox), ["patched", "patched"]);
    sandbox.sh("ls sources/.saved/*/mine");
}

#[test]
fn other_fetch_records_are_made_again_and_no_work_is_lost() {
    let sandbox = stored(&["project", "sources", "downloads"]);
    damage(&sandbox, "sources/main/notes/.rockwright-source/stamp sources/main/kernels/.git/rockwright.json");
    sandbox.write("sources/main/kernels/mine", "").sh("cd sources/main/kernels; git add mine; git commit -qm Mine");
    sandbox.run("fetch --offline").ok();
    assert_eq!(states(&sandbox), ["modified", "patched"]);
    assert_eq!(sandbox.sh("git -C sources/main/kernels log -1 --format=%s"), "Mine");
}
