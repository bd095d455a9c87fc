//! The cache of stages, and dependencies taken from a folder of artifacts.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

#[test]
fn another_checkout_restores_all_and_neither_an_edit_nor_damage_spoils_the_cache() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.copy_in(&sandbox.path(""), "../second").build("");
    let expected = sandbox.listing(DIST);
    assert_eq!(sandbox.build("--root ../second").never_says(": pack").outcomes(), "speak=restored words=restored");
    assert_eq!(sandbox.listing("../second/build/artifacts"), sandbox.listing("build/artifacts"));

    sandbox.sh("for file in $(find build ../second/build -name words.h -o -name '*.zst'); do echo edit >> $file; done");
    assert_eq!(sandbox.build("--build-dir ../third").outcomes(), "speak=restored words=restored");
    assert_eq!(sandbox.listing("../third/dist/demo"), expected);

    sandbox.sh("printf X | dd conv=notrunc status=none of=$(grep -l 'first(void)' ../cache/stages-v1/objects/*)");
    assert_eq!(sandbox.build("--build-dir ../fourth").says("is damaged").outcomes(), "speak=restored words=built");
    assert_eq!(sandbox.listing("../fourth/dist/demo"), expected);
    sandbox.sh("truncate -s 9 ../cache/stages-v1/entries/*");
    assert_eq!(sandbox.build("--build-dir ../fifth").outcomes(), "speak=built words=built");
    assert_eq!(sandbox.build("--build-dir ../sixth").outcomes(), "speak=restored words=restored");
}

#[test]
fn the_cache_keeps_its_limit_by_dropping_what_was_used_longest_ago() {
    let sandbox = Sandbox::new();
    sandbox.make_component("big", &[], "all:\ninstall:\n\tinstall -D $(srcdir)/data $(out)/data\n");
    let build = |fill: &str| {
        sandbox.write("parts/big/data", fill.repeat(100 << 10));
        sandbox.rockwright("build --json --no-pack").env("ROCKWRIGHT_CACHE_SIZE", "250K").run().ok().outcomes()
    };
    assert_eq!(
        ["a", "b", "a", "c", "a", "b"].map(build).join(" ").replace("big=", ""),
        "built built restored built restored built"
    );
    assert_eq!(sandbox.run("cache stats --json").ok().json()["bytes"], 200 << 10);
    assert_eq!(sandbox.run("cache gc --max-size 100KiB --json").ok().json()["entries"], 1);
    sandbox.run("cache gc --max-size 0").ok().says("0 entries, 0 bytes of 10.0 GiB");
    sandbox.run("cache gc --max-size much").exits(2);
}

#[test]
fn runs_in_different_build_folders_share_the_cache_with_a_collector() {
    let sandbox = Sandbox::new();
    sandbox.make_component("many", &[], "all:\ninstall:\n\tmkdir -p $(out); cd $(out); seq 200 | split -l 1\n");
    std::thread::scope(|scope| {
        for runner in 0..3 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                for round in 0..3 {
                    sandbox.build(&format!("--build-dir ../b{runner}{round}")).never_says("damaged");
                    assert_eq!(sandbox.sh(&format!("cat ../b{runner}{round}/dist/demo/*")), sandbox.sh("seq 200"));
                    sandbox.run(&format!("cache gc --max-size {runner}M")).ok();
                }
            });
        }
    });
}

#[test]
fn a_component_builds_on_prebuilt_dependencies_without_their_sources() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.script_component("top", &["speak"], "speak | grep 'one two'").build("speak");
    sandbox.sh("mv build/artifacts ../store; rm -r build ../cache; mv parts/words ../words");
    assert_eq!(sandbox.build("speak --from ../store").says("prebuilt").outcomes(), "speak=built words=restored");
    assert_eq!(sandbox.build("speak --from ../store").outcomes(), "speak=fresh words=fresh");
    assert_eq!(sandbox.spoken(), "one two");
    sandbox.build("top --from ../store");

    sandbox.sh("mv ../words parts/words; sed -i s/one/uno/ parts/words/first.c");
    assert_eq!(sandbox.build("speak").outcomes(), "speak=built words=built");
    sandbox.sh("cp build/artifacts/words* ../store");
    sandbox
        .run("build top --from ../store")
        .exits(1)
        .says("the prebuilt speak was made against another build of words");
    // TheRock's folders have no records.
    sandbox.sh("rm ../store/*.json");
    sandbox.build("speak --from ../store --build-dir ../other");
    assert_eq!(sandbox.sh("../other/dist/demo/bin/speak"), "uno two");
    sandbox.run("build speak --from parts").exits(1).says("has no artifact of words");
}
