//! What `matrix --changed-since` keeps.

use std::collections::BTreeSet;

use super::fixture::{TOPOLOGY, entries, move_pin, project, words};
use crate::support::Sandbox;

const ALL: &str = "index kernels speak words";

fn components(sandbox: &Sandbox, args: &str) -> String {
    let all = entries(&sandbox.run(&format!("matrix --json --allow-empty {args}")).ok());
    let lists: Vec<String> = all.iter().map(|job| words(job, "components")).collect();
    lists.iter().flat_map(|list| list.split(' ')).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
}

/// Commits all, and gives what that commit rebuilds.
fn rebuilt(sandbox: &Sandbox) -> String {
    sandbox.sh("git add -A; git commit -qm Next");
    components(sandbox, "--changed-since HEAD~")
}

#[test]
fn a_change_rebuilds_its_component_and_the_dependents() {
    let sandbox = project();
    for (file, text, expected) in [
        ("README.md", "Words.", ""),
        ("parts/index/é x.txt", "x", "index"),
        ("parts/kernels/kernel.c", "int more;", "index kernels"),
        ("parts/recipe-speak.toml", "args = ['@recipe_dir@/speak.list']\n", "speak"),
        ("parts/speak.list", "x", "speak"),
        ("patches/amd/speak/0001.patch", "x", "speak"),
        ("parts/artifact-words.toml", "\n", ALL),
        ("features/gpu-families.toml", "gfx950-all = ['gfx950']\n", "index kernels"),
        (TOPOLOGY, "# A comment.\n", ""),
        (TOPOLOGY, "disable_platforms = ['windows']\n", "index"),
        ("features/sources.toml", "[channels.other]\n", ""),
        ("Dockerfile", "FROM scratch\n", ALL),
    ] {
        assert_eq!(rebuilt(sandbox.append(file, text)), expected, "{file}");
    }
    assert_eq!(rebuilt(sandbox.edit(TOPOLOGY, "'demo'", "'demo'\nstamp = '2'")), ALL);
    sandbox.sh("git mv parts/kernels/kernel.c parts/index/");
    assert_eq!(rebuilt(&sandbox), "index kernels");
    move_pin(&sandbox, "speak", "puts", "printf");
    assert_eq!(rebuilt(&sandbox), "speak");
    assert_eq!(components(&sandbox, "--changed-since HEAD~ --unchanged"), "index kernels words");
    assert_eq!(components(&sandbox, "index --changed-since HEAD~"), "");
}

#[test]
fn a_moved_submodule_rebuilds_its_component() {
    let sandbox = project();
    let (old, new) = ("1".repeat(40), "2".repeat(40));
    let entry = format!("submodule = {{ path = 'parts/speak', url = '../speak', commit = '{old}' }}");
    sandbox.edit("features/sources.toml", "git = { repository = 'speak' }", &entry);
    for pin in [old, new] {
        sandbox.sh(&format!("mkdir -p parts/speak; git update-index --add --cacheinfo 160000,{pin},parts/speak"));
        assert_eq!(rebuilt(&sandbox), "speak");
    }
    assert_eq!(components(&sandbox, "--changed-since HEAD"), "");
}

#[test]
fn uncommitted_work_counts_and_a_project_may_lie_below_the_top() {
    let sandbox = project();
    sandbox.sh("mkdir inner; git mv features parts inner; git commit -qm Move");
    let since = "--root inner --changed-since HEAD";
    sandbox.write("stray.log", "x").run(&format!("matrix {since}")).exits(1).says("no selected component has changed");
    sandbox.write("inner/parts/index/new.c", "");
    assert_eq!(components(&sandbox, since), "index");
    assert_eq!(components(&sandbox, &format!("{since} --source speak=../speak")), "index speak");
    sandbox.run("matrix --root inner --changed-since nowhere").exits(1).says("has no commit `nowhere`");
    sandbox.sh("rm -rf .git");
    sandbox.run(&format!("matrix {since}")).exits(1).says("needs a git checkout");
}
