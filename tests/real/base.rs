//! The ROCm base from source: what the debugger can do on it, and using it from a program of the host's compiler.

use crate::support::Run;
use crate::{Real, folder};

const KERNEL: &str = "kernel void fill(global int *out) { *out = 42; }\n";

#[test]
fn the_debugger_disassembles_a_kernel_for_exactly_the_targets_that_the_summary_names() {
    let real = Real::new();
    let outcome = real.build("--debug-tools --amdgpu-families gfx950,gfx942");
    let named = outcome.json()["debuggers"][0]["targets"].as_array().unwrap().clone();
    outcome.says("upstream GDB, not AMD's fork").says("cannot disassemble gfx950 (the selected family gfx950)\n");
    println!("rocgdb disassembles {}", serde_json::json!(named));
    assert!(["gfx90a", "gfx942", "gfx1201"].iter().all(|target| named.contains(&(*target).into())));

    let clang = format!("{}/*/bin/clang-20", folder("real/cache/conda").display());
    let targets = real.sandbox.write("fill.cl", KERNEL).sh(&format!(
        "clang=$(ls {clang} | head -n 1)
        for target in $(grep -o '\"gfx[0-9a-f]*\"' '{}/features/gpu-families.toml' | tr -d '\"' | sort -u); do
          ! $clang -target amdgcn-amd-amdhsa -mcpu=$target -nogpulib -O1 fill.cl -o $target.so || echo $target
        done",
        crate::support::REPOSITORY
    ));
    assert!(targets.lines().count() > 20, "{targets}");
    real.move_dist();
    for target in targets.lines() {
        let mut gdb = real.bare("bin/rocgdb-pynone");
        let said = gdb.args(["-nx", "-batch", "-ex", "disassemble fill", &format!("{target}.so")]).run();
        let works = said.stdout.contains("global_store") && said.stdout.contains("s_endpgm");
        assert_eq!(works, named.contains(&target.into()), "{target}: {}{}", said.stdout, said.stderr);
    }
}

#[test]
fn a_program_of_the_hosts_compiler_links_the_hsa_runtime_and_loads_the_agent() {
    let real = Real::new();
    real.build("rocr-debug-agent --source rocr-debug-agent=tests/real/agent");
    real.move_dist();
    real.sandbox.write(
        "user.cc",
        "#include <dlfcn.h>\n#include <hsa/hsa.h>\n#include <iostream>\nint main(int, char **args) {\n\
         const char *text;\nhsa_status_string(HSA_STATUS_SUCCESS, &text);\n\
         std::cout << text << '\\n' << (dlopen(args[1], RTLD_NOW) ? \"loaded\" : dlerror());\n}\n",
    );
    let said = real.sandbox.sh("tree=\"$PWD/../a copy\"
        g++ user.cc -I\"$tree/include\" -L\"$tree/lib\" -Wl,-rpath,\"$tree/lib\" -lhsa-runtime64 -ldl -o user
        env -i ./user \"$tree/lib/librocm-debug-agent.so.2\"");
    assert!(said.starts_with("HSA_STATUS_SUCCESS") && said.ends_with("\nloaded"), "{said}");
}

#[test]
fn nothing_that_only_the_build_needs_is_in_the_tree() {
    let real = Real::new();
    real.build("--debug-tools");
    real.move_dist();
    let in_copy = |script: &str| real.sandbox.sh(&format!("cd '../a copy'; {script}"));
    assert_eq!(in_copy("find . -name '*.bc' -o -name 'libLLVM*' -o -name 'libclang*' -o -name 'libbacktrace.*'"), "");
    assert_eq!(in_copy(&format!("grep -rlF '{}' . || :", folder("real").display())), "");
    in_copy(
        "cd share/licenses; grep -q 'Apache License' amd-comgr/contains/llvm/LICENSE.TXT
         test -s amd-dbgapi/contains/libbacktrace/LICENSE",
    );
}
