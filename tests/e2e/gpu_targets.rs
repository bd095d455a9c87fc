//! Asking a built debugger which GPU targets it can disassemble.

use serde_json::json;

use crate::support::{Outcome, Run, Sandbox};

/// The debugger knows the targets in `parts/debugger/known`, and notes each time that it is asked.
fn with_debugger() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component("debugger", &[], "all:\ninstall:\n\tinstall -D $(srcdir)/known $(out)/share/known\n");
    sandbox.append("parts/recipe-debugger.toml", "disassembles = ['@recipe_dir@/ask', '@prefix@']\n");
    let script = "#!/bin/sh\necho >> ../asked; known=$1/share/known; shift\n\
                  for target; do grep -x $target $known; done; echo it is small; ! grep broken $known >&2\n";
    sandbox.write("parts/ask", script).write("parts/debugger/known", "gfx1200\ngfx90a\n");
    sandbox.write("features/gpu-families.toml", "[families]\nold = ['gfx90a']\nnew = ['gfx1200', 'gfx1201']\n");
    sandbox
}

fn with_gpu(sandbox: &Sandbox, args: &str) -> Outcome {
    let node = "../root/sys/class/kfd/kfd/topology/nodes/1/properties";
    sandbox.write(node, "simd_count 4\ngfx_target_version 90500\ndrm_render_minor 128\n");
    sandbox.write("../root/dev/kfd", "").write("../root/dev/dri/renderD128", "");
    sandbox.rockwright(args).env("ROCKWRIGHT_SYSTEM_ROOT", sandbox.path("../root")).run()
}

#[test]
fn the_summary_names_what_the_debugger_answers_and_asks_again_only_after_a_change() {
    let sandbox = with_debugger();
    let outcome =
        sandbox.build("").says("debugger disassembles gfx90a gfx1200\nnote: it is small").never_says("warning");
    assert_eq!(outcome.json()["debuggers"][0]["targets"], json!(["gfx90a", "gfx1200"]));
    sandbox
        .build("--amdgpu-families old,new")
        .says("warning: debugger cannot disassemble gfx1201 (the selected family new)\n");
    assert_eq!(sandbox.read("../asked"), "\n");
    sandbox.append("parts/debugger/known", "gfx1201\n");
    sandbox.build("--amdgpu-families new").says("gfx1200 gfx1201").never_says("warning");
    with_gpu(&sandbox, "build").ok().says("cannot disassemble gfx950 (an installed GPU)");
    sandbox
        .append("parts/debugger/known", "broken\n")
        .run("build --release 1")
        .exits(1)
        .says("debugger is built, but does not run");
    assert!(!sandbox.exists("build/demo-linux-1.tar.zst"));
}

#[test]
fn doctor_asks_the_debugger_that_is_in_dist() {
    let sandbox = with_debugger();
    sandbox.run("doctor").says("debugger: not built yet");
    sandbox.build("");
    sandbox.run("doctor").says("ok       debugger: debugger disassembles gfx90a gfx1200");
    with_gpu(&sandbox, "doctor --amdgpu-families new")
        .says("warning  debugger:")
        .says("gfx1201 (the selected family new); gfx950 (an installed GPU)");
}

#[test]
fn the_debugger_is_asked_with_the_users_library_path() {
    let sandbox = with_debugger();
    sandbox.write("parts/ask", "#!/bin/sh\n[ \"$LD_LIBRARY_PATH\" = /own ] && echo gfx90a\n");
    sandbox.rockwright("build").env("LD_LIBRARY_PATH", "/own").run().ok().says("disassembles gfx90a");
    sandbox.run("build").exits(1).says("does not run");
}
