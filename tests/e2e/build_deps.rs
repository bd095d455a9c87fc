//! Dependencies that are needed only to build, toolchains, and `werror`.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

/// `app` is made by the program of `generator`, which runs on `words`.
fn with_generator() -> Sandbox {
    let sandbox = Sandbox::with_library_and_program();
    let rules = "all:\n\tspeak > said\ninstall:\n\tinstall -D said $(out)/share/said\n";
    sandbox.make_component("app", &[], rules).append("features/BUILD_TOPOLOGY.toml", "build_deps = ['speak']\n");
    sandbox
}

#[test]
fn what_only_a_build_needs_is_in_no_dist_release_or_prefix() {
    let sandbox = with_generator();
    assert_eq!(sandbox.build("app --release 1").outcomes(), "app=built speak=built words=built");
    let files = |dir: &str| sandbox.sh(&format!("cd {dir}; find . -name .rockwright -prune -o ! -type d -print"));
    assert_eq!(sandbox.read(&format!("{DIST}/share/said")), "one two\n");
    assert_eq!(files(DIST), "./share/said");
    assert_eq!(sandbox.sh("tar tf build/demo-linux-1.tar.zst | grep -v '/$\\|json$\\|/version$'"), "demo-1/share/said");
    sandbox.run("install app --from build/artifacts --output-dir ../one").ok();
    sandbox.run("install --from build/artifacts --output-dir ../all").ok();
    assert_eq!([files("../one"), files("../all")], ["./share/said"; 2]);
    sandbox.build("");
    assert_eq!(files(DIST), "./share/said");

    sandbox.build("speak app");
    assert_eq!(sandbox.spoken(), "one two");
    sandbox.run("install speak --from build/artifacts --output-dir ../all").ok();
    assert_eq!(sandbox.sh("../all/bin/speak"), "one two");

    // Once it has been asked for, it is kept up to date.
    sandbox.edit("parts/words/first.c", "one", "uno").build("app");
    sandbox.run("install --from build/artifacts --output-dir ../all").ok();
    assert_eq!([sandbox.spoken(), sandbox.sh("../all/bin/speak")], ["uno two"; 2]);
}

#[test]
fn a_dependent_follows_a_build_dependency_but_neither_sees_nor_needs_that_of_another() {
    let sandbox = with_generator();
    sandbox.script_component("top", &["app"], "! command -v speak").build("top");
    sandbox.edit("parts/words/first.c", "one", "uno");
    assert_eq!(sandbox.build("top").reason("app"), "the build dependency speak changed");
    assert_eq!(sandbox.read(&format!("{DIST}/share/said")), "uno two\n");

    sandbox.sh("mkdir ../store; cp build/artifacts/app_* ../store");
    assert_eq!(sandbox.build("top --from ../store --build-dir other").outcomes(), "app=restored top=restored");
    sandbox.run("build app --from ../store --build-dir other").exits(1).says("has no artifact of words, speak");
}

#[test]
fn a_program_that_would_load_a_build_dependency_fails_the_build() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.build("");
    sandbox.edit("features/BUILD_TOPOLOGY.toml", "artifact_deps = [\"words\"]", "build_deps = ['words']");
    sandbox.run("build").exits(1).says("needs libwords.so").says("add its component to `artifact_deps`");
    sandbox.append("features/BUILD_TOPOLOGY.toml", "artifact_deps = ['words']\n");
    sandbox.run("plan").exits(1).says("words is in `artifact_deps` and in `build_deps`");
}

