//! amd-dbgapi as its users link it, and the debug agent's recipes on a stand-in.

use crate::Real;
use crate::support::{BINARY, REPOSITORY, Run};

const AGENT: &str = "--debug-tools --without rocgdb --source rocr-debug-agent=tests/real/agent";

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
    let mut again = real.command("amd-dbgapi libbacktrace --from");
    again
        .arg(crate::folder("real/build/artifacts"))
        .arg("--build-dir")
        .arg(real.sandbox.path("some/other/folder"))
        .env("TZ", "Pacific/Kiritimati")
        .env("USER", "other");
    again.env("PATH", format!("{}:{}", real.sandbox.arg("../later"), std::env::var("PATH").unwrap()));
    assert_eq!(
        again.run().ok().outcomes(),
        "amd-comgr=restored amd-dbgapi=built libbacktrace=built rocr-runtime=restored"
    );
    let first = crate::folder("real/build/artifacts");
    let compared = real
        .sandbox
        .sh(&format!("cd some/other/folder/artifacts; for f in *; do cmp $f '{}'/$f; echo $f; done", first.display()));
    assert!(compared.contains("amd-dbgapi_lib_generic.tar.zst"));
}

#[test]
fn the_agent_loads_and_its_tests_hold_a_kernel_for_each_family_that_hipcc_knows() {
    let real = Real::new();
    let args = format!("{AGENT} --amdgpu-families gfx90a,gfx1030");
    let outcome = real.build(&args).never_says("skipping rocr");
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

    smoke_test(&real, "rocr-debug-agent").run().ok().says("2 passed, 0 failed");

    real.move_dist();
    // Writing to a stream makes the program load the host's libstdc++ first.
    real.sandbox.write(
        "load.cpp",
        "#include <dlfcn.h>\n#include <iostream>\nint main(int, char **args) {\n\
        void *agent = dlopen(args[1], RTLD_NOW);\nif (!agent) return std::cerr << dlerror(), 1;\n\
        ((void (*)()) dlsym(agent, \"describe\"))();\n}\n",
    );
    let said = real.sandbox.sh("g++ load.cpp -o load -ldl; env -i ./load '../a copy/lib/librocm-debug-agent.so.2'");
    assert!(said.starts_with("dbgapi 0.77, elf 1, dwarf 0, HSA_STATUS_SUCCESS"), "{said}");
}

/// Tests `dist` as if this machine had a gfx90a.
fn smoke_test(real: &Real, component: &str) -> std::process::Command {
    let properties = "simd_count 416\ngfx_target_version 90010\ndrm_render_minor 128\n";
    real.sandbox.write("../machine/sys/class/kfd/kfd/topology/nodes/1/properties", properties);
    real.sandbox.write("../machine/dev/kfd", "").write("../machine/dev/dri/renderD128", "");
    let mut command = real.sandbox.command(BINARY);
    command.args(["test", component, "--root", REPOSITORY, "--build-dir"]).arg(crate::folder("real/build"));
    command.env("ROCKWRIGHT_SYSTEM_ROOT", real.sandbox.path("../machine"));
    command
}

/// The driver must start the program, which must load the agent on the HSA runtime of its own HIP.
fn check_driver(real: &Real, program: &str) {
    let tests = crate::folder("real/build/dist/rocm/tests/rocm-debug-agent/gfx90a");
    let program = tests.join(program).join("rocm-debug-agent-test");
    assert!(program.exists(), "{}", program.display());
    smoke_test(real, "rocr-debug-agent-tests").run().ok().says("no GPU; the agent loaded on /usr/lib/");
    assert!(!program.with_file_name("run-test.log").exists());
}

#[test]
fn the_agents_tests_build_and_start_in_both_layouts() {
    let real = Real::new();
    for (split, program) in [("ON", "bin"), ("OFF", "tests/rocm-debug-agent")] {
        let layout = format!("--configure-arg rocr-debug-agent-tests=-DSPLIT_LAYOUT={split}");
        real.build(&format!("{AGENT} --amdgpu-families gfx90a {layout}"));
        check_driver(&real, program);
    }
}

#[test]
fn amdclang_serves_where_there_is_no_hipcc() {
    let real = Real::new();
    // As in ROCm, it lies in lib/llvm/bin, and starts a clang that knows where HIP is.
    let libraries = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let clang = real.sandbox.sh("HIPCC_VERBOSE=1 hipcc --offload-arch=gfx90a -### -c none.cpp 2>/dev/null | \
        grep -oE -- '/[^ ]*clang\\+\\+[^ ]*|--(hip-version|rocm-path)=[^ ]*' | xargs");
    let script = format!("#!/bin/sh\nexec {clang} --hip-device-lib-path={libraries}/amdgcn/bitcode \"$@\"\n");
    real.sandbox.write("../rocm/lib/llvm/bin/amdclang++", script).sh(&format!(
        "cd ../rocm; mkdir bin; ln -s ../lib/llvm/bin/amdclang++ bin; ln -s /usr/include .; ln -s {libraries} lib"
    ));
    let path = real.sandbox.path_without(&["hipcc*", "hipconfig*"]);
    let path = format!("{}:{path}", real.sandbox.arg("../rocm/bin"));
    let mut build = real.command(&format!("{AGENT} --amdgpu-families gfx90a,gfx1250"));
    // Another PATH finds other tools, with which the base would be built again.
    real.build(&format!("{AGENT} --amdgpu-families gfx90a"));
    real.sandbox.copy_in(&crate::folder("real/build/artifacts"), "../store");
    build.arg("--from").arg(real.sandbox.path("../store"));
    build.arg("--build-dir").arg(crate::folder("real/build")).env("PATH", &path);
    build.run().ok().says("for gfx1250: amdclang++ cannot build for gfx1250");
    check_driver(&real, "tests/rocm-debug-agent");

    let mut doctor = real.sandbox.rockwright("doctor rocr-debug-agent-tests --amdgpu-families gfx90a --root");
    doctor.arg(REPOSITORY).env("PATH", &path).run().says("rocm/bin/amdclang++ builds for every selected target");

    // A smoke test that is written for hipcc gets a program for this machine's GPU.
    real.sandbox.script_component("tool", &[], "true").append(
        "parts/recipe-tool.toml",
        &format!(
            "[[tests.smoke]]\nname = 'kernel'\nneeds = ['gpu', 'hipcc']\nscript = 'hipcc -g -O0 \
             {REPOSITORY}/tests/real/agent/test/kernel.cpp -o kernel; grep -q amdhsa--gfx90a kernel'\n"
        ),
    );
    real.sandbox.build("");
    let mut test = real.sandbox.rockwright("test --require gpu,hipcc");
    test.env("ROCKWRIGHT_SYSTEM_ROOT", real.sandbox.path("../machine"));
    test.env("PATH", &path).run().ok().says("1 passed");
    test.env("PATH", real.sandbox.arg("../system")).run().exits(1).says("hipcc is required");
}
