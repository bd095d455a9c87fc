//! Suites, with the real DejaGnu.

use super::{add_gpu, on_machine, stuck_script, stuck_script_lives, verdicts};
use crate::support::projects::{DIST, wait_until};
use crate::support::{Outcome, Run, Sandbox};

const RECIPE: &str = "parts/recipe-calc.toml";
const KEYS: &str = "descriptor = 'artifact-calc.toml'
[tests]
variants = 'bin/calc-@variant@'
[tests.suite]
dir = 'tests/testsuite'
tool = 'calc'
default = ['calc.base']
gpu = ['calc.gpu']
site = 'set SITE read'
variables = { CALC = '@prefix@/bin/calc-@variant@', CC_FOR_TARGET = '@cc@' }
";
const DESCRIPTOR: &str = "[components.run.'parts/calc/stage']\ninclude = ['bin/**']\n\
                          [components.test.'parts/calc/stage']\ninclude = ['tests/**']\n";

/// A built component with two variants, and a suite that has these files beside `calc.base/runs.exp`.
fn built(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component("calc", &[], "all:\ninstall:\n\tmkdir -p $(out)\n\tcp -r $(srcdir)/tree/. $(out)\n");
    sandbox.append(RECIPE, KEYS).write("parts/artifact-calc.toml", DESCRIPTOR);
    for variant in ["py3.12", "pynone"] {
        let script = format!("#!/bin/sh\n[ \"$PYTHONDONTWRITEBYTECODE\" ] || touch \"$0.pyc\"\necho {variant}\n");
        sandbox.write(&format!("parts/calc/tree/bin/calc-{variant}"), script);
    }
    // Like GDB's, it splits the program's path at spaces.
    let support = [
        ("lib/calc.exp", "proc calc_says {} { eval exec $::CALC }"),
        ("config/unix.exp", ""),
        ("calc.base/runs.exp", "pass \"[calc_says] $SITE $CC_FOR_TARGET\""),
    ];
    for (name, text) in support.iter().chain(files) {
        sandbox.write(&format!("parts/calc/tree/tests/testsuite/{name}"), format!("{text}\n"));
    }
    sandbox.build("");
    sandbox
}

fn first_case(outcome: &Outcome) -> String {
    outcome.json()["runs"][0]["cases"][0]["name"].as_str().unwrap().to_owned()
}

#[test]
fn every_verdict_is_counted_and_reaches_junit_as_text() {
    let mixed = "pass one; fail {calc.base/mixed.exp: <a> & \"b\"}; xfail x; kfail bug k; xpass p; unresolved \"u\\x01\"\n\
                 untested t; unsupported s";
    let sandbox = built(&[
        ("calc.base/mixed.exp", mixed),
        ("calc.base/dies.exp", "pass early; exit 0"),
        ("calc.base/empty.exp", ""),
        ("calc.base/error.exp", "pass first; perror {lost the target}"),
        ("calc.base/typo.exp", "no_such_command"),
    ]);
    let outcome = sandbox.run("test --suite --json --junit out/results.xml").exits(1);
    let expected = [
        "calc.base/dies.exp[py3.12]=passed,failed",
        "calc.base/empty.exp[py3.12]=skipped",
        "calc.base/error.exp[py3.12]=passed,failed",
        "calc.base/mixed.exp[py3.12]=passed,failed,expected_failure,expected_failure,passed,failed,skipped,skipped",
        "calc.base/runs.exp[py3.12]=passed",
        "calc.base/typo.exp[py3.12]=failed",
    ];
    assert_eq!(verdicts(&outcome), expected);
    outcome.says("runtest ended early").says("ERROR: lost the target").says("no_such_command");
    let read = "import xml.etree.ElementTree as E; top = E.parse('out/results.xml').getroot()\n\
                print(*(top.get(key) for key in ['tests', 'failures', 'skipped']))\n\
                print(*(len(top.findall('.//' + tag)) for tag in ['testcase', 'failure', 'skipped']))\n\
                print(top[3].findall('testcase')[1].get('name'))";
    assert_eq!(sandbox.command("python3").args(["-c", read]).run().ok().stdout, "15 5 5\n15 5 5\n<a> & \"b\"\n");
    assert!(sandbox.read("build/logs/calc/tests/calc.base/mixed.exp.py3.12.sum").contains("PASS: one"));
}

