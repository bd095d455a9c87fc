//! Our recipes on TheRock's artifacts, in its checkout and in ours.

use crate::support::Sandbox;

const DBGAPI: &str = "cmake_minimum_required(VERSION 3.20)\nproject(dbgapi C)\nfind_library(COMGR amd_comgr REQUIRED)\n\
                      add_library(rocm-dbgapi SHARED dbgapi.c)\ntarget_link_libraries(rocm-dbgapi ${COMGR} ${BACKTRACE_LIB})\n\
                      install(TARGETS rocm-dbgapi)\n";
const AGENT: &str = "cmake_minimum_required(VERSION 3.20)\nproject(agent C)\nadd_library(rocm-debug-agent SHARED agent.c)\n\
                     target_link_libraries(rocm-debug-agent rocm-dbgapi hsa-runtime64)\ninstall(TARGETS rocm-debug-agent)\n";
const TOPOLOGY: &str = "[source_sets]\ncompilers.submodules = ['llvm-project']\nrocm-systems.submodules = ['rocm-systems']\n\
    [artifact_groups]\ncompiler.source_sets = ['compilers']\ndebug-tools.source_sets = ['rocm-systems']\n\
    [artifacts]\nsysdeps = {}\namd-llvm = { artifact_group = 'compiler', artifact_deps = ['sysdeps'] }\ncore-runtime = {}\n\
    amd-dbgapi = { artifact_group = 'debug-tools', artifact_deps = ['amd-llvm', 'sysdeps'] }\n\
    rocr-debug-agent = { artifact_group = 'debug-tools', artifact_deps = ['amd-dbgapi', 'core-runtime'] }\n\
    rocr-debug-agent-tests = { artifact_group = 'debug-tools' }\n";

