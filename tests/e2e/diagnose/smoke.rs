//! Smoke tests, on `dist` and on an installed prefix.

use super::{add_gpu, on_machine, stuck_script, stuck_script_lives, unable_to_kill, verdicts};
use crate::support::projects::{DIST, wait_until};
use crate::support::{Run, Sandbox};

const RECIPE: &str = "parts/recipe-tool.toml";

/// A built component `tool` with these tests, whose `bin/tool` greets its argument.
fn built(tests: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component("tool", &[], "all:\ninstall:\n\tinstall -D $(srcdir)/tool $(out)/bin/tool\n");
    sandbox.write("parts/tool/tool", "#!/bin/sh\necho \"hello $1\"\n").append(RECIPE, tests).build("");
    sandbox
}

fn smoke(name: &str, keys: &str) -> String {
    format!("[[tests.smoke]]\nname = '{name}'\n{keys}\n")
}

fn greets() -> String {
    smoke("greets", "run = ['@prefix@/bin/tool', 'a b']\nsays = ['hello a b']")
}

#[test]
fn status_and_output_decide_and_each_failure_says_why() {
    let tests = [
        greets(),
        smoke("status", "script = 'echo broken; exit 3'"),
        smoke("silent", "script = ': hello'\nsays = ['hello']"),
        smoke("noisy", "run = ['@prefix@/bin/tool']\nnever_says = ['hello']"),
        smoke("absent", "run = ['@prefix@/bin/gone']"),
        smoke("declines", "script = 'echo no sound card; exit 77'"),
        smoke("optional", "run = ['false']\nonly_if = 'include/tool.h'"),
        smoke("clean", "script = 'test -z \"$SECRET\"; cat in/data'\nfiles.'in/data' = 'given'\nsays = ['given']"),
    ];
    let sandbox = built(&tests.concat());
    let expected = "greets=passed status=failed silent=failed noisy=failed absent=failed declines=skipped \
                    optional=skipped clean=passed";
    assert_eq!(verdicts(&sandbox.rockwright("test --json").env("SECRET", "x").run().exits(1)).join(" "), expected);
    sandbox
        .run("test")
        .exits(1)
        .says("FAILED: tool/status\n  exit 3; last line: broken\n  log: build/logs/tool/tests/status.log\n")
        .says("it did not say \"hello\"")
        .says("it said \"hello\"")
        .says("bin/gone`: No such file")
        .says("skipped: no sound card\n  tool/declines")
        .says("skipped: include/tool.h is not installed")
        .says("2 passed, 4 failed, 0 failed as expected, 2 skipped");
    assert_eq!(sandbox.read("build/logs/tool/tests/status.log"), "$ sh -ec 'echo broken; exit 3'\nbroken\n");
}

#[test]
fn changed_tests_build_nothing_and_reach_a_prefix_that_has_no_checkout() {
    let sandbox = built("");
    sandbox.run("test").exits(1).says("there are no tests for tool");
    sandbox.append(RECIPE, &(greets() + &smoke("quoted", "script = '@prefix@/bin/tool'")));
    sandbox.run("test").ok().says("2 passed");
    assert_eq!(sandbox.build("").outcomes(), "tool=fresh");

    let prefix = sandbox.path("../o'brien é");
    sandbox.rockwright("install tool --from build/artifacts --output-dir").arg(&prefix).run().ok();
    let test = |args: &str| sandbox.rockwright(args).arg("--prefix").arg(&prefix).run();
    sandbox.append(RECIPE, &smoke("newer", "run = ['true']"));
    test("test --use-recipes").ok().says("3 passed");
    sandbox.sh("rm -r build features parts");
    test("test tool").ok().says("2 passed");
    std::fs::remove_file(prefix.join("bin/tool")).unwrap();
    test("test").exits(1).says("0 passed, 2 failed");
    sandbox.run("test --prefix ../home").exits(1).says("has installed nothing in");
}