#[test]
fn files_variant_compiler_and_variables_can_be_chosen() {
    let sandbox = built(&[("calc.more/runs.exp", "pass more"), ("calc.more/idle.exp", "untested {failed to compile}")]);
    let names = |args: &str| verdicts(&sandbox.run(&format!("test --json --variant pynone {args}")).ok()).join(" ");
    assert_eq!(names("--suite"), "calc.base/runs.exp[pynone]=passed");
    assert_eq!(names("--exp calc.more/"), "calc.more/idle.exp[pynone]=skipped calc.more/runs.exp[pynone]=passed");
    assert_eq!(names("--exp runs.exp"), "calc.base/runs.exp[pynone]=passed calc.more/runs.exp[pynone]=passed");
    assert_eq!(names("--exp *.more/r*"), "calc.more/runs.exp[pynone]=passed");
    sandbox.run("test --exp calc.bse").exits(2).says("the nearest is `calc.base`");
    sandbox.run("test --exp idle.exp").exits(1).says("the suite skipped every test");
    sandbox.run("test").exits(1).says("add --suite");

    let mut chosen = sandbox.rockwright("test --json --variant pynone");
    chosen.args(["--cc", "/usr/bin/gcc -m64", "--set", "SITE=$a [b] \"c\\"]);
    assert_eq!(first_case(&chosen.run().ok()), "pynone $a [b] \"c\\ /usr/bin/gcc -m64");
    assert_eq!(verdicts(&sandbox.run("test --json --suite --variant pynone,py3.12").ok()).len(), 2);
}

#[test]
fn gpu_files_are_skipped_without_a_gpu_even_if_they_would_pass() {
    let sandbox = built(&[("calc.gpu/wave.exp", "pass wave")]);
    let test = |args: &str| on_machine(&sandbox, &format!("test --exp calc.gpu {args}")).run();
    test("").ok().says("skipped: no AMD GPU is found").says("0 passed");
    test("--require gpu").exits(1);
    add_gpu(&sandbox);
    test("--require gpu").ok().says("1 passed");
}

#[test]
fn listed_failures_pass_the_gate_and_others_do_not() {
    let sandbox = built(&[("calc.base/bad.exp", "fail {p [1]}; fail {old 7}; fail new; pass mended")]);
    sandbox.append(RECIPE, "expected_failures = [{ test = 'calc.base/bad.exp: old *', reason = 'bug 7' }]\n");
    let list = "\u{feff}# known\r\n\r\nFAIL: calc.base/bad.exp: p [1]\r\ncalc.base/bad.exp: mended\r\ncalc.other/*";
    sandbox.write("list", list).write("more", "calc.base/bad.exp\n");
    sandbox
        .run("test --suite --expected-failures list")
        .exits(1)
        .says("FAILED: calc/calc.base/bad.exp [py3.12]\n  new (FAIL)\n  log:")
        .says("expected to fail, and did not:\n  calc.base/bad.exp: mended\n")
        .never_says("calc.other")
        .says("2 passed, 1 failed, 2 failed as expected, 0 skipped");
    sandbox.run("test --suite --json").exits(1).says("expected: bug 7");
    sandbox.run("test --suite --expected-failures list --expected-failures more").ok();
    sandbox.run("test --suite --expected-failures absent").exits(1).says("cannot read");
}

