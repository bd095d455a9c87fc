//! Choosing between a ROCm base that is built from source and one that is imported.

use serde_json::json;

use crate::host::on_a_base;
use crate::support::projects::DIST;
use crate::support::{Outcome, Run, Sandbox};

const TOPOLOGY: &str = "features/BUILD_TOPOLOGY.toml";

/// `user` exits with 42 on an imported base, and with 7 on `runtime`, which takes that from `kernels` as it is built.
fn with_two_bases() -> Sandbox {
    let sandbox = on_a_base();
    sandbox.edit(TOPOLOGY, "[artifacts.base]\n", "[artifacts.base]\nfrom_source = ['runtime']\n");
    sandbox.make_component("kernels", &[], "all:\ninstall:\n\tinstall -D $(srcdir)/seven.h $(out)/include/seven.h\n");
    sandbox.write("parts/kernels/seven.h", "#define SEVEN 7\n");
    sandbox.component("runtime", &[], "source = { path = 'runtime' }\nbuilder = 'cmake'\n");
    sandbox.append(TOPOLOGY, "build_deps = ['kernels']\n");
    sandbox.write(
        "parts/runtime/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(runtime VERSION 1.15 LANGUAGES C)\nadd_library(rt SHARED rt.c)\n\
         set_target_properties(rt PROPERTIES OUTPUT_NAME runtime SOVERSION 1)\ninstall(TARGETS rt EXPORT runtime-config)\n\
         install(EXPORT runtime-config NAMESPACE rt:: DESTINATION lib/cmake/runtime)\ninstall(FILES rt.h DESTINATION include/rt)\n\
         include(CMakePackageConfigHelpers)\n\
         write_basic_package_version_file(runtime-config-version.cmake COMPATIBILITY AnyNewerVersion)\n\
         install(FILES ${PROJECT_BINARY_DIR}/runtime-config-version.cmake DESTINATION lib/cmake/runtime)\n",
    );
    sandbox.write("parts/runtime/rt.h", "int answer(void); /* from source */\n");
    sandbox.write("parts/runtime/rt.c", "#include <seven.h>\nint answer(void) { return SEVEN; }\n");
    sandbox
}

fn answer_of(sandbox: &Sandbox, tree: &str) -> Option<i32> {
    sandbox.command(sandbox.path(&format!("{tree}/bin/user"))).env_clear().run().code
}

/// With a conda that serves only the release 6.3.3.
fn with_conda(sandbox: &Sandbox, args: &str) -> Outcome {
    let conda =
        format!("#!/bin/sh\n[ \"$9\" = runtime=6.3.3 ] || exit 1\n{} \"$5\" 1.18.0\n", sandbox.arg("../make-base"));
    let path = sandbox.write("../bin/mamba", conda).path_without(&["micromamba", "mamba", "conda"]);
    sandbox.rockwright(args).env("PATH", path).run()
}

#[test]
fn a_host_without_rocm_builds_its_base_and_an_installed_one_wins() {
    let sandbox = with_two_bases();
    assert_eq!(sandbox.run("plan --json").ok().json()["build"], json!(["kernels", "runtime", "user"]));
    assert_eq!(sandbox.build("").says("ROCm base: from source").outcomes(), "kernels=built runtime=built user=built");
    assert_eq!(answer_of(&sandbox, DIST), Some(7));
    assert!(!sandbox.exists(&format!("{DIST}/include/seven.h")));
    sandbox.run("explain user").ok().says("user is up to date");

    sandbox.run("plan user --rocm-base source --without base").exits(1).says("switched off by --without base");

    sandbox.sh("../make-base ../elsewhere 1.18.0");
    assert_eq!(sandbox.run("plan --json --rocm-path ../elsewhere").ok().json()["build"], json!(["base", "user"]));
    assert_eq!(sandbox.build("--rocm-path ../elsewhere").outcomes(), "base=built user=built");
    assert_eq!(answer_of(&sandbox, DIST), Some(42));
    assert!(!sandbox.exists("build/artifacts/runtime_generic.json"));
    sandbox.run("build --rocm-path ../elsewhere --rocm-base source").exits(2).says("name two bases");
    sandbox.run("build --rocm-base installed").exits(1).says("a ROCm base (none is installed)");

    sandbox.sh("../make-base ../opt 1.18.0");
    assert!(sandbox.build("").outcomes().starts_with("base="));
    sandbox.build("--rocm-base source").never_says("earlier builds");
    assert_eq!(answer_of(&sandbox, DIST), Some(7));
    assert!(!sandbox.exists(&format!("{DIST}/lib/rocm_base")) && !sandbox.exists("build/artifacts/base_generic.json"));
}

