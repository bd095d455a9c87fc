//! Build folders and cached stages.

use super::{ALL_BUILT, ALL_FRESH, assert_holds, build, run_with_tools, stored};
use crate::support::projects::DIST;

#[test]
fn a_build_folder_is_built_again_once_because_nothing_was_observed_in_it() {
    let sandbox = stored(&["project", "sources", "build"]);
    run_with_tools(&sandbox, "explain notes --rocm-path ../base").ok().says("what its last build read is not known");
    assert_eq!(build(&sandbox, "").ok().outcomes(), ALL_BUILT);
    assert_eq!(build(&sandbox, "").ok().outcomes(), ALL_FRESH);
    assert_holds(&sandbox, DIST, 2);
    assert_eq!(run_with_tools(&sandbox, "test --json").ok().json()["passed"], 1);
    sandbox.write("parts/tool/files/share/tool/in-both", "edited");
    assert_eq!(build(&sandbox, "").ok().reason("tool"), "source file files/share/tool/in-both was changed");
}

#[test]
fn dist_still_tells_our_files_from_the_users() {
    let sandbox = stored(&["project", "sources", "build"]);
    sandbox.write(&format!("{DIST}/bin/mine"), "").write(&format!("{DIST}/share/notes/text"), "mine");
    sandbox.edit("parts/tool/files/bin/tool", "tool 2", "tool 3").sh("mv parts/tool/files/share/tool/only-in-2 only");
    build(&sandbox, "").ok().says("were changed there").says("share/notes/text");
    assert_eq!(sandbox.sh(&format!("{DIST}/bin/tool; ls {DIST}/share/tool")), "tool 3\nin-both");
    sandbox.run("clean").ok();
    let left = sandbox.sh("find build/dist/demo build/artifacts ! -type d | sort");
    assert_eq!(left, format!("{DIST}/bin/mine\n{DIST}/share/notes/text"));
}

#[test]
fn a_build_folder_is_cleaned_without_a_build_first() {
    let sandbox = stored(&["project", "build"]);
    sandbox.run("clean").ok();
    assert_eq!(sandbox.sh("find build -path '*/dist/demo/*' -o -path '*/artifacts/*' -o -name stage"), "");
}

#[test]
fn the_caches_entries_open_and_outlast_a_collection_but_are_not_trusted() {
    let sandbox = stored(&["project", "sources", "cache"]);
    let entries = sandbox.sh("ls ../cache/stages-v1/entries | wc -l");
    assert_eq!(sandbox.run("cache gc --json").ok().json()["entries"].to_string(), entries);
    assert_eq!(build(&sandbox, "").ok().never_says("damaged").outcomes(), ALL_BUILT);
    assert_holds(&sandbox, DIST, 2);
}

#[test]
fn the_remote_caches_entries_are_passed_over_without_complaint() {
    let sandbox = stored(&["project", "sources", "remote-cache"]);
    assert_eq!(build(&sandbox, "--remote-cache ../remote-cache").ok().never_says("remote cache").outcomes(), ALL_BUILT);
    assert_holds(&sandbox, DIST, 2);
}

#[test]
fn the_recipes_build_from_nothing_and_the_result_upgrades_a_prefix() {
    let sandbox = stored(&["project", "sources", "prefix"]);
    sandbox.edit("parts/tool/files/bin/tool", "tool 2", "tool 3");
    sandbox.sh("cd parts/tool/files/share/tool; mv only-in-2 only-in-3");
    assert_eq!(build(&sandbox, "").ok().outcomes(), ALL_BUILT);
    sandbox.run("install --from build/artifacts --output-dir ../prefix").ok();
    assert_holds(&sandbox, "../prefix", 3);
    sandbox.run("verify ../prefix").ok();
    sandbox.run("rollback ../prefix").ok();
    assert_holds(&sandbox, "../prefix", 2);
}

#[test]
fn a_stored_rocm_base_serves_a_build_as_prebuilt() {
    let sandbox = stored(&["project", "stores"]);
    let built = run_with_tools(&sandbox, "build --json tool --from ../store-1").ok();
    assert_eq!(built.reason("rocm-base"), "prebuilt");
    assert_eq!(sandbox.sh(&format!("cd {DIST}; bin/tool; ls lib/libbase.so.1")), "tool 2\nlib/libbase.so.1");
}
