//! The sample project is the recipe contract.

use crate::reference;
use crate::support::Sandbox;

#[test]
fn the_sample_builds_unchanged_runs_after_a_move_and_is_built_once() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&reference("sample-project"), "");
    assert_eq!(sandbox.build("").outcomes(), "hello=built libgreet=built");
    assert_eq!(sandbox.build("").outcomes(), "hello=fresh libgreet=fresh");
    assert!(
        sandbox.exists("build/tools/hello/stage/bin/hi") && sandbox.exists("build/artifacts/hello_run_generic.tar.zst")
    );
    sandbox.sh("mv build/dist/sample ../moved; rm -r build ../cache");
    assert_eq!(sandbox.sh("env -i ../moved/bin/hello"), "hello");
    assert_eq!(sandbox.inode("../moved/bin/hi"), sandbox.inode("../moved/bin/hello"));
}