#[test]
fn what_is_named_must_exist_be_built_and_have_tests() {
    let sandbox = built(&greets());
    sandbox.script_component("plain", &[], "true").script_component("later", &[], "true").build("plain");
    sandbox.run("test").ok().says("there are no tests for plain").never_says("later");
    sandbox.run("test plain").exits(1).says("there are no tests for plain");
    sandbox.run("test later").exits(1).says("run `build later` first");
    sandbox.run("test tol").exits(2).says("did you mean `tool`?");
    sandbox.run("test --require gpus").exits(2).says("did you mean `gpu`?");
    sandbox.run("test --suite").exits(1).says("none of these components has a suite");
    sandbox.run("test --build-dir elsewhere").exits(1).says("run `build` first");
}

#[test]
fn what_the_machine_lacks_is_skipped_never_passed_and_can_be_required() {
    let compiled = "script = '@cc@ a.c && ./a.out'\nfiles.'a.c' = 'int main(void) { return ANSWER != 42; }'";
    let tests = [
        smoke("gpu", "run = ['true']\nneeds = ['gpu']"),
        smoke("ptrace", "run = ['true']\nneeds = ['ptrace']"),
        smoke("program", "run = ['true']\nneeds = ['awk']"),
        smoke("compiled", compiled),
    ];
    let sandbox = built(&tests.concat());
    sandbox.write("../machine/proc/sys/kernel/yama/ptrace_scope", "3\n");
    let path = sandbox.path_without(&["cc", "gcc", "clang", "awk"]);
    let bare = |args: &str| on_machine(&sandbox, args).env("PATH", &path).run();
    bare("test")
        .ok()
        .says("skipped: no AMD GPU is found\n  tool/gpu")
        .says("ptrace_scope is 3")
        .says("awk is not on the PATH")
        .says("no C compiler is found")
        .says("0 passed, 0 failed, 0 failed as expected, 4 skipped");
    bare("test --require gpu,cc").exits(1).says("gpu is required, but no AMD GPU is found").says("2 failed");

    add_gpu(&sandbox);
    sandbox.write("../machine/proc/sys/kernel/yama/ptrace_scope", "1\n");
    on_machine(&sandbox, "test --require gpu --cc").arg("cc -DANSWER=42").run().ok().says("4 passed");
}

#[test]
fn a_familys_test_runs_only_on_its_own_gpu() {
    let sandbox = Sandbox::new();
    sandbox.script_component("tool", &[], "true").append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
    sandbox.write(
        "features/gpu-families.toml",
        "default = ['old', 'new']\n[families]\nold = ['gfx90a']\nnew = ['gfx942']\n",
    );
    sandbox.append(RECIPE, &smoke("kernel", "run = ['echo', '@family@']\nneeds = ['gpu']")).build("");
    add_gpu(&sandbox);
    let outcome = on_machine(&sandbox, "test --json --require gpu").run().ok().says("another GPU than gfx90a");
    assert_eq!(verdicts(&outcome), ["kernel[new]=skipped", "kernel[old]=passed"]);

    sandbox.edit("../machine/sys/class/kfd/kfd/topology/nodes/1/properties", "90010", "110000");
    on_machine(&sandbox, "test").run().ok().says("0 passed, 0 failed");
    on_machine(&sandbox, "test --require gpu").run().exits(1).says("gpu is required, but it is built for another GPU");
}

#[test]
fn a_failure_stands_if_its_retry_is_skipped() {
    let sandbox = built("");
    let seen = sandbox.arg("../seen");
    sandbox.append(
        RECIPE,
        &smoke("gives-up", &format!("script = 'if [ -e {seen} ]; then exit 77; fi; touch {seen}; exit 3'")),
    );
    sandbox.run("test --retries 2").exits(1).says("FAILED: tool/gives-up\n  exit 3").never_says("flaky");
}

