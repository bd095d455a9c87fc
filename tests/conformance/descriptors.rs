//! TheRock's descriptors load and split as its own tools split them, and its archives populate.

use std::collections::{BTreeMap, BTreeSet};

use build_tools::artifact::{self, Descriptor};

use crate::reference;
use crate::support::{Run, Sandbox};

type Files = BTreeSet<String>;

/// Each component's files, for those that have any.
fn split(descriptor: &str, files: &Files) -> BTreeMap<String, Files> {
    let sandbox = Sandbox::new();
    for file in files {
        sandbox.write(file, "");
    }
    let descriptor = Descriptor::load(&reference("therock").join(descriptor)).unwrap();
    let parts = artifact::split(&sandbox.path(""), &descriptor, "x").unwrap().parts.into_iter().map(|part| {
        let paths = part.paths().into_iter().map(|path| path.to_str().unwrap().to_owned());
        (part.component, paths.filter(|path| files.contains(path)).collect::<Files>())
    });
    parts.filter(|(_, files)| !files.is_empty()).collect()
}

#[test]
fn every_descriptor_loads() {
    for (snapshot, count) in [("therock/2026-01", 4), ("therock/2026-08", 68)] {
        let found =
            Sandbox::new().command("find").arg(reference(snapshot)).args(["-name", "artifact*.toml"]).run().ok();
        assert_eq!(found.stdout.lines().count(), count);
        for path in found.stdout.lines() {
            assert!(!Descriptor::load(path.as_ref()).unwrap().basedirs().is_empty(), "{path}");
        }
    }
}

#[test]
fn every_recorded_split_matches() {
    let text = std::fs::read_to_string(reference("therock/split-cases.json")).unwrap();
    let cases: BTreeMap<String, serde_json::Value> = serde_json::from_str(&text).unwrap();
    assert_eq!(cases.len(), 47);
    for (descriptor, mut case) in cases {
        let mut expected: BTreeMap<String, Files> = serde_json::from_value(case["components"].take()).unwrap();
        expected.retain(|_, files| !files.is_empty());
        assert_eq!(
            split(&descriptor, &serde_json::from_value(case["files"].take()).unwrap()),
            expected,
            "{descriptor}"
        );
    }
}

#[test]
fn january_descriptors_split_under_augusts_rules() {
    let header = "debug-tools/rocgdb/stage/tests/include/t.h";
    let components = split("2026-01/debug-tools/artifact-rocgdb.toml", &Files::from([header.to_owned()]));
    assert_eq!(components.keys().collect::<Vec<_>>(), ["dev"]);
}

#[test]
fn therocks_archives_populate_and_repack_to_the_same_content() {
    for suffix in ["zst", "xz"] {
        let sandbox = Sandbox::new();
        sandbox.copy_in(&reference("therock/archives"), "");
        let archive = format!("demo_run_generic.tar.{suffix}");
        sandbox.run(&format!("artifact populate {archive} --flatten -o out")).ok();
        assert_eq!(sandbox.inode("out/bin/rocnm"), sandbox.inode("out/x86_64-pc-linux-gnu/bin/nm"));
        sandbox.sh(&format!(
            "mkdir dir; tar xf {archive} -C dir; diff -r --no-dereference out dir/debug-tools/demo/stage"
        ));
        sandbox.run("artifact pack dir -o ours.tar.zst").ok();
        sandbox.run(&format!("artifact diff {archive} ours.tar.zst")).ok();
    }
}
