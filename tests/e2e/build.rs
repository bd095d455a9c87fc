//! The two builders and what recipes and options give them.

use crate::support::projects::DIST;
use crate::support::{REPOSITORY, Run, Sandbox};

#[test]
fn a_cmake_library_and_its_make_program_run_after_a_move_and_are_built_once() {
    let sandbox = Sandbox::with_library_and_program();
    let sources = sandbox.listing("parts");
    assert_eq!(sandbox.build("").outcomes(), "speak=built words=built");
    assert_eq!(sandbox.build("").outcomes(), "speak=fresh words=fresh");
    assert_eq!(sandbox.listing("parts"), sources);

    sandbox.sh("cp -a build/artifacts ../store; mv build/dist/demo '../moved here'; rm -r build ../cache");
    assert_eq!(sandbox.sh("env -i '../moved here/bin/say'"), "one two");
    assert_eq!(sandbox.inode("../moved here/bin/say"), sandbox.inode("../moved here/bin/speak"));
    assert_eq!(sandbox.runpath("../moved here/bin/say"), "$ORIGIN/../lib");

    let archives = sandbox.sh("ls ../store/*.tar.zst");
    sandbox.run(&format!("artifact populate {archives} --flatten -o ../populated")).ok();
    assert_eq!(sandbox.listing("../populated"), sandbox.listing("../moved here"));
    let record = |name: &str| {
        serde_json::from_str::<serde_json::Value>(&sandbox.read(&format!("../store/{name}_generic.json"))).unwrap()
    };
    assert_eq!(record("speak")["format"], 1);
    assert_eq!(record("speak")["dependencies"]["words"], record("words")["build"]);
    assert_eq!(
        record("speak")["archives"][0]["sha256"],
        sandbox.sh("sha256sum ../store/speak_run_generic.tar.zst")[..64]
    );
}

#[test]
fn results_do_not_depend_on_the_folder_even_one_with_spaces_and_accents() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.build("--build-type Debug --compression xz").says("words: built");
    sandbox.copy_in(&sandbox.path(""), "../mon dépôt").sh("rm -r '../mon dépôt/build'");
    let mut elsewhere = sandbox.rockwright("build --build-type debug --compression xz");
    elsewhere
        .current_dir(sandbox.path("../mon dépôt/parts"))
        .env("ROCKWRIGHT_CACHE_DIR", sandbox.path("../other-cache"));
    elsewhere.run().ok().says("2 built");
    assert!(sandbox.exists("build/artifacts/speak_run_generic.tar.xz"));
    assert_eq!(sandbox.listing("../mon dépôt/build/artifacts"), sandbox.listing("build/artifacts"));
}

#[test]
fn compiler_flags_and_arguments_reach_both_builders_alike() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.write("../cc", format!("#!/bin/sh\necho \"$*\" >> {}\nexec cc \"$@\"\n", sandbox.arg("../commands")));
    let args = format!(
        "--cc {} {} --build-type Debug --build-type speak=MinSizeRel --cflags -DEVERYONE --cflags words=-DONLY_WORDS \
         --ldflags -Wl,-z,now --configure-arg -DFOR_CMAKE=yes --configure-arg --for-make --configure-arg speak=ONLY=1",
        sandbox.arg("../cc"),
        sandbox.counting_launcher()
    );
    sandbox.rockwright(&format!("build {args}")).env("CFLAGS", "-DFROM_VARIABLE").run().ok();
    assert_eq!(sandbox.take_compiled(), "first.c second.c speak.c");
    let flags = |file: &str| sandbox.sh(&format!("grep /{file} ../commands | grep -oE ' -(O.|D[EOF][A-Z_]*)' | xargs"));
    assert_eq!(flags("first.c"), "-O0 -DFROM_VARIABLE -DEVERYONE -DONLY_WORDS");
    assert_eq!(flags("speak.c"), "-Os -DFROM_VARIABLE -DEVERYONE");
    assert_eq!(sandbox.sh(&format!("readelf -d {DIST}/bin/speak {DIST}/lib/libwords.so | grep -c BIND_NOW")), "2");
    assert_eq!(
        sandbox.sh("grep -o 'FOR_CMAKE.*' build/work/words/words/generic/build/CMakeCache.txt"),
        "FOR_CMAKE:UNINITIALIZED=yes"
    );
    assert!(sandbox.read("build/work/speak/speak/generic/build/Makefile").contains("/lib --for-make ONLY=1\n"));
    sandbox.run("build --cflags wrods=-O1").exits(2).says("did you mean `words`?");
    sandbox.run("build --build-type fast").exits(2).says("unknown build type `fast`");
}