#[test]
fn each_variant_is_tested_and_only_a_missing_python_excuses_one() {
    let tests = smoke("starts", "run = ['@prefix@/bin/tool-@variant@']")
        + &smoke("python", "run = ['echo', '@variant@']\npython_only = true");
    let sandbox = built(&format!("[tests]\nvariants = 'bin/tool-@variant@'\n{tests}"));
    sandbox.run("test").exits(1).says("the tree has no bin/tool-@variant@");
    sandbox.sh(&format!("cp {DIST}/bin/tool {DIST}/bin/tool-pynone"));
    sandbox.run("test").ok().says("skipped: no variant under test has Python");
    sandbox.write("a.c", "int main(void) { return 0; }\n").sh(&format!(
        "cp {DIST}/bin/tool {DIST}/bin/tool-py3.9
         needing() {{ cc -shared a.c -o $1; cc a.c -Wl,--no-as-needed -L. -l:$1 -o {DIST}/bin/tool-$2; }}
         needing libpython3.99.so py3.99; needing liblost.so py3.10"
    ));
    let expected = "starts[py3.99]=skipped starts[py3.10]=failed starts[py3.9]=passed starts[pynone]=passed \
                    python[py3.99]=skipped python[py3.10]=passed python[py3.9]=passed";
    assert_eq!(verdicts(&sandbox.run("test --json").exits(1).says("no libpython3.99.so")).join(" "), expected);
    sandbox.run("test --variant py3.9").ok().says("2 passed, 0 failed, 0 failed as expected, 0 skipped");
    sandbox.run("test --variant py3.99").exits(1).says("cannot test py3.99");
    sandbox.run("test --variant none").exits(2).says("unknown variant");

    sandbox.script_component("other", &[], "true");
    sandbox.append(
        "parts/recipe-other.toml",
        &format!("[tests]\nvariants = 'bin/other-@variant@'\n{}", smoke("starts", "run = ['echo', '@variant@']")),
    );
    sandbox.build("");
    sandbox.sh(&format!("cp {DIST}/bin/tool {DIST}/bin/other-pynone"));
    sandbox.run("test --variant py3.9").ok().says("it has none of the chosen variants");
}

#[test]
fn a_test_that_hangs_is_stopped_with_all_it_started_and_one_that_cannot_be_is_left() {
    let sandbox = built(&smoke("after", "run = ['true']"));
    let script = format!("({}) & wait", stuck_script(&sandbox));
    sandbox.append(RECIPE, &smoke("hangs", &format!("timeout = 3\nscript = '''\n{script}\n'''")));
    sandbox.run("test").exits(1).says("timed out after 3 s").says("1 passed, 1 failed");
    wait_until("the stuck script is gone", || !stuck_script_lives(&sandbox));

    sandbox.edit(RECIPE, &script, &stuck_script(&sandbox));
    unable_to_kill(&sandbox, "test --timeout 2").run().exits(1).says("timed out after 2 s");
    assert!(stuck_script_lives(&sandbox));
}

#[test]
fn faults_in_the_table_are_named_when_the_recipe_is_read() {
    let cases = [
        (
            smoke("a", "run = ['x']\nsay = ['y']"),
            "recipe-tool.toml:6: unknown key `say`; the nearest valid key is `says`",
        ),
        (smoke("a", ""), "smoke test 1 (`a`): give it either `run` or `script`"),
        (smoke("../a", "run = ['x']"), "it needs a `name`"),
        (smoke("a", "run = ['x']").repeat(2), "two smoke tests are named `a`"),
        (smoke("a", "run = ['@prefx@']"), "did you mean `prefix`?"),
        (smoke("a", "run = ['@variant@']"), "needs `tests.variants`"),
        (smoke("a", "run = ['x']\nfiles.'../b' = ''"), "`files` must hold a relative path"),
        ("[tests.suite]\ndir = 'tests'\n".to_owned(), "tests.suite: `tool` must be"),
    ];
    for (tests, message) in cases {
        Sandbox::new().script_component("tool", &[], "true").append(RECIPE, &tests).run("plan").exits(1).says(message);
    }
}
