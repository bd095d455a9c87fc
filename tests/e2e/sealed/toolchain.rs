//! The lock, and fetching what it names, from a channel in a folder.

use serde_json::json;

use super::shared;
use crate::support::{REPOSITORY, Sandbox};

/// conda-forge, as a folder with the mirror's packages of these names. Gives the lock's line of each.
fn serve(sandbox: &Sandbox, names: &[&str]) -> Vec<String> {
    let lock: toml::Table = sandbox.read(&format!("{REPOSITORY}/features/toolchain.lock")).parse().unwrap();
    let lines = ["tools", "bubblewrap"].iter().flat_map(|name| lock[*name]["packages"].as_array().unwrap());
    let (mut records, mut served) = (serde_json::Map::new(), Vec::new());
    for line in lines.map(|line| line.as_str().unwrap()) {
        let (file, sha256) = line.split_once(' ').unwrap();
        let [build, version, name] = Vec::from_iter(file.trim_end_matches(".conda").rsplitn(3, '-'))[..] else {
            panic!()
        };
        if names.contains(&name) {
            let archive = std::fs::read(shared("mirror/conda").join(file)).unwrap();
            let record = json!({ "name": name, "version": version, "build": build, "build_number": 0, "depends": [],
                                 "sha256": sha256, "size": archive.len(), "subdir": "linux-64" });
            records.insert(file.to_owned(), record);
            sandbox.write(&format!("../channels/conda-forge/linux-64/{file}"), archive);
            served.push(line.to_owned());
        }
    }
    for (subdir, records) in [("linux-64", records), ("noarch", Default::default())] {
        let index = json!({ "info": { "subdir": subdir }, "packages": {}, "packages.conda": records });
        sandbox.write(&format!("../channels/conda-forge/{subdir}/repodata.json"), index.to_string());
    }
    sandbox.write("../home/.mambarc", format!("channel_alias: file://{}\n", sandbox.arg("../channels")));
    served
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true");
    sandbox.write(
        "features/toolchain.lock",
        "format = 1\n[bubblewrap]\nasked = ['bubblewrap']\n[tools]\nasked = ['sed']\n",
    );
    sandbox
}

#[test]
fn lock_pins_what_is_asked_and_what_recipes_name() {
    let sandbox = project();
    let lines = serve(&sandbox, &["bubblewrap", "sed", "texinfo"]);
    sandbox.run("build --sealed --offline").exits(1).says("run `lock`");
    sandbox.run("lock").ok().says("tools: sed none -> 4.");
    sandbox.append("parts/recipe-tool.toml", "host = ['makeinfo']\n");
    assert_eq!(sandbox.run("lock --keep --json").ok().json()["changes"][0]["package"], "texinfo");
    let lock = sandbox.read("features/toolchain.lock");
    assert!(lines.iter().all(|line| lock.contains(line)) && !lock.contains("file:"), "{lock}");

    sandbox.edit("parts/recipe-tool.toml", "makeinfo", "absent");
    sandbox.run("lock --keep").exits(1).says("absent").says("conda = \"PACKAGE\"");
    assert_eq!(sandbox.read("features/toolchain.lock"), lock);
    sandbox
        .edit("features/toolchain.lock", "format = 1", "format = 2\nnew = true")
        .run("lock")
        .exits(1)
        .says("upgrade");
}

#[test]
fn only_the_locked_bytes_are_taken_from_a_channel_or_a_mirror() {
    let sandbox = project();
    let lines = serve(&sandbox, &["bubblewrap", "sed"]);
    sandbox.run("lock").ok();
    sandbox.run("build --sealed").exits(1).says("--install-deps");
    sandbox.run("mirror --sealed --mirror ../mirror").ok();
    let (file, hash) = lines.iter().find(|line| line.starts_with("bubblewrap")).unwrap().split_once(' ').unwrap();
    sandbox.write(&format!("../mirror/conda/{file}"), "damaged");
    sandbox.run("build --sealed --offline --mirror ../mirror").exits(1).says("does not have the lock's SHA-256");
    sandbox.run("mirror --sealed --mirror ../mirror").ok();
    assert!(sandbox.sh(&format!("sha256sum ../mirror/conda/{file}")).starts_with(hash));

    sandbox.edit("features/toolchain.lock", hash, &"0".repeat(64));
    sandbox.run("build --sealed --install-deps").exits(1).says("cannot fetch the sealed toolchain's bubblewrap");
}
