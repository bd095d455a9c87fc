//! `doctor`, on real tools and on a described machine.

use super::{add_gpu, on_machine, stuck_script, stuck_script_lives, unable_to_kill};
use crate::support::projects::test_tool;
use crate::support::{BINARY, Outcome, REPOSITORY, Run, Sandbox};

/// "level: message => remedy"
#[track_caller]
fn finding(outcome: &Outcome, name: &str) -> String {
    let json = outcome.json();
    let all = json["findings"].as_array().unwrap();
    assert!(all.iter().all(|it| it["remedy"].is_null() == (it["level"] == "ok")), "{json:#}");
    let found = all.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {json:#}"));
    let text = |key: &str| found[key].as_str().unwrap_or_default();
    format!("{}: {} => {}", text("level"), text("message"), text("remedy"))
}

#[track_caller]
fn check(outcome: &Outcome, name: &str, level: &str, words: &[&str]) {
    let found = finding(outcome, name);
    assert!(found.starts_with(level) && words.iter().all(|word| found.contains(word)), "{name}: {found}");
}

fn needing(host: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true").append("parts/recipe-tool.toml", &format!("host = {host}\n"));
    sandbox
}

#[test]
fn outside_a_project_it_describes_the_machine_and_a_broken_project_is_one_more_finding() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.rockwright("doctor --json").env("PATH", sandbox.path_without(&["cmake"])).run().ok();
    check(&outcome, "make", "ok", &[&sandbox.sh("make --version | head -1")]);
    check(&outcome, "cc", "ok", &[&sandbox.sh("cc -dumpfullversion")]);
    check(&outcome, "cmake", "note", &["not found", "install -y --no-install-recommends cmake"]);
    check(&outcome, "disk", "ok", &["free for"]);
    outcome.says("this is no project");

    check(&sandbox.run("doctor --json --root .").exits(1), "project", "problem", &["is not in a project"]);
    let outcome = sandbox.write("features/BUILD_TOPOLOGY.toml", "[metdata]\n").run("doctor --json").exits(1);
    check(&outcome, "project", "problem", &["BUILD_TOPOLOGY.toml:1"]);
    check(&outcome, "cc", "ok", &[]);
}

#[test]
fn all_that_the_selection_lacks_is_listed_with_its_remedy() {
    let sandbox = needing("['zlib', 'libabsent', 'makeinfo', 'crashes']");
    sandbox.script_component("other", &[], "true").write("../bin/crashes", "#!/bin/sh\nexec lost-interpreter\n");
    let path = sandbox.path_without(&["makeinfo"]);
    let doctor = |args: &str| sandbox.rockwright(&format!("doctor {args}")).env("PATH", &path).run();
    let outcome = doctor("--json").exits(1);
    check(&outcome, "zlib", "ok", &["libz.so.1"]);
    check(&outcome, "libabsent", "problem", &["needed for tool", "libabsent-dev"]);
    check(&outcome, "makeinfo", "problem", &["texinfo"]);
    check(&outcome, "crashes", "problem", &["does not run (exit 127)"]);
    doctor("-q").exits(1).says("PROBLEM  makeinfo: not found; needed for tool\n           remedy: ").never_says("zlib");
    doctor("other").ok().says("problems: 0");
    doctor("othr").exits(2).says("did you mean `other`?");
    check(&doctor("other --json --cc absent").exits(1), "cc", "problem", &["`absent` is not found"]);
    sandbox.write("../bin/no-libc", "#!/bin/sh\nexec cc -nostdinc \"$@\"\n");
    check(&doctor("other --json --cc no-libc").exits(1), "cc", "problem", &["cannot link", "stdio.h"]);
}

#[test]
fn each_python_gets_a_verdict_and_only_a_named_one_is_a_problem() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true").append("parts/recipe-tool.toml", "[python]\n");
    let path = sandbox.path_without(&["python3*"]);
    sandbox.write("../bin/python3.8", "#!/bin/sh\necho not selected >&2; exit 1\n");
    sandbox.sh(&format!("ln -s {0} ../bin/python3.14; ln -s {0} ../system/python3.14", test_tool("python").display()));
    let doctor = |args: &str| sandbox.rockwright(&format!("doctor --json {args}")).env("PATH", &path).run();
    let outcome = doctor("").ok().never_says("system/python3.14");
    check(&outcome, "python3", "warning", &["no such program", "python3-dev"]);
    check(&outcome, &sandbox.arg("../bin/python3.14"), "ok", &["gives py3.14", "libpython3.14"]);
    check(
        &outcome,
        &sandbox.arg("../bin/python3.8"),
        "note",
        &["does not run as a Python 3 (not selected)", "--python"],
    );
    check(&doctor("--python python3.8").exits(1), "python3.8", "problem", &["cannot be embedded"]);
    doctor("--no-python").ok().never_says("python3");
}

