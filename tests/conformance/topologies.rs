//! TheRock's own topologies load, and give the dependency closures that its CMake gives.

use crate::reference;
use crate::support::{Run, Sandbox};

#[test]
fn rocgdb_alone_needs_what_it_needs_in_therock() {
    let common = "amd-dbgapi amd-llvm rocgdb sysdeps sysdeps-expat sysdeps-gmp sysdeps-mpfr sysdeps-ncurses";
    for (snapshot, more) in [("therock/2026-01", "base core-runtime"), ("therock/2026-08", "")] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.rockwright("plan --json -DTHEROCK_ENABLE_ALL=OFF -DTHEROCK_ENABLE_ROCGDB=ON --root");
        let plan = command.arg(reference(snapshot)).run().ok().json();
        let mut planned: Vec<&str> =
            plan["build"].as_array().unwrap().iter().filter_map(|name| name.as_str()).collect();
        let mut expected: Vec<&str> = common.split(' ').chain(more.split_whitespace()).collect();
        planned.sort();
        expected.sort();
        assert_eq!(planned, expected, "{snapshot}");
    }
}
