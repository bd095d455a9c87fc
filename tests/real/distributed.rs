//! amd-dbgapi compiles on two distcc servers.

use crate::Real;
use crate::support::Run;
use crate::support::distcc::Distccd;

#[test]
fn amd_dbgapi_compiles_on_two_servers() {
    let real = Real::new();
    real.build("amd-dbgapi");
    let servers = [(); 2].map(|()| Distccd::start(&real.sandbox, 1));
    let mut build = real.command("amd-dbgapi --rebuild amd-dbgapi --launcher distcc --build-dir");
    build.arg(real.sandbox.path("build")).env("DISTCC_DIR", real.sandbox.path("")).env("DISTCC_FALLBACK", "0");
    build.env("DISTCC_HOSTS", format!("{} {}", servers[0].host, servers[1].host)).run().ok().says("take 2 jobs");
    let compiles = servers.each_ref().map(Distccd::compiles);
    println!("compiles on each server: {compiles:?}");
    assert!(compiles.iter().all(|count| *count >= 3), "{compiles:?}");
    let load = "import ctypes; print(ctypes.CDLL('build/dist/rocm/lib/librocm-dbgapi.so').amd_dbgapi_get_version)";
    real.sandbox.command("python3").args(["-c", load]).run().ok();
}
