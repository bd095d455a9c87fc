//! Plays a CI fleet: every job of the matrix on a machine of its own, against one store.

use serde_json::Value;

use super::fixture::{TOPOLOGY, entries, move_pin, project, text, words};
use crate::support::projects::DIST;
use crate::support::{Outcome, Run, Sandbox};

const EVERYTHING: &str = "speak index --amdgpu-families gfx94X-dcgpu,gfx120X-all";

/// A clean clone with an empty cache and home.
fn machine(origin: &Sandbox) -> Sandbox {
    let machine = Sandbox::new();
    machine.command("git").args(["clone", "-q", &origin.arg(""), "."]).run().ok();
    machine
}

/// Runs `matrix MATRIX_ARGS` as the run `id`, and gives each job with its build and the sources that it fetched.
fn play(origin: &Sandbox, id: &str, matrix_args: &str, build_args: &str) -> Vec<(Value, Outcome, String)> {
    let store = origin.arg("../store");
    let mut jobs = entries(&origin.run(&format!("matrix --json {matrix_args}")).ok());
    // Within a wave, no order may matter.
    jobs.reverse();
    jobs.sort_by_key(|job| job["wave"].as_u64());
    let run = |job: Value| {
        let machine = machine(origin);
        let built = machine.build(&format!("{} --from {store} --run-id {id} {build_args}", words(&job, "args")));
        machine.run(&format!("push --to {store} --run-id {id}")).ok();
        (job, built, machine.sh("ls sources/amd 2>/dev/null | xargs"))
    };
    jobs.into_iter().map(run).collect()
}

/// Installs on a machine without a checkout, and gives the tree's listing and what its program says.
fn install(from: &str) -> (String, String) {
    let user = Sandbox::new();
    user.run(&format!("install {EVERYTHING} --dev --from {from} --output-dir prefix")).ok();
    user.run("verify prefix").ok();
    user.sh("rm -r prefix/.rockwright");
    (user.listing("prefix"), user.sh("prefix/bin/speak"))
}

fn install_run(origin: &Sandbox, id: &str) -> (String, String) {
    install(&format!("{} --run-id {id}", origin.arg("../store")))
}

fn on_one_machine(origin: &Sandbox) -> (Sandbox, (String, String)) {
    let single = machine(origin);
    single.build("");
    let installed = install(&single.arg("build/artifacts"));
    (single, installed)
}

#[test]
fn a_fleet_builds_what_one_machine_does_and_then_compiles_nothing() {
    let origin = project();
    let args = format!("{} --remote-cache {}", origin.counting_launcher(), origin.arg("../shared-cache"));
    let first = play(&origin, "1", "", &format!("{args} --remote-cache-write"));
    assert_eq!(origin.take_compiled(), "kernel.c kernel.c speak.c words.c");
    let seen: Vec<_> =
        first.iter().map(|(job, built, sources)| (text(job, "family"), built.outcomes(), sources.as_str())).collect();
    let expected = [
        ("generic", "words=built", "words"),
        ("gfx120X-all", "kernels=built words=restored", ""),
        ("gfx94X-dcgpu", "kernels=built words=restored", ""),
        ("generic", "index=built kernels=restored speak=built words=restored", "speak"),
    ];
    assert_eq!(seen, expected.map(|(family, outcomes, sources)| (family, outcomes.to_owned(), sources)));

    let (single, installed) = on_one_machine(&origin);
    assert_eq!(installed.1, "one");
    assert_eq!(single.read(&format!("{DIST}/share/index")), "gfx1200.o\ngfx942.o\n");
    assert_eq!(install_run(&origin, "1"), installed);
    let hashes = "sha256sum *.tar.zst *_*.json";
    let archives = single.sh(&format!("cd build/artifacts; {hashes}"));
    assert_eq!(origin.sh(&format!("cd ../store/1-linux; {hashes}")), archives);

    for (job, built, _) in play(&origin, "2", "", &args) {
        assert!(!built.outcomes().contains("=built"), "{job}: {}", built.stderr);
    }
    assert_eq!(origin.take_compiled(), "");
    assert_eq!(install_run(&origin, "2"), installed);
}

