//! `build --check`

use crate::support::projects::DIST;
use crate::support::{Outcome, Sandbox};

/// Each component's cases, as "component: name=outcome".
fn cases(outcome: &Outcome) -> Vec<String> {
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let of_run = |run: &serde_json::Value| {
        let cases = run["cases"].as_array().unwrap().iter();
        let mut cases = Vec::from_iter(cases.map(|it| format!("{}={}", text(&it["name"]), text(&it["outcome"]))));
        cases.sort();
        format!("{}: {}", text(&run["component"]), cases.join(" "))
    };
    outcome.json()["checks"]["runs"].as_array().unwrap().iter().map(of_run).collect()
}

/// A component for each test runner, with the `lists` of tests. `good` passes and `away` is skipped.
fn with_runners(lists: [&str; 3]) -> Sandbox {
    let sandbox = Sandbox::new();
    let projects = [
        ("cmake", "CMakeLists.txt", "project(it NONE)\ninstall(FILES good DESTINATION cmake)\n", ""),
        ("meson", "meson.build", "project('it')\ninstall_data('good', install_dir: 'meson')\n", ""),
        ("autotools", "Makefile.am", "data_DATA = good\n", "autoreconf = true"),
    ];
    for ((name, file, text, keys), list) in projects.into_iter().zip(lists) {
        sandbox.component(name, &[], &format!("source = {{ path = '{name}' }}\nbuilder = '{name}'\n{keys}\n"));
        sandbox.write(&format!("parts/{name}/{file}"), format!("{text}{list}"));
        sandbox.write(&format!("parts/{name}/good"), "#!/bin/sh\nexit 0\n");
        sandbox.write(&format!("parts/{name}/away"), "#!/bin/sh\nexit 77\n");
    }
    let configure = "AC_INIT([it], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    sandbox.write("parts/autotools/configure.ac", configure);
    sandbox
}

#[test]
fn each_runners_tests_are_reported_and_a_failure_fails_the_build() {
    let sandbox = with_runners([
        "enable_testing()\nadd_test(good ${PROJECT_SOURCE_DIR}/good)\nadd_test(away ${PROJECT_SOURCE_DIR}/away)\n\
         set_tests_properties(away PROPERTIES SKIP_RETURN_CODE 77)\n",
        "test('good', find_program('good'))\ntest('away', find_program('away'))\n",
        "TESTS = good away\n",
    ]);
    let outcome =
        sandbox.build("--check --junit ../report.xml").says("3 passed, 0 failed, 0 failed as expected, 3 skipped");
    assert_eq!(cases(&outcome), ["cmake", "meson", "autotools"].map(|it| format!("{it}: away=skipped good=passed")));
    assert!(
        sandbox.read("../report.xml").contains("<testsuites tests=\"6\" failures=\"0\" errors=\"0\" skipped=\"3\">")
    );

    sandbox.sh("sed -i s/0/1/ parts/*/good");
    for _ in 0..2 {
        let outcome = sandbox.run("build --check -k --junit ../report.xml").exits(1).says("0 passed, 3 failed");
        outcome.says("FAILED: meson/check").says("good (Failed)").says("autotools: check failed");
        assert_eq!(sandbox.read("../report.xml").matches("<failure ").count(), 3);
    }
    assert_eq!(sandbox.read(&format!("{DIST}/share/good")), "#!/bin/sh\nexit 0\n");
    assert_eq!(sandbox.build("").outcomes(), "autotools=restored cmake=restored meson=restored");
    sandbox.run("build --check").exits(1);
}

#[test]
fn a_project_without_tests_is_not_called_passed() {
    let sandbox = with_runners([""; 3]);
    sandbox.script_component("bare", &[], "true").write("parts/bare/test.c", "int main(void) { return 1; }\n");
    sandbox.component(
        "script",
        &[],
        "source = { path = 'meson' }\nbuilder = 'script'\nsteps = [{ copy = '@source@', to = 'it' }]",
    );
    let outcome = sandbox.build("--check").says("0 passed, 0 failed, 0 failed as expected, 5 skipped");
    outcome.says("skipped: the project has no tests").says("skipped: its recipe has no `check`");
    // A target that lacks a file is a failure.
    sandbox.append("parts/bare/Makefile.in", "check: absent\n").run("build bare --check").exits(1).says("'absent'");
}

