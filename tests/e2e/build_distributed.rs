//! Compiling on other machines through the launcher.

use crate::support::distcc::Distccd;
use crate::support::projects::wait_until;
use crate::support::{Run, Sandbox};

#[test]
fn compiles_go_to_distcc_and_the_jobs_are_sized_for_its_hosts() {
    let sandbox = Sandbox::with_library_and_program();
    let server = Distccd::start(&sandbox, 37);
    let build = |args: &str| {
        let mut command = sandbox.rockwright(&format!("build --json {args}"));
        command.env("DISTCC_HOSTS", &server.host).env("DISTCC_FALLBACK", "0").env("CCACHE_PREFIX", "distcc").run().ok()
    };
    build("--launcher distcc").says("distcc's hosts take 37 jobs at once");
    assert_eq!(sandbox.spoken(), "one two");
    wait_until("the server has logged the three files", || server.compiles() >= 3);
    build("--launcher ccache").says("37 jobs");
    build("--launcher distcc -j 3").never_says("37 jobs");
    assert_eq!(build("").never_says("37 jobs").outcomes(), "speak=fresh words=fresh");
    sandbox
        .rockwright("build --launcher distcc")
        .env("DISTCC_HOSTS", "/")
        .run()
        .exits(1)
        .says("set DISTCC_HOSTS, or give -j");
}