#[test]
fn after_a_change_a_fleet_builds_what_it_affects_and_copies_the_rest() {
    let origin = project();
    let (store, launcher) = (origin.arg("../store"), origin.counting_launcher());
    play(&origin, "1", "", "");
    move_pin(&origin, "speak", "puts(word());", "puts(word()); puts(\"more\");");
    origin.sh("git commit -qam 'Say more'");

    let [unchanged] = &entries(&origin.run("matrix --json --changed-since HEAD~ --unchanged").ok())[..] else {
        panic!("one platform has one list to copy")
    };
    let names = words(unchanged, "components");
    Sandbox::new().run(&format!("copy {names} --from {store} --from-run-id 1 --to {store} --run-id 2")).ok();
    let jobs = play(&origin, "2", "--changed-since HEAD~", &launcher);
    assert_eq!(jobs.iter().map(|(job, ..)| job["wave"].as_u64().unwrap()).collect::<Vec<_>>(), [1]);
    assert_eq!(origin.take_compiled(), "speak.c");
    let (_, installed) = on_one_machine(&origin);
    assert_eq!(installed.1, "one\nmore");
    assert_eq!(install_run(&origin, "2"), installed);
}

#[test]
fn a_stage_fetches_only_its_own_sources_and_names_what_the_store_lacks() {
    let origin = project();
    let from = format!("--from {} --run-id 7", origin.arg("../store"));
    let push = format!("push --to {} --run-id 7", origin.arg("../store"));
    let (base, tools) = (machine(&origin), machine(&origin));
    assert_eq!(base.build(&format!("--stage base {from}")).outcomes(), "words=built");
    base.run(&push).ok();

    let built = tools.build(&format!("--stage tools --amdgpu-families gfx120X-all {from}"));
    assert_eq!(built.outcomes(), "index=built kernels=built speak=built words=restored");
    assert_eq!([base.sh("ls sources/amd"), tools.sh("ls sources/amd")], ["words", "speak"]);
    assert!(!tools.exists("build/artifacts/words_generic.json"));
    tools.run(&push).ok();
    base.run(&format!("build index {from}")).exits(1).says("has no artifact of kernels for gfx94X-dcgpu;");
    base.append("parts/kernels/kernel.c", "int more;\n")
        .build(&format!("kernels --amdgpu-families gfx94X-dcgpu {from}"));
    base.run(&format!("push kernels --to {} --run-id 7", origin.arg("../store"))).exits(1).says("different builds");
    base.sh(&format!("cp build/artifacts/kernels_* {}", origin.arg("../store/7-linux")));
    base.run(&format!("build index {from}"))
        .exits(1)
        .says("families of the prebuilt kernels come from different builds");

    origin.sh("echo damage >> ../store/7-linux/words_lib_generic.tar.zst");
    base.run(&format!("build speak {from}")).exits(1).says("does not have the hash that its record gives");
    origin.sh("rm ../store/7-linux/words_lib_generic.tar.zst");
    base.run(&format!("build speak {from}")).exits(1).says("words_lib_generic.tar.zst");
}

#[test]
fn a_job_finds_bundled_libraries_and_may_link_the_host_libraries_of_its_dependencies() {
    let origin = project();
    origin.append("parts/recipe-words.toml", "install_under = 'lib/private'\nhost = ['zlib']\n");
    origin.edit("parts/artifact-words.toml", "'scratch/**'", "'**/scratch/**'");
    origin.edit(TOPOLOGY, "recipe-words.toml'\n", "recipe-words.toml'\nbundles = ['libwords']\n");
    origin.edit(TOPOLOGY, "[artifacts.speak]\nartifact_deps = [\"words\"]", "[artifacts.speak]");
    origin.append("parts/recipe-speak.toml", "host = ['libwords']\nldflags = ['-Wl,--no-as-needed', '-lz']\n");
    origin.sh("git commit -qam Bundle");
    assert_eq!(play(&origin, "1", "speak --bundle-sysdeps", "").len(), 2);
    origin.build("speak --bundle-sysdeps");
    assert_eq!(origin.sh("ls ../store/1-linux/speak*.zst | wc -l"), "1");
    origin.sh("for file in build/artifacts/*; do cmp $file ../store/1-linux/${file##*/}; done");
}
