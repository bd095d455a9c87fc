//! The jobs and waves that `matrix` makes of a selection.

use std::collections::HashMap;

use super::fixture::{entries, jobs, project, text, words};
use crate::support::{REPOSITORY, Sandbox};

#[test]
fn only_target_specific_components_fan_out_and_windows_gets_no_linux_work() {
    let sandbox = project();
    let linux = [
        "1 linux base generic: words",
        "2 linux tools gfx94X-dcgpu: kernels",
        "2 linux tools gfx120X-all: kernels",
        "3 linux tools generic: speak index",
    ];
    let windows =
        ["1 windows base generic: words", "2 windows tools gfx120X-all: kernels", "3 windows tools generic: index"];
    assert_eq!(jobs(&sandbox, ""), linux);
    assert_eq!(jobs(&sandbox, "--platform windows"), windows);
    assert_eq!(jobs(&sandbox, "--all-platforms --wave 2"), [linux[1], linux[2], windows[1]]);
    assert_eq!(jobs(&sandbox, "speak --all-platforms"), [linux[0], "2 linux tools generic: speak"]);
    sandbox
        .run("matrix --platform windows")
        .says("skipping speak: Linux-only")
        .says("skipping gfx94X-dcgpu: it is Linux-only");
    sandbox.run("matrix speak --platform windows").exits(1).says("cannot build speak");
    sandbox.run("matrix kernels --platform windows --amdgpu-families gfx942").exits(1).says("cannot build kernels");

    let all = entries(&sandbox.run("matrix --json --sources amd").ok());
    assert_eq!(words(&all[1], "args"), "kernels --amdgpu-families gfx94X-dcgpu --sources amd");
    assert_eq!(words(&all[3], "args"), "speak index --amdgpu-families gfx94X-dcgpu,gfx120X-all --sources amd");
    let own = entries(&sandbox.run("matrix words --json --source words=parts/words").ok());
    assert_eq!(words(&own[0], "args"), format!("words --source=words={}", sandbox.arg("parts/words")));
}

#[test]
fn the_debug_tools_have_therocks_tiers_and_variants() {
    let sandbox = Sandbox::new();
    let families = |args: &str| {
        let matrix = sandbox.run(&format!("matrix --json --wave 3 --debug-tools {args} --root {REPOSITORY}")).ok();
        entries(&matrix).iter().map(|job| text(job, "family").to_owned()).collect::<Vec<_>>().join(" ")
    };
    let presubmit = "gfx94X-dcgpu gfx110X-all gfx1151 gfx120X-all";
    assert_eq!(families(""), presubmit);
    assert_eq!(families("--tier presubmit"), presubmit);
    assert_eq!(families("--tier postsubmit"), format!("{presubmit} gfx950-dcgpu gfx90a-dcgpu"));
    assert_eq!(families("--tier nightly").split(' ').count(), 16);
    assert_eq!(families("--amdgpu-families gfx94x;GFX110X,gfx94X-dcgpu"), "gfx94X-dcgpu gfx110X-all");
    assert_eq!(families("--tier nightly --variant asan"), "gfx94X-dcgpu gfx950-dcgpu");

    let both =
        entries(&sandbox.run(&format!("matrix --json --wave 1 --variant release,ASAN --root {REPOSITORY}")).ok());
    assert_eq!(both.iter().map(|job| text(job, "run_suffix")).collect::<Vec<_>>(), ["", "-asan"]);
    assert!(words(&both[1], "args").ends_with(" --sanitize address"));
}

#[test]
fn an_empty_matrix_is_an_error_unless_allowed() {
    let sandbox = project();
    sandbox.append("features/ci.toml", "[variants.asan]\nplatforms = ['linux']\n");
    for (args, why) in [
        ("--variant asan --platform windows".to_owned(), "empty for the variant asan"),
        ("--wave 4".to_owned(), "the last wave is 3"),
        (format!("--debug-tools --platform windows --root {REPOSITORY}"), "nothing selected can be built on Windows"),
    ] {
        assert_eq!(sandbox.run(&format!("matrix --json {args}")).exits(1).says(why).stdout, "");
        assert_eq!(
            sandbox.run(&format!("matrix --json --allow-empty {args}")).ok().json().to_string(),
            r#"{"include":[]}"#
        );
    }
    sandbox.run("matrix --variant release,asan --platform windows").exits(1).says("empty for the variant asan");
    sandbox.run("matrix --variant asna --allow-empty").exits(2).says("did you mean `asan`?");
    sandbox.run("matrix --tier nightly").exits(2).says("unknown tier `nightly`");
    sandbox.run("matrix --max-waves 2").exits(1).says("has 3 waves").says("speak, index");
    sandbox.write("features/ci.toml", "\u{feff}[tiers]\r\nfirst = ['gfx120X-al']");
    sandbox.run("matrix").exits(1).says("ci.toml: unknown GPU family `gfx120X-al`");
}

#[test]
fn more_jobs_than_github_takes_are_refused() {
    let sandbox = project();
    let targets: Vec<String> = (0..257).map(|number| format!("gfx{number}")).collect();
    sandbox.write("features/gpu-families.toml", format!("default = {targets:?}\nfamilies.all = {targets:?}\n"));
    sandbox.write("features/ci.toml", "").run("matrix").exits(1).says("wave 2 has more than the 256 jobs");
}

#[test]
fn in_any_graph_each_component_is_built_once_and_after_all_that_it_needs() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::new();
        let mut topology: String = (0..3)
            .map(|n| format!("[build_stages.s{n}]\nartifact_groups = ['g{n}']\n[artifact_groups.g{n}]\n"))
            .collect();
        topology += "[artifact_groups.g3]\n";
        let mut components = Vec::new();
        for index in 0..10 {
            let deps: Vec<String> = (0..index).filter(|_| random.u8(..4) == 0).map(|dep| format!("c{dep}")).collect();
            let (group, kind) = (random.u8(..4), if random.u8(..3) == 0 { "specific" } else { "neutral" });
            topology += &format!(
                "[artifacts.c{index}]\nartifact_group = 'g{group}'\ntype = 'target-{kind}'\nartifact_deps = {deps:?}\n"
            );
            components.push((format!("c{index}"), deps, kind));
        }
        sandbox.write(super::fixture::TOPOLOGY, topology);
        sandbox.write("features/gpu-families.toml", "default = ['a', 'b']\nfamilies.all = ['a', 'b']\n");
        let all = entries(&sandbox.run("matrix --json").ok());
        let mut jobs_of: HashMap<String, Vec<&serde_json::Value>> = HashMap::new();
        for job in &all {
            words(job, "components").split(' ').for_each(|name| jobs_of.entry(name.to_owned()).or_default().push(job));
        }
        for (name, deps, kind) in &components {
            let families: Vec<&str> = jobs_of[name].iter().map(|job| text(job, "family")).collect();
            assert_eq!(families, if *kind == "specific" { &["a", "b"][..] } else { &["generic"] }, "seed {seed}");
            for (job, dep) in jobs_of[name].iter().flat_map(|job| deps.iter().map(move |dep| (job, dep))) {
                let is_earlier = jobs_of[dep].iter().all(|other| other["wave"].as_u64() < job["wave"].as_u64());
                assert!(is_earlier || jobs_of[dep].contains(job), "seed {seed}: {name} needs {dep}");
            }
        }
    }
}