#[test]
fn a_toolchain_is_keyed_by_its_pin_and_fetched_only_for_a_build_that_runs() {
    let sandbox = Sandbox::new();
    sandbox.make_component("app", &[], "all:\n\t$(tool) > said\ninstall:\n\tinstall -D said $(out)/share/said\n");
    sandbox.append("parts/recipe-app.toml", "toolchain = 'kit'\nmake = ['tool=@toolchain@/bin/tool']\n");
    sandbox.run("plan").exits(1).says("unknown toolchain `kit`");
    sandbox
        .write("features/toolchains.toml", "kit.conda = ['tool=1']\n")
        .run("plan")
        .exits(1)
        .says("NAME=VERSION=BUILD");
    sandbox.write("features/toolchains.toml", "kit.conda = ['tool=1=h0']\n");
    let conda = "#!/bin/sh\nmkdir -p \"$5/bin\"; printf '#!/bin/sh\\necho %s' \"$9\" > \"$5/bin/tool\"; chmod +x \"$5/bin/tool\"\n";
    let path = sandbox.write("../bin/mamba", conda).path_without(&["micromamba", "mamba", "conda"]);
    let run = |args: &str| sandbox.rockwright(args).env("PATH", &path).run();
    let build = |args: &str| run(&format!("build --json --remote-cache ../remote --remote-cache-write {args}"));

    sandbox.write("features/disk-space.toml", "kit = { build = '0', cache = '3G' }\n");
    run("doctor").says("kit: not fetched").says("--install-deps").says("takes about 3.0 GiB");
    sandbox.append("features/toolchains.toml", "kit.oldest_gcc = 99\n");
    build("--install-deps").exits(1).says("needs the C++ library of GCC 99").never_says("mamba");
    sandbox.edit("features/toolchains.toml", "99", "11");
    build("").exits(1).says("needs the toolchain kit").says("--install-deps");
    build("--install-deps --offline").exits(1).says("without --offline");
    build("--install-deps").ok().says("conda-forge tool=1=h0\n");
    run("doctor").says("kit: tool=1=h0 in").never_says("takes about 3.0");
    run("package --format source --version 1 -o ../out").ok();
    let instructions = sandbox.sh("tar xOf ../out/*.zst --wildcards '*/REBUILDING.txt'");
    assert!(instructions.contains("conda-forge, whose source is not here:\n  tool\n"), "{instructions}");

    sandbox.sh("rm -r build ../cache");
    assert_eq!(build("--install-deps").ok().never_says("mamba").outcomes(), "app=restored");
    assert_eq!(sandbox.read(&format!("{DIST}/share/said")), "tool=1=h0\n");
    sandbox.edit("features/toolchains.toml", "=1=", "=2=");
    assert!(build("--install-deps").ok().reason("app").starts_with("the toolchain changed"));
    assert_eq!(sandbox.read(&format!("{DIST}/share/said")), "tool=2=h0\n");

    sandbox
        .edit("features/toolchains.toml", "=2=", "=3=")
        .write("../bin/mamba", "#!/bin/sh\necho no such package; exit 1\n");
    build("--install-deps").exits(1).says("cannot fetch the toolchain kit").says("no such package");
}

#[test]
fn werror_false_undoes_a_targets_options_unless_the_user_asks_for_errors() {
    let sandbox = Sandbox::with_library_and_program();
    let options = "target_compile_options(words PRIVATE -Wall -Werror -Werror=unused-parameter -pedantic-errors)\n";
    sandbox.append("parts/words/CMakeLists.txt", options);
    sandbox.append("parts/words/first.c", "static int unused(int too) { return 0; };\n");
    sandbox.run("build").exits(1).says("error");
    sandbox.append("parts/recipe-words.toml", "werror = false\n");
    let launcher = sandbox.counting_launcher();
    sandbox.build(&launcher);
    assert_eq!((&*sandbox.spoken(), &*sandbox.take_compiled()), ("one two", "first.c second.c speak.c"));
    assert!(sandbox.read("build/logs/words/build.log").contains("[-Wunused-parameter]"));
    // Distributions put such a flag into CFLAGS.
    sandbox.build("--cflags words=-Werror=return-type");
    sandbox.run("build --cflags words=-Werror=unused-function").exits(1).says("-Werror=unused-function");
    sandbox.run("build --cflags words=-Werror").exits(1).says("-Werror=");
    sandbox.append("parts/recipe-speak.toml", "werror = false\n").run("plan").exits(1).says("--disable-werror");
}
