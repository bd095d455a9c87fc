//! TheRock's own topologies give the sources and inbound artifacts that its scripts give.

use serde_json::json;

use crate::reference;
use crate::support::{Outcome, Run, Sandbox};

fn run(snapshot: &str, args: &str) -> Outcome {
    Sandbox::new().rockwright(args).arg("--root").arg(reference(&format!("therock/{snapshot}"))).run().ok()
}

#[test]
fn the_debug_tools_stage_has_therocks_sources_and_inbound_artifacts() {
    let january = "amd-llvm base core-hip core-hipinfo core-hiptests core-runtime hipify sysdeps sysdeps-expat \
                   sysdeps-gmp sysdeps-mpfr sysdeps-ncurses";
    let august = "amd-llvm base core-hip core-kpack core-runtime hipify sysdeps sysdeps-expat sysdeps-gmp \
                  sysdeps-hwloc sysdeps-libmnl sysdeps-libnl sysdeps-libpciaccess sysdeps-mpfr sysdeps-ncurses \
                  sysdeps-util-linux";
    for (snapshot, sources, inbound) in
        [("2026-01", json!([]), january), ("2026-08", json!(["rocgdb", "rocm-systems"]), august)]
    {
        assert_eq!(run(snapshot, "plan --json --stage debug-tools").json()["sources"], sources, "{snapshot}");
        let stages = run(snapshot, "fetch --list-stages").stdout;
        let line = stages.lines().skip_while(|line| *line != "debug-tools").nth(3).unwrap();
        assert_eq!(line, format!("  inbound:  {inbound}"), "{snapshot}");
    }
}

#[test]
fn the_include_switches_stand_for_therocks_groups_of_submodules() {
    let sources = |args: &str| run("2026-08", &format!("plan --json {args}")).json()["sources"].clone();
    let without_large = "--no-include-compilers --no-include-rocm-libraries --no-include-rocm-systems";
    assert_eq!(sources(without_large), json!(["half", "rocm-cmake", "rocgdb", "libhipcxx", "amd-mesa"]));
    let on_windows =
        format!("{without_large} --platform windows --no-include-math-libraries --source-sets optional-hrx");
    assert_eq!(sources(&on_windows), json!(["half", "rocm-cmake", "hrx"]));
}
