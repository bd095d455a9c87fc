//! What in a build folder is ours to replace or delete, and what is not.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

#[test]
fn a_folder_with_others_files_where_ours_would_go_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true");
    for taken in ["work/tool", "logs/tool", "parts/tool/stage"] {
        sandbox.sh("rm -rf ../out");
        sandbox.write(&format!("../out/{taken}/notes"), "mine");
        sandbox.run("build --build-dir ../out").exits(1).says("is not from Rockwright");
        sandbox.run("clean --build-dir ../out").ok();
        assert_eq!(sandbox.read(&format!("../out/{taken}/notes")), "mine");
    }
    sandbox.run("build --build-dir .").exits(1).says("stages would land among the sources");
}

#[test]
fn no_build_folder_counts_as_source() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true");
    let outcomes = ["a", "b", "a"].map(|dir| sandbox.build(&format!("--build-dir parts/tool/{dir}")).outcomes());
    assert_eq!(outcomes, ["tool=built", "tool=restored", "tool=fresh"]);
}

#[test]
fn artifacts_go_when_their_component_leaves_or_changes_without_being_packed() {
    let sandbox = Sandbox::new();
    sandbox.script_component("stays", &[], "true");
    let topology = sandbox.read("features/BUILD_TOPOLOGY.toml");
    sandbox.script_component("leaves", &[], "true").build("-j100000");
    sandbox.write("features/BUILD_TOPOLOGY.toml", topology).build("--no-pack");
    assert_eq!(sandbox.sh("find build -name '*leaves*'"), "");
    assert!(sandbox.exists("build/artifacts/stays_generic.json"));
    sandbox.edit("parts/stays/Makefile.in", "share/", "bin/").build("--no-pack");
    assert_eq!(sandbox.sh("ls build/artifacts"), "");
}

#[test]
fn edits_made_through_shell_to_the_copy_of_the_source_are_saved() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true");
    sandbox
        .rockwright("shell tool -- sh -c")
        .arg("echo fix > $SOURCE_DIR/new.c")
        .run()
        .ok()
        .says("saved in build/saved-edits/tool-");
    sandbox.build("");
    sandbox.run("clean").ok();
    assert_eq!(sandbox.sh("cat build/saved-edits/*/new.c"), "fix");
}

#[test]
fn read_only_folders_trouble_neither_build_nor_clean_without_root() {
    let sandbox = Sandbox::new();
    sandbox
        .script_component("tool", &[], "mkdir -p locked/in; chmod 555 locked")
        .append("parts/tool/Makefile.in", "\tchmod 555 $(out)/share\n");
    // Root loses its right to ignore permissions.
    let plain = if sandbox.sh("id -u") == "0" { "setpriv --bounding-set -dac_override,-dac_read_search" } else { "" };
    sandbox.sh(&format!("for command in build clean; do {plain} '{}' $command; done", crate::support::BINARY));
    assert!(!sandbox.exists("build/work/tool"));
}

#[test]
fn a_release_is_one_versioned_tarball_of_the_selection() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.script_component("other", &[], "true").build("other");
    sandbox.build("speak --release 1.2+rc1");
    sandbox.sh(&format!("tar xf build/demo-linux-1.2+rc1.tar.zst -C ..; rm {DIST}/share/other"));
    sandbox.sh("cd ../demo-1.2+rc1; rm -r .info share/sbom share/therock");
    assert_eq!(sandbox.listing("../demo-1.2+rc1"), sandbox.listing(DIST));
    sandbox.run("build --release ../1").exits(2);
}

#[test]
fn an_output_that_is_a_symlink_is_written_through() {
    let sandbox = Sandbox::new();
    sandbox.write("a/artifact_manifest.txt", "\n").write("hash", "").sh("ln -s hash link");
    sandbox.run("artifact pack a -o a.tar.zst --hash-file link").ok();
    assert_eq!(sandbox.read("hash").len(), 65);
}

#[test]
fn explain_shell_and_doctor_take_dependencies_from_the_store_that_build_did() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.build("--build-dir first");
    sandbox.sh("rm -r parts/words");
    sandbox.append("parts/recipe-words.toml", "host = ['absent-tool']\n").build("speak --from first/artifacts");
    sandbox.run("explain speak").ok().says("speak is up to date").never_says("words");
    sandbox.run("shell speak -- pkg-config --libs words").ok().says("-lwords");
    sandbox.run("doctor speak --from first/artifacts").never_says("absent-tool");
    sandbox.run("doctor speak").exits(1).says("absent-tool");
}
