//! `test` and `doctor`.

mod doctor;
mod smoke;
mod suite;

use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, Outcome, Sandbox};

/// Our binary, on a machine whose `proc`, `sys` and `dev` are those in `../machine`.
fn on_machine(sandbox: &Sandbox, args: &str) -> Command {
    let mut command = sandbox.rockwright(args);
    command.env("ROCKWRIGHT_SYSTEM_ROOT", sandbox.path("../machine"));
    command
}

/// Gives `../machine` a CPU node and a gfx90a, as the driver describes them.
fn add_gpu(sandbox: &Sandbox) {
    let nodes = "../machine/sys/class/kfd/kfd/topology/nodes";
    sandbox.write(&format!("{nodes}/0/properties"), "cpu_cores_count 8\ngfx_target_version 0\ndrm_render_minor 0\n");
    sandbox.write(&format!("{nodes}/1/properties"), "simd_count 416\ngfx_target_version 90010\ndrm_render_minor 128\n");
    sandbox.write("../machine/dev/kfd", "").write("../machine/dev/dri/renderD128", "");
}

/// Our binary, none of whose signals is ever sent, as if its children were stuck in a driver.
fn unable_to_kill(sandbox: &Sandbox, args: &str) -> Command {
    let mut command = sandbox.command("strace");
    command.args("-f -b execve -qq -o /dev/null -e trace=kill -e inject=kill:retval=0".split(' '));
    command.arg(BINARY).args(args.split_whitespace());
    command
}

/// A script that leaves our process group, notes its number in `../pid`, and lasts as long as that file.
fn stuck_script(sandbox: &Sandbox) -> String {
    let pid = sandbox.arg("../pid");
    format!("exec setsid sh -c 'trap \"\" TERM HUP; echo $$ > {pid}; while [ -e {pid} ]; do sleep 0.1; done'")
}

fn stuck_script_lives(sandbox: &Sandbox) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", sandbox.read("../pid").trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

/// "name=outcomes" for each run of `test --json`, in order.
fn verdicts(outcome: &Outcome) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let verdict = |run: &Value| {
        let tags = ["variant", "family"].iter().filter_map(|key| Some(format!("[{}]", run[key].as_str()?)));
        let outcomes: Vec<String> = run["cases"].as_array().unwrap().iter().map(|it| text(&it["outcome"])).collect();
        format!("{}{}={}", text(&run["name"]), tags.collect::<String>(), outcomes.join(","))
    };
    outcome.json()["runs"].as_array().unwrap().iter().map(verdict).collect()
}
