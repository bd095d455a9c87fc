//! What a large graph asks of the engine: GPU families, trees of dependencies, early starts, and tight limits.

use crate::support::projects::DIST;
use crate::support::{BINARY, Run, Sandbox};

/// `kernels` and its dependent `solver` install the same names for each family. `report` copies what `solver` read.
fn with_families() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("features/gpu-families.toml", "default = ['a']\n[families]\na = ['gfx90a']\nb = ['gfx942']\n");
    for (name, deps, command) in
        [("kernels", &[][..], "echo $(FAMILY)"), ("solver", &["kernels"], "cat $(DEPS)/lib/libkernels.a")]
    {
        let rules = format!("all:\n\t{command} > made\ninstall:\n\tinstall -D -m644 made $(out)/lib/lib{name}.a\n");
        sandbox.make_component(name, deps, &rules).append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
        sandbox.append(&format!("parts/recipe-{name}.toml"), "env = { FAMILY = '@family@', DEPS = '@deps@' }\n");
    }
    sandbox
}

fn installed(sandbox: &Sandbox, store: &str, family: &str) -> String {
    sandbox.run(&format!("install --dev --from {store} --amdgpu-families {family} --output-dir ../{family}")).ok();
    sandbox.sh(&format!("cat ../{family}/lib/*.a | xargs; rm -r ../{family}"))
}

#[test]
fn one_more_family_rebuilds_no_other_and_each_artifact_has_its_own_library() {
    let sandbox = with_families();
    sandbox.build("");
    let added = sandbox.build("--amdgpu-families a,b").says("solver (b): built").says("prefers a's");
    added.never_says("(a): ").never_says("_a: pack");
    assert_eq!(["a", "b"].map(|family| installed(&sandbox, "build/artifacts", family)), ["a a", "b b"]);
    assert_eq!(sandbox.read(&format!("{DIST}/lib/libsolver.a")), "a\n");
    assert_eq!(sandbox.build("--amdgpu-families b").outcomes(), "kernels=fresh solver=fresh");
    assert_eq!(sandbox.read(&format!("{DIST}/lib/libsolver.a")), "b\n");
}

#[test]
fn a_prebuilt_dependency_shows_each_family_its_own_files() {
    let sandbox = with_families();
    sandbox.build("kernels --amdgpu-families a,b --build-dir ../first");
    sandbox.build("solver --amdgpu-families a,b --from ../first/artifacts");
    sandbox.sh("cp ../first/artifacts/* build/artifacts");
    assert_eq!(["a", "b"].map(|family| installed(&sandbox, "build/artifacts", family)), ["a a", "b b"]);
}

#[test]
fn a_tree_of_dependencies_is_handed_on_and_holds_only_what_each_build_declares() {
    let sandbox = Sandbox::new();
    let graph = [("a", &[][..]), ("b", &["a"]), ("c", &["b"]), ("d", &["c"]), ("e", &["a"]), ("f", &["e", "d"])];
    for (name, deps) in graph {
        let rules = format!("all:\n\t-ls $(DEPS)/share > seen\ninstall:\n\tinstall -D seen $(out)/share/{name}\n");
        sandbox
            .make_component(name, deps, &rules)
            .append(&format!("parts/recipe-{name}.toml"), "env.DEPS = '@deps@'\n");
    }
    sandbox.build("d");
    assert_eq!(sandbox.sh("find build/work -path '*/_deps/share/a'"), "build/work/d/_deps/share/a");
    for args in ["-j1", "-j1 --rebuild b --rebuild e --rebuild f"] {
        sandbox.build(args);
        let seen = graph.map(|(name, _)| sandbox.sh(&format!("xargs < {DIST}/share/{name}")));
        assert_eq!(seen, ["", "a", "a b", "a b c", "a", "a b c d e"]);
    }
}

#[test]
fn a_component_is_built_while_anothers_source_is_still_on_its_way() {
    let sandbox = crate::ci::fixture::project();
    let (git, staged) = (sandbox.sh("command -v git"), sandbox.arg("build/parts/words/stage/lib"));
    let wait =
        format!("for _ in $(seq 1200); do [ -d {staged} ] && break; sleep 0.05; done; [ -d {staged} ] || exit 9");
    sandbox.write("../bin/git", format!("#!/bin/sh\ncase \"$PWD $*\" in *speak*) {wait} ;; esac\nexec {git} \"$@\"\n"));
    sandbox.rockwright("build speak").env("PATH", sandbox.path_without(&["git"])).run().ok();
    assert_eq!(sandbox.spoken(), "one");
}

#[test]
fn a_source_that_fails_to_arrive_fails_the_build_and_only_its_users() {
    let sandbox = crate::ci::fixture::project();
    sandbox.sh("mv ../speak ../gone");
    sandbox.run("build --keep-going --retries 0").exits(1).says("error: speak: ").says("index: built");
}

#[test]
fn too_little_memory_for_threads_or_data_is_an_error() {
    let sandbox = Sandbox::new();
    (0..12).for_each(|n| _ = sandbox.script_component(&format!("c{n}"), &[], "true"));
    let limited = |kilobytes: usize, args: &str| {
        sandbox.command("sh").args(["-c", &format!("ulimit -d {kilobytes}; exec {BINARY} {args}")]).run()
    };
    limited(7000, "build -j16").exits(1).says("error: ").says("lower -j");
    sandbox.append("features/BUILD_TOPOLOGY.toml", &format!("# {}\n", "x".repeat(6 << 20)));
    limited(8000, "plan").exits(1).says("error: out of memory");
}