/// `../systems` is a repository like rocm-systems, and `../store` holds archives as TheRock writes them, with no records.
fn world() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("../systems/projects/rocdbgapi/CMakeLists.txt", DBGAPI);
    sandbox.write(
        "../systems/projects/rocdbgapi/dbgapi.c",
        "#include <comgr.h>\n#include <traced.h>\nint dbgapi(void) { return comgr() + traced(); }\n",
    );
    sandbox.write("../systems/projects/rocr-debug-agent/CMakeLists.txt", AGENT);
    sandbox.write(
        "../systems/projects/rocr-debug-agent/agent.c",
        "int dbgapi(void), hsa(void);\nint agent(void) { return dbgapi() + hsa(); }\n",
    );
    sandbox.sh(
        "cd ../systems; git init -qb develop; git add -A; git commit -qm Start; mkdir ../store ../made; cd ../made
         artifact() {
           out=$2/stage/$3; mkdir -p $out/lib $out/include; echo \"int $4(void);\" > $out/include/$4.h
           echo \"int $4(void) { return $6; }\" | cc -fPIC -xc -c - -o code.o
           case $5 in *.a) ar rc $out/lib/$5 code.o ;; *) cc -shared code.o -Wl,-soname,$5 -o $out/lib/$5 ;; esac
           echo $2/stage > artifact_manifest.txt; tar caf ../store/$1_lib_generic.tar.zst artifact_manifest.txt $2/stage/*
         }
         artifact amd-llvm compiler/amd-comgr . comgr libamd_comgr.so 100
         artifact sysdeps third-party/backtrace lib/rocm_sysdeps traced libbacktrace.a 20
         artifact core-runtime core/ROCR-Runtime . hsa libhsa-runtime64.so 3",
    );
    sandbox
}

pub fn checkout() -> Sandbox {
    let sandbox = world();
    sandbox.write("BUILD_TOPOLOGY.toml", TOPOLOGY).sh(&format!(
        "git init -q; git submodule add -q file://{} rocm-systems; git add -A; git commit -qm TheRock",
        sandbox.arg("../systems")
    ));
    sandbox
}

fn answer(sandbox: &Sandbox, dist: &str) -> String {
    sandbox
        .sh(&format!("python3 -c \"import ctypes; print(ctypes.CDLL('{dist}/lib/librocm-debug-agent.so').agent())\""))
}

#[test]
fn in_its_checkout_one_command_builds_and_packs_and_git_sees_nothing() {
    let sandbox = checkout();
    sandbox.run("build amd-dbgapi").exits(1).says("sysdeps has no recipe").says("--from STORE");
    sandbox.run("doctor amd-dbgapi").exits(1).says("sysdeps has no recipe");
    sandbox.run("build amd-llvm --from ../store").exits(1).says("amd-llvm has no recipe");
    sandbox.build("--debug-tools --from ../store").says("skipping rocr-debug-agent-tests").never_says("warning");
    assert_eq!(answer(&sandbox, "build/dist/rocm"), "123");
    let members = sandbox.sh("tar tf build/artifacts/amd-dbgapi_lib_generic.tar.zst");
    assert!(members.contains("debug-tools/amd-dbgapi/stage/lib/librocm-dbgapi.so"), "{members}");
    assert_eq!(sandbox.sh("git status --porcelain --ignore-submodules=none"), "");

    sandbox.edit("rocm-systems/projects/rocdbgapi/dbgapi.c", "return", "return 1000 +");
    sandbox.build("--debug-tools --from ../store --in-place amd-dbgapi");
    assert_eq!(answer(&sandbox, "build/dist/rocm"), "1123");
    sandbox.run("clean").ok();
    assert_eq!(sandbox.sh("find build -name '*.so'"), "");
}

#[test]
fn therocks_own_build_folder_is_left_to_it() {
    let sandbox = checkout();
    sandbox
        .write("build/CMakeCache.txt", "")
        .write("build/logs/theirs", "")
        .sh("git submodule deinit -q -f rocm-systems");
    sandbox.build("--debug-tools --from ../store");
    assert_eq!(answer(&sandbox, "build/rockwright/dist/rocm"), "123");
}

#[test]
fn a_recipe_of_ones_own_can_name_a_submodule() {
    let sandbox = checkout();
    sandbox
        .write("mine.toml", "source = { name = 'rocm-systems', subdir = 'projects/rocdbgapi' }\nbuilder = 'cmake'\n");
    sandbox.edit("BUILD_TOPOLOGY.toml", "amd-dbgapi = {", "amd-dbgapi = { recipe = 'mine.toml',");
    sandbox.write(
        "rocm-systems/projects/rocdbgapi/dbgapi.c",
        "#include <comgr.h>\nint dbgapi(void) { return comgr(); }\n",
    );
    sandbox.build("amd-dbgapi --from ../store");
    assert!(sandbox.exists("build/dist/rocm/lib/librocm-dbgapi.so"));
}

#[test]
fn in_our_project_its_artifacts_stand_in_for_our_components() {
    let sandbox = world();
    sandbox.run("init").ok();
    let trees = "--source amd-dbgapi=../systems/projects/rocdbgapi --source rocr-debug-agent=../systems/projects/rocr-debug-agent";
    for file in ["amd-dbgapi", "rocr-debug-agent"] {
        sandbox.sh(&format!("sed -i '/^host/d' debug-tools/recipe-{file}.toml"));
    }
    sandbox.build(&format!("amd-dbgapi {trees} --from ../store")).says("libbacktrace: taking TheRock's sysdeps");
    sandbox.sh("cp build/artifacts/amd-dbgapi_*.tar.zst ../store");
    for base in ["source", "installed"] {
        sandbox.build(&format!("rocr-debug-agent {trees} --from ../store --rocm-base {base} --build-dir {base}"));
        assert_eq!(answer(&sandbox, &format!("{base}/dist/rocm")), "123");
    }
    sandbox.sh("rm ../store/amd-llvm*");
    sandbox
        .run(&format!("build rocr-debug-agent {trees} --from ../store --rocm-base source"))
        .exits(1)
        .says("no artifact of amd-comgr");
}
