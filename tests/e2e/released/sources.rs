//! Fetch records and cached tarballs. `kernels` is a checkout and `notes` a tarball; each has a patch.

use super::stored;
use crate::support::Sandbox;

pub fn states(sandbox: &Sandbox) -> Vec<String> {
    let status = sandbox.run("status --json").ok().json();
    let sources = status["sources"].as_array().unwrap();
    let state = |name| sources.iter().find(|it| it["name"] == name).unwrap()["state"].as_str().unwrap().to_owned();
    ["kernels", "notes"].map(state).into()
}

#[test]
fn fetched_sources_are_left_alone() {
    let sandbox = stored(&["project", "sources"]);
    assert_eq!(states(&sandbox), ["patched", "patched"]);
    let before = sandbox.listing("sources/main");
    sandbox.run("fetch --offline").ok();
    assert_eq!(sandbox.listing("sources/main"), before);
}

#[test]
fn a_checkout_moves_when_its_patch_goes() {
    let sandbox = stored(&["project", "sources"]);
    sandbox.sh("rm -r patches/main/kernels");
    assert_eq!(states(&sandbox), ["outdated", "patched"]);
    sandbox.run("fetch --offline").ok();
    assert_eq!(sandbox.read("sources/main/kernels/files/share/kernels/text"), "upstream\n");
}

#[test]
fn edits_are_noticed_and_stop_a_move() {
    let sandbox = stored(&["project", "sources", "downloads"]);
    for name in ["kernels", "notes"] {
        let file = format!("sources/main/{name}/files/share/{name}/text");
        sandbox.write(&file, "mine").sh(&format!("rm -r patches/main/{name}"));
        let refusal = sandbox.run(&format!("fetch --offline {name}")).exits(1);
        refusal.says(&format!("changed   files/share/{name}/text")).never_says("configure");
        assert_eq!(sandbox.read(&file), "mine");
    }
    assert_eq!(states(&sandbox), ["modified", "modified"]);
}

#[test]
fn a_cached_tarball_is_not_downloaded_again() {
    let sandbox = stored(&["project", "downloads"]);
    sandbox.run("fetch --offline notes").ok();
    assert_eq!(sandbox.read("sources/main/notes/files/share/notes/text"), "upstream\npatched\n");
}