#[test]
fn ccache_in_front_of_the_compiler_serves_a_rebuild() {
    let sandbox = Sandbox::with_library_and_program();
    for _ in 0..2 {
        sandbox.rockwright("build --rebuild words --rebuild speak").env("CC", "ccache cc").run().ok().says("2 built");
    }
    assert_eq!(sandbox.sh("ccache --print-stats | awk '/cache_hit/ { n += $2 } END { print n }'"), "3");
}

#[test]
fn a_decoy_prefix_in_the_environment_never_reaches_a_build() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.write("../decoy/include/words.h", "#error decoy\n").write("../decoy/include/stdio.h", "#error decoy\n");
    sandbox.write("../decoy/words.pc", "Name: words\nDescription: d\nVersion: 9\nLibs: -ldecoy\n");
    let mut build = sandbox.rockwright("build");
    for name in ["CPATH", "C_INCLUDE_PATH"] {
        build.env(name, sandbox.path("../decoy/include"));
    }
    for name in ["PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "ROCM_PATH"] {
        build.env(name, sandbox.path("../decoy"));
    }
    build.run().ok();
    assert_eq!(sandbox.spoken(), "one two");
}

#[test]
fn an_overlay_and_a_developers_tree_are_built_without_being_written_to() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.append("parts/recipe-speak.toml", "overlay = 'extra'\n").write("parts/extra/end.h", "#define END \"!\"\n");
    sandbox.copy_in(&sandbox.path("parts/speak"), "../mine").edit("../mine/speak.c", "%s %s", "%s-%s");
    sandbox.edit("../mine/Makefile.in", "install:\n", "install:\n\ttouch $(srcdir)/litter\n");
    let before = sandbox.listing("../mine");
    sandbox.build("--source speak=../mine");
    assert_eq!(sandbox.spoken(), "one-two!");
    assert_eq!(sandbox.listing("../mine"), before);
    sandbox.run("build --source speak=../absent").exits(1).says("absent is no folder");
    sandbox.run("build --source speak=parts/words").exits(1).says("has no configure");
}

#[test]
fn steps_shape_the_installed_tree_and_their_files_are_inputs() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true").write("parts/notes/a.txt", "a").append(
        "parts/recipe-tool.toml",
        "steps = [{ copy = '@recipe_dir@/notes', to = 'share/notes' }, { move = 'share/tool', to = 'bin/tool' },\n\
         { run = ['sh', '-c', 'echo @stamp@ me@host > stamp; touch junk'] }, { remove = 'junk' },\n\
         { copy = '@source@/NOTICES', to = 'NOTICES', optional = true }, { remove = 'bin', only_if = 'absent' }]\n",
    );
    sandbox.build("");
    assert_eq!(
        sandbox.sh(&format!("cd {DIST}; find . -type f | sort | xargs; cat stamp")),
        "./bin/tool ./share/notes/a.txt ./stamp\ndemo-1 me@host"
    );
    sandbox.write("parts/notes/a.txt", "b");
    assert_eq!(sandbox.build("").reason("tool"), "the recipe's file notes changed");
    for (old, new, message) in [
        ("@stamp@", "@stmap@", "unknown placeholder `stmap`; did you mean `stamp`?"),
        ("@stmap@", "@variant@", "@variant@ has no value in this build"),
        ("'bin/tool'", "'../tool'", "`../tool` must be a path below the installed tree"),
        ("steps", "setps", "recipe-tool.toml:3: unknown key `setps`; the nearest valid key is `steps`"),
    ] {
        sandbox.edit("parts/recipe-tool.toml", old, new).run("build").exits(1).says(message);
    }
}