#[test]
fn only_failed_files_are_retried_and_a_late_pass_is_called_flaky() {
    let flaky = "if {[file exists $MARK]} { pass second } else { exec touch $MARK; fail first }";
    let sandbox = built(&[("calc.base/flaky.exp", flaky), ("calc.more/bad.exp", "fail always")]);
    let test = |mark: &str, args: &str| sandbox.run(&format!("test --set MARK={} {args}", sandbox.arg(mark)));
    test("a", "--retries 3").ok().says("flaky: calc/calc.base/flaky.exp [py3.12] passed at attempt 2");
    assert!(sandbox.read("build/logs/calc/tests/calc.base/flaky.exp.py3.12.sum").contains("FAIL: first"));
    let json = test("b", "--retries 2 --exp calc.* --json").exits(1).json();
    assert_eq!([0, 1, 2].map(|index| json["runs"][index]["attempts"].as_u64().unwrap()), [2, 1, 3]);
}

#[test]
fn files_run_side_by_side_up_to_the_number_of_jobs() {
    // Each notes how many are running, and ends only once two have started.
    let meet = "set me [file tail [info script]]; exec touch $DIR/$me.started $DIR/$me.running\n\
                while {[llength [glob $DIR/*.started]] < 2} { after 20 }\n\
                after 200; if {[llength [glob $DIR/*.running]] > 2} { fail crowd } else { pass met }\n\
                file delete $DIR/$me.running";
    let sandbox = built(&[("calc.meet/a.exp", meet), ("calc.meet/b.exp", meet), ("calc.meet/c.exp", meet)]);
    sandbox.run(&format!("test -j2 --timeout 100 --exp calc.meet --set DIR={}", sandbox.arg(""))).ok().says("3 passed");
}

#[test]
fn a_file_that_hangs_is_stopped_with_what_it_spawned_and_keeps_its_results() {
    let sandbox = built(&[("calc.base/hangs.exp", "pass before; spawn $STUCK; set timeout -1; expect never")]);
    sandbox.write("stuck", format!("#!/bin/sh\n{}\n", stuck_script(&sandbox).replace("setsid ", "")));
    let outcome = sandbox.run(&format!("test --json --timeout 5 --exp hangs.exp --set STUCK={}", sandbox.arg("stuck")));
    assert_eq!(verdicts(&outcome.exits(1).says("timed out after 5 s")), ["calc.base/hangs.exp[py3.12]=passed,failed"]);
    wait_until("the spawned script is gone", || !stuck_script_lives(&sandbox));
}

#[test]
fn an_installed_suite_runs_from_any_path_writes_nothing_there_and_says_what_it_lacks() {
    let sandbox = built(&[]);
    let prefix = sandbox.path("../my tools");
    let install = |args: &str| {
        sandbox.rockwright(&format!("install calc --from build/artifacts {args} --output-dir")).arg(&prefix).run().ok()
    };
    let test = || {
        let mut command = sandbox.rockwright("test --suite --json --prefix");
        command.arg(&prefix).current_dir(sandbox.path("../home"));
        command
    };
    install("");
    test().run().exits(1).says("install it with --tests");
    install("--tests");
    sandbox.sh(&format!("rm -r {DIST}"));
    let before = sandbox.listing("../my tools");
    assert!(first_case(&test().run().ok()).starts_with("py3.12 read /"));
    assert_eq!(sandbox.listing("../my tools"), before);
    test().env("PATH", sandbox.path_without(&["runtest"])).run().exits(1).says("install the package `dejagnu`");
    test().env("PATH", sandbox.path_without(&["cc", "gcc", "clang"])).run().exits(1).says("no C compiler is found");
}

#[test]
fn a_suite_that_resolves_its_own_path_still_meets_no_space() {
    let sandbox = built(&[("calc.base/path.exp", "eval exec ls [file normalize $srcdir/$subdir]; pass [calc_says]")]);
    sandbox.rockwright("install --tests --from build/artifacts -o").arg(sandbox.path("../my tree")).run().ok();
    sandbox.rockwright("test --exp path.exp --prefix").arg(sandbox.path("../my tree")).run().ok().says("1 passed");
}