#[test]
fn the_base_is_judged_against_the_channel() {
    let sandbox = Sandbox::new();
    for file in ["lib/libamd_comgr.so", "lib/libhsa-runtime64.so", "include/amd_comgr/amd_comgr.h", "include/hsa/hsa.h"]
    {
        sandbox.write(&format!("base/{file}"), "");
    }
    let doctor = |version: &str, args: &str| {
        sandbox.write("base/.info/version", version);
        let mut command =
            sandbox.rockwright(&format!("doctor --json --rocm-path base --build-dir build {args} --root"));
        command.arg(REPOSITORY).run()
    };
    check(&doctor("6.3.3", "rocm-base --sources debian"), "ROCm base", "ok", &["6.3.3", "suits channel `debian`"]);
    check(&doctor("6.3.3", "rocm-base"), "ROCm base", "warning", &["made for ROCm 7.11", "=> if the build fails"]);
    check(&doctor("5.7", "rocm-base").exits(1), "ROCm base", "problem", &["needs at least 6.2", "=> name another"]);
    sandbox.write("base/bin/hipcc", "#!/bin/sh\necho 'error: unknown target' >&2; exit 1\n");
    let outcome = doctor("7.0", "rocr-debug-agent-tests --amdgpu-families gfx942").exits(1);
    check(&outcome, "hipcc", "problem", &["for gfx942", "--amdgpu-families"]);
    check(&sandbox.run("doctor --json --rocm-path base").ok(), "ROCm base", "ok", &["7.0 in"]);
}

#[test]
fn disk_and_memory_are_measured_against_what_is_still_to_build() {
    let sandbox = needing("[]");
    sandbox.write("features/disk-space.toml", "tool = { build = '9000T', cache = '1G' }\n");
    sandbox.write("../machine/proc/meminfo", "MemAvailable: 3145728 kB\n");
    let outcome = on_machine(&sandbox, "doctor --json -j8").run().exits(1);
    check(&outcome, "disk", "problem", &["takes about 9000.0 TiB", "--build-dir"]);
    check(&outcome, "memory", "warning", &["3.0 GiB available; -j8 takes up to 8.0 GiB => use -j3"]);
    sandbox.build("");
    let outcome = on_machine(&sandbox, "doctor --json -j3").run().ok();
    check(&outcome, "disk", "ok", &[]);
    check(&outcome, "memory", "ok", &[]);
    sandbox.write("file", "");
    check(&sandbox.run("doctor --json --build-dir file/build").exits(1), "disk", "problem", &["cannot write in"]);
}

#[test]
fn gpus_ptrace_and_wsl_each_have_their_remedy() {
    let sandbox = needing("[]");
    let after = |file: &str, text: &str| {
        sandbox.write(&format!("../machine/{file}"), text);
        on_machine(&sandbox, "doctor --json").run().ok()
    };
    let outcome = after("sys/bus/pci/devices/0000:03:00.0/vendor", "0x1002\n");
    check(&outcome, "gpu", "note", &["no AMD GPU"]);
    check(&outcome, "ptrace", "ok", &[]);
    check(&after("sys/bus/pci/devices/0000:03:00.0/class", "0x038000\n"), "gpu", "warning", &["modprobe amdgpu"]);
    add_gpu(&sandbox);
    let outcome = after("proc/self/status", "CapEff:\t0\nSeccomp:\t2\n");
    check(&outcome, "gpu", "ok", &["gfx90a"]);
    check(&outcome, "ptrace", "note", &["SYS_PTRACE"]);

    // Root may use any device, so it gives up that right.
    sandbox.sh("chmod 0 ../machine/dev/kfd");
    let as_user =
        "[ $(id -u) != 0 ] || set -- setpriv --bounding-set=-dac_override,-dac_read_search \"$@\"; exec \"$@\"";
    let mut command = sandbox.command("sh");
    command.args(["-c", as_user, "-", BINARY, "doctor", "--json"]).env("ROCKWRIGHT_SYSTEM_ROOT", "../machine");
    check(&command.run(), "gpu", "warning", &["may not use /dev/kfd", "usermod -aG render"]);
    sandbox.sh("rm -f ../machine/dev/kfd");
    let scope = "proc/sys/kernel/yama/ptrace_scope";
    let outcome = after(scope, "1\n");
    check(&outcome, "gpu", "warning", &["/dev/kfd is missing", "--device /dev/kfd"]);
    check(&outcome, "ptrace", "note", &["not attach", "ptrace_scope=0"]);
    check(&after(scope, "2\n"), "ptrace", "warning", &["only root"]);
    check(&after("proc/self/status", "CapEff:\t0000000000080000\n"), "ptrace", "ok", &[]);
    check(&after(scope, "3\n"), "ptrace", "warning", &["restart"]);
    let outcome = after("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n");
    check(&outcome, "system", "warning", &["this is WSL"]);
    check(&outcome, "gpu", "note", &["this is WSL"]);
}

#[test]
fn a_tool_that_cannot_be_killed_and_a_driver_that_never_answers_are_findings() {
    let sandbox = needing("['stuck']");
    sandbox.write("../bin/stuck", format!("#!/bin/sh\n{}\n", stuck_script(&sandbox)));
    add_gpu(&sandbox);
    sandbox.sh("cd ../machine/sys/class/kfd/kfd/topology/nodes/1; rm properties; mkfifo properties");
    let mut command = unable_to_kill(&sandbox, "doctor --json --timeout 3");
    command.env("PATH", sandbox.path_without(&[])).env("ROCKWRIGHT_SYSTEM_ROOT", sandbox.path("../machine"));
    let outcome = command.run().exits(1);
    check(&outcome, "stuck", "problem", &["no answer within 3 s", "--timeout"]);
    check(&outcome, "gpu", "problem", &["no answer within 3 s"]);
    check(&outcome, "ptrace", "ok", &[]);
    assert!(stuck_script_lives(&sandbox));
}
