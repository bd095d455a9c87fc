//! Seeded random trees survive split, pack and populate, and random damage never gets through.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use build_tools::archive::Codec;
use build_tools::artifact::{self, Descriptor, Layout, PackOptions, Part};
use build_tools::report::Silent;
use fastrand::Rng;

use crate::artifact_support::{demo, snapshot};
use crate::support::Sandbox;

/// `ROCKWRIGHT_SEEDS=N` makes a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ROCKWRIGHT_SEEDS").map_or(16, |count| count.parse().unwrap())
}

fn random_name(rng: &mut Rng) -> String {
    let telling = ["lib", "bin", "share", "doc", "man", "include", "cmake", ".build-id", "x.so", "x.so.1", "x.a"];
    match rng.u8(..4) {
        0 => (0..rng.usize(1..80))
            .map(|_| rng.choice(['a', 'é', '語', ' ', '*', '\\', '-', '=', '\n']).unwrap())
            .collect(),
        1 => "n".repeat(rng.usize(88..104)),
        _ => rng.choice(telling).unwrap().to_owned(),
    }
}

fn grow_tree(rng: &mut Rng, root: &Path) {
    fs::create_dir_all(root).unwrap();
    let mut dirs = vec![root.to_owned()];
    for index in 0..rng.usize(1..60) {
        let path = rng.choice(&dirs).unwrap().join(random_name(rng));
        if path.symlink_metadata().is_ok() || path.as_os_str().len() > 900 {
            continue;
        }
        match rng.u8(..8) {
            0..3 => {
                fs::create_dir(&path).unwrap();
                dirs.push(path);
            }
            3 => symlink(format!("../{}", random_name(rng)), &path).unwrap(),
            _ => {
                let mut content = vec![0; rng.choice([0, 1, 511, 512, 513, 5000, 70_000]).unwrap()];
                rng.fill(&mut content);
                fs::write(&path, content).unwrap();
                fs::set_permissions(&path, fs::Permissions::from_mode(rng.choice([0o644, 0o755]).unwrap())).unwrap();
                // The same folder and ending keep the pair in one component.
                if rng.bool() && path.extension().is_none() && path.file_name().unwrap().len() > 12 {
                    fs::hard_link(&path, path.with_file_name(format!("link{index}"))).unwrap();
                }
            }
        }
    }
}

#[test]
fn random_trees_survive_exactly() {
    for seed in seeds() {
        let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(seed));
        grow_tree(&mut rng, &sandbox.path("root/x/stage"));
        let split = artifact::split(&sandbox.path("root"), &Descriptor::default_for("x/stage"), "x").unwrap();
        assert_eq!(split.problems, [""; 0], "seed {seed}");
        let mut archives = Vec::new();
        for part in &split.parts {
            let codec = rng.choice([Codec::Zstd, Codec::Xz]).unwrap();
            let options = PackOptions { codec, level: Some(1), threads: rng.usize(1..4) };
            let archive = sandbox.path(&artifact::archive_name("x", &part.component, "generic", codec));
            let packed = artifact::pack(part, &archive, &options).unwrap();
            artifact::write_sidecar(&archive, &packed.sha256).unwrap();

            let copy = sandbox.path("copy");
            part.write_dir(&copy, &Default::default(), &Silent).unwrap();
            let repacked = artifact::pack(&Part::open(&copy, &Silent).unwrap(), &archive, &options).unwrap();
            assert_eq!(repacked.sha256, packed.sha256, "seed {seed}");
            archives.push(archive);
        }
        rng.shuffle(&mut archives);
        let layouts = [(Layout::Flatten, "out"), (Layout::Basedirs, "out/x/stage"), (Layout::Bootstrap, "out/x/stage")];
        let (layout, tree) = rng.choice(layouts).unwrap();
        artifact::populate(&archives, &sandbox.path("out"), layout, &Silent).unwrap();
        assert_eq!(snapshot(&sandbox, tree), snapshot(&sandbox, "root/x/stage"), "seed {seed}");
    }
}

#[test]
fn a_damaged_archive_is_refused_or_gives_the_same_tree() {
    let sandbox = demo();
    sandbox.run("artifact pack demo -o d.tar.zst").ok();
    let (good, expected) = (fs::read(sandbox.path("d.tar.zst")).unwrap(), snapshot(&sandbox, "demo"));
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..8 {
            let mut bytes = good.clone();
            bytes[rng.usize(..good.len())] ^= 1 << rng.u8(..8);
            sandbox.write("bad", bytes);
            if artifact::populate(&[sandbox.path("bad")], &sandbox.path("out"), Layout::Basedirs, &Silent).is_ok() {
                assert_eq!(snapshot(&sandbox, "out"), expected, "seed {seed}");
                sandbox.sh("rm -r out");
            }
            assert!(!sandbox.exists("out"), "seed {seed}");
        }
    }
}
