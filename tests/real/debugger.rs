//! The debugger works from a copy of `dist`, with nothing else of the build in reach.

use std::process::Command;

use crate::Real;
use crate::support::projects::test_tool;
use crate::support::{Outcome, REPOSITORY, Run, guide};

const C_PROGRAM: &str =
    "#include <stdio.h>\nint twice(int n) {\n  return 2 * n;\n}\nint main(void) { printf(\"%d\\n\", twice(21)); }\n";
const CXX_PROGRAM: &str = "#include <vector>\nvoid stop() {}\nint main() { std::vector<int> v{1, 2, 3}; stop(); }\n";

fn with_programs() -> Real {
    let real = Real::new();
    real.sandbox.write("c.c", C_PROGRAM).write("cxx.cc", CXX_PROGRAM).sh("cc -g c.c -o c; c++ -g cxx.cc -o cxx");
    real
}

fn debug(mut gdb: Command, program: &str, commands: &[&str]) -> Outcome {
    gdb.args(["-nx", "-batch", program]).args(commands.iter().flat_map(|command| ["-ex", command]));
    gdb.run().ok().never_says("Python Exception").never_says("Traceback")
}

fn check_basics(real: &Real, gdb: &str) {
    debug(real.bare(gdb), "c", &["break twice", "run"]).says("Breakpoint 1, twice (n=21)");
    debug(real.bare(gdb), "c", &["show configuration"]).says("--with-amd-dbgapi");
    debug(real.bare(gdb), "c", &["set architecture amdgcn:gfx90a"]).says("is set to \"amdgcn:gfx90a\"");
    debug(real.bare(gdb), "c", &["catch syscall write", "run"]).says("(call to syscall write)");
    // `script` gives it a terminal. The TUI switches to the alternate screen and shows the source there.
    real.sandbox.write("typed", "tui enable\nlist twice\ninfo win\nquit\n");
    let mut script = real.bare("/usr/bin/script");
    script.args(["-qec", &format!("'../a copy/{gdb}' -nx -q c"), "/dev/null"]).env("TERM", "xterm");
    script.stdin(std::fs::File::open(real.sandbox.path("typed")).unwrap());
    script.run().ok().says("\x1b[?1049h").says("return").says("(has focus)");
}

fn check_python(real: &Real, gdb: &str, python: &str) {
    check_basics(real, gdb);
    debug(real.bare(gdb), "cxx", &["break stop", "run", "up", "print v"])
        .says("std::vector of length 3, capacity 3 = {1, 2, 3}");
    let code = "import sys, ssl, ctypes; print(sys.version); print(sys.hexversion, sys.prefix, ssl.OPENSSL_VERSION)";
    let inside = debug(real.bare(gdb), "c", &[&format!("python import gdb.printing; {code}")]).stdout;
    // conda compiles its program and its libpython one after the other, and each has its own time in sys.version.
    let of_library = "import sys, ctypes, glob\nif 'conda' in sys.version:\n  \
        get = ctypes.CDLL(glob.glob(sys.prefix + '/lib/libpython3.*.so')[0]).Py_GetVersion\n  \
        get.restype = ctypes.c_char_p\n  sys.version = get().decode()\n";
    assert_eq!(inside, real.sandbox.command(python).args(["-c", &format!("{of_library}{code}")]).run().ok().stdout);
    println!("{gdb}: {inside}");
}

/// The interpreter itself, and its variant.
pub fn resolve(python: &str) -> (String, String) {
    let code = "import sys; print(sys.executable, 'py%d.%d' % sys.version_info[:2], end='')";
    let said = Command::new(python).args(["-c", code]).run().ok().stdout;
    said.rsplit_once(' ').map(|(path, variant)| (path.to_owned(), variant.to_owned())).unwrap()
}

#[test]
fn the_readmes_build_gives_a_debugger_with_the_default_python() {
    let real = with_programs();
    real.build("--debug-tools").never_says(": build");
    assert_eq!(
        real.build("--debug-tools").outcomes(),
        "amd-comgr=fresh amd-dbgapi=fresh libbacktrace=fresh rocgdb=fresh rocm-device-libs=fresh rocr-runtime=fresh"
    );
    real.move_dist();
    check_python(&real, "bin/rocgdb", &resolve("python3").0);
    check_basics(&real, "bin/rocgdb-pynone");
    assert!(!real.sandbox.sh("ldd '../a copy/bin/rocgdb-pynone'").contains("python"));
}

