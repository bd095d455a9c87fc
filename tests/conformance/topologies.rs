//! TheRock's own topologies load, and give the dependency closures that its CMake gives.

use crate::reference;
use crate::support::{Run, Sandbox};

const SYSDEPS: &str = "sysdeps sysdeps-expat sysdeps-gmp sysdeps-mpfr sysdeps-ncurses";

fn check(snapshot: &str, feature: &str, expected: &str) {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.rockwright(&format!("plan --json -DTHEROCK_ENABLE_ALL=OFF -DTHEROCK_ENABLE_{feature}=ON"));
    let plan = command.arg("--root").arg(reference(snapshot)).run().ok().json();
    let mut planned: Vec<&str> = plan["build"].as_array().unwrap().iter().filter_map(|name| name.as_str()).collect();
    let mut expected: Vec<&str> = expected.split(' ').chain(SYSDEPS.split(' ')).collect();
    planned.sort();
    expected.sort();
    assert_eq!(planned, expected, "{snapshot}");
}

#[test]
fn rocgdb_alone_needs_what_it_needs_in_therock() {
    check("therock/2026-01", "ROCGDB", "amd-dbgapi amd-llvm rocgdb base core-runtime");
    check("therock/2026-08", "ROCGDB", "amd-dbgapi amd-llvm rocgdb");
}

#[test]
fn the_debug_tools_need_what_they_need_in_therock() {
    let common = "amd-dbgapi rocr-debug-agent rocr-debug-agent-tests rocgdb base amd-llvm core-runtime core-hip";
    check("therock/2026-01", "DEBUG_TOOLS", common);
    check("therock/2026-08", "DEBUG_TOOLS", &format!("{common} core-kpack"));
}