#[test]
fn a_base_that_is_passed_over_is_named_and_none_is_taken_from_under_its_users() {
    let sandbox = with_two_bases();
    sandbox.sh("../make-base ../opt 1.5.0; ../make-base ../elsewhere 1.18.0");
    sandbox.build("").says("from source (runtime; ").says("opt is ROCm 5.2, but channel `amd` needs at least 6.2");
    sandbox.run("build base --rocm-path ../elsewhere").exits(1).says("would keep user from the old one");
    assert_eq!(answer_of(&sandbox, DIST), Some(7));
    sandbox.build("--rocm-path ../elsewhere");
    sandbox.run("build runtime").exits(1).says("`clean user`");
    assert_eq!(answer_of(&sandbox, DIST), Some(42));
    sandbox.run("clean user").ok();
    sandbox.build("runtime");

    sandbox.append(TOPOLOGY, "from_source = ['kernels']\n").run("plan").exits(1).says("a `from_source` of its own");
}

#[test]
fn conda_gives_the_newest_base_that_it_serves_and_a_folder_stays_on_its_choice() {
    let sandbox = with_two_bases();
    sandbox.edit("features/rocm-base.toml", "conda =", "conda_newer = [['runtime=7.2.4']]\nconda =");
    with_conda(&sandbox, "build --rocm-base conda").exits(1).says("conda-forge's is not fetched");
    with_conda(&sandbox, "build --rocm-base conda --install-deps").ok().says("does not serve runtime=7.2.4");
    with_conda(&sandbox, "build --rocm-base conda --install-deps").ok().says("does not serve").never_says("$ ");
    assert_eq!(sandbox.build("").says("(from conda-forge)").outcomes(), "base=fresh user=fresh");
    with_conda(&sandbox, "build --install-deps").ok().says("ROCm base: from source");
    assert_eq!(sandbox.build("").outcomes(), "kernels=fresh runtime=fresh user=fresh");

    sandbox.edit("features/rocm-base.toml", "7.2.4']]\nconda = ['runtime=6.3.3']", "6.3.3']]\nconda = ['runtime=6.0']");
    with_conda(&sandbox, "build --rocm-base conda --install-deps").ok().never_says("runtime=6.0");
}

#[test]
fn jobs_are_told_the_base_or_take_the_one_that_the_store_has() {
    let sandbox = with_two_bases();
    let matrix = sandbox.run("matrix --json").ok().json();
    assert_eq!(matrix["include"][0]["args"], json!(["kernels", "runtime", "user", "--rocm-base", "source"]));
    sandbox.build("--build-dir first");
    sandbox.sh("../make-base ../opt 1.18.0");
    assert_eq!(sandbox.run("matrix --json").ok().json()["include"][0]["args"], json!(["base", "user"]));
    assert_eq!(sandbox.build("user --from first/artifacts").outcomes(), "runtime=restored user=restored");

    sandbox.build("--build-dir second");
    sandbox.sh("rm -r ../opt");
    assert_eq!(sandbox.build("user --from second/artifacts").outcomes(), "base=restored user=restored");
}

#[test]
fn a_prefix_upgrades_from_either_base_to_the_other() {
    let sandbox = with_two_bases();
    sandbox.sh("../make-base ../elsewhere 1.18.0");
    sandbox.build("--build-dir source");
    // As the first release wrote it, with no word of the other base.
    sandbox
        .edit(TOPOLOGY, "from_source = ['runtime']\n", "")
        .build("user --build-dir imported --rocm-path ../elsewhere");
    for (store, answer, flag) in [("imported", 42, "--dev"), ("source", 7, ""), ("imported", 42, "")] {
        sandbox.run(&format!("install {flag} --from {store}/artifacts --output-dir ../prefix")).ok();
        assert_eq!(answer_of(&sandbox, "../prefix"), Some(answer));
        assert_eq!(sandbox.exists("../prefix/lib/rocm_base"), store == "imported");
        assert_eq!(sandbox.read("../prefix/include/rt/rt.h").contains("from source"), store == "source");
        sandbox.run("verify ../prefix").ok();
    }
}

#[test]
fn a_base_with_a_newer_cxx_library_is_warned_of() {
    let sandbox = on_a_base();
    sandbox.edit("../make-base", "-xnone libinner.so.3", "-xnone libinner.so.3 -Wl,--no-as-needed libstdc++.so.6");
    sandbox.write("../future.map", "CXXABI_9 { global: *; };\n").sh("mkdir -p ../opt/lib; echo 'int future;' | \
         cc -xc - -shared -o ../opt/lib/libstdc++.so.6 -Wl,-soname,libstdc++.so.6,--version-script=../future.map
         ../make-base ../opt 1.18.0");
    sandbox.build("base").says("newer C++ library").says("--rocm-base source");
}
