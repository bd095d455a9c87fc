//! amd-dbgapi as its users link it, and the debug agent's recipes on a stand-in.

use crate::Real;
use crate::support::Run;

#[test]
fn a_cmake_project_finds_amd_dbgapi_in_the_copy_and_runs() {
    let real = Real::new();
    real.build("amd-dbgapi");
    real.move_dist();
    real.sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nfind_package(amd-dbgapi REQUIRED)\n\
         add_executable(user user.c)\ntarget_link_libraries(user amd-dbgapi)\n",
    );
    real.sandbox.write(
        "user.c",
        "#include <amd-dbgapi/amd-dbgapi.h>\n#include <stdio.h>\nint main(void) { puts(amd_dbgapi_get_build_name()); }\n",
    );
    let said = real
        .sandbox
        .sh("cmake -B out \"-DCMAKE_PREFIX_PATH=$PWD/../a copy\" >&2; cmake --build out >&2; env -i out/user");
    assert!(said.contains("ROCm-Rockwright-"), "{said}");
}

#[test]
fn two_cold_builds_of_amd_dbgapi_in_different_folders_on_different_days_give_the_same_artifacts() {
    let real = Real::new();
    real.build("amd-dbgapi");
    // Other tools also mean other keys, so nothing comes from the cache.
    for tool in ["cmake", "make"] {
        let script = format!("#!/bin/sh\nNO_FAKE_STAT=1 PATH=${{PATH#*later:}} exec faketime -f +400d {tool} \"$@\"\n");
        real.sandbox.write(&format!("../later/{tool}"), script);
    }
    let mut again = real.command("amd-dbgapi");
    again
        .arg("--build-dir")
        .arg(real.sandbox.path("some/other/folder"))
        .env("TZ", "Pacific/Kiritimati")
        .env("USER", "other");
    again.env("PATH", format!("{}:{}", real.sandbox.arg("../later"), std::env::var("PATH").unwrap()));
    assert_eq!(again.run().ok().outcomes(), "amd-dbgapi=built libbacktrace=built rocm-base=restored");
    let first = crate::folder("real/build/artifacts");
    let compared = real
        .sandbox
        .sh(&format!("cd some/other/folder/artifacts; for f in *; do cmp $f '{}'/$f; echo $f; done", first.display()));
    assert!(compared.contains("amd-dbgapi_lib_generic.tar.zst"));
}

#[test]
fn the_agent_loads_and_its_tests_hold_a_kernel_for_each_family_that_hipcc_knows() {
    let real = Real::new();
    let args =
        "--debug-tools --without rocgdb --source rocr-debug-agent=tests/real/agent --amdgpu-families gfx90a,gfx1030";
    let outcome = real.build(args).never_says("skipping rocr");
    assert!(outcome.outcomes().contains("rocr-debug-agent-tests="));
    for (family, other) in [("gfx90a", "gfx1030"), ("gfx1030", "gfx90a")] {
        let archive = crate::folder(&format!("real/build/artifacts/rocr-debug-agent-tests_test_{family}.tar.zst"));
        let targets =
            real.sandbox.sh(&format!("tar xOf '{}' | grep -aoE 'amdhsa--gfx[0-9a-f]+' | sort -u", archive.display()));
        assert!(targets.contains(family) && !targets.contains(other), "{targets}");
    }
    // The hipcc of Debian 12 does not know this target.
    real.build(&format!("{args},gfx1250"))
        .says("skipping rocr-debug-agent-tests for gfx1250: hipcc cannot build for gfx1250");

    real.move_dist();
    real.sandbox.write(
        "load.c",
        "#include <dlfcn.h>\n#include <stdio.h>\nint main(int count, char **args) {\n\
        void *agent = dlopen(args[1], RTLD_NOW);\nif (!agent) return puts(dlerror());\n\
        ((void (*)(void)) dlsym(agent, \"describe\"))();\n}\n",
    );
    let said = real.sandbox.sh("cc load.c -o load -ldl; env -i ./load '../a copy/lib/librocm-debug-agent.so.2'");
    assert!(said.starts_with("dbgapi 0.77, elf 1, dwarf 0, HSA_STATUS_SUCCESS"), "{said}");
}
