//! The images' package lists, and the command that makes them.

use std::path::Path;

use crate::support::{REPOSITORY, Run, Sandbox};

#[test]
fn each_package_list_is_what_the_command_in_its_first_line_prints() {
    let sandbox = Sandbox::new();
    let dir = Path::new(REPOSITORY).join("dockerfiles");
    let dockerfiles = sandbox.sh(&format!("cat '{}'/*.Dockerfile", dir.display()));
    let lists: Vec<_> = dir.join("packages").read_dir().unwrap().flatten().collect();
    assert_eq!(lists.len(), dockerfiles.matches(" packages/").count());
    for list in lists {
        let (name, text) = (list.file_name().into_string().unwrap(), std::fs::read_to_string(list.path()).unwrap());
        assert!(dockerfiles.contains(&format!(" packages/{name} ")), "no image uses {name}");
        let (command, packages) = text.split_once('\n').unwrap();
        let args = command.strip_prefix("# cargo xtask ").unwrap();
        let printed = sandbox.rockwright(args).args(["--root", REPOSITORY]).run().ok().stdout;
        assert_eq!(packages, printed, "{name} is stale; run dockerfiles/update-packages.sh");
    }
}

#[test]
fn the_list_holds_what_a_build_would_install() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true").append("parts/recipe-tool.toml", "host = ['absent']\n");
    sandbox.write("features/host-packages.toml", "absent = { apt = ['absent-deb'], dnf = ['absent-rpm'] }\n");
    sandbox.run("build").exits(1).says(" absent-");
    let list = |args: &str| sandbox.run(&format!("host-packages {args}")).ok().stdout.replace('\n', " ");
    assert_eq!(list("--manager apt"), "absent-deb gcc libc6-dev make ");
    assert_eq!(list("--manager dnf --add zlib,make"), "absent-rpm gcc make zlib-devel ");
    assert_eq!(list("--manager dnf --no-build --add c++"), "gcc-c++ ");
}
