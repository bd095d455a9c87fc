//! Failed, interrupted, killed and simultaneous builds.

use std::process::{Child, Stdio};
use std::time::Instant;

use crate::support::projects::{DIST, wait_until};
use crate::support::{BINARY, Sandbox};

fn start(sandbox: &Sandbox, args: &str) -> Child {
    sandbox.rockwright(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_failure_ends_with_the_first_error_the_log_and_the_retry_and_dist_still_works() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.build("");
    sandbox.edit("parts/words/first.c", "one", "ONE").edit("parts/speak/speak.c", "END)", "ENDE)");
    let stderr = sandbox.run("build speak -q").exits(1).stderr;
    let expected = format!(
        "error: speak: build failed (exit 2)\n  parts/speak/speak.c:4:57: error: 'ENDE' undeclared (first use in this \
         function); did you mean 'END'?\n  log:   build/logs/speak/build.log\n  retry: {BINARY} build speak -q\n"
    );
    assert!(stderr.ends_with(&format!("speak: 1 error\n{expected}")), "{stderr}");
    assert_eq!(sandbox.spoken(), "one two");
    sandbox.edit("parts/speak/speak.c", "ENDE)", "END)").build("");
    assert_eq!(sandbox.spoken(), "ONE two");
}

#[test]
fn a_noisy_neighbour_is_stopped_and_does_not_bury_the_error() {
    let sandbox = Sandbox::new();
    let ready = sandbox.arg("../ready");
    sandbox.script_component("noisy", &[], &format!("seq 50000; printf '\\377\\376\\n'; touch {ready}; sleep 600"));
    sandbox.script_component(
        "broken",
        &[],
        &format!("@until [ -e {ready} ]; do sleep 0.05; done; printf '\\377x.c:1: error: no\\n'; seq 99; false"),
    );
    let stderr = sandbox.run("build -q -j2").exits(1).stderr;
    assert_eq!(
        stderr.lines().skip(2).take(2).collect::<Vec<_>>(),
        ["error: broken: build failed (exit 2)", "  \u{fffd}x.c:1: error: no"]
    );
    assert_eq!(stderr.lines().count(), 6);
}

#[test]
fn configure_and_cmake_failures_quote_their_cause() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.append("parts/words/CMakeLists.txt", "message(FATAL_ERROR \"needs a newer dictionary\")\n");
    sandbox
        .run("build")
        .exits(1)
        .says("words: configure failed")
        .says("needs a newer dictionary")
        .never_says("panicked");
    sandbox.run("build --sanitize adress").exits(1).says("unrecognized argument to");
    let nested = "@mkdir -p gdb other; echo fine > other/config.log; \
        printf 'configure:1: checking dbgapi\\nconftest.c:2: error: too old\\nconfigure:3: error: no dbgapi\\n' > gdb/config.log; \
        echo 'configure: error: no dbgapi'; false";
    sandbox
        .script_component("nested", &[], nested)
        .run("build nested")
        .exits(1)
        .says("gdb/config.log: conftest.c:2: error: too old");
    sandbox.script_component("hungry", &[], "kill -9 $$PPID").run("build hungry").exits(1).says("lack of memory");
}

#[test]
fn keep_going_builds_what_it_can_and_reports_every_failure() {
    let sandbox = Sandbox::new();
    sandbox.script_component("bad", &[], "false").script_component("worse", &[], "false");
    sandbox.script_component("above", &["bad"], "true").script_component("good", &[], "true");
    let outcome = sandbox
        .run("build -j1 --keep-going")
        .exits(1)
        .says("error: bad: build failed")
        .says("error: worse: build failed");
    outcome.says("good: built").never_says("above");
    assert!(!sandbox.exists(DIST));
}

#[test]
fn no_process_outlives_an_interrupt_or_a_kill_and_a_half_written_file_is_not_trusted() {
    for (signal, code, first_rule) in [("INT", Some(130), ""), ("KILL", None, ""), ("KILL", None, "all:\n")] {
        let sandbox = Sandbox::new();
        let (pid, go) = (sandbox.arg("../pid"), sandbox.arg("../go"));
        let rules = format!(
            "{first_rule}made:\n\techo half > $@; [ -e {go} ] || {{ sleep 600 & echo $$! > {pid}.new; mv {pid}.new {pid}; wait; }}; \
             echo whole > $@\ninstall: made\n\tinstall -D made $(out)/made\n"
        );
        let mut build = start(sandbox.make_component("slow", &[], &rules), "build");
        wait_until("make runs", || sandbox.exists("../pid"));
        sandbox.sh(&format!("kill -{signal} {}", build.id()));
        assert_eq!(build.wait().unwrap().code(), code);
        wait_until("the sleep has ended", || !is_alive(&sandbox.read("../pid")));
        sandbox.write("../go", "").build("");
        assert_eq!(sandbox.read(&format!("{DIST}/made")), "whole\n");
    }
}

#[test]
fn a_kill_at_fifty_random_moments_never_needs_cleaning() {
    let sandbox = Sandbox::new();
    for (name, deps) in [("lower", &[][..]), ("upper", &["lower"])] {
        let rules = format!(
            "made: input\n\tcat $< > $@; cat $< >> $@\ninstall:\n\tmkdir -p $(out)/{name}\n\t\
             for n in `seq 20`; do cp made $(out)/{name}/$$n-`cat $(srcdir)/input`; done; cp made $(out)/{name}/last\n"
        );
        sandbox.make_component(name, deps, &rules);
    }
    let edit = |text: &str| ["lower", "upper"].map(|name| sandbox.write(&format!("parts/{name}/input"), text));
    edit("start");
    sandbox.build("");
    let mut random = fastrand::Rng::with_seed(3);
    let mut length = std::time::Duration::ZERO;
    for round in 0..=50 {
        edit(&round.to_string());
        let (began, mut build) = (Instant::now(), start(&sandbox, "build"));
        // The first round runs to its end, which tells where the moments lie on this machine.
        if round > 0 {
            std::thread::sleep(length.mul_f64(random.f64()));
            build.kill().unwrap();
        }
        build.wait().unwrap();
        length = if round == 0 { began.elapsed() } else { length };
        sandbox.build("").never_says("warning: files");
        let tally = |dir: &str| sandbox.sh(&format!("find {dir} -type f -exec awk 1 {{}} + | uniq -c | xargs"));
        assert_eq!(tally(DIST), format!("42 {round}{round}"));
        let packed = sandbox.sh("tar xOf build/artifacts/upper_run_generic.tar.zst parts/upper/stage/upper/last");
        assert_eq!(packed, format!("{round}{round}"));
    }
}

#[test]
fn a_second_run_in_one_build_folder_names_the_first_and_waits() {
    let sandbox = Sandbox::new();
    let (running, go) = (sandbox.arg("../running"), sandbox.arg("../go"));
    // A file that appears would be an input that changed during the build.
    sandbox.script_component("slow", &[], &format!("touch {running}; cat {go}")).sh("mkfifo ../go");
    let mut first = start(&sandbox, "build");
    wait_until("make runs", || sandbox.exists("../running"));
    let log = std::fs::File::create(sandbox.path("../second")).unwrap();
    let mut second = sandbox.rockwright("build").stderr(log).spawn().unwrap();
    wait_until("the second run waits", || {
        sandbox.read("../second").contains(&format!("waiting for process {}", first.id()))
    });
    sandbox.write("../go", "");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert!(sandbox.read("../second").contains("0 built, 0 restored, 1 fresh"));
}