#[test]
fn a_pass_is_remembered_and_a_restored_component_without_one_is_built() {
    let sandbox = Sandbox::new();
    let rules = format!(
        "all:\n\ttouch made\ninstall:\n\tinstall -D made $(DESTDIR)$(prefix)/made\ntest:\n\t@test -e made && grep -q yes {}\n\
         other:\n\t@echo FAIL: other; echo changed > $(DESTDIR)$(prefix)/made || :\n",
        sandbox.arg("../answer")
    );
    sandbox.component("it", &[], "source = { path = 'it' }\nbuilder = 'make'\n").write("parts/it/Makefile", rules);
    let check = |args: &str| {
        let outcome = sandbox.build(&format!("--check --remote-cache ../remote --remote-cache-write {args}"));
        assert_eq!(cases(&outcome), ["it: =passed"]);
        format!("{}, ran {}", outcome.outcomes(), outcome.json()["checks"]["runs"][0]["attempts"])
    };
    sandbox.write("../answer", "yes").build("");
    sandbox.build("--build-dir restored");
    assert_eq!(check("--build-dir restored"), "it=built, ran 1");
    assert_eq!([check(""), check("--build-dir new")], ["it=fresh, ran 0", "it=restored, ran 0"]);
    sandbox.sh("rm -r ../cache");
    assert_eq!(check("--build-dir elsewhere"), "it=restored, ran 0");

    // What only the tests read counts for the pass, and not for the result.
    sandbox.write("../answer", "yes, still");
    assert_eq!([check(""), check("--build-dir newer")], ["it=fresh, ran 1", "it=restored, ran 0"]);
    assert_eq!(sandbox.write("../answer", "no").build("").outcomes(), "it=fresh");
    sandbox.run("build --check").exits(1).says("it: check failed");

    sandbox
        .append("parts/recipe-it.toml", "make_check = ['other']\n")
        .run("build --check")
        .exits(1)
        .says("other (FAIL)");
    sandbox.edit("parts/recipe-it.toml", "make_check = ['other']", "check = ['test', '-e', 'made']");
    check("");
    assert_eq!(sandbox.read(&format!("{DIST}/made")), "");
    sandbox.edit("parts/recipe-it.toml", "'test', '-e', 'made'", "").build("--check").says("switches the tests off");
}

#[test]
fn a_test_that_compiles_without_our_flags_finds_the_dependencies() {
    let sandbox = super::with_app("builder = 'make'\ncheck = ['sh', '-c', 'gcc main.c middle.c -lwords && ./a.out']");
    sandbox.write("parts/app/Makefile", super::MAKEFILE).build("app --check").says("1 passed");
}

#[test]
fn make_test_is_run_after_a_silent_check_and_may_start_a_program_of_its_name() {
    let sandbox = Sandbox::new();
    let recipe = "source = { path = 'it' }\nbuilder = 'make'\nmake_install = []\nsteps = [{ copy = '@source@/Makefile', to = 'it' }]";
    sandbox.component("it", &[], recipe).write("parts/it/Makefile", "all:\n%:\n\t@:\ntest:\n\tfalse\n");
    sandbox.run("build --check").exits(1).says("it: check failed");
    sandbox
        .write("parts/it/test", "#!/bin/sh\necho ran\n")
        .write("parts/it/Makefile", "all:\n.PHONY: test\ntest:\n\t./test\n");
    assert_eq!(cases(&sandbox.build("--check")), ["it: =passed"]);
    sandbox.sh("rm parts/it/test; echo 'int main(void) { return 1; }' > parts/it/test.c");
    for rules in [".SILENT:\nall: test\n", "all:\nCPPFLAGS = -I./tests\n"] {
        assert_eq!(cases(&sandbox.write("parts/it/Makefile", rules).build("--check")), ["it: =skipped"]);
    }
}