#[test]
fn a_descriptor_must_claim_every_file_or_leave_it_out_by_name() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.append("parts/recipe-words.toml", "descriptor = 'artifact-words.toml'\n");
    sandbox.write("parts/artifact-words.toml", "[components.lib.'parts/words/stage']\n");
    sandbox.run("build words").exits(1).says("does not fit the stage").says("include/words.h");
    sandbox
        .append("parts/artifact-words.toml", "[options]\nunmatched_exclude = ['include/**', 'share/**']\n")
        .build("words");
    assert_eq!(sandbox.sh(&format!("cd {DIST}; find . -type f")), "./lib/libwords.so");
}

#[test]
fn a_sanitized_library_reports_its_fault_through_a_plain_program() {
    let sandbox = Sandbox::with_library_and_program();
    let overflow =
        "#include <stdlib.h>\nconst char *first(void) { volatile char *p = malloc(1); p[1] = 0; return \"one\"; }\n";
    sandbox.write("parts/words/first.c", overflow).build("--sanitize words=address");
    assert_eq!(sandbox.sh(&format!("nm -D {DIST}/bin/speak | grep -c __asan_report || :")), "0");
    sandbox.command(sandbox.path(&format!("{DIST}/bin/speak"))).run().exits(1).says("heap-buffer-overflow");
}

#[test]
fn split_debug_information_goes_to_dbg_under_the_build_id() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.build("--split-debug");
    let id = sandbox.sh(&format!("readelf -n {DIST}/bin/speak | sed -n 's/.*Build ID: //p'"));
    let debug_file = format!(".build-id/{}/{}.debug", &id[..2], &id[2..]);
    let has_debug_info = |file: &str| sandbox.sh(&format!("readelf -S {DIST}/{file} 2>&1")).contains(".debug_info");
    assert!(has_debug_info(&debug_file) && !has_debug_info("bin/say"));
    assert!(sandbox.sh("tar tf build/artifacts/speak_dbg_generic.tar.zst").contains(&debug_file));
    assert_eq!(sandbox.inode(&format!("{DIST}/bin/say")), sandbox.inode(&format!("{DIST}/bin/speak")));
    assert_eq!(sandbox.spoken(), "one two");
}

#[test]
fn the_debug_tools_on_windows_build_nothing_and_say_why() {
    let sandbox = Sandbox::new();
    let build =
        |args: &str| sandbox.rockwright(args).args(["--offline", "--build-dir", "out", "--root", REPOSITORY]).run();
    assert_eq!(
        build("build --debug-tools --platform windows --json").ok().says("skipping rocgdb: Linux-only").outcomes(),
        ""
    );
    build("build rocgdb --platform windows").exits(1).says("cannot build rocgdb");
    assert!(!sandbox.exists("out"));
}

#[test]
fn the_default_channel_builds_from_patched_submodules_and_fetches_only_those_it_needs() {
    let fixture = crate::fetch_fixture::Fixture::new();
    let project = "cmake_minimum_required(VERSION 3.20)\nproject(lib NONE)\ninstall(FILES main.c DESTINATION share)\n";
    fixture.write("../remotes/org/lib.git/CMakeLists.txt", project);
    fixture.set_pin("tools/lib", &fixture.upstream("lib", "git add -A; git commit -qm Build; git rev-parse HEAD"));
    fixture
        .write("patches/amd-mainline/lib/0001-shout.patch", crate::fetch_fixture::PATCH)
        .sh("rm -rf ../remotes/org/gdb.git");
    let build = || fixture.rockwright("build lib --json").env("GIT_ALLOW_PROTOCOL", "http:git").run().ok().outcomes();
    assert_eq!([build(), build()], ["lib=built", "lib=fresh"]);
    assert_eq!(fixture.read("build/dist/rocm/share/main.c"), "one\nTWO\nthree\n");
    fixture.append("tools/lib/main.c", "mine\n");
    assert_eq!(build(), "lib=built");
    assert_eq!(fixture.read("build/dist/rocm/share/main.c"), "one\nTWO\nthree\nmine\n");
}