#[test]
fn debians_and_condas_pythons_each_get_a_variant() {
    let real = with_programs();
    let pythons = [resolve("/usr/bin/python3"), resolve(test_tool("python").to_str().unwrap())];
    real.build(&format!("rocgdb --python {} --python {}", pythons[0].0, pythons[1].0));
    real.move_dist();
    for (python, variant) in &pythons {
        check_python(&real, &format!("bin/rocgdb-{variant}"), python);
    }
    let mut launcher = real.bare("bin/rocgdb");
    launcher.env("PATH", test_tool("python").parent().unwrap());
    debug(launcher, "c", &["python import sys; print('py%d.%d' % sys.version_info[:2])"]).says(&pythons[1].1);
}

#[test]
fn the_tree_has_therocks_layout_and_its_scripts_use_our_debugger() {
    let real = with_programs();
    real.build("rocgdb");
    real.move_dist();
    let in_copy = |script: &str| real.sandbox.sh(&format!("cd '../a copy'; {script}"));
    real.bare("bin/rocgdb").arg("--version").run().ok().says("GNU gdb (ROCm-Rockwright-");
    assert_eq!(in_copy("stat -c %i bin/rocnm"), in_copy("stat -c %i ./*-linux-gnu/bin/nm"));
    in_copy(
        "ls tests/rocgdb/gdb/testsuite/gdb.dwarf2 share/rocgdb/python/gdb include/gdb/jit-reader.h; ! ls tests/rocgdb/source",
    );
    let runpaths = in_copy(
        "find . -type f -exec readelf -d {} + 2>/dev/null | sed -n 's/.*(R.*PATH).*\\[\\(.*\\)\\]/\\1/p' | tr : '\\n'",
    );
    assert!(runpaths.lines().count() > 20 && runpaths.lines().all(|dir| dir.starts_with("$ORIGIN")), "{runpaths}");

    real.sandbox.write("../decoy/gdb", "#!/bin/sh\nexit 99\n");
    let script = |name: &str, args: &[&str]| {
        real.bare(name).args(args).env("PATH", format!("{}:/usr/bin:/bin", real.sandbox.arg("../decoy"))).run()
    };
    script("bin/rocgdb-add-index", &["c"]).ok();
    assert!(real.sandbox.sh("readelf -S c").contains(".gdb_index"));
    // It lets any process attach, whatever Yama's setting.
    real.sandbox.write(
        "idle.c",
        "#include <sys/prctl.h>\n#include <unistd.h>\nint main(void) { prctl(PR_SET_PTRACER, -1L); sleep(60); }\n",
    );
    real.sandbox.sh("cc idle.c -o idle");
    let mut idle = real.sandbox.command("./idle").spawn().unwrap();
    let (core, stack) =
        (script("bin/rocgcore", &[&idle.id().to_string()]), script("bin/rocgstack", &[&idle.id().to_string()]));
    idle.kill().and_then(|()| idle.wait()).unwrap();
    core.ok().says("Saved corefile");
    stack.ok().says("in main");
}

#[test]
fn rocgdb_finds_split_debug_information_in_its_own_tree() {
    let real = Real::new();
    real.build("rocgdb");
    real.move_dist();
    let project = crate::support::Sandbox::with_library_and_program();
    project.build("--split-debug");
    let archives = project.sh("ls build/artifacts/*.tar.zst");
    project
        .rockwright(&format!("artifact populate {archives} --flatten -o"))
        .arg(real.sandbox.path("../a copy"))
        .run()
        .ok();
    debug(real.bare("bin/rocgdb"), "../a copy/bin/speak", &["info line main"]).says("Line 4 of");
}

#[test]
fn the_guide_to_a_first_debugger_prints_what_it_shows() {
    let real = Real::new();
    std::os::unix::fs::symlink(crate::folder("real/build"), real.sandbox.path("build")).unwrap();
    real.sandbox.follow("debugger", "", |command| command.contains("--install-deps"));
}

#[test]
#[ignore = "needs the log of the README's command on a new machine, which .ci/fresh-root keeps"]
fn the_first_build_printed_what_the_guide_shows() {
    let real = Real::new();
    let page = real.sandbox.read(&format!("{REPOSITORY}/docs/guides/debugger.md"));
    let (_, shown) = guide::blocks(&page).flat_map(|(_, block)| guide::steps(block)).next().unwrap();
    let log = real.sandbox.read(&format!("{REPOSITORY}/target/first-build.log")).replace("target/real/", "");
    // Cargo's lines come before, and the timings after.
    assert!(guide::shows(&format!("...\n{}\n...", shown.trim_end()), &log), "{shown}\n--- but it printed\n{log}");
}
